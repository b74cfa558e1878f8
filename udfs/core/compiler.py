"""Compiler options, the kernel cache, and the notice shown while kernels compile."""

import functools
import hashlib
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event

Function = TypeVar("Function", bound=Callable[..., Any])


@functools.cache
def _version(folder: Path) -> str:
    """A digest of a topic's modules and of the core's.

    Numba notices only a change to a kernel's own file, and would go on running a stale copy of
    whatever the kernel calls in another.
    """
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    sources = (file.read_bytes() for file in files)
    return hashlib.sha256(b"".join(s for s in sources if b"compiler import" in s)).hexdigest()[:16]


def _compile(function: Function, **options: Any) -> Function:
    # Only other kernels call a private one, and its Python wrapper would be slow to compile.
    options |= {"no_cpython_wrapper": function.__name__.startswith("_"), "no_cfunc_wrapper": True}
    before = numba.config.CACHE_DIR
    root = before or platformdirs.user_cache_dir("comi-sql")
    version = _version(Path(function.__code__.co_filename).parent)
    numba.config.CACHE_DIR = str(Path(root, "kernels", version))
    try:
        compiled = numba.njit(nogil=True, cache=True, error_model="numpy", **options)(function)
    finally:
        numba.config.CACHE_DIR = before
    return cast(Function, compiled)


def kernel(function: Function) -> Function:
    # Left unsaid, fastmath would come from whichever kernel happened to call this one first.
    return _compile(function, fastmath=False)


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that its loops use SIMD. NaN keeps its meaning."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz"})


def inline(function: Function) -> Function:
    """A scalar helper that becomes part of the loop that calls it."""
    return _compile(function, forceinline=True, fastmath={"contract"})


class _Notice(event.Listener):  # type: ignore[misc]
    shown = False

    def on_start(self, started: Any) -> None:
        if not self.shown and started.data["dispatcher"].py_func.__module__.startswith("comi_sql."):
            self.shown = True
            print(
                "Compiling kernels for this machine. They are cached, so later runs skip this.",
                file=sys.stderr,
            )

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _Notice())
