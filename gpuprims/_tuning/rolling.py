"""Rolling windows. The GPU's numbers are reasoned, not measured."""

CHUNK = 8  # results that a thread takes: a 32-byte sector of float32
LONG_CHUNK = 16  # on a CPU, and down columns, where a warp's loads are whole lines anyway...
MOST_LONG_WORDS = 5  # ...for states of up to so many 32-bit words
MOST_WORDS = 10  # a larger state has chunks of 2, and is never put in shared memory
CHUNKS_ON_THE_SPOT = 4  # the longest window whose middle each thread folds for itself
STRIP = 256  # columns

THREADS = 512  # of a block that finds its middles in shared memory...
HALO_SHARE = 4  # ...if no more than one in so many of them only totals what lies before its tile

RESIDENT = 1024  # threads that registers must leave room for on a multiprocessor, along rows...
MOST_RESIDENT_WORDS = 2  # ...for states of up to so many words

BLOCK_BITS = 3  # windows by time are made from blocks of 2^3
STARTS = 8  # whose starts a thread finds


def chunk_for(words: int, may_be_long: bool) -> int:
    return LONG_CHUNK if may_be_long and words <= MOST_LONG_WORDS else CHUNK if words <= MOST_WORDS else 2
