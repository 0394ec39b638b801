"""Sorting each segment. Start with `merge_sort.py`."""
