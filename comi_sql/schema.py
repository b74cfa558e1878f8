"""The SQL that gives a database the macros and a study's views, whichever client runs it."""

import glob
from collections.abc import Iterable

from .catalog import Definition, definitions
from .sqltext import literal
from .study import Snapshot
from .tables import SCHEMAS
from .udfs.arrow import sql_type

_PATH_COLUMN = "_comi_file"


def statements(snapshot: Snapshot | None, wanted: Iterable[Definition]) -> list[str]:
    """Each goes after CREATE OR REPLACE, or CREATE OR REPLACE TEMP. The UDFs must be there."""
    return [*_study_objects(snapshot), *map(_statement, wanted)]


def _statement(item: Definition) -> str:
    if item.kind == "view":
        return _view(item.name, item.body)
    return f"MACRO {item.name}({item.parameters}) AS {item.body}"


def _view(name: str, query: str) -> str:
    return f"VIEW {name} WITH (defer_binding) AS {query}"


def _study_objects(snapshot: Snapshot | None) -> Iterable[str]:
    """What the files in `sql/` take as given: the stored tables, the cohorts and the catalogue."""
    for table, schema in SCHEMAS.items():
        columns = ", ".join(f't."{name}"' for name in schema.names)
        yield _view(
            f"_comi_stored_{table}", f"SELECT cohort, {columns} FROM {_scan(snapshot, table)} AS t"
        )
    for table in ("samples", "patients"):
        yield _view(f"_comi_wide_{table}", f"FROM {_scan(snapshot, table, wide=True)}")

    entries = ", ".join(
        f"{literal(cohort)}: [{', '.join(map(literal, endpoints))}]"
        for cohort, endpoints in (snapshot.cohorts.items() if snapshot else ())
    )
    yield f"MACRO _comi_endpoints() AS (MAP {{{entries}}})::MAP(VARCHAR, VARCHAR[])"

    rows = ", ".join(
        "({}, {})".format(
            place, ", ".join(map(literal, (d.name, d.kind, d.parameters, d.description, d.example)))
        )
        for place, d in enumerate(definitions())
        if d.is_public
    )
    columns = "place, name, kind, parameters, description, example"
    yield _view("_comi_catalog", f"FROM (VALUES {rows}) AS entries({columns})")


def _scan(snapshot: Snapshot | None, table: str, *, wide: bool = False) -> str:
    """A subquery over one table's files. A filter on `cohort` opens only that cohort's file.

    The cohort is read from the file's own folder: DuckDB's Hive partitioning would also take it
    from a folder above the study, and would turn names such as 001 into numbers.
    """
    if snapshot is None or not snapshot.cohorts:
        nulls = ", ".join(f'NULL::{sql_type(f.type)} AS "{f.name}"' for f in SCHEMAS[table])
        return f"(SELECT NULL::VARCHAR AS cohort, {nulls} WHERE false)"
    files = ", ".join(literal(glob.escape(str(snapshot.file(table, c)))) for c in snapshot.cohorts)
    return (
        f"(SELECT url_decode(parse_path({_PATH_COLUMN})[-2][8:]) AS cohort,"
        f" * EXCLUDE ({_PATH_COLUMN}) FROM read_parquet([{files}], filename = '{_PATH_COLUMN}',"
        f" hive_partitioning = false, union_by_name = {wide}))"
    )
