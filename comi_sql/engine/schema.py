"""The SQL that gives a database the macros and a study's views, whichever client runs it."""

import json
import re
from collections.abc import Iterable

import pyarrow as pa

from ..study.snapshot import ASSAY_TABLES, Snapshot
from ..study.tables import SCHEMAS, STUDY_SCHEMAS
from ..udfs.core.arrow import sql_type
from ..udfs.core.stored import enrol
from .catalog import Definition, definitions
from .sqltext import literal, read_parquet

_PATH_COLUMN = "_comi_file"
# The views that hold nothing of any cohort.
_OF_THE_STUDY = ("gene_sets", "pathway_hierarchy", "comi_help")


def statements(snapshot: Snapshot | None, wanted: Iterable[Definition]) -> list[str]:
    """Each goes after CREATE OR REPLACE, or CREATE OR REPLACE TEMP. The UDFs must be there."""
    faults = _faults(snapshot) if snapshot else {}
    return [*_study_objects(snapshot, faults), *(_statement(item, faults) for item in wanted)]


def _statement(item: Definition, faults: dict[str, str]) -> str:
    if item.kind == "function":
        return f"MACRO {item.name}({item.parameters}) AS {item.body}"
    if item.kind == "view":
        is_data = item.name not in _OF_THE_STUDY and not item.body.startswith(f"FROM {item.name}(")
        failures = _failures(item, f"({item.body}\n)", faults) if is_data else ""
        return _view(item.name, f"FROM ({item.body}\n){failures}" if failures else item.body)
    # DuckDB binds a macro as it is made, which would be most of the time that connecting takes.
    # It cannot when the body is reached by a name in a parameter.
    rows = f"_rows_of_{item.name}"
    steps, body = _lists_first(item)
    guard = f"WHERE true OR {_no_columns(item)}" if item.is_public else ""
    return (
        f"MACRO {item.name}({item.parameters}, _rows := '{rows}') AS TABLE "
        f"WITH {steps}{rows} AS NOT MATERIALIZED ({body}\n) FROM query_table(_rows) {guard}"
        + _failures(item, "query_table(_rows)", faults)
    )


def _failures(item: Definition, rows: str, faults: dict[str, str]) -> str:
    """The stored tables leave a damaged cohort out. In its place, each public view and macro gets
    a row that fails when it is read, unless an argument or a filter on cohort rules it out."""
    parts = []
    for cohort, message in faults.items() if item.is_public else ():
        name, failure = literal(cohort), _failure(message)
        # Were a column a constant, a filter on it could drop the row unread, and its error too.
        columns = f"{name} AS cohort, cast_to_type({failure}, COLUMNS(t.* EXCLUDE (cohort)))"
        wanted = f"_comi_wanted({name}, cohort_name)" if "cohort_name" in item.signature else "true"
        if "cohort_names" in item.signature:
            columns = f"cast_to_type({failure}, COLUMNS(t.*))"
            wanted = f"list_has_any(cohort_names::VARCHAR[], [all_cohorts(), {name}])"
        parts.append(
            f" UNION ALL SELECT {columns} FROM range(1) AS _one"
            f" LEFT JOIN (FROM {rows} LIMIT 0) AS t ON true"
            f" WHERE CASE WHEN {wanted} THEN {failure} <> '' ELSE false END"
        )
    return "".join(parts)


def _failure(message: str) -> str:
    """An error that is raised for a row of `range(1) AS _one`, and not while a query is planned."""
    return f"error({literal(message)} || repeat('', _one.range))::VARCHAR"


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


def _study_objects(snapshot: Snapshot | None, faults: dict[str, str]) -> Iterable[str]:
    """What the files in `sql/` take as given: the stored tables, the cohorts and the catalogue."""
    cohorts = snapshot.cohorts if snapshot else {}
    whole = [cohort for cohort in cohorts if cohort not in faults]
    for table, schema in SCHEMAS.items():
        columns = ", ".join(f't."{name}"' for name in schema.names)
        source = _scan(snapshot, table, whole)
        yield _view(f"_comi_stored_{table}", f"SELECT cohort, {columns} FROM {source} AS t")
    for table in ("samples", "patients"):
        yield _view(f"_comi_wide_{table}", f"FROM {_scan(snapshot, table, whole, wide=True)}")
    for table, schema in STUDY_SCHEMAS.items():
        source = f"(SELECT {_nulls(schema)} WHERE false)"
        if snapshot and (message := snapshot.damage(table)):
            texts = ", ".join(f'{_failure(message)} AS "{name}"' for name in schema.names)
            source = f"(SELECT {texts} FROM range(1) AS _one WHERE {_failure(message)} <> '')"
        elif snapshot and snapshot.file(table).exists():
            source = read_parquet([snapshot.file(table)])
        columns = ", ".join(f't."{name}"' for name in schema.names)
        yield _view(f"_comi_stored_{table}", f"SELECT {columns} FROM {source} AS t")

    yield f"MACRO _comi_study() AS {literal(enrol(snapshot) if snapshot else '')}"
    cases = "".join(f"WHEN _cohort = {literal(c)} THEN {literal(m)} " for c, m in faults.items())
    yield f"MACRO _comi_damage(_cohort) AS {f'CASE {cases}END' if faults else 'NULL'}"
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


def _scan(snapshot: Snapshot | None, table: str, cohorts: list[str], *, wide: bool = False) -> str:
    """A subquery over one table's files. A filter on `cohort` opens only that cohort's file.

    The cohort is read from the file's own folder: DuckDB's Hive partitioning would also take it
    from a folder above the study, and would turn names such as 001 into numbers.
    """
    if snapshot is None or not cohorts:
        return f"(SELECT NULL::VARCHAR AS cohort, {_nulls(SCHEMAS[table])} WHERE false)"
    files = [snapshot.file(table, cohort) for cohort in cohorts]
    rows = read_parquet(files, f"filename = '{_PATH_COLUMN}'", f"union_by_name = {wide}")
    folder = f"parse_path({_PATH_COLUMN})[{-3 if table in ASSAY_TABLES else -2}]"
    return f"(SELECT url_decode({folder}[8:]) AS cohort, * EXCLUDE ({_PATH_COLUMN}) FROM {rows})"
