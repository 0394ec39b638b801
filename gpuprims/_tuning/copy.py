"""Taking rows, repeating them, and copying ranges of bytes."""

TAKING_THREADS = 1 << 20  # that fetch rows, when only the GPU knows how many there are
REPEAT_STRETCH = 8  # outputs of `repeat` for each search
PIECE_BITS = 4  # ranges are copied 2^4 bytes at a time...
HINT_BITS = 6  # ...with a hint for every 2^6 such pieces
SHORTEST_TRANSFORMED_ROW = 16  # that is worth tasks of its own
TRANSFORMED_GROUPS = 2  # of 16 bytes, in such a task
TRANSFORMING_BLOCKS = 6  # that registers must leave room for on a multiprocessor
