"""The runner: one native function that runs any program, so that a new program compiles nothing.

| file | job |
| --- | --- |
| `instructions.py` | the integers that a program becomes |
| `assembly.py`, `writer.py` | making them |
| `entries.py`, `interpreter.py`, `launches.py` | running them, in plain Numba |
| `raw.py` | the calls that touch memory and CPython |
| `code.py` | compiling all that once, and keeping it in the cache |

Whatever is rare stays in Python, which the runner calls back.
"""
