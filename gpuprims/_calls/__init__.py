"""Between the public functions and the backends: arguments are checked and planned once, then run many times."""
