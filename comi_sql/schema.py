"""The SQL that gives a database the macros and a study's views, whichever client runs it."""

import json
import re
from collections.abc import Iterable

import pyarrow as pa

from .catalog import Definition, definitions
from .sqltext import literal, read_parquet
from .study import Snapshot
from .tables import SCHEMAS, STUDY_SCHEMAS
from .udfs.arrow import sql_type

_PATH_COLUMN = "_comi_file"


def statements(snapshot: Snapshot | None, wanted: Iterable[Definition]) -> list[str]:
    """Each goes after CREATE OR REPLACE, or CREATE OR REPLACE TEMP. The UDFs must be there."""
    return [*_study_objects(snapshot), *map(_statement, wanted)]


def _statement(item: Definition) -> str:
    if item.kind == "view":
        return _view(item.name, item.body)
    if item.kind == "function":
        return f"MACRO {item.name}({item.parameters}) AS {item.body}"
    # DuckDB binds a macro as it is made, which would be most of the time that connecting takes.
    # It cannot when the body is reached by a name in a parameter.
    rows = f"_rows_of_{item.name}"
    steps, body = _lists_first(item)
    guard = f"WHERE true OR {_no_columns(item)}" if item.is_public else ""
    return (
        f"MACRO {item.name}({item.parameters}, _rows := '{rows}') AS TABLE "
        f"WITH {steps}{rows} AS ({body}\n) FROM query_table(_rows) {guard}"
    )


def _lists_first(item: Definition) -> tuple[str, str]:
    """CTEs that hold the macro's lists of patients and genes, and its body made to read them.

    Such a list often comes from another analysis. Pasted into the body, it would be computed at
    each mention, and DuckDB would take the private macros that the two share for a recursion.
    """
    steps, body = "", item.body.removeprefix("TABLE")
    for name in sorted({"subset", "genes", "weights"} & item.signature.keys()):
        step = f"_{name}_of_{item.name}"
        steps += f"{step} AS (SELECT {name} AS _given), "
        mention = rf"(?<![.\w])(?<!AS ){name}\b(?! :=)"
        parts = re.split(r"('[^']*'|--.*)", body)  # Text and comments are the odd parts.
        parts[::2] = [re.sub(mention, f"(FROM {step})", part) for part in parts[::2]]
        body = "".join(parts)
    return steps, body


def _no_columns(item: Definition) -> str:
    """A condition that fails to bind if an argument is a column of the surrounding query.

    DuckDB pastes arguments into a macro, where such a column could silently be taken for one of
    the macro's own. A LIMIT takes constants, parameters and subqueries, but no outer column.
    """
    nulls = " OR ".join(f"{name} IS NULL" for name in item.signature)
    return f"EXISTS (SELECT 1 LIMIT ({nulls})::INTEGER)"


def _view(name: str, query: str) -> str:
    return f"VIEW {name} WITH (defer_binding) AS {query}"


def _study_objects(snapshot: Snapshot | None) -> Iterable[str]:
    """What the files in `sql/` take as given: the stored tables, the cohorts and the catalogue."""
    for table, schema in SCHEMAS.items():
        columns = ", ".join(f't."{name}"' for name in schema.names)
        source = _scan(snapshot, table)
        if table == "packed" and snapshot and snapshot.format == 1:
            source = '(SELECT *, _comi_pack("values") AS packed FROM _comi_stored_expression)'
        yield _view(f"_comi_stored_{table}", f"SELECT cohort, {columns} FROM {source} AS t")
    for table in ("samples", "patients"):
        yield _view(f"_comi_wide_{table}", f"FROM {_scan(snapshot, table, wide=True)}")
    for table, schema in STUDY_SCHEMAS.items():
        source = f"(SELECT {_nulls(schema)} WHERE false)"
        if snapshot and snapshot.file(table).exists():
            source = read_parquet([snapshot.file(table)])
        columns = ", ".join(f't."{name}"' for name in schema.names)
        yield _view(f"_comi_stored_{table}", f"SELECT {columns} FROM {source} AS t")

    cohorts = snapshot.cohorts if snapshot else {}
    yield f"MACRO _comi_cohort_names() AS {_constant(list(cohorts), 'VARCHAR[]')}"
    # Any other name gets them all. With OS, a view of a study with none is empty, not an error.
    endpoints = _constant(sorted({"OS"}.union(*cohorts.values())), "VARCHAR[]")
    own = _constant(cohorts, "MAP(VARCHAR, VARCHAR[])")
    yield f"MACRO _comi_endpoints(_cohort) AS coalesce(({own})[_cohort], {endpoints})"

    rows = ", ".join(
        "({}, {})".format(
            place, ", ".join(map(literal, (d.name, d.kind, d.parameters, d.description, d.example)))
        )
        for place, d in enumerate(definitions())
        if d.is_public
    )
    columns = "place, name, kind, parameters, description, example"
    yield _view("_comi_catalog", f"FROM (VALUES {rows}) AS entries({columns})")


def _constant(value: object, kind: str) -> str:
    """As one text, since a query binds it many times and each item would be an expression."""
    return f"{literal(json.dumps(value))}::JSON::{kind}"


def _nulls(schema: pa.Schema) -> str:
    return ", ".join(f'NULL::{sql_type(field.type)} AS "{field.name}"' for field in schema)


def _scan(snapshot: Snapshot | None, table: str, *, wide: bool = False) -> str:
    """A subquery over one table's files. A filter on `cohort` opens only that cohort's file.

    The cohort is read from the file's own folder: DuckDB's Hive partitioning would also take it
    from a folder above the study, and would turn names such as 001 into numbers.
    """
    if snapshot is None or not snapshot.cohorts:
        return f"(SELECT NULL::VARCHAR AS cohort, {_nulls(SCHEMAS[table])} WHERE false)"
    files = [snapshot.file(table, cohort) for cohort in snapshot.cohorts]
    rows = read_parquet(files, f"filename = '{_PATH_COLUMN}'", f"union_by_name = {wide}")
    return (
        f"(SELECT url_decode(parse_path({_PATH_COLUMN})[-2][8:]) AS cohort,"
        f" * EXCLUDE ({_PATH_COLUMN}) FROM {rows})"
    )
