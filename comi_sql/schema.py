"""The SQL that gives a database the macros and a study's views, whichever client runs it."""

import json
import re
from collections.abc import Iterable

import pyarrow as pa

from .catalog import Definition, definitions
from .snapshot import ASSAY_TABLES, Snapshot
from .sqltext import literal, read_parquet
from .tables import SCHEMAS, STUDY_SCHEMAS
from .udfs.arrow import sql_type
from .udfs.stored import enrol

_PATH_COLUMN = "_comi_file"
# The tables that are views as they stand, and those that go on with the user's own columns.
_SHOWN = ("genes", "attributes", "survival", "exclusions", "sources")
_WIDE = ("samples", "patients")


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
    cohorts = snapshot.cohorts if snapshot else {}
    faults = _faults(snapshot) if snapshot else {}
    for table, schema in SCHEMAS.items():
        columns = "cohort, " + ", ".join(f't."{name}"' for name in schema.names)
        # A filter on cohort does not reach every table that an analysis joins. So it meets a
        # damaged cohort's error only in the two that it starts from, and the others lack its rows.
        joined = _scan(snapshot, table, faults, fails=table in ("assays", "values"))
        yield _view(f"_comi_stored_{table}", f"SELECT {columns} FROM {joined} AS t")
        if table in _WIDE:
            yield _view(f"_comi_shown_{table}", f"FROM {_scan(snapshot, table, faults, wide=True)}")
        elif table in _SHOWN:
            shown = _scan(snapshot, table, faults)
            yield _view(f"_comi_shown_{table}", f"SELECT {columns} FROM {shown} AS t")
    for table, schema in STUDY_SCHEMAS.items():
        source = f"(SELECT {_nulls(schema)} WHERE false)"
        if snapshot and (message := snapshot.damage(table)):
            source = f"(SELECT {_failing(message, schema)})"
        elif snapshot and snapshot.file(table).exists():
            source = read_parquet([snapshot.file(table)])
        columns = ", ".join(f't."{name}"' for name in schema.names)
        yield _view(f"_comi_stored_{table}", f"SELECT {columns} FROM {source} AS t")

    yield f"MACRO _comi_study() AS {literal(enrol(snapshot) if snapshot else '')}"
    cases = "".join(f"WHEN _cohort = {literal(c)} THEN {literal(m)} " for c, m in faults.items())
    # With no whole cohort, an analysis of them all would have no row on which to fail.
    otherwise = literal(min(faults.values())) if faults and len(faults) == len(cohorts) else "NULL"
    damage = f"CASE {cases}ELSE {otherwise} END" if faults else "NULL"
    yield f"MACRO _comi_damage(_cohort) AS {damage}"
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


def _faults(snapshot: Snapshot) -> dict[str, str]:
    """For each cohort that has a damaged file, the message that names it."""
    found = {c: [snapshot.damage(table, c) for table in SCHEMAS] for c in snapshot.cohorts}
    return {c: first for c, each in found.items() if (first := next(filter(None, each), None))}


def _failing(message: str, schema: pa.Schema) -> str:
    """The columns and the end of a query that fails if it is read at all.

    Were a column a constant, a filter on it could drop the query unread, and the error with it.
    """
    failure = f"error({literal(message)} || repeat('', range))"
    columns = ", ".join(f'_failure::{sql_type(field.type)} AS "{field.name}"' for field in schema)
    return (
        f"{columns} FROM (SELECT {failure}::VARCHAR AS _failure FROM range(1)) WHERE _failure <> ''"
    )


def _scan(
    snapshot: Snapshot | None,
    table: str,
    faults: dict[str, str],
    *,
    wide: bool = False,
    fails: bool = True,
) -> str:
    """A subquery over one table's files. A filter on `cohort` opens only that cohort's file, and
    so meets no other cohort's fault.

    The cohort is read from the file's own folder: DuckDB's Hive partitioning would also take it
    from a folder above the study, and would turn names such as 001 into numbers.
    """
    schema = SCHEMAS[table]
    parts = [
        f"SELECT {literal(c)} AS cohort, {_failing(m, schema)}" for c, m in faults.items() if fails
    ]
    if snapshot and (whole := [cohort for cohort in snapshot.cohorts if cohort not in faults]):
        files = [snapshot.file(table, cohort) for cohort in whole]
        rows = read_parquet(files, f"filename = '{_PATH_COLUMN}'", f"union_by_name = {wide}")
        folder = f"parse_path({_PATH_COLUMN})[{-3 if table in ASSAY_TABLES else -2}]"
        cohort = f"url_decode({folder}[8:]) AS cohort"
        parts.insert(0, f"SELECT {cohort}, * EXCLUDE ({_PATH_COLUMN}) FROM {rows}")
    none = f"SELECT NULL::VARCHAR AS cohort, {_nulls(schema)} WHERE false"
    return f"({' UNION ALL BY NAME '.join(parts) or none})"
