"""Computing the views, one cohort at a time so that memory stays that of one cohort."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb

from ... import progress
from ...catalog import Analysis
from ...catalog.entries import TableEntry
from ...engine import catalog
from ...engine.messages import as_comi_error, is_interruption
from ...errors import DamagedStudyError, UdfFailedError
from ...figures.pages.context import PageContext
from ...sqltext import literal, read_parquet

# A row for every gene and sample would be the study over again.
_TOO_LARGE = ("gene_vectors", "expression", "comi_symbols")


class NotAnalysed(NamedTuple):
    """An analysis that a cohort could not answer with the user's settings."""

    analysis: str
    cohort: str
    reason: str


def views() -> list[TableEntry]:
    """The views that a run computes, each as its analysis where it has one."""
    left_out = (*_TOO_LARGE, "comi_help")
    return [
        catalog.analyses().get(name) or view
        for name, view in catalog.views().items()
        if name not in left_out
    ]


def compute(
    context: PageContext, scratch: Path, on_cohort: Callable[[PageContext], object]
) -> tuple[dict[str, str], list[NotAnalysed]]:
    """Write each view's rows to Parquet files in `scratch`, calling `on_cohort` as each begins.

    Returns the SQL that reads each view's files, and the analyses that a cohort could not answer.
    """
    by_cohort = [view for view in views() if _is_by_cohort(view)]
    shared = [view for view in views() if view not in by_cohort]
    steps = [(context.for_cohort(name), by_cohort) for name in context.cohorts]
    steps.append((context, shared))
    files: dict[str, list[Path]] = {}
    not_analysed = []
    with progress.step("Computing the analyses", len(steps)) as advance:
        for step, (scope, step_views) in enumerate(steps):
            if scope.cohort:
                on_cohort(scope)
            for number, view in enumerate(step_views, 1):
                path = scratch / f"{view.name}-{step}.parquet"
                files.setdefault(view.name, []).append(path)
                if reason := _copy(view.name, _source(scope, view), path, context.con):
                    not_analysed.append(NotAnalysed(view.name, scope.cohort, reason))
                advance(step + number / len(step_views))
    return {name: read_parquet(paths) for name, paths in files.items()}, not_analysed


def _is_by_cohort(view: TableEntry) -> bool:
    return "cohort" in view.meanings


def _copy(name: str, source: str, path: Path, con: duckdb.DuckDBPyConnection) -> str | None:
    """Write the rows of `source` to a file. If the cohort cannot answer, the file has no rows, and
    the reason is returned."""
    target = literal(str(path))
    try:
        con.execute(f"COPY (FROM {source}) TO {target}")
    except duckdb.InvalidInputException as error:
        cause = as_comi_error(error)
        if is_interruption(error) or isinstance(cause, DamagedStudyError | UdfFailedError):
            raise
        con.execute(f"COPY (FROM {name} LIMIT 0) TO {target}")
        return str(cause)
    return None


def _source(context: PageContext, view: TableEntry) -> str:
    """What follows FROM to give a view's rows, for one cohort or across all of them."""
    name = view.name
    if context.cohort:
        return context.source(name)
    if not isinstance(view, Analysis):
        return name
    return context.call(name, context.cohorts) if len(context.cohorts) > 1 else f"{name} LIMIT 0"
