"""Reducing rows. Start with `recursive.py`."""
