"""Compiled code on disk. An entry that is stale, damaged or cannot be written is only a miss."""

import contextlib
import functools
import gc
import hashlib
import os
import re
import sys
import weakref
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from .._model.functions import TRANSIENT, USERS
from . import guard
from .worker import WORKERS

_SUFFIX = ".gpk"
_OURS = re.compile(r"[0-9a-f]{64}\.gpk(\.[0-9a-f]+)?")
_TOOLS = re.compile(r"(numba|llvmlite|numpy|(nvidia.|lib|cuda.)+(nvvm|nvjitlink|nvcc)).*\.(dist-info|egg-info|json)")


def loaded_once(load: Callable) -> Callable:
    """Remembers each result for as long as something else holds it. Arguments are told apart by their repr."""
    loaded: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    @functools.wraps(load)
    def in_turn(*arguments: Any) -> Any:
        with guard.lock:
            name = repr(arguments)
            return loaded.get(name) or loaded.setdefault(name, load(*arguments))

    return in_turn


def folder() -> Path:
    if chosen := os.environ.get("GPUPRIMS_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache"), "gpuprims")


def clear_cache() -> None:
    """Delete the compiled kernels kept on disk. Other files in the folder are left alone."""
    for name in _listing(folder()):
        if _OURS.fullmatch(name):
            (folder() / name).unlink(missing_ok=True)


def fetch(description: str, build: Callable[[], bytes], is_portable: Callable[[bytes], bool] = bool) -> bytes:
    """What `build` returned for this description, now or in an earlier process. It must be picklable."""
    key = hashlib.sha256(_environment() + description.encode()).hexdigest()
    path = folder() / (key + _SUFFIX)
    with contextlib.suppress(OSError):
        entry = path.read_bytes()
        if entry[:32] == _checksum(key, entry[32:]):
            return entry[32:]
    with guard.uninterrupted(), _collector_paused():
        content = WORKERS.build(build) if USERS in description and TRANSIENT not in description else None
        content = content if content and is_portable(content) else build()
    if is_portable(content) and TRANSIENT not in description:
        _write(path, _checksum(key, content) + content)
    return content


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


def _checksum(key: str, content: bytes) -> bytes:
    return hashlib.sha256(key.encode() + content).digest()


def _write(path: Path, entry: bytes) -> None:
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(entry)
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def _listing(directory: str | Path) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


@functools.cache
def _environment() -> bytes:
    """A digest of our source and the compilers' versions, found without importing them."""
    digest = hashlib.sha256(sys.version.encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    places = [*filter(None, sys.path), os.path.join(sys.prefix, "conda-meta")]
    tools = {name for place in places for name in _listing(place) if _TOOLS.fullmatch(name)}
    toolkit = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    digest.update(repr((sorted(tools), os.path.realpath(toolkit))).encode())
    return digest.digest()
