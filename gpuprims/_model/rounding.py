"""Integer division that rounds up. These take plain integers and traced sizes, and compiled code can call them too."""


def ceil_div(number: int, divisor: int) -> int:
    return -(-number // divisor)


def ceil_shift(number: int, bits: int) -> int:
    """`ceil_div(number, 1 << bits)`, which spares a kernel the division."""
    return -(-number >> bits)


def round_up(number: int, multiple: int) -> int:
    return ceil_div(number, multiple) * multiple
