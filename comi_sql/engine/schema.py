"""The SQL that gives a database the macros and a study's views, whichever client runs it."""

import functools
import json
from collections.abc import Container, Iterable

import pyarrow as pa

from ..catalog import Analysis
from ..design.resolver import Study
from ..numerics.arrow import sql_type
from ..sqltext import identifier, literal, read_parquet
from ..study.snapshot import ASSAY_TABLES, EXPRESSION, Snapshot
from ..study.tables import MUTATION, MUTATIONS, OPTIONAL, SCHEMAS, STUDY_SCHEMAS
from .catalog import column_meanings, public_entries
from .macros import macros, view_queries

_PATH_COLUMN = "_comi_file"
_TABLES = SCHEMAS | {"mutations": pa.schema([*MUTATIONS, *OPTIONAL["mutations"]])}
_WIDE_TABLES = ("samples", "patients")


def statements(study: Study, taken_views: Container[str] = ()) -> list[str]:
    """The statements that make a study's macros and views, but for the views whose names are taken.

    Each goes after CREATE OR REPLACE, or CREATE OR REPLACE TEMP. The UDFs must be there.
    """
    return [
        *_study_objects(study),
        *(f"MACRO {name}{text}" for name, text in macros().items()),
        *(
            _view(name, _with_damage(name, query, study.faults))
            for name, query in view_queries().items()
            if name not in taken_views
        ),
    ]


def _with_damage(name: str, query: str, faults: dict[str, str]) -> str:
    """A view's query, which fails for a damaged cohort.

    The stored tables leave such a cohort out. In its place, each public view of them gets a row
    that fails when it is read, unless a filter on cohort rules it out.
    """
    reads_tables = any(
        f"_comi_{prefix}_{table}" in query
        for table in (*_TABLES, "expression")
        for prefix in ("stored", "wide", "every")
    )
    if not (faults and reads_tables and "cohort" in column_meanings(name)):
        return query
    rows = f"FROM ({query}\n)"
    parts = [rows]
    for cohort, message in faults.items():
        # Were a column a constant, a filter on it could drop the row unread, and its error too.
        failure = _failure(message)
        parts.append(
            f"SELECT {literal(cohort)}, cast_to_type({failure}, COLUMNS(t.* EXCLUDE (cohort)))"
            f" FROM range(1) AS _one LEFT JOIN ({rows} LIMIT 0) AS t ON true"
            f" WHERE {failure} <> ''"
        )
    return " UNION ALL ".join(parts)


def _failure(message: str) -> str:
    """An error that is raised for a row of `range(1) AS _one`, and not while a query is planned."""
    return f"error({literal(message)} || repeat('', _one.range))::VARCHAR"


def _view(name: str, query: str) -> str:
    return f"VIEW {name} WITH (defer_binding) AS {query}"


def _study_objects(study: Study) -> Iterable[str]:
    """What the files in `sql/` take as given: the stored tables, the cohorts and the catalogue."""
    snapshot = study.snapshot
    whole = [cohort for cohort in snapshot.cohorts if cohort not in study.faults]
    every = [(cohort, assay) for cohort in whole for assay in snapshot.assays(cohort)]
    expressions = [(cohort, EXPRESSION) for cohort in whole]
    mutated = [(cohort, EXPRESSION) for cohort, assay in every if assay == MUTATION]
    stored = [(f"stored_{table}", table, expressions) for table in SCHEMAS]
    stored += [(f"every_{table}", table, every) for table in ("assays", "genes", "values")]
    for name, table, files in [*stored, ("stored_mutations", "mutations", mutated)]:
        columns = ", ".join(f't."{column}"' for column in _TABLES[table].names)
        columns += f", {_PATH_COLUMN} AS file" * (table == "values")
        columns += f", {_folder(-2, 'assay')} AS assay" * (name == "every_genes")
        source = _scan(snapshot, table, files, wide=table == "mutations")
        if table == "mutations" and files:
            source = (
                f"(FROM {source} UNION ALL BY NAME SELECT {_nulls(OPTIONAL[table])} WHERE false)"
            )
        yield _view(f"_comi_{name}", f"SELECT cohort, {columns} FROM {source} AS t")
    yield from _wide_views(snapshot, whole)
    for table, schema in STUDY_SCHEMAS.items():
        source = f"(SELECT {_nulls(schema)} WHERE false)"
        if message := snapshot.damage(table):
            texts = ", ".join(f'{_failure(message)} AS "{name}"' for name in schema.names)
            source = f"(SELECT {texts} FROM range(1) AS _one WHERE {_failure(message)} <> '')"
        elif snapshot.has(table):
            source = read_parquet([snapshot.file(table)])
        columns = ", ".join(f't."{name}"' for name in schema.names)
        yield _view(f"_comi_stored_{table}", f"SELECT {columns} FROM {source} AS t")

    yield f"MACRO _comi_study() AS {literal(study.key)}"
    names = literal(json.dumps(list(snapshot.cohorts)))
    yield f"MACRO _comi_cohort_names() AS {names}::JSON::VARCHAR[]"
    diseases = (f"WHEN {literal(c)} THEN {literal(d)}" for c, d in snapshot.diseases.items())
    cases = f"CASE _cohort {' '.join(diseases)} END" if snapshot.diseases else "NULL::VARCHAR"
    yield f"MACRO _comi_disease(_cohort) AS {cases}"
    yield _view("_comi_catalog", _catalog_query())


