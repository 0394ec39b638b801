"""Holding a rebuilt helper to the types that its own Numba decorator declared."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numba import types
from numba.core.errors import TypingError
from numba.np.numpy_support import as_dtype

from .._model.captures import Typing
from .numba_private import choose_overloads_by


def restrict(jitted: Any, typing: Typing, compile_signature: Callable[[Any], Any]) -> None:
    for signature in typing.signatures:
        compile_signature(signature)
    if typing.signatures:
        jitted.disable_compile()
    if typing.is_ufunc:
        choose_overloads_by(jitted, lambda given: _first_safe(typing, given))


def _first_safe(typing: Typing, given: tuple) -> tuple:
    """NumPy's rule for choosing a ufunc's loop."""
    for signature in typing.signatures:
        pairs = zip(given, signature.args, strict=True)
        if all(np.can_cast(as_dtype(types.unliteral(own)), as_dtype(wanted)) for own, wanted in pairs):
            return signature.args
    raise TypingError(f"a vectorized helper has no signature for {given}")
