"""Compiles a kernel's generated source, and keeps the machine code on disk for later processes.

The source is written to a file whose name is a hash of all that the machine code depends on, and numba caches the code
beside that file. A `.sum` file holds a checksum of both, so that a damaged entry is compiled again.
"""

import hashlib
import logging
import os
import stat
import sys
import threading
import warnings
from collections.abc import Callable
from functools import cache
from importlib import resources
from pathlib import Path
from types import ModuleType
from typing import Any

import numba
import platformdirs
from llvmlite import binding

from deductive.engine.jit.arithmetic import CPU_FEATURES
from deductive.engine.jit.compiling import check_compiling, entry_point
from deductive.engine.jit.internals import TAKES_SHORTCUTS, config, event
from deductive.errors import DeductiveWarning

logger = logging.getLogger("deductive")
# The folders of the engine whose functions and constants are compiled into kernels.
_LIBRARY = ("jit", "dense/kernel", "agenda/kernel")
_loading = threading.Lock()
_announced: set[str] = set()


# A compiled kernel. It takes the header of a `Memory`, does a bounded amount of work, and returns True once it has
# finished. Between calls, Python can cancel it.
EntryPoint = Callable[[Any], bool]


class _Announcer(event.Listener):  # type: ignore[misc]
    """Tells the user that a kernel is being compiled. numba sends the event only when its cache has nothing."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose

    def on_start(self, _: Any) -> None:
        if self._purpose not in _announced:
            logger.info("compiling the kernel for %s; this takes some seconds, on first use only", self._purpose)
            _announced.add(self._purpose)

    def on_end(self, _: Any) -> None:
        pass


def load_kernel(source: str, entry: str, purpose: str) -> EntryPoint:
    """Return the function `entry` of a generated module, from the cache or newly compiled.

    `purpose` names the kernel in the message that the user sees while it compiles.
    """
    check_compiling(f"the kernel for {purpose}")
    with _loading, event.install_listener("numba:compile", _Announcer(purpose)):
        return _load(source, entry)


@cache
def _load(source: str, entry: str) -> EntryPoint:
    name = f"deductive_kernel_{hashlib.sha256(_toolchain() + source.encode() + entry.encode()).hexdigest()[:24]}"
    try:
        path = _private_folder() / f"{name}.py"
        if not _is_whole(path, source):
            return _compile_once(name, source, entry, path)
    except OSError as error:
        warn_once(f"kernels are compiled anew each run, as their cache cannot be used: {error}")
        return _compile(name, source, entry, None)
    try:
        return _compile(name, source, entry, path)
    except Exception:  # another process may be replacing it; a fault of the kernel itself comes again below
        return _compile(name, source, entry, None)


@cache
def warn_once(message: str) -> None:
    warnings.warn(message, DeductiveWarning, 1)


def _compile_once(name: str, source: str, entry: str, path: Path) -> EntryPoint:
    """Compile a kernel into the cache under a file lock, so that other processes wait for it and then load it."""
    from filelock import FileLock

    with FileLock(path.with_suffix(".lock")):
        if not _is_whole(path, source):
            for stale in _stored(path):
                stale.unlink(missing_ok=True)
            path.write_bytes(source.encode())
        compiled = _compile(name, source, entry, path)
        path.with_suffix(".sum").write_bytes(_digest(path))
    return compiled


def _stored(path: Path) -> list[Path]:
    """The index and data files that numba has written for the kernel whose source is at `path`."""
    return sorted(path.parent.glob(f"__pycache__/{path.stem}.*.nb[ic]"))


def _digest(path: Path) -> bytes:
    """A checksum of a kernel's source, its modification time and numba's files for it.

    numba itself would run damaged machine code. And in a copied cache, where the times have changed, it would compile
    again without our lock.
    """
    files = [path, *_stored(path)]
    return hashlib.sha256(repr(path.stat().st_mtime).encode() + b"".join(map(Path.read_bytes, files))).digest()


def _is_whole(path: Path, source: str) -> bool:
    """Whether the cache holds this source, with files that still match their checksum."""
    try:
        return path.read_bytes() == source.encode() and path.with_suffix(".sum").read_bytes() == _digest(path)
    except FileNotFoundError:
        return False


def _compile(name: str, source: str, entry: str, path: Path | None) -> EntryPoint:
    """Run the source as a module and hand its entry point to numba, which uses its cache if there is a `path`."""
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path or name)
    exec(compile(source, module.__file__, "exec"), module.__dict__)
    compiled: EntryPoint = entry_point(getattr(module, entry), signature="(int64[::1],)", cache=bool(path))
    return compiled


@cache
def _toolchain() -> bytes:
    """All but its source that a kernel's machine code depends on: versions, settings, CPU and our helpers' code.

    numba notices changes only to a kernel's own file, so this goes into that file's name.
    """
    folders = [resources.files("deductive.engine").joinpath(*name.split("/")) for name in _LIBRARY]
    library = [file for folder in folders for file in sorted(folder.iterdir(), key=lambda file: file.name)]
    cpu = config.CPU_NAME or binding.get_host_cpu_name(), CPU_FEATURES
    settings = f"{sys.version} {numba.__version__} {config.BOUNDSCHECK} {TAKES_SHORTCUTS} {cpu}".encode()
    return settings + b"".join(file.read_bytes() for file in library if file.name.endswith(".py"))


def _private_folder() -> Path:
    """Make and return the cache's folder, or raise `PermissionError` if it is not private.

    What is in the folder gets executed. So no other user may be able to enter it, or to put another in its place.
    """
    folder = Path(os.environ.get("DEDUCTIVE_CACHE_DIR") or platformdirs.user_cache_dir("deductive")) / "kernels"
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.mkdir(mode=0o700, exist_ok=True)
    if os.name == "posix":
        status, parent = folder.stat(), folder.parent.stat()
        can_be_swapped = parent.st_mode & stat.S_IWOTH and not parent.st_mode & stat.S_ISVTX
        if (
            status.st_uid != os.geteuid()
            or status.st_mode & 0o077
            or can_be_swapped
            or parent.st_uid not in (0, status.st_uid)
        ):
            raise PermissionError(
                f"another user can write to {folder}, or enter it; remove it, or set DEDUCTIVE_CACHE_DIR"
            )
    return folder
