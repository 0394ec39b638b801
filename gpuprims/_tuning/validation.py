"""Checking data."""

BLOCKS = 4  # the most on a multiprocessor
TURNS = 2  # the fewest groups for a thread
RIDING_THREADS = 1024  # the most on a multiprocessor, for a check that rides in another kernel
FEWEST_WOVEN = 1 << 23  # ids, for the blocks that work on them to check them too
