"""Spares LLVM most of its work on a kernel's helpers.

numba optimizes each function, with all that it calls, and makes machine code of it. A helper only ever runs as a
part of some kernel, which gets all that again.
"""

from typing import Any

from llvmlite import binding
from numba.core import codegen, compiler


class _ForLinking(codegen.JITCodeLibrary):  # type: ignore[misc]
    """It overrides a private method. If numba drops that, helpers are merely compiled in full."""

    def _optimize_final_module(self) -> None:
        if not {"_final_module", "_shared_module"} <= vars(self).keys():
            super()._optimize_final_module()
            return
        self._shared_module = self._final_module.clone()
        for module, linkage in ((self._shared_module, "linkonce_odr"), (self._final_module, "available_externally")):
            for function in module.functions:
                if not function.is_declaration:
                    function.linkage = binding.Linkage[linkage]


class HelperCompiler(compiler.Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        self.state.library = _ForLinking(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)
