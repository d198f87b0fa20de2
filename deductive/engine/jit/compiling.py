"""The one home of numba's options."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import extending, types

from deductive.engine.jit.internals import (
    cache_beside_the_source,
    config,
    helper_options,
    ignore_constants,
    kernel_options,
    load_from_cache,
)
from deductive.errors import OptionError

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", **kernel_options()}


def can_compile() -> bool:
    """False under NUMBA_DISABLE_JIT. The kernels are partly LLVM code, so they cannot run as plain Python."""
    return not config.DISABLE_JIT


def check_compiling(what: str) -> None:
    """Refuses what the interpreter cannot do in a kernel's place, if nothing may be compiled."""
    if not can_compile():
        raise OptionError(f"{what} needs compiled code, and NUMBA_DISABLE_JIT forbids compiling: unset that variable")


def helper(function: Function, forceinline: bool = False) -> Function:
    """A compiled function that only kernels call."""
    if not can_compile():
        return function
    dispatcher = numba.njit(forceinline=forceinline, **_OPTIONS, **helper_options())(function)
    ignore_constants(dispatcher)
    compiled: Function = dispatcher
    return compiled


def inline(function: Function) -> Function:
    """A helper that is merged into each caller."""
    return helper(function, forceinline=True)


def entry_point(function: Function, signature: str, cache: bool) -> Function:
    """A compiled function that Python calls. It has one signature, so that writers of its cache cannot clash."""
    with cache_beside_the_source():
        dispatcher = numba.njit(cache=cache, **_OPTIONS)(function)
    load_from_cache(dispatcher, signature)
    if not dispatcher.overloads:
        dispatcher.compile(signature)
    dispatcher.disable_compile()
    compiled: Function = dispatcher
    return compiled


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """A function that emits LLVM code. Constant arguments reach it as literals."""
    made: Callable[..., Any] = extending.intrinsic(prefer_literal=True)(define)
    return made


@intrinsic
def keep_rolled(_: Any) -> Any:
    """Stops LLVM from unrolling the loop around it: setting that up costs more than a few rounds save."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        nothing.attributes.add("readnone")
        nothing.attributes.add("convergent")
        nothing.attributes.add("nounwind")
        return context.get_dummy_value()

    return types.none(), emit
