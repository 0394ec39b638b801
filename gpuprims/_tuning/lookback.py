"""The tree through which tiles learn what came before them."""

RADIX_BITS = 5  # a node of the look-back tree has 2^5 children, one for each lane
FEWEST_ITEMS_FOR_A_WINDOW = 9  # for each thread; with fewer, adding up the window outweighs the wait it saves
PAUSE_NANOSECONDS = 100  # between looks at a status word

COLUMN_RADIX_BITS = 3  # down columns, one thread reads all of a group's siblings...
STATUS_WORDS_AT_ONCE = 12  # ...with at most so many loads in flight
COLUMN_WINDOW = 4  # groups of tiles that it reads one by one, when states are small
