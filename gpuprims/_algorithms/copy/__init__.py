"""Copying items, rows and ranges of bytes. These are tasks, the same on both backends."""
