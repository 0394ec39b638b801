"""Medians and quantiles of each row or segment, by selection. Start with `choose.py`."""
