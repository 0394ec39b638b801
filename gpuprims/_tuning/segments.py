"""Segments: their tiles, their pieces and their chunks."""

from .tasks import CHUNK

OFFSET_BATCH = 8  # segments' offsets that a thread loads at once
PREFETCHED_ENDS = 2  # for each thread of a tile, beyond which offsets are asked for in L2; fewer would leave it unread

PIECE_BITS = 6  # a thread folds 2^6 rows of a segment...
PIECE_BATCH = 8  # ...loading so many at once...
PIECE_BATCH_BYTES = 128  # ...or fewer, if they would hold more bytes
SLOT_BATCH_BYTES = 16  # likewise, of one feature's partial results
PIECE_BLOCKS = 12  # on a multiprocessor, for one light fold; left alone, the compiler spends registers on rare branches
LATER_PIECE_THREADS = 128  # larger blocks take fewer tickets
LATER_PIECE_TURNS = 8  # the most pieces for each of those threads...
LATER_PIECE_BLOCKS = 24  # ...so long as a multiprocessor still gets this many blocks
STRIDING_BLOCKS = 24  # on a multiprocessor, to finish segments whose number the host does not know
PIECE_THREADS = 64  # a block stays until its longest piece is done, so small ones waste less

MOST_LANES_IN_ONE_LAUNCH = 1 << 25  # of all rows together...
FEW_LANES = 4  # ...unless a row has no more than these

MOST_VALUES_IN_PIECES = 1 << 20  # more single values take tiles...
VALUES_LIKE_A_SEGMENT = 4  # ...counting each segment as so many

LANE_BYTES = 16  # the most that a thread takes of a row of features...
LANE_STATE_BYTES = 64  # ...and holds of their states

SPAN = 2 * CHUNK  # steps of the merge path for a thread, so that cuts and reports stay under 2% of the input
