"""The CPU's loops."""

from .tasks import CHUNK

ITEMS_PER_THREAD = 1 << 18  # below this, handing work over costs more than it saves
CACHED_ITEMS = 1 << 18  # the most that are likely to be in a core's own cache
LANE = 8  # the most features that a task takes of a row
RUN_CHUNK = 2 * CHUNK
RUN_STRIDE = 16  # keys that are stepped over at once inside a run
SELECT_CHUNK = 1 << 12
MERGE_CHUNK = 1 << 12
LONGEST_COUNTED = 48  # rows up to this long are sorted by counting smaller keys
DIGIT_BITS = 8
PIECE_BITS = 12  # ranges are copied a page at a time
LANES = 8  # chunks of floats that are added up at once, in a vector; `lanes.py` is written for this number

FEWEST_FOR_TABLES = 1 << 16  # items, for few groups to be reduced in tables rather than sorted
ITEMS_FOR_A_BIN = 8  # in a chunk with a table of its own...
SHORTEST_TABLE_CHUNK = 1 << 12  # ...which is kept short, since its sums are running totals
