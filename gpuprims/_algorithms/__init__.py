"""One folder for each algorithm. Its `choose.py` is the way in, and picks a file by the problem and the backend.

A file holds a host driver, which adds launches to a plan, and then its kernel. A kernel is made by a factory,
`make(config, compiler)`, which runs only when it must be compiled. Device code comes from `_device/lazy.py`.
"""
