"""Keeping some items, in order."""
