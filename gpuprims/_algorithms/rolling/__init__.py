"""Rolling windows, as suffixes and prefixes of blocks. `windows.py` has those of so many items, `spans.py` by time."""
