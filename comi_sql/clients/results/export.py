"""Writing flat, commented tables as Parquet files and as one DuckDB database."""

from pathlib import Path
from typing import Any

import duckdb

from ...engine.catalog import column_meaning
from ...sqltext import identifier, literal, read_parquet

DATABASE = "results.duckdb"

# BI tools bring their own DuckDB, often an old one.
_SETTINGS: dict[str, Any] = {"storage_compatibility_version": "v1.0.0", "threads": 2}
# A copy of many rows takes all the memory that it may, and every column needs some.
_MEGABYTES = 400
_MEGABYTES_PER_COLUMN = 1

# Tables that go on with the columns of the user's own files.

# The columns that only a run's tables have.
_MEANINGS = {
    ("featured_genes", "cohort"): "The cohort's name.",
    ("featured_genes", "gene"): (
        "The gene's name in the cohort: the file's symbol, else the symbol of its id, else its id."
    ),
    ("featured_genes", "reason"): "Why the row is here.",
    ("featured_genes", "rank"): "The gene's place in the ranking; 1 is the top.",
    ("kaplan_meier", "split"): "How the groups were made: 'median' or 'mode'.",
    ("provenance", "kind"): "What sort of thing the row is about.",
    ("provenance", "subject"): "The analysis that has the parameter, or the cohort of the file.",
    ("provenance", "name"): "The program, parameter or file.",
    ("provenance", "value"): "Its version, value or SHA-256 checksum.",
}


def export(descriptions: dict[str, str], sources: dict[str, str], folder: Path) -> None:
    """Write each table as <name>.parquet and into the database. `sources` has their SQL."""
    with duckdb.connect(folder / DATABASE, config=_SETTINGS) as database:
        database.execute("SET enable_progress_bar = false")
        for name, description in descriptions.items():
            source = sources[name]
            path = str(folder / f"{name}.parquet")
            columns = _flat_columns(database, name, source)
            megabytes = _MEGABYTES + _MEGABYTES_PER_COLUMN * len(columns)
            database.execute(f"SET memory_limit = '{megabytes}MB'")
            selected = ", ".join(f"{sql} AS {identifier(title)}" for title, sql, _ in columns)
            database.execute(f"COPY (SELECT {selected} FROM {source}) TO {literal(path)}")

            database.execute(f"CREATE TABLE {name} AS FROM {read_parquet([path])}")
            comments = {f"COLUMN {name}.{identifier(title)}": text for title, _, text in columns}
            for target, text in {f"TABLE {name}": description, **comments}.items():
                database.execute(f"COMMENT ON {target} IS {literal(text)}")
        # Closing would do this too, but would keep a full disk to itself.
        database.execute("CHECKPOINT")


def _flat_columns(
    con: duckdb.DuckDBPyConnection, name: str, source: str
) -> list[tuple[str, str, str]]:
    """Each column's title, SQL and meaning. Lists of names are joined, and lists of numbers, which
    hold one for each mode, become mode_sizes_1, mode_sizes_2 and so on."""
    rows = con.sql(f"FROM {source}")
    columns = []
    for title, kind in zip(rows.columns, rows.types, strict=True):
        sql = identifier(title)
        meaning = _MEANINGS.get((name, title)) or column_meaning(name, title)
        if kind.id != "list":
            columns.append((title, sql, meaning))
        elif str(kind) == "VARCHAR[]":
            columns.append((title, f"array_to_string({sql}, ', ')", meaning))
        else:
            ((modes,),) = rows.aggregate(f"greatest(max(len({sql})), 2)").fetchall()
            for mode in range(1, modes + 1):
                columns.append((f"{title}_{mode}", f"{sql}[{mode}]", f"{meaning} Mode {mode}."))
    return columns
