"""Computing the views, one cohort at a time so that memory stays that of one cohort."""

from pathlib import Path

import duckdb

from ... import progress
from ...engine.catalog import Definition, definitions
from ...engine.sqltext import literal, read_parquet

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


def compute(con: duckdb.DuckDBPyConnection, cohorts: list[str], scratch: Path) -> None:
    """Afterwards the analyses' views read Parquet files in `scratch`. The macros stay live."""
    analyses = [view for view in views() if view.is_analysis]
    pooled = [view.name for view in analyses if "cohort_name" not in view.signature]
    jobs = [
        (view.name, f"cohort = {literal(cohort)}")
        for cohort in cohorts
        for view in analyses
        if view.name not in pooled
    ] + [(name, "true") for name in pooled]
    files: dict[str, list[Path]] = {}
    with progress.step("Computing the analyses", len(jobs)) as advance:
        for done, (name, condition) in enumerate(jobs, 1):
            files.setdefault(name, []).append(path := scratch / f"{done}.parquet")
            con.execute(f"COPY (FROM {name} WHERE {condition}) TO {literal(str(path))}")
            advance(done)
    for name, paths in files.items():
        con.execute(f"CREATE OR REPLACE VIEW {name} AS FROM {read_parquet(paths)}")
