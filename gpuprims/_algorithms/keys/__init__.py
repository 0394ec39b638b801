"""Several keys as one: their ranges, their packing into words, and the numbering of distinct ones."""
