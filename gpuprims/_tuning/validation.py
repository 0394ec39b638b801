"""Checking data."""

BLOCKS = 4  # the most on a multiprocessor
TURNS = 2  # the fewest groups for a thread
