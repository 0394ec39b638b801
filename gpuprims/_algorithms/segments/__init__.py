"""Segments given by offsets. Start with `merge_path.py`."""
