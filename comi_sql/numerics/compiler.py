"""Compiling kernels with numba, and caching the machine code."""

import functools
import hashlib
import pickle
import re
import sys
import tempfile
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from . import interrupts

Function = TypeVar("Function", bound=Callable[..., Any])

_configuring = threading.Lock()


class _Kernel:
    """A function that numba compiles, or loads from its cache, when it is first called."""

    def __init__(self, function: Callable[..., Any], **options: Any) -> None:
        self.function = function
        self._options = options

    def __call__(self, *arguments: Any) -> Any:
        with interrupts.deferred():  # The call may compile.
            return self._compiled(*arguments)

    @property
    def _numba_type_(self) -> Any:
        """How numba sees it, when another kernel calls it."""
        return self._compiled._numba_type_

    @functools.cached_property
    def _compiled(self) -> Any:
        import platformdirs

        numba, function = _numba(), self.function
        # Only other kernels call a private one, and its Python wrapper would be slow to compile.
        options = {"no_cpython_wrapper": function.__name__[0] == "_", "no_cfunc_wrapper": True}
        with _configuring:
            before = numba.config.CACHE_DIR
            root = before or platformdirs.user_cache_dir("comi-sql")
            version = _version(Path(function.__code__.co_filename).parent)
            folder = Path(root, "kernels", version)
            numba.config.CACHE_DIR = str(folder)
            try:
                jit = numba.njit(nogil=True, error_model="numpy", **options, **self._options)
                compiled = jit(function)
                if _is_writable(folder):
                    compiled._cache = _cache_class()(function)
                return compiled
            finally:
                numba.config.CACHE_DIR = before


def kernel(function: Function) -> Function:
    """Compile a function with exact floating-point arithmetic. It releases the GIL."""
    # Left unsaid, fastmath would come from whichever kernel happened to call this one first.
    return cast(Function, _Kernel(function, fastmath=False))


def vector_kernel(function: Function) -> Function:
    """A kernel whose sums may be reordered, so that its loops use SIMD. NaN keeps its meaning."""
    return cast(Function, _Kernel(function, fastmath={"reassoc", "contract", "nsz"}))


def inline(function: Function) -> Function:
    """A scalar helper that becomes part of the loop that calls it."""
    return cast(Function, _Kernel(function, forceinline=True, fastmath={"contract"}))


@functools.cache
def _version(folder: Path) -> str:
    """A digest of a topic's kernels and of the shared ones.

    Numba notices only a change to a kernel's own file, and would go on running a stale copy of
    whatever the kernel calls in another.
    """
    files = sorted({*folder.glob("*.py"), *Path(__file__).parent.glob("*.py")})
    sources = (file.read_text(encoding="utf-8") for file in files)
    kernels = (text for text in sources if re.search(r"^@(\w*kernel|inline)$", text, re.MULTILINE))
    return hashlib.sha256("".join(kernels).encode()).hexdigest()[:16]


@functools.cache
def _numba() -> Any:
    """Numba, made to say once that it is compiling, and to stop between its passes at Ctrl-C."""
    import numba
    from numba.core import event

    class Notice(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            if started.data["dispatcher"].py_func.__module__.startswith("comi_sql."):
                _say_once(
                    "Compiling kernels for this machine. They are cached, so later runs skip this."
                )

        def on_end(self, ended: Any) -> None:
            pass

    class Stop(event.Listener):  # type: ignore[misc]
        def on_start(self, started: Any) -> None:
            interrupts.check()

        def on_end(self, ended: Any) -> None:
            pass

    event.register("numba:compile", Notice())
    event.register("numba:run_pass", Stop())
    return numba


@functools.cache
def _is_writable(folder: Path) -> bool:
    """Numba would turn to another folder, where it could find the kernels of another version."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        _say_not_cached(folder, error)
        return False
    return True


@functools.cache
def _cache_class() -> Any:
    from numba.core.caching import FunctionCache

    class Cache(FunctionCache):  # type: ignore[misc]
        """Numba's cache, whose faults only cost the time to compile."""

        def load_overload(self, *arguments: Any) -> Any:
            try:
                return super().load_overload(*arguments)
            except Exception:  # A damaged pickle may raise anything.
                with suppress(OSError):
                    self.flush()
                return None

        def save_overload(self, *arguments: Any) -> None:
            try:
                super().save_overload(*arguments)
            except (OSError, EOFError, pickle.UnpicklingError) as error:
                _say_not_cached(Path(self.cache_path).parent, error)

    return Cache


def _say_not_cached(folder: Path, error: Exception) -> None:
    """`folder` is that of one version."""
    reason = getattr(error, "strerror", error)
    _say_once(
        f"The kernels cannot be cached in {folder.parent} ({reason}), so each "
        "run compiles them. Set NUMBA_CACHE_DIR to a folder that can be written."
    )


@functools.cache
def _say_once(message: str) -> None:
    print(message, file=sys.stderr)
