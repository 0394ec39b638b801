"""Compiled code on disk. An entry that is stale, damaged or cannot be written is only a miss."""

import contextlib
import functools
import hashlib
import os
import re
import sys
import tempfile
from pathlib import Path

from .settings import number_from

_SUFFIX = ".gpk"
_OURS = re.compile(r"[0-9a-f]{64}\.gpk(\.[0-9a-f]+)?")
_TOOLS = re.compile(r"(numba|llvmlite|numpy|(nvidia.|lib|cuda.)+(nvvm|nvjitlink|nvcc)).*\.(dist-info|egg-info|json)")
_DEFAULT_MEGABYTES = 512
# Kernels are made of these layers alone. A function that a higher one hands down is part of its kernel's name.
_COMPILED_LAYERS = ("_algorithms", "_backends", "_device", "_model", "_tuning")


def folder() -> Path:
    if chosen := os.environ.get("GPUPRIMS_CACHE_DIR"):
        return Path(os.path.expanduser(chosen))
    base = os.environ.get("LOCALAPPDATA" if sys.platform == "win32" else "XDG_CACHE_HOME")
    return Path(base or os.path.expanduser("~/Library/Caches" if sys.platform == "darwin" else "~/.cache"), "gpuprims")


def clear_cache() -> None:
    """Delete the compiled kernels kept on disk. Other files in the folder are left alone."""
    for path in _entries():
        path.unlink(missing_ok=True)


def check_writable() -> None:
    folder().mkdir(mode=0o700, parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=folder()).close()


def read(description: str) -> bytes | None:
    path = _path_of(description)
    try:
        entry = path.read_bytes()
    except OSError:
        return None
    with contextlib.suppress(OSError):
        os.utime(path)  # for `trim`
    return entry[32:] if entry[:32] == _checksum(path, entry[32:]) else None


def write(description: str, content: bytes) -> None:
    path = _path_of(description)
    draft = path.with_name(f"{path.name}.{os.urandom(8).hex()}")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        draft.write_bytes(_checksum(path, content) + content)
        draft.replace(path)
    except OSError:
        with contextlib.suppress(OSError):
            draft.unlink()


def trim() -> None:
    """Beyond the cache's size, drops the entries that have gone unused for longest."""
    room, facts = number_from("GPUPRIMS_CACHE_MB", _DEFAULT_MEGABYTES) * 10**6, {}
    for path in _entries():
        with contextlib.suppress(OSError):  # another process may be trimming too
            facts[path] = path.stat()
    for path in sorted(facts, key=lambda path: facts[path].st_mtime_ns, reverse=True):
        room -= facts[path].st_size
        if room < 0:
            with contextlib.suppress(OSError):
                path.unlink()


def _path_of(description: str) -> Path:
    return folder() / (hashlib.sha256(environment() + description.encode()).hexdigest() + _SUFFIX)


def _checksum(path: Path, content: bytes) -> bytes:
    return hashlib.sha256(path.stem.encode() + content).digest()


def _entries() -> list[Path]:
    place = folder()
    return [place / name for name in _listing(place) if _OURS.fullmatch(name)]


def _listing(directory: str | Path) -> list[str]:
    try:
        return os.listdir(directory)
    except OSError:
        return []


@functools.cache
def environment() -> bytes:
    """A digest of our kernels' source and the compilers' versions, found without importing them."""
    digest = hashlib.sha256(sys.version.encode())
    package = Path(__file__).parents[1]
    for source in sorted(package.rglob("*.py")):
        if source.relative_to(package).parts[0].removesuffix(".py") in _COMPILED_LAYERS:
            digest.update(source.read_bytes())
    if getattr(sys, "frozen", False):  # such an app has neither source nor packages' metadata
        digest.update(repr((sys.executable, os.stat(sys.executable).st_mtime_ns)).encode())
    places = [*filter(None, sys.path), os.path.join(sys.prefix, "conda-meta")]
    tools = {name for place in places for name in _listing(place) if _TOOLS.fullmatch(name)}
    toolkit = os.environ.get("CUDA_HOME") or os.environ.get("CUDA_PATH") or "/usr/local/cuda"
    digest.update(repr((sorted(tools), os.path.realpath(toolkit))).encode())
    return digest.digest()
