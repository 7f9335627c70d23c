"""The numba decorators of this package."""

import inspect
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any
from zlib import crc32

import numba
from numba.core import event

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
    try:
        return numba.njit(function, cache=True, **_OPTIONS | options)
    except RuntimeError:  # neither the installation nor the user's cache directory is writable
        return numba.njit(function, **_OPTIONS | options)


def jit_helper(function: Callable[..., Any], **options: Any) -> Callable[..., Any]:
    """Compile a function that only compiled code calls."""
    return numba.extending.register_jitable(**_OPTIONS | options)(function)


def jit_inline(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `jit_helper`, and quicker to compile for a function with loops that is called only once."""
    return numba.njit(function, inline="always", **_OPTIONS)


class _CompileListener(event.Listener):
    """numba emits its compile event only after a cache miss."""

    def on_start(self, compile_event: event.Event) -> None:
        if (compile_event.data["dispatcher"].py_func.__module__ or "").startswith(_PACKAGE_PREFIX):
            _print_compile_notice()

    def on_end(self, compile_event: event.Event) -> None:
        pass


event.register("numba:compile", _CompileListener())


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
