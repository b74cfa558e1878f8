"""What a run's results came from: versions, parameters and the checksums of the inputs."""

from datetime import UTC, datetime
from importlib import metadata

from ...catalog import Analysis
from ...figures.pages.context import PageContext
from ...sqltext import constant
from .compute import NotAnalysed, views

DESCRIPTION = (
    "One row per version, parameter and input file that these results came from, and per analysis "
    "that a cohort could not answer."
)


def provenance(context: PageContext, top: int, not_analysed: list[NotAnalysed]) -> str:
    """Create the provenance as a temporary table, and return that table's name."""
    rows: list[tuple[str, str | None, str, str]] = [
        ("run", None, "finished", datetime.now(UTC).isoformat(timespec="seconds")),
        *(("version", None, name, metadata.version(name)) for name in ("comi-sql", "duckdb")),
        ("parameter", "featured_genes", "top", str(top)),
    ]
    for view in views():
        if not isinstance(view, Analysis):
            continue
        options = context.options(view.name)
        values = view.defaults | {name: constant(value) for name, value in options.items()}
        if context.subset:
            values["subset"] = f"ARRAY({context.subset})"
        rows += [("parameter", view.name, name, value) for name, value in values.items()]
    rows += [("not_analysed", *row) for row in not_analysed]
    con = context.con
    cohorts = constant(context.cohorts)
    table = "_comi_provenance"
    con.execute(f"CREATE TEMP TABLE {table} (kind TEXT, subject TEXT, name TEXT, value TEXT)")
    con.execute(f"INSERT INTO {table} SELECT r[1], r[2], r[3], r[4] FROM unnest(?) AS t(r)", [rows])
    con.execute(
        f"INSERT INTO {table} SELECT role, cohort, file, sha256 FROM sources "
        f"WHERE cohort IN {cohorts}"
    )
    return table
