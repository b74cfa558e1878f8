"""Computing the views, one cohort at a time so that memory stays that of one cohort."""

from pathlib import Path

import duckdb

from ... import progress
from ...engine.catalog import Definition, definitions
from ...engine.connection import attach
from ...engine.sqltext import literal, read_parquet
from ...study.snapshot import Snapshot

# A row for every gene and sample would be the study over again.
_TOO_LARGE = ("gene_vectors", "expression", "comi_symbols")

# Later analyses call these macros with their defaults, so they can read the rows just computed.
_REUSED = ("comi_scores", "survival_scan", "cox_scan", "gene_rankings", "signature_clusters")


def views() -> list[Definition]:
    """The views that a run computes, each after those that it builds on, and by its macro's
    definition where it has one."""
    left_out = (*_TOO_LARGE, "comi_help")
    described = {item.name: item for item in definitions() if item.kind == "table macro"}
    return [
        described.get(item.name, item)
        for item in definitions()
        if item.kind == "view" and item.is_public and item.name not in left_out
    ]


def compute(con: duckdb.DuckDBPyConnection, snapshot: Snapshot, scratch: Path) -> None:
    """Afterwards the analyses' views read Parquet files in `scratch`. The macros stay live."""
    (screen,) = (item for item in definitions() if item.name == "_comi_screen")
    with progress.step("Screening for bimodal genes"):
        defaults = "all_patients(), 'both', _comi_paper_options(), 'expressed'"
        fits = f"_comi_screen(all_cohorts(), {defaults})"
        screened = _store(con, fits, list(snapshot.cohorts), scratch / "screen")
    _replace_macro(con, screen, f"{screened} WHERE _comi_wanted(cohort, _cohort)")

    stored = {}
    for view in (view for view in views() if view.kind == "table macro"):
        name, cohorts = view.name, list(snapshot.cohorts)
        with progress.step(f"Computing {name}"):
            is_by_cohort = view.parameters.startswith("cohort_name,")
            stored[name] = _store(con, name, cohorts if is_by_cohort else [], scratch / name)
        if name in _REUSED:
            wanted = "_comi_wanted(cohort, cohort_name)"
            if name == "gene_rankings":
                wanted += " AND list_contains(methods, method)"
            _replace_macro(con, view, f"{stored[name]} WHERE {wanted}")

    attach(con, snapshot)
    for name, source in stored.items():
        con.execute(f"CREATE OR REPLACE VIEW {name} AS FROM {source}")


def _store(con: duckdb.DuckDBPyConnection, source: str, cohorts: list[str], folder: Path) -> str:
    """Write the source's rows, a file per cohort or else one. Returns the SQL that reads them."""
    folder.mkdir()
    conditions = [f"cohort = {literal(cohort)}" for cohort in cohorts] or ["true"]
    paths = [str(folder / f"{number}.parquet") for number in range(len(conditions))]
    for condition, path in zip(conditions, paths, strict=True):
        con.execute(f"COPY (FROM {source} WHERE {condition}) TO {literal(path)}")
    return read_parquet(paths)


def _replace_macro(con: duckdb.DuckDBPyConnection, macro: Definition, source: str) -> None:
    con.execute(f"CREATE OR REPLACE MACRO {macro.name}({macro.parameters}) AS TABLE FROM {source}")
