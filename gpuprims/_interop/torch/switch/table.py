"""Putting our kernels into PyTorch's dispatcher, and taking them out.

Other threads read its table with no lock. They survive a kernel's arrival, since PyTorch's own stays alive and has no
state, but not its removal. So while another thread exists ours stay in, and pass every call on.
"""

import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ...._ops.scatters import Unserved
from .private import hidden_from_dynamo, remove_kernels, without_torch_functions

Operators = dict[str, Callable]  # by their names in ATen


class Rules(NamedTuple):
    """As `reproducible` was given them."""

    check: bool = False
    strict: bool = False


class _Table:
    def __init__(self) -> None:
        self.rules: Rules | None = None  # while there are none, every call is passed on
        self.device_key = ""  # such as "CUDA"
        self._lock = threading.Lock()
        self._library: Any = None
        self._installed: set[tuple[str, str]] = set()  # operators and dispatch keys

    def install(self, operators: Operators, layout: str = "") -> None:
        key = layout + self.device_key
        with self._lock:
            missing = [name for name in operators if (name, key) not in self._installed]
            if not missing or (self.device_key == "CUDA" and not torch.backends.cuda.is_built()):
                return
            self._library = self._library or torch.library.Library("aten", "IMPL")
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "(?s).*Overriding a previously registered kernel")
                for name in missing:
                    kernel = self._kernel(operators[name], torch.library.get_kernel(f"aten::{name}", key))
                    self._library.impl(name, kernel, key, with_keyset=True)
                    self._installed.add((name, key))

    def remove_if_alone(self) -> None:
        with self._lock:
            if self._library and len(sys._current_frames()) == 1:
                remove_kernels(self._library)
                self._library, self._installed = None, set()

    def _kernel(self, ours: Callable, theirs: Any) -> Callable:
        def kernel(keys: Any, *arguments: Any, **keywords: Any) -> Any:
            if rules := self.rules:
                try:
                    with without_torch_functions():
                        result = ours(rules, *arguments, **keywords)
                except Unserved:
                    result = None
                if result is not None:
                    return result
            return theirs.call_boxed(keys, *arguments, **keywords)

        return hidden_from_dynamo(kernel)


TABLE = _Table()
