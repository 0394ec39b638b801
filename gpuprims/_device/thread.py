"""What one thread does alone: fold or scan a stretch of items straight from memory.

Both work a group of items at a time. Its loads are in flight together, and adding groups rather than items to the
total keeps a tree's rounding error.
"""

from collections.abc import Callable

from .. import _tuning as tuning
from .._model.operands import Operand
from .._model.rebuild import Compiler
from .._model.tiles import StretchConfig
from .at_once import make_fold_at_once
from .folds import State, compile_fold
from .lanes import make_add_chunks
from .memory import make_load_group, make_repeat, shifted, store_group


def _make_load_group(config: StretchConfig, compiler: Compiler) -> Callable:
    return compiler.jit(lambda items, at, count: items) if config.held else make_load_group(config.group)


def make_fold_stretch(config: StretchConfig, compiler: Compiler) -> Callable:
    if config.fold.folds_at_once and not (config.held or config.short):
        fold_at_once = make_fold_at_once(config.fold, compiler)
        return compiler.jit(lambda source, first, stop: fold_at_once(source, first, stop - first, 1))
    fold = compile_fold(config.fold, compiler)
    jit = compiler.jit
    lift, combine = fold.lift, fold.combine
    group = config.group
    load_group = _make_load_group(config, compiler)
    in_lanes, lanes = config.in_lanes, tuning.cpu.LANES
    add_groups = make_add_chunks(fold.state[0], group) if in_lanes else lift

    @jit
    def fold_group(source: Operand, at: int, count: int) -> State:
        items = load_group(source, at, count)
        state = lift(items[0], at)
        for k in range(1, group):
            if k < count:
                state = combine(state, lift(items[k], at + k))
        return state

    @jit
    def fold_stretch(source: Operand, first: int, stop: int) -> State:
        state = fold_group(source, first, stop - first)
        at = first + group
        if in_lanes:
            while at + lanes * group <= stop:
                totals = add_groups(source, at)
                at += lanes * group
                for k in range(lanes):
                    state = combine(state, (totals[k],))
        while at + group <= stop:
            state = combine(state, fold_group(source, at, group))
            at += group
        if at < stop:
            state = combine(state, fold_group(source, at, stop - at))
        return state

    if config.short:
        return jit(lambda source, first, stop: fold_group(source, first, stop - first))
    return fold_stretch


def make_scan_stretch(config: StretchConfig, compiler: Compiler) -> Callable:
    fold = compile_fold(config.fold, compiler)
    jit = compiler.jit
    chunk = tuning.tasks.CHUNK
    lift, combine, finish, convert = fold.lift, fold.combine, fold.finish, fold.convert
    group, short, exclusive = config.group, config.short, config.exclusive
    seeded = config.fold.seeded
    load_group = _make_load_group(config, compiler)
    repeat = make_repeat(group)

    @jit
    def scan_group(
        source: Operand, target: Operand, at: int, count: int, base: State, has_base: bool, previous: State
    ) -> tuple[State, State]:
        """Returns the group's own total, and the running result at its end."""
        items = load_group(source, at, count)
        results = repeat(finish(previous, 0))
        running = current = lift(items[0], at)
        for k in range(group):
            if k < count:
                if k:
                    running = combine(running, lift(items[k], at + k))
                current = combine(base, running) if has_base else running
            results = shifted(results, finish(previous if exclusive else current, 0))
            previous = current
        store_group(target, at, count, results)
        return running, current

    @jit
    def scan_stretch(
        source: Operand, target: Operand, first: int, stop: int, carry: State, has_carry: bool, initial: State
    ) -> None:
        """`carry` is the state of the items before `first`, if there are any."""
        previous = convert(initial)
        if seeded:
            carry = combine(previous, carry) if has_carry else previous
            has_carry = True
        if has_carry:
            previous = carry
        # `base` is everything before a group: `carry`, then the `recent` items that are not yet in it.
        at = first
        base, has_base = carry, has_carry
        recent, recent_items = carry, 0
        if not short:
            while at + group <= stop:
                total, previous = scan_group(source, target, at, group, base, has_base, previous)
                recent = combine(recent, total) if recent_items else total
                base = combine(carry, recent) if has_carry else recent
                has_base = True
                at += group
                recent_items += group
                if recent_items == chunk:
                    carry, has_carry = base, True
                    recent_items = 0
        if at < stop:
            scan_group(source, target, at, stop - at, base, has_base, previous)

    return scan_stretch
