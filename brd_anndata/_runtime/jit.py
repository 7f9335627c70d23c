"""The numba decorators of this package. Their compilers use private API: test each new numba release."""

import gc
import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

import llvmlite.binding as llvm
import numba
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler

_OPTIONS = {
    "nogil": True,
    "error_model": "numpy",
    # Sums may be reordered, so that loops vectorise; NaN and infinity keep their meaning.
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}
_PACKAGE_PREFIX = __name__.partition(".")[0] + "."


def jit_cached(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that Python calls: serial, without the GIL, and cached on disk."""
    # numba invalidates its cache only when the function's own file changes.
    function.__qualname__ += f"_{_compute_checksum(inspect.getmodule(function)):x}"
    options = _OPTIONS | {"pipeline_class": _KernelCompiler} | options
    try:
        return numba.njit(function, cache=True, **options)
    except RuntimeError:  # neither the installation nor the user's cache directory is writable
        return numba.njit(function, **options)


def jit_allocation_free(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jit_cached` and quicker to compile, for a function that neither allocates nor returns arrays."""
    return jit_cached(function, _nrt=False, pipeline_class=_AllocationFreeCompiler)


def jit_helper(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that only compiled code calls, and that allocates nothing."""
    options = _OPTIONS | {"_nrt": False, "pipeline_class": _HelperCompiler} | options
    return numba.extending.register_jitable(**options)(function)


class _KernelCompiler(Compiler):
    """numba instantiates this only after a cache miss."""

    def compile_extra(self, function: Callable[..., Any]) -> Any:
        _print_compile_notice()
        was_enabled = gc.isenabled()
        gc.disable()  # the compiler's many small objects trigger collections that free little
        try:
            return super().compile_extra(function)
        finally:
            if was_enabled:
                gc.freeze()
                gc.unfreeze()  # the pair moves those objects to the oldest generation without a scan
                gc.enable()


class _AllocationFreeCompiler(_KernelCompiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _SinglePassLibrary(self.state.targetctx.codegen(), function.__qualname__)
        self.state.library.enable_object_caching()
        return super().compile_extra(function)


class _HelperCompiler(Compiler):
    def compile_extra(self, function: Callable[..., Any]) -> Any:
        self.state.library = _LinkOnlyLibrary(self.state.targetctx.codegen(), function.__qualname__)
        return super().compile_extra(function)


class _SinglePassLibrary(JITCodeLibrary):
    """numba optimises three times to prune reference counting. Code without any needs one pass."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        tuning = llvm.create_pipeline_tuning_options(speed_level=2)
        tuning.loop_vectorization = True
        tuning.slp_vectorization = tuning.loop_unrolling = tuning.loop_interleaving = False
        builder = llvm.create_pass_builder(self._codegen._tm, tuning)
        builder.getModulePassManager().run(self._final_module, builder)


class _LinkOnlyLibrary(_SinglePassLibrary):
    """LLVM IR that is optimised and translated only within the kernels that link it, not also by itself."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True
        self._get_module_for_linking()  # caches a copy with the original linkage
        for function in self._final_module.functions:
            if not function.is_declaration:
                function.linkage = "available_externally"  # LLVM emits no code for it
        super()._finalize_final_module()


@cache
def _print_compile_notice() -> None:
    print("brd_anndata: compiling for this machine, which takes a few seconds on first use.", file=sys.stderr)


@cache
def _compute_checksum(module: ModuleType) -> int:
    """Hash the source of `module`, and the constants and modules that it imports from this package."""
    checksum = crc32(Path(inspect.getfile(module)).read_bytes())
    for value in list(vars(module).values()):
        owner = inspect.getmodule(value)
        if isinstance(value, int | float):
            checksum = crc32(repr(value).encode(), checksum)
        elif owner and owner is not module and owner.__name__.startswith(_PACKAGE_PREFIX):
            checksum = crc32(_compute_checksum(owner).to_bytes(4), checksum)
    return checksum
