"""The softmax and the sampler."""

HELD_BYTES = 64  # of a row, that a thread keeps in registers
THREADS = 128  # in a block of several teams
LARGEST_TEAM = 1024

SAMPLING_THREADS = 512  # that share a long row; no more than it has digits
SAMPLING_BATCH_BYTES = 32  # that each loads at once
SELDOM_BATCH = 4  # items, where the row is read only if its candidates were too many
SAMPLING_BLOCKS = 2  # that registers must leave room for on a multiprocessor