@functools.cache
def _catalog_query() -> str:
    """The rows behind comi_help, as one JSON text: DuckDB reads that much faster than VALUES."""
    rows = [
        {
            "place": place,
            "name": entry.name,
            "kind": entry.kind,
            "parameters": entry.signature_sql,
            "description": entry.description,
            "example": entry.example,
            "topic": entry.topic,
            "question": (entry.question or None) if isinstance(entry, Analysis) else None,
        }
        for place, entry in enumerate(public_entries())
    ]
    types = dict.fromkeys(rows[0], "VARCHAR") | {"place": "INTEGER"}
    entries = f"from_json({literal(json.dumps(rows))}, {literal(json.dumps([types]))})"
    return f"SELECT unnest({entries}, max_depth := 2)"


def _wide_views(snapshot: Snapshot, cohorts: list[str]) -> Iterable[str]:
    """`samples` and `patients` each have the columns of all cohorts. Where one cohort has a column
    in one of them and another cohort in the other, neither is left with NULLs for it."""
    names = {
        (table, cohort): {name.lower(): name for name in snapshot.column_names(table, cohort)}
        for table in _WIDE_TABLES
        for cohort in (cohorts if len(cohorts) > 1 else ())
    }
    for table, other in (_WIDE_TABLES, _WIDE_TABLES[::-1]):
        shown = {name for cohort in cohorts for name in names.get((table, cohort), ())}
        borrowed = {
            cohort: [
                name
                for lower, name in names.get((other, cohort), {}).items()
                if lower in shown and lower not in names[table, cohort]
            ]
            for cohort in cohorts
        }
        plain = [(cohort, EXPRESSION) for cohort in cohorts if not borrowed[cohort]]
        parts = [f"FROM {_scan(snapshot, table, plain, wide=True)}"]
        parts += [_with_borrowed(snapshot, table, c, borrowed[c]) for c in cohorts if borrowed[c]]
        rows = " UNION ALL BY NAME ".join(parts)
        yield _view(f"_comi_wide_{table}", f"SELECT * EXCLUDE ({_PATH_COLUMN}) FROM ({rows})")


def _with_borrowed(snapshot: Snapshot, table: str, cohort: str, columns: list[str]) -> str:
    """A cohort's samples with columns of their patients, or its patients with columns of their
    samples. A patient has the value of their tumor, or else that which all their samples have.
    """
    names = list(map(identifier, columns))
    rows = _scan(snapshot, table, [(cohort, EXPRESSION)])
    lender = read_parquet([snapshot.file("patients", cohort)])
    if table == "patients":
        values = ", ".join(
            f"CASE WHEN bool_or(state = 'tumor') THEN min({name}) FILTER (state = 'tumor')"
            f" WHEN min({name}) = max({name}) THEN min({name}) END AS {name}"
            for name in names
        )
        samples = read_parquet([snapshot.file("samples", cohort)])
        lender = f"(SELECT patient, {values} FROM {samples} GROUP BY patient)"
    added = ", ".join(f"l.{name}" for name in names)
    return f"SELECT t.*, {added} FROM {rows} AS t JOIN {lender} AS l ON l.patient = t.patient"


def _nulls(schema: pa.Schema) -> str:
    return ", ".join(f'NULL::{sql_type(field.type)} AS "{field.name}"' for field in schema)


def _scan(
    snapshot: Snapshot, table: str, parts: list[tuple[str, str]], *, wide: bool = False
) -> str:
    """A subquery over one table's files, for some cohorts and assays.

    A filter on `cohort` opens only that cohort's file.

    The cohort is read from the file's own folder: DuckDB's Hive partitioning would also take it
    from a folder above the study, and would turn names such as 001 into numbers.
    """
    if not parts:
        # DuckDB must not see that it is empty, or it would drop a query with its errors.
        nulls = (
            f"NULL::VARCHAR AS cohort, NULL::VARCHAR AS {_PATH_COLUMN}, {_nulls(_TABLES[table])}"
        )
        return f"(SELECT unnest([_row][:0], max_depth := 2) FROM (SELECT {nulls}) AS _row)"
    files = [snapshot.file(table, *part) for part in parts]
    rows = read_parquet(files, f"filename = '{_PATH_COLUMN}'", f"union_by_name = {wide}")
    cohort = _folder(-3 if table in ASSAY_TABLES else -2, "cohort")
    return f"(SELECT {cohort} AS cohort, * FROM {rows})"


def _folder(place: int, key: str) -> str:
    return f"url_decode(parse_path({_PATH_COLUMN})[{place}][{len(key) + 2}:])"
