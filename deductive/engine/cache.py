"""Compiles a kernel's source, once: numba caches it beside a file that is named by all it depends on."""

import hashlib
import logging
import os
import stat
import sys
import tempfile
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
from numba.core import config, event

from deductive.engine.kernel.arithmetic import VECTOR_BYTES
from deductive.engine.kernel.compiling import entry_point
from deductive.errors import DeductiveWarning

logger = logging.getLogger("deductive")
_loading = threading.Lock()
_announced: set[str] = set()


# It takes a memory's header, does a bounded amount of work, and is True when done.
EntryPoint = Callable[[Any], bool]


class _Announcer(event.Listener):  # type: ignore[misc]
    """numba sends this event only when its cache has nothing."""

    def __init__(self, purpose: str) -> None:
        self._purpose = purpose

    def on_start(self, _: Any) -> None:
        if self._purpose not in _announced:
            logger.info("compiling the kernel for %s; this takes some seconds, once", self._purpose)
            _announced.add(self._purpose)

    def on_end(self, _: Any) -> None:
        pass


def load_kernel(source: str, entry: str, purpose: str) -> EntryPoint:
    with _loading, event.install_listener("numba:compile", _Announcer(purpose)):
        return _load(source, entry)


@cache
def _load(source: str, entry: str) -> EntryPoint:
    name = f"deductive_kernel_{hashlib.sha256(_toolchain() + source.encode()).hexdigest()[:24]}"
    try:
        path = _private_folder() / f"{name}.py"
        _write_once(path, source)
    except OSError as error:
        warnings.warn(f"kernels are compiled anew each run, for want of a cache: {error}", DeductiveWarning, 1)
        return _compile(name, source, entry, None)
    try:
        return _compile(name, source, entry, path)
    except Exception:  # a damaged cache file fails in any way that unpickling can
        for stale in path.parent.glob(f"__pycache__/{name}.*"):
            stale.unlink(missing_ok=True)
    try:
        return _compile(name, source, entry, path)
    except Exception:  # such as a full disk; a fault of the kernel itself comes again below
        return _compile(name, source, entry, None)


def _compile(name: str, source: str, entry: str, path: Path | None) -> EntryPoint:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path or name)
    exec(compile(source, module.__file__, "exec"), module.__dict__)
    compiled: EntryPoint = entry_point(getattr(module, entry), signature="(int64[::1],)", cache=bool(path))
    return compiled


@cache
def _toolchain() -> bytes:
    """numba notices changes to a kernel's own file only, so its library is part of the name."""
    library = sorted(resources.files("deductive.engine.kernel").iterdir(), key=lambda file: file.name)
    settings = f"{numba.__version__} {config.BOUNDSCHECK} {VECTOR_BYTES}".encode()
    return settings + b"".join(file.read_bytes() for file in library if file.name.endswith(".py"))


def _private_folder() -> Path:
    folder = Path(os.environ.get("DEDUCTIVE_CACHE_DIR") or platformdirs.user_cache_dir("deductive")) / "kernels"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    status = folder.stat()
    # What is in the cache gets executed.
    if os.name == "posix" and (status.st_uid != os.geteuid() or status.st_mode & (stat.S_IWGRP | stat.S_IWOTH)):
        raise PermissionError(f"another user can write to {folder}")
    return folder


def _write_once(path: Path, source: str) -> None:
    if not path.exists() or path.read_bytes() != source.encode():
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            draft = Path(scratch, path.name)
            draft.write_bytes(source.encode())
            draft.replace(path)
