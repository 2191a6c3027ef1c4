"""Optimise each compiled entry point once, with all that it calls.

Numba optimises every function and turns it into machine code, and then does both again inside each caller, and
inside theirs. Here a function that only compiled code calls stays unoptimised LLVM until an entry point links it.
"""

import gc
import logging
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba import typeof
from numba._dynfunc import make_function
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

logger = logging.getLogger(__name__)


class _Unfinished(JITCodeLibrary):
    """Code that is only ever linked into other code."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _SelfContained(JITCodeLibrary):
    """Code whose callees are private to it.

    A public callee could be bound to another entry point's copy, with sums in another order. Private, it gives the
    same bits on a first run as from the cache, and LLVM may drop it once it is inlined.
    """

    def _optimize_final_module(self) -> None:
        for function in self._final_module.functions:
            if function.linkage == llvm.Linkage.linkonce_odr:
                function.linkage = "internal"
        super()._optimize_final_module()


def _placeholder(library: Any, description: Any, environment: Any) -> Any:
    """What numba files a compiled function under. It has no code, and Python cannot call it."""
    return make_function(description.lookup_module(), description.qualname, "", 0, environment, (library,))


@cache
def _announce() -> None:
    logger.info("Compiling for this computer. That takes up to half a minute, and is kept for next time.")


class CalleeCompiler(Compiler):
    """Numba's pipeline, for a function that only compiled code calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _Unfinished(self.state.targetctx.codegen(), function.__qualname__)
        self.state.targetctx.get_executable = _placeholder  # the context is this function's own copy
        return super().compile_extra(function)


class EntryCompiler(Compiler):
    """Numba's pipeline, for a function that Python or a C pointer calls."""

    def compile_extra(self, function: Any) -> Any:
        self.state.library = _SelfContained(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        _announce()
        was_collecting = gc.isenabled()
        gc.disable()  # the collector would spend a tenth of the time on objects that all survive
        try:
            return super().compile_extra(function)
        finally:
            if was_collecting:
                gc.enable()


def address_of(entry: Any, *arguments: Any) -> int:
    """Where an entry point's code is, for arguments of these types. It is compiled or loaded if need be."""
    signature = tuple(map(typeof, arguments))
    entry.compile(signature)
    result = entry.overloads[signature]
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def call_by_address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    """An intrinsic's code: call what its first argument, from `address_of`, points to, with the others."""
    kinds = signature.return_type, signature.args[1:]
    function = builder.inttoptr(arguments[0], context.call_conv.get_function_type(*kinds).as_pointer())
    status, result = context.call_conv.call_function(builder, function, *kinds, arguments[1:])
    with builder.if_then(status.is_error, likely=False):
        context.call_conv.return_status_propagate(builder, status)
    return result
