"""Algorithms made of independent tasks, which both backends run.

As with kernels, each factory imports what it compiles.
"""
