"""Stable sorts, and what is found in sorted keys."""
