"""Reading and writing operands from compiled code.

An item is a tuple, with one value from each of an operand's arrays. `load_one`, `load_index` and `store_one` spare the
tuple where there is one array.
"""

# ruff: noqa: F401
from .generating import generated, nothing
from .groups import make_load_group, make_load_rows, make_repeat, shifted, store_group
from .items import address_of, at_row, load, load_index, load_one, make_at, make_local, move, store, store_one
from .numbers import divide, make_blank, make_cast, make_convert, make_from_bits, truncated, whole_units
