"""Medians and quantiles of each row, by selection. Start with `choose.py`."""
