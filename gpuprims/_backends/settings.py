"""Numbers that users set in the environment."""

import os


def number_from(variable: str, default: int, least: int = 0) -> int:
    text = os.environ.get(variable) or str(default)
    if not text.isdecimal() or int(text) < least:
        raise ValueError(f"{variable} is {text!r}; it must be a whole number, {least} or more")
    return int(text)
