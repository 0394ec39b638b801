"""The best k of each row. Start with `choose.py`."""
