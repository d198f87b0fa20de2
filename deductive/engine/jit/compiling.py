"""The one home of numba's options."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import numba
from llvmlite import ir
from numba import extending, types
from numba.core import config, sigutils

from deductive.errors import OptionError

Function = TypeVar("Function", bound=Callable[..., Any])

# Kernels allocate nothing, so they need no reference counts; nor do helpers need wrappers for Python.
_OPTIONS = {"nogil": True, "_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def can_compile() -> bool:
    """False under NUMBA_DISABLE_JIT. The kernels are partly LLVM code, so they cannot run as plain Python."""
    return not config.DISABLE_JIT


def check_compiling(what: str) -> None:
    """Refuses what the interpreter cannot do in a kernel's place, if nothing may be compiled."""
    if not can_compile():
        raise OptionError(f"{what} needs compiled code, and NUMBA_DISABLE_JIT forbids compiling: unset that variable")


def _helper_compiler(*arguments: Any) -> Any:
    # A warm start imports no part of numba's compiler.
    from deductive.engine.jit.linking import HelperCompiler

    return HelperCompiler(*arguments)


def helper(function: Function, forceinline: bool = False) -> Function:
    """A compiled function that only kernels call."""
    if not can_compile():
        return function
    dispatcher = numba.njit(
        no_cpython_wrapper=True, forceinline=forceinline, no_rewrites=True, pipeline_class=_helper_compiler, **_OPTIONS
    )(function)
    resolve = dispatcher.get_call_template
    # numba would compile it again for each constant that it is called with.
    dispatcher.get_call_template = lambda kinds, keywords: resolve([*map(types.unliteral, kinds)], keywords)
    compiled: Function = dispatcher
    return compiled


def inline(function: Function) -> Function:
    """A helper that is merged into each caller."""
    return helper(function, forceinline=True)


def entry_point(function: Function, signature: str, cache: bool) -> Function:
    """A compiled function that Python calls. It has one signature, so that writers of its cache cannot clash."""
    # The cache must lie beside the source, in a folder that has been checked, and NUMBA_CACHE_DIR would move it.
    elsewhere, config.CACHE_DIR = config.CACHE_DIR, ""
    try:
        dispatcher = numba.njit(cache=cache, **_OPTIONS)(function)
    finally:
        config.CACHE_DIR = elsewhere
    arguments, _ = sigutils.normalize_signature(signature)
    # numba's own way into its cache first imports the whole compiler, which takes as long as all our start-up.
    with suppress(AttributeError):
        if cached := dispatcher._cache._load_overload(arguments, dispatcher.targetctx):
            dispatcher.add_overload(cached)
    if not dispatcher.overloads:
        dispatcher.compile(arguments)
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
