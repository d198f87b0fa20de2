"""The one home of numba's options."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from numba import extending, types

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts; nor do helpers need wrappers for Python.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def helper(function: Function, forceinline: bool = False) -> Function:
    """A compiled function that only kernels call."""
    dispatcher = numba.njit(no_cpython_wrapper=True, forceinline=forceinline, **_OPTIONS)(function)
    resolve = dispatcher.get_call_template
    # numba would compile it again for each constant that it is called with.
    dispatcher.get_call_template = lambda kinds, keywords: resolve([*map(types.unliteral, kinds)], keywords)
    compiled: Function = dispatcher
    return compiled


def inline(function: Function) -> Function:
    """A helper that is merged into each caller."""
    return helper(function, forceinline=True)


def entry_point(function: Function, cache: bool) -> Function:
    """A kernel that Python calls with a memory's header. It has one signature, so writers cannot clash."""
    compiled: Function = numba.njit("boolean(int64[::1])", cache=cache, **_OPTIONS)(function)
    return compiled


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """A function that emits LLVM code. Constant arguments reach it as literals."""
    made: Callable[..., Any] = extending.intrinsic(prefer_literal=True)(define)
    return made
