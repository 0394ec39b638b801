"""Rolling windows. The GPU's numbers are reasoned, not measured."""

CHUNK = 8  # results that a thread takes: a 32-byte sector of float32
COLUMN_CHUNK = 16  # down a GPU's columns, where a warp's loads are whole lines anyway...
MOST_COLUMN_WORDS = 5  # ...for states of up to so many 32-bit words
MOST_WORDS = 10  # a larger state has chunks of 2, and is never put in shared memory
CHUNKS_ON_THE_SPOT = 4  # the longest window whose middle each thread folds for itself
STRIP = 256  # columns

THREADS = 512  # of a block that finds its middles in shared memory...
HALO_SHARE = 4  # ...if no more than one in so many of them only totals what lies before its tile

RESIDENT = 1024  # threads that registers must leave room for on a multiprocessor, along rows...
MOST_RESIDENT_WORDS = 2  # ...for states of up to so many words

BLOCK_BITS = 3  # windows by time are made from blocks of 2^3
STARTS = 8  # whose starts a thread finds


def chunk_for(words: int, is_down_columns: bool) -> int:
    return COLUMN_CHUNK if is_down_columns and words <= MOST_COLUMN_WORDS else CHUNK if words <= MOST_WORDS else 2
