"""Work that each thread does alone, straight from memory."""

THREADS = 256
BLELLOCH_RADIX = 8  # one 32-byte sector of float32 for each thread
CHUNK = 256  # the most items that a thread adds up before their total goes a level higher
GROUP = 8  # items that such a thread loads at once; `lanes.py` is written for this number
AT_ONCE_BYTES = 128  # of terms that a GPU's thread holds, where it folds many at once...
AT_ONCE_DIGIT_BYTES = 64  # ...and where it cuts them into digits


def at_once(term_bytes: int, has_digits: bool) -> int:
    return (AT_ONCE_DIGIT_BYTES if has_digits else AT_ONCE_BYTES) // term_bytes


def group_for(item_bytes: int, narrow_group: int) -> int:
    """How many items a thread loads at once, given the figure for those of up to 4 bytes."""
    return narrow_group if item_bytes <= 4 else 8 if item_bytes <= 16 else 2


def group_of_bytes(item_bytes: int, group_bytes: int) -> int:
    """How many items make up so many bytes: a power of two, and at most 16."""
    return min(1 << (max(group_bytes // max(item_bytes, 1), 1).bit_length() - 1), 16)
