"""Keeping programs, waiting, and trimming results."""

UNCOPIED_EIGHTHS = 7  # a trimmed result that fills this much of its room is a slice of it, and a smaller one a copy

MAILBOX_SPINS = 1 << 19  # some hundreds of microseconds, after which Python does the waiting
KEPT_WORKSPACE = 1 << 19  # bytes, for each stream. Allocating takes a tenth of a small call

PROGRAMS_IN_A_FAMILY = 256  # group sums whose three sizes all change need about 100
PROGRAMS_NEAR_THE_FRONT = 8  # one that runs from further back moves to the front
FAMILIES_WEIGHT = 2048  # of those that are kept. Each weighs one...
FUNCTION_WEIGHT = 15  # ...and a user's function in it this...
WEIGHT_BITS = 17  # ...and one more for each 2^17 bytes that it captured
