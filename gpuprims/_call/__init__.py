"""Between the public functions and the algorithms: arguments are checked and planned once, then run many times."""
