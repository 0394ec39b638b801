"""What `reproducible()` does: our kernels stand in for PyTorch's, in its dispatcher.

| file | job |
| --- | --- |
| `opening.py` | which operators are taken, and what happens as the switch opens and closes |
| `table.py` | putting kernels into the dispatcher's table, and taking them out |
| `scatters.py`, `indexing.py`, `scans.py`, `gathers.py`, `sparse.py` | each operator's arguments, as one of our calls |
| `rows.py`, `ids.py` | what all scatters come to: rows that are added by id, or written by it |
| `sorts.py` | a long index's sort, kept for the next scatter that uses it |
| `settings.py` | PyTorch's own settings under `strict` |
| `private.py` | the members of PyTorch that are not public |

An operator is a function of the `Rules` and PyTorch's arguments. It returns None, or raises `Unserved`, for a call that
it leaves to PyTorch, which is also how a bad call gets PyTorch's own error.

Amid a model's other work the processor's caches are cold, and Python takes several times as long as in a loop. So the
usual form of each scatter reaches one op in as few steps as it can, and that op checks the shapes as it is planned.
"""
