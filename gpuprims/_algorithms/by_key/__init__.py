"""Runs of equal keys. Start with `keyed_sum.py`."""
