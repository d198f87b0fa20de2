"""The decorators that compile kernels and their helpers, so that numba's options are set in one place."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import extending, types

from deductive.engine.jit.internals import (
    argument_types,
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
    """Whether kernels can be used. They cannot under NUMBA_DISABLE_JIT, as parts of them are LLVM code."""
    return not config.DISABLE_JIT


def check_compiling(what: str) -> None:
    """Raise `OptionError` if compiling is disabled. `what` names the feature that needs compiled code."""
    if not can_compile():
        raise OptionError(f"{what} needs compiled code, and NUMBA_DISABLE_JIT forbids compiling: unset that variable")


def helper(function: Function, forceinline: bool = False) -> Function:
    """Decorate a function that only kernels call. It is compiled with the first kernel that does."""
    if not can_compile():
        return function
    dispatcher = numba.njit(forceinline=forceinline, **_OPTIONS, **helper_options())(function)
    ignore_constants(dispatcher)
    compiled: Function = dispatcher
    return compiled


def inline(function: Function) -> Function:
    """Decorate a helper that is to be inlined into each caller."""
    return helper(function, forceinline=True)


def entry_point(function: Function, signature: str, cache: bool) -> Function:
    """Compile a function that Python calls, or load it from numba's cache.

    It has exactly one signature, so that processes that write its cache at the same time cannot clash.
    """
    with cache_beside_the_source():
        dispatcher = numba.njit(cache=cache, **_OPTIONS)(function)
    arguments = argument_types(signature)
    load_from_cache(dispatcher, arguments)
    if not dispatcher.overloads:
        dispatcher.compile(arguments)
    dispatcher.disable_compile()
    compiled: Function = dispatcher
    return compiled


def intrinsic(define: Callable[..., Any]) -> Callable[..., Any]:
    """Decorate a function that defines an operation for kernels by emitting LLVM code.

    `define` takes numba's typing context and the types of the arguments, of which constants come as literal types. It
    returns the operation's signature, and a function that emits its code. Kernels call it without the context.
    """
    made: Callable[..., Any] = extending.intrinsic(prefer_literal=True)(define)
    return made


@intrinsic
def keep_rolled(_: Any) -> Any:
    """Stop LLVM from unrolling the enclosing loop. In a short loop, the set-up costs more than unrolling saves."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        nothing = builder.asm(ir.FunctionType(ir.VoidType(), []), "", "", [], side_effect=True)
        nothing.attributes.add("readnone")
        nothing.attributes.add("convergent")
        nothing.attributes.add("nounwind")
        return context.get_dummy_value()

    return types.none(), emit
