"""Ctrl-C, for the threads that Python does not tell of it, and for code that cannot take it.

Python raises KeyboardInterrupt in the main thread alone, at any point. DuckDB's other threads would
go on with a long UDF, and a KeyboardInterrupt inside numba's compiler can kill the process. So the
presses are counted, and `check` raises for those that came since the thread's work began.
"""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType


class _Work(threading.local):
    # The count of presses when this thread's work began, or None if it has none.
    since: int | None = None
    is_deferring = False


_work, _presses = _Work(), 0


def check() -> None:
    """Stop here if Ctrl-C has been pressed. Every kernel does, so only a long loop of NumPy needs
    to call it."""
    if _work.since not in (None, _presses):
        raise KeyboardInterrupt


def start() -> int:
    """What `working` takes in another thread, for a part of this one's work."""
    return _presses if _work.since is None else _work.since


@contextmanager
def working(since: int) -> Iterator[None]:
    """Work that `check` stops."""
    before, _work.since = _work.since, since
    try:
        check()
        yield
    finally:
        _work.since = before


@contextmanager
def counting() -> Iterator[None]:
    """Count the presses, unless the program handles Ctrl-C in a way of its own."""
    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, _on_press)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)


@contextmanager
def deferred() -> Iterator[None]:
    """Inside, Ctrl-C is raised only by `check`. If nothing does, it is raised at the end."""
    with counting(), working(start()):
        before, _work.is_deferring = _work.is_deferring, True
        try:
            yield
        finally:
            _work.is_deferring = before
        check()


def _on_press(number: int, frame: FrameType | None) -> None:
    global _presses
    _presses += 1
    if not _work.is_deferring:
        raise KeyboardInterrupt
