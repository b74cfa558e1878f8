"""Progress on standard error: a bar in a terminal, one line a step elsewhere."""

import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import duckdb


def note(message: str) -> None:
    print(message, file=sys.stderr)


@contextmanager
def step(description: str, total: float | None = None) -> Iterator[Callable[[float], None]]:
    """Show a step while it runs. Yields a function that takes how much of `total` is done."""
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TextColumn, TimeElapsedColumn

    console = Console(stderr=True)
    if not console.is_terminal or console.is_jupyter:
        note(description)
        yield lambda done: None
        return
    columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task(description, total=total)
        yield lambda done: progress.update(task, completed=done)


@contextmanager
def query(con: "duckdb.DuckDBPyConnection") -> Iterator[None]:
    """In a terminal, show a bar for a query that takes over a second."""
    # DuckDB's own bar goes to standard output, among the results.
    con.execute("SET enable_progress_bar = true; SET enable_progress_bar_print = false")
    finished = threading.Event()

    def watch() -> None:
        if sys.stderr.isatty() and not finished.wait(1):
            with step("Running the query", 100) as advance:
                while not finished.wait(0.1):
                    advance(max(con.query_progress(), 0))

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        yield
    finally:
        finished.set()
        watcher.join()
