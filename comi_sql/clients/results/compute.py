"""Computing the views, one cohort at a time so that memory stays that of one cohort."""

from collections.abc import Callable
from pathlib import Path

import duckdb

from ... import progress
from ...engine.catalog import Definition, definitions
from ...engine.messages import is_interruption, plain_message
from ...engine.sqltext import constant, literal, read_parquet
from ...figures.pages.question import Question

# A row for every gene and sample would be the study over again.
_TOO_LARGE = ("gene_vectors", "expression", "comi_symbols")


def views() -> list[Definition]:
    """The views that a run computes, each by its macro's definition where it has one."""
    left_out = (*_TOO_LARGE, "comi_help")
    described = {item.name: item for item in definitions() if item.kind == "table macro"}
    return [
        described.get(item.name, item)
        for item in definitions()
        if item.kind == "view" and item.is_public and item.name not in left_out
    ]


def compute(
    question: Question, scratch: Path, begin: Callable[[Question], object]
) -> tuple[dict[str, str], list[tuple[str, str, str]]]:
    """Returns what to read for each view, and each analysis that a cohort could not answer with the
    user's settings, with its cohort and the reason. `begin` is told of each of the question's parts
    as its turn comes."""
    con, cohorts, left_out = question.con, constant(question.cohorts), []
    analyses = [view for view in views() if view.is_analysis]
    files: dict[str, list[Path]] = {view.name: [] for view in analyses}
    with progress.step("Computing the analyses", len(question.parts)) as advance:
        for done, own in enumerate(question.parts):
            begin(own)
            names = [v.name for v in analyses if ("cohort_name" in v.signature) == bool(own.cohort)]
            for number, name in enumerate(names, 1):
                files[name].append(path := scratch / f"{name}-{done}.parquet")
                if reason := _copy(name, _source(own, name), path, con):
                    left_out.append((name, own.cohort, reason))
                advance(done + number / len(names))
    sources = {
        name: read_parquet(paths) if paths else f"(FROM {name} LIMIT 0)"
        for name, paths in files.items()
    }
    for view in (own.name for own in views() if not own.is_analysis):
        has_cohort = "cohort" in con.sql(f"FROM {view}").columns
        sources[view] = f"(FROM {view} WHERE cohort IN {cohorts})" if has_cohort else view
    return sources, left_out


def _copy(name: str, source: str, path: Path, con: duckdb.DuckDBPyConnection) -> str | None:
    """Returns why the file has no rows, if the cohort could not answer."""
    target = literal(str(path))
    try:
        con.execute(f"COPY (FROM {source}) TO {target}")
    except duckdb.InvalidInputException as error:
        message = plain_message(error)
        if is_interruption(error) or "is damaged" in message or "Python exception" in message:
            raise
        con.execute(f"COPY (FROM {name} LIMIT 0) TO {target}")
        return message
    return None


def _source(question: Question, name: str) -> str:
    return question.source(name) if question.cohort else question.call(name, question.cohorts)
