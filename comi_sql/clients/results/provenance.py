"""What a run's results came from: versions, parameters and the checksums of the inputs."""

from datetime import UTC, datetime
from importlib import metadata

import duckdb

from .compute import views

DESCRIPTION = "One row per version, parameter and input file that these results came from."


def provenance(con: duckdb.DuckDBPyConnection, top: int) -> str:
    """Make a temporary table, and return its name."""
    rows: list[tuple[str, str | None, str, str]] = [
        ("run", None, "finished", datetime.now(UTC).isoformat(timespec="seconds")),
        *(("version", None, name, metadata.version(name)) for name in ("comi-sql", "duckdb")),
        ("parameter", "featured_genes", "top", str(top)),
    ]
    for view in views():
        rows += [("parameter", view.name, name, value) for name, value in view.defaults.items()]
    table = "_comi_provenance"
    con.execute(f"CREATE TEMP TABLE {table} (kind TEXT, subject TEXT, name TEXT, value TEXT)")
    con.executemany(f"INSERT INTO {table} VALUES (?, ?, ?, ?)", rows)
    con.execute(f"INSERT INTO {table} SELECT role, cohort, file, sha256 FROM sources")
    return table
