"""Changes to the code on its way through the compilers, for which Numba has no option.

The one private member of llvmlite that we use is here: `_clear_string_cache`, known in llvmlite 0.43 to 0.50.
"""

import re
from collections.abc import Iterator

from llvmlite import ir

_PACKAGE = __name__.partition(".")[0]
_HINT = 1_000_000  # a metadata number beyond any that the module uses


def rewritten(module: ir.Module) -> str:
    return _never_raising(_with_unroll_hints(module))


def without_further_unrolling(ptx: str) -> str:
    """The assembler would otherwise unroll the loops that the hints below left rolled."""
    return re.sub(r"^\.address_size 64$", r'\g<0>\n.pragma "nounroll";', ptx, count=1, flags=re.MULTILINE)


def awaiting_the_previous_kernel(ptx: str) -> str:
    """Makes it safe to launch the kernel before the previous one has ended, and lets the next be launched so."""
    first_lines = r"\g<0>\n\tgriddepcontrol.wait;\n\tgriddepcontrol.launch_dependents;"
    ptx, found = re.subn(r"\.entry [^{]*\{", first_lines, ptx)
    assert found == 1
    return ptx


def _never_raising(text: str) -> str:
    """An exception in a user's operator would end its thread, and leave others waiting for it for ever."""
    return re.sub(r"^  ret i32 [1-9]\d*$", "  ret i32 0", text, flags=re.MULTILINE)


def _with_unroll_hints(module: ir.Module) -> str:
    """Our loops unroll fully if their count is a constant, and otherwise not at all.

    Left alone, NVVM does nearly the opposite, and spends registers and time on it.
    """
    ours = [function for function in module.functions if function.blocks and _PACKAGE in function.name]
    loops: dict[ir.Block, int] = {}
    for function in ours:
        for latch, header in _back_edges(function.blocks[0]):
            latch.terminator.set_metadata("llvm.loop", _Reference(loops.setdefault(header, _HINT + 2 + len(loops))))
            latch.terminator._clear_string_cache()
        function._clear_string_cache()
    hints = [f'!{_HINT} = !{{!"llvm.loop.unroll.full"}}', f'!{_HINT + 1} = !{{!"llvm.loop.unroll.runtime.disable"}}']
    hints += [f"!{loop} = distinct !{{!{loop}, !{_HINT}, !{_HINT + 1}}}" for loop in loops.values()]
    return "\n".join([str(module), *hints, ""])


class _Reference:
    """To a loop's metadata, which must name itself: something llvmlite cannot build."""

    def __init__(self, number: int) -> None:
        self.number = number

    def get_reference(self) -> str:
        return f"!{self.number}"


def _successors(block: ir.Block) -> Iterator[ir.Block]:
    last = block.terminator
    targets = [last.default, *(case[1] for case in last.cases)] if isinstance(last, ir.SwitchInstr) else last.operands
    return (target for target in targets if isinstance(target, ir.Block))


def _back_edges(entry: ir.Block) -> Iterator[tuple[ir.Block, ir.Block]]:
    """Branches to a block on the path that led to them, found depth first."""
    path, seen = {entry: _successors(entry)}, {entry}
    while path:
        block = next(reversed(path))
        target = next(path[block], None)
        if target is None:
            del path[block]
        elif target in path:
            yield block, target
        elif target not in seen:
            seen.add(target)
            path[target] = _successors(target)
