"""Every use of numba that goes beyond its documented interface. No other module imports from `numba.core`.

There are two kinds. The names that are only imported here are needed to define the kernels' own types, so numba is
capped at the minor version that is tested. The three shortcuts below only save time. With the environment variable
DEDUCTIVE_PLAIN_NUMBA=1 they are not taken, and kernels give the same answers but compile and load more slowly.
"""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import cgutils, config, event, sigutils
from numba.core.errors import NumbaError
from numba.core.typing.templates import AttributeTemplate

__all__ = [
    "TAKES_SHORTCUTS",
    "AttributeTemplate",
    "NumbaError",
    "argument_types",
    "cache_beside_the_source",
    "cgutils",
    "config",
    "event",
    "helper_options",
    "ignore_constants",
    "kernel_options",
    "load_from_cache",
]

TAKES_SHORTCUTS = os.environ.get("DEDUCTIVE_PLAIN_NUMBA", "0") == "0"


def kernel_options() -> dict[str, Any]:
    """numba's undocumented options for all our functions. They allocate nothing, so they need no reference counts."""
    return {"_nrt": False, "no_cfunc_wrapper": True}


def helper_options() -> dict[str, Any]:
    """The further ones for a function that only kernels call, which needs no wrapper for Python."""
    options: dict[str, Any] = {"no_cpython_wrapper": True, "no_rewrites": True}
    if TAKES_SHORTCUTS:
        options["pipeline_class"] = lambda *arguments: _helper_compiler()(*arguments)
    return options


@cache
def _helper_compiler() -> Any:
    """A shortcut: a compiler that leaves a helper's optimization and machine code to the kernel that calls it.

    numba would do that work for each helper, and then again in each caller. The class is made on first use, since a
    warm start must not import numba's compiler.
    """
    from numba.core import codegen, compiler

    class LibraryForLinking(codegen.JITCodeLibrary):  # type: ignore[misc]
        def _optimize_final_module(self) -> None:
            if not {"_final_module", "_shared_module"} <= vars(self).keys():
                super()._optimize_final_module()
                return
            self._shared_module = self._final_module.clone()
            linkages = (self._shared_module, "linkonce_odr"), (self._final_module, "available_externally")
            for module, linkage in linkages:
                for function in module.functions:
                    if not function.is_declaration:
                        function.linkage = binding.Linkage[linkage]

    class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
        def compile_extra(self, function: Any) -> Any:
            self.state.library = LibraryForLinking(self.state.targetctx.codegen(), function.__qualname__)
            return super().compile_extra(function)

    return HelperCompiler


def ignore_constants(dispatcher: Any) -> None:
    """A shortcut: keep numba from compiling a helper again for each constant that it is called with."""
    if TAKES_SHORTCUTS:
        resolve = dispatcher.get_call_template
        dispatcher.get_call_template = lambda kinds, keywords: resolve([*map(types.unliteral, kinds)], keywords)


def argument_types(signature: str) -> Any:
    """numba's types for a signature. Its cache knows a kernel by the form in which they are given to `compile`."""
    return sigutils.normalize_signature(signature)[0]


def load_from_cache(dispatcher: Any, arguments: Any) -> None:
    """A shortcut: load a cached kernel, if there is one, without importing numba's compiler.

    numba's own way into its cache imports the whole compiler first, which takes as long as the rest of our start-up.
    """
    if TAKES_SHORTCUTS:
        with suppress(AttributeError):
            if cached := dispatcher._cache._load_overload(arguments, dispatcher.targetctx):
                dispatcher.add_overload(cached)


@contextmanager
def cache_beside_the_source() -> Iterator[None]:
    """Functions that are decorated within this block ignore NUMBA_CACHE_DIR, whose folder we have not checked."""
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, ""
    try:
        yield
    finally:
        config.CACHE_DIR = elsewhere
