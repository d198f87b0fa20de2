"""Loads a user's system, semiring or strategy that is named as `PATH.py:NAME`.

Unlike a grammar, such a file is code, and is run.
"""

import sys
import traceback
from functools import cache
from importlib import util
from pathlib import Path
from types import ModuleType
from typing import Any

from deductive.errors import OptionError

# For each file that has been run: its full path, and the path as the user wrote it.
_LOADED: dict[str, str] = {}


def blamed(error: Exception) -> str | None:
    """If the error arose in a user's file, return a message with that file and line; otherwise None."""
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename in _LOADED]
    return f"{_LOADED[frames[-1].filename]}:{frames[-1].lineno}: {type(error).__name__}: {error}" if frames else None


def plugin_files() -> list[str]:
    """The paths of the users' files that have been run, and of the imported modules in the same folders."""
    folders = {Path(path).parent for path in _LOADED}
    if not folders:
        return []
    files = (getattr(module, "__file__", None) for module in [*sys.modules.values()])
    return sorted({file for file in files if isinstance(file, str) and Path(file).parent in folders})


def path_and_name(spelling: str) -> tuple[str, str]:
    """The two parts of `PATH.py:NAME`. The name may be missing."""
    path, _, name = (spelling, "", "") if spelling.endswith(".py") else spelling.rpartition(":")
    return path, name


def is_plugin(spelling: object) -> bool:
    """Whether an option's value has the form `PATH.py:NAME` or `PATH.py`."""
    return isinstance(spelling, str) and (spelling.endswith(".py") or spelling.rpartition(":")[0].endswith(".py"))


def load_plugin(spelling: str, *kinds: type) -> Any:
    """Run the file in `PATH.py:NAME` and return its object NAME, which must be an instance of one of `kinds`."""
    path, name = path_and_name(spelling)
    if not Path(path).is_file():
        raise OptionError(f"{path}: no such file; check the name and the working directory")
    defined = vars(_run_once(Path(path).resolve(), path))
    if not isinstance(defined.get(name), kinds):
        wanted = " or ".join(kind.__name__ for kind in kinds)
        choices = ", ".join(f"{path}:{other}" for other, value in defined.items() if isinstance(value, kinds))
        fault = f"has no {wanted} named {name}" if name else "must be followed by :NAME"
        raise OptionError(f"{path} {fault}; {f'try {choices}' if choices else f'it defines no {wanted}'}")
    return defined[name]


@cache
def _run_once(path: Path, shown: str) -> ModuleType:
    specification = util.spec_from_file_location(f"deductive_plugin_{len(sys.modules)}", path)
    assert specification is not None and specification.loader is not None
    module = sys.modules[specification.name] = util.module_from_spec(specification)
    _LOADED[str(path)] = shown
    # As in a script, the files beside it can be imported.
    sys.path.append(str(path.parent))
    try:
        specification.loader.exec_module(module)
    except Exception as error:
        raise OptionError(blamed(error) or f"{shown}: {type(error).__name__}: {error}") from error
    return module
