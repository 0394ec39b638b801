"""One algorithm per file: its host driver, then its kernel.

Each kernel's factory imports its device code itself, so that a call served from the disk cache never loads Numba.
"""
