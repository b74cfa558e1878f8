"""Computing the views, one cohort at a time so that memory stays that of one cohort."""

from collections.abc import Callable
from pathlib import Path

import duckdb

from ... import progress
from ...catalog import Analysis
from ...catalog.entries import TableEntry
from ...engine import catalog
from ...engine.messages import as_comi_error, is_interruption
from ...errors import DamagedStudyError, UdfFailedError
from ...figures.pages.question import Question
from ...sqltext import literal, read_parquet

# A row for every gene and sample would be the study over again.
_TOO_LARGE = ("gene_vectors", "expression", "comi_symbols")


def views() -> list[TableEntry]:
    """The views that a run computes, each as its analysis where it has one."""
    left_out = (*_TOO_LARGE, "comi_help")
    return [
        catalog.analyses().get(name) or view
        for name, view in catalog.views().items()
        if name not in left_out
    ]


def compute(
    question: Question, scratch: Path, begin: Callable[[Question], object]
) -> tuple[dict[str, str], list[tuple[str, str, str]]]:
    """Returns the SQL that reads each view's files, and each analysis that a cohort could not
    answer with the user's settings, with its cohort and the reason. `begin` is told of each
    cohort's question as its turn comes."""
    con, left_out = question.con, []
    by_cohort = [view for view in views() if _is_by_cohort(view)]
    shared = [view for view in views() if view not in by_cohort]
    parts = [(question.of(name), by_cohort) for name in question.cohorts] + [(question, shared)]
    files: dict[str, list[Path]] = {}
    with progress.step("Computing the analyses", len(parts)) as advance:
        for done, (own, wanted) in enumerate(parts):
            if own.cohort:
                begin(own)
            for number, view in enumerate(wanted, 1):
                name = view.name
                files.setdefault(name, []).append(path := scratch / f"{name}-{done}.parquet")
                if reason := _copy(name, _source(own, view), path, con):
                    left_out.append((name, own.cohort, reason))
                advance(done + number / len(wanted))
    return {name: read_parquet(paths) for name, paths in files.items()}, left_out


def _is_by_cohort(view: TableEntry) -> bool:
    return "cohort" in view.meanings


def _copy(name: str, source: str, path: Path, con: duckdb.DuckDBPyConnection) -> str | None:
    """Returns why the file has no rows, if the cohort could not answer."""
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


def _source(question: Question, view: TableEntry) -> str:
    name = view.name
    if question.cohort:
        return question.source(name)
    if not isinstance(view, Analysis):
        return name
    return question.call(name, question.cohorts) if len(question.cohorts) > 1 else f"{name} LIMIT 0"
