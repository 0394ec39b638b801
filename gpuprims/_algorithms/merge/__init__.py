"""Merging two sorted arrays."""
