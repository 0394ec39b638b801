"""Checks that ride in the kernel that reads their data, and so cost no launch.

The grid gets a few more blocks, at its start. They only look for a bad entry, so the host has its verdict while the
other blocks are still at work. Those are safe on bad data, and do not wait.

A kernel takes a `Rider` as its first argument, and begins:

    block = ride(riders)
    if block < 0:
        return

That reads the data twice, which costs more than a later verdict once it outgrows the cache. So a kernel whose blocks
each read a chunk of ids may have the check woven in. It notes any id that is out of range, and ends with
`check_chunk`, which reads again only a chunk that has one.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

from .. import _tuning as tuning
from .._device.lazy import (
    compare_and_swap_64,
    cuda,
    device,
    fence_for_gpu,
    fence_for_host,
    fetch_add_64,
    load_relaxed,
    make_load_group,
    store_one,
    store_relaxed,
)
from .._model.functions import Function
from .._model.operands import Operand, operand
from .._model.plan import TICKET_BYTES, Argument, Plan
from .._model.rebuild import Compiler
from .._model.rounding import ceil_div
from .._model.sizes import smaller
from .._model.views import Word
from .tasks import Task, run_tasks
from .validation import NOWHERE, Checks, group_for, make_explain

# Each check has a tally of two words in the status memory's first line, which is zero between launches. One counts
# finished blocks, and in its high half those that found a bad entry. The other is how far from the end the first lies.
_FIRST_TALLY, _TALLY_BYTES, _FROM_THE_END = TICKET_BYTES // 4, 16, 8
_FOUND = 1 << 32


class Rider(NamedTuple):
    source: Operand
    size: int
    blocks: int  # that report
    tally: Any  # its address
    mailbox: Operand
    further: Any  # the next rider, or 0


class RiderConfig(NamedTuple):
    verdict: Function
    group: int  # entries that a thread loads at once
    is_woven: bool = False


RiderConfigs = tuple[RiderConfig, ...]


class Riders(NamedTuple):
    """What some checks add to a launch's configuration, to its grid and to its arguments."""

    configs: RiderConfigs
    blocks: int
    argument: Rider | int


def riders_of(plan: Plan, checks: Checks, threads: int) -> Riders:
    if not checks:
        return Riders((), 0, 0)
    check, further = checks[0], riders_of(plan, checks[1:], threads)
    size, group = check.source[0].size, group_for(check)
    most_blocks = plan.chip.multiprocessors * tuning.validation.RIDING_THREADS // threads
    blocks = smaller(ceil_div(size, threads * group), max(most_blocks, 1))
    tally = Word(plan.tickets().slot, _FIRST_TALLY + _TALLY_BYTES * len(further.configs))
    rider = Rider(operand(check.source), size, blocks, tally, operand((check.mailbox,)), further.argument)
    config = RiderConfig(Function.of(check.verdict), group)
    return Riders((config, *further.configs), blocks + further.blocks, rider)


def riders_of_chunks(plan: Plan, checks: Checks, threads: int, chunks: int, items: int) -> Riders:
    """For a kernel that has a block for each chunk of its items, and whose only check is of their ids."""
    riders = riders_of(plan, checks, threads)
    if (
        not isinstance(riders.argument, Rider)
        or riders.argument.size != items
        or items < tuning.validation.FEWEST_WOVEN
    ):
        return riders
    (config,) = riders.configs
    return Riders((config._replace(is_woven=True),), 0, riders.argument._replace(blocks=chunks))


def make_check_chunk(configs: RiderConfigs, threads: int, compiler: Compiler) -> Callable:
    """`check_chunk(riders, has_strays, first, stop)` does nothing unless the check is woven in."""
    if not (configs and configs[0].is_woven):
        return device(lambda rider, has_strays, first, stop: None)
    find_bad_entry, report = _make_find_bad_entry(configs[0], threads, compiler), _make_report(configs[0], compiler)

    @device
    def check_chunk(rider: Rider, has_strays: bool, first: int, stop: int) -> None:
        is_suspect = cuda.syncthreads_or(1 if has_strays else 0)
        report(rider, find_bad_entry(rider, first, stop if is_suspect else first, 1))

    return check_chunk


def make_ride(configs: RiderConfigs, threads: int, compiler: Compiler) -> Callable:
    """`ride(riders)` is a block's number among those that do the kernel's own work, or else checks and gives -1."""
    ride_from = _make_ride_from(configs, threads, compiler)
    return device(lambda riders: ride_from(cuda.blockIdx.x, riders))


