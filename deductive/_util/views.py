"""Lets a type such as `Tree` draw itself, although the code that draws lies above it and imports it.

The type's module asks for a view by name, and `deductive.display` registers where each one is. Drawing code is imported
only when a view is first called, so a program that draws nothing never waits for it.
"""

from collections.abc import Callable, Mapping
from importlib import import_module
from typing import Any

_MODULES: dict[str, str] = {}


def register_views(package: str, names_by_module: Mapping[str, str]) -> None:
    """Record which of the package's modules defines each view. A module's names have spaces between them."""
    for module, names in names_by_module.items():
        _MODULES.update(dict.fromkeys(names.split(), f"{package}.{module}"))


def view(name: str) -> Callable[..., Any]:
    """A function that calls the registered function or class of this name."""

    def call(*arguments: Any, **keywords: Any) -> Any:
        return getattr(import_module(_MODULES[name]), name)(*arguments, **keywords)

    return call
