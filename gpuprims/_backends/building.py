"""Where compiled code comes from: memory, else the disk, else the compiler, here or in workers."""

import contextlib
import functools
import gc
import itertools
import logging
import os
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from typing import Any, NamedTuple

from .._model.functions import TRANSIENT, USERS
from .._model.plan import Kernel
from . import cache, guard, resources
from .settings import number_from
from .worker import POOL, Build, Built, timed

USERS_BUILDS_AT_HOME = 16  # a program that keeps making operators has the rest compiled in a worker
_MOST_JOBS = 16
_ROOM_FOR_A_JOB = 500 * 10**6  # a compiler takes 240 MB, and as much again is left to the program

_logger = logging.getLogger("gpuprims")
_users_builds = itertools.count()
_loaded: weakref.WeakValueDictionary[tuple, Any] = weakref.WeakValueDictionary()


class Recipe(NamedTuple):
    description: str  # all that the result depends on
    title: str  # for the log
    build: Build


class Toolchain(NamedTuple):
    """How kernels are compiled for one kind of processor."""

    name: str
    details: str  # whatever else the code depends on
    build: Callable[[Kernel], bytes]
    warm_up: Callable[[], object]  # loads the compiler
    is_portable: Callable[[bytes], bool] = bool  # to another process

    def recipe(self, kernel: Kernel) -> Recipe:
        factory = getattr(kernel.config, "make", kernel.make)  # of a task, the task's own
        title = f"{factory.__module__.rpartition('_algorithms.')[2]}.{factory.__name__.removeprefix('make_')}"
        description = f"{kernel!r} for {self.name} {self.details}"
        return Recipe(description, f"{title} for {self.name}", functools.partial(self.build, kernel))


def load(kernels: Sequence[Kernel], toolchain: Toolchain, link: Callable[[Kernel, bytes], Any], place: int = 0) -> list:
    """`link` makes code runnable in `place`. Its result is remembered for as long as something else holds it."""
    with guard.lock:
        recipes = [toolchain.recipe(kernel) for kernel in kernels]
        named = {recipe.description: kernel for recipe, kernel in zip(recipes, kernels, strict=True)}
        found = {name: _loaded.get((name, place)) for name in named}
        missing = [recipe for recipe in recipes if found[recipe.description] is None]
        for name, content in fetch_all(missing, toolchain.warm_up, toolchain.is_portable):
            found[name] = _loaded[name, place] = link(named[name], content)
        return [found[recipe.description] for recipe in recipes]


def fetch(recipe: Recipe) -> bytes:
    with guard.lock:
        ((_, content),) = fetch_all([recipe])
    return content


def fetch_all(
    recipes: Sequence[Recipe], warm_up: Callable = bytes, is_portable: Callable[[bytes], bool] = bool, jobs: int = 0
) -> Iterator[tuple[str, bytes]]:
    """Each description once, with what its recipe built, now or in an earlier process."""
    missing = []
    for recipe in {recipe.description: recipe for recipe in recipes}.values():
        if (content := cache.read(recipe.description)) is None:
            missing.append(recipe)
        else:
            yield recipe.description, content
    if not missing:
        return

    with contextlib.closing(_shared_out(missing, warm_up, jobs)) as shares:
        for recipe, built in shares:
            if not (built and is_portable(built.content)):
                with guard.uninterrupted(), _collector_paused():
                    built = timed(recipe.build)
            _logger.info("compiled %s in %.2f s", recipe.title, built.seconds)
            if is_portable(built.content) and TRANSIENT not in recipe.description:
                cache.write(recipe.description, built.content)
            yield recipe.description, built.content
    cache.trim()


def default_jobs() -> int:
    if os.environ.get("GPUPRIMS_COMPILE_JOBS"):
        return number_from("GPUPRIMS_COMPILE_JOBS", 1, least=1)
    return max(min(resources.usable_cores(), resources.spare_bytes() // _ROOM_FOR_A_JOB, _MOST_JOBS), 1)


def _shared_out(
    recipes: list[Recipe], warm_up: Callable, jobs: int
) -> Generator[tuple[Recipe, Built | None], None, None]:
    """Each recipe, with what a worker built, or None if it is for this process to build."""
    jobs = jobs or default_jobs()
    movable = [recipe for recipe in recipes if TRANSIENT not in recipe.description]
    counts = [next(_users_builds) for recipe in movable if USERS in recipe.description]
    joins_in = max(counts, default=0) < USERS_BUILDS_AT_HOME
    workers = min(jobs, len(movable)) - joins_in
    if workers > 0:
        with contextlib.closing(POOL.share([recipe.build for recipe in movable], workers, warm_up, joins_in)) as shares:
            yield from ((movable[number], built) for number, built in shares)
    yield from ((recipe, None) for recipe in recipes if workers <= 0 or TRANSIENT in recipe.description)


@contextlib.contextmanager
def _collector_paused() -> Iterator[None]:
    """A compiler makes millions of objects, and collecting among them takes a good part of its time."""
    was_running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_running:
            gc.enable()