def _make_ride_from(configs: RiderConfigs, threads: int, compiler: Compiler) -> Callable:
    if not configs or configs[0].is_woven:
        return device(lambda block, _: block)
    ride_further, block_entries = _make_ride_from(configs[1:], threads, compiler), threads * configs[0].group
    find_bad_entry, report = _make_find_bad_entry(configs[0], threads, compiler), _make_report(configs[0], compiler)

    @device
    def ride_from(block: int, rider: Rider) -> int:
        if block >= rider.blocks:
            return ride_further(block - rider.blocks, rider.further)
        report(rider, find_bad_entry(rider, block * block_entries, rider.size, rider.blocks))
        return -1

    return ride_from


def _make_find_bad_entry(config: RiderConfig, threads: int, compiler: Compiler) -> Callable:
    judge, group = config.verdict.compiled(compiler, 1), config.group
    load_group = make_load_group(group)

    @device
    def find_bad_entry(rider: Rider, first: int, stop: int, blocks: int) -> int:
        """The first among this thread's groups, which lie so many blocks apart."""
        at, first_bad = first + cuda.threadIdx.x * group, NOWHERE
        while at < stop:
            left = stop - at
            entries = load_group(rider.source, at, left)
            for k in range(group):
                if k < left:
                    fault, _, _, _ = judge(entries[k])
                    first_bad = min(first_bad, at + k) if fault else first_bad
            at += blocks * threads * group
        return first_bad

    return find_bad_entry


def _make_report(config: RiderConfig, compiler: Compiler) -> Callable:
    explain = make_explain(config.verdict, compiler)

    @device
    def raise_to(address: int, number: int) -> None:
        """An atomic maximum. Only bad data comes here."""
        seen = load_relaxed(address)
        while seen < number:
            seen = compare_and_swap_64(address, seen, number)
        fence_for_gpu()

    @device
    def tell_the_host(rider: Rider, blocks_with_faults: int) -> None:
        """They are the finding's total. Where that is zero the rest is not read, which spares a slow fence."""
        first_bad = NOWHERE
        if blocks_with_faults:
            fence_for_gpu()
            first_bad = rider.size - load_relaxed(rider.tally + _FROM_THE_END)
            store_relaxed(rider.tally + _FROM_THE_END, 0)
        explain(rider.source, first_bad, 0, rider.mailbox)
        if blocks_with_faults:
            fence_for_host()
        store_one(rider.mailbox, 0, blocks_with_faults)

    @device
    def report(rider: Rider, first_bad: int) -> None:
        if first_bad != NOWHERE:
            raise_to(rider.tally + _FROM_THE_END, rider.size - first_bad)
        own = 1 + (_FOUND if cuda.syncthreads_or(1 if first_bad != NOWHERE else 0) else 0)
        if cuda.threadIdx.x == 0:
            tally = fetch_add_64(rider.tally, own) + own
            if tally % _FOUND == rider.blocks:  # this is the last block
                tell_the_host(rider, tally // _FOUND)
                store_relaxed(rider.tally, 0)

    return report


class CheckedTask(NamedTuple):
    task: Task
    riders: RiderConfigs


def run_checked_tasks(plan: Plan, checks: Checks, task: Task, count: int, items: int, *arguments: Argument) -> None:
    """As `run_tasks`, in a launch that carries the checks."""
    if not checks:
        return run_tasks(plan, task, count, items, *arguments)
    threads = tuning.tasks.THREADS
    riders = riders_of(plan, checks, threads)
    config, blocks = CheckedTask(task, riders.configs), riders.blocks + ceil_div(count, threads)
    plan.launch(make_each_checked, config, blocks, threads, riders.argument, count, *arguments)


def make_each_checked(config: CheckedTask, compiler: Compiler) -> Callable:
    threads = tuning.tasks.THREADS
    do_task, ride = config.task.make(config.task.config, compiler), make_ride(config.riders, threads, compiler)

    @cuda.jit(launch_bounds=(threads, 1))
    def each_checked(riders: Rider, count: int, *arguments: Any) -> None:
        block = ride(riders)
        number = block * threads + cuda.threadIdx.x
        if (block >= 0) & (number < count):
            do_task(number, *arguments)

    return each_checked
