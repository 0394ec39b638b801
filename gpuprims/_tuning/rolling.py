"""Rolling windows."""

CHUNK = 8  # results that a thread takes: a 32-byte sector of float32
LONG_CHUNK = 16  # on a CPU, and down columns, where a warp's loads are whole lines anyway...
MOST_LONG_WORDS = 5  # ...for states of up to so many 32-bit words
MOST_WORDS = 10  # a larger state has chunks of 2, and is never put in shared memory
CHUNKS_ON_THE_SPOT = 4  # the longest window whose middle each thread folds for itself
STRIP = 64  # columns

THREADS = 256  # of a block that stages a tile...
HALO_SHARE = 2  # ...if no more than one in so many of them only totals what lies before it
ODD_CHUNKS = {1: 23, 2: 15, 5: 13, MOST_WORDS: 7}  # of such a thread, by the most words in a state

BLOCKS = {32: 4, 64: 3, 112: 2}  # that registers must leave room for on a multiprocessor, by the words of all suffixes

BLOCK_BITS = 3  # windows by time are made from blocks of 2^3
STARTS = 32  # whose starts a thread finds
NEAR_BITS = 6  # it looks among the 2^6 places around its guess before it gallops
JOINED = 4  # windows that a thread puts together


def chunk_for(words: int, may_be_long: bool) -> int:
    return LONG_CHUNK if may_be_long and words <= MOST_LONG_WORDS else CHUNK if words <= MOST_WORDS else 2


def odd_chunk_for(words: int) -> int:
    return next(chunk for most, chunk in ODD_CHUNKS.items() if words <= most)


def blocks_for(words: int, chunk: int, has_columns: bool) -> int:
    """Left alone, the compiler spends registers on the rare chunks at a row's ends. A column's addresses need some."""
    words += 2 * has_columns
    return next((blocks for most, blocks in BLOCKS.items() if words * chunk <= most), 1)
