"""The runner: one native function that runs any program, so that a new program compiles nothing.

`assembly.py` turns a program into the integers that `instructions.py` describes, and `interpreter.py` runs those.
`entries.py` has the ways in, and `raw.py` the calls that touch memory and CPython. Numba compiles these three once,
and `code.py` keeps the result in the cache. Whatever is rare stays in Python, which the runner calls back.
"""
