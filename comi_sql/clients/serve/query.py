"""One run of a client's query, on a cursor of its own. Its methods block."""

import copy
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import duckdb
from pg_mimic.errors import PgError
from pg_mimic.results import ResultColumn

from ...engine.cursors import connection_id
from ...engine.messages import is_out_of_memory, plain_message
from . import dialect, guard, parameters, pg_catalog, pgtypes
from .database import Database
from .inference import Inference
from .tree import Node, parse

_SQLSTATES: tuple[tuple[type[Exception], str], ...] = (
    (duckdb.ParserException, "42601"),
    (duckdb.CatalogException, "42704"),
    (duckdb.BinderException, "42000"),
    (duckdb.PermissionException, guard.NOT_ALLOWED),
    (duckdb.ConversionException, "22P02"),
)


class Query:
    def __init__(self, database: Database, settings: Mapping[str, str]) -> None:
        self._database = database
        self._settings = dict(settings)
        self._cursor = database.cursor()
        self._id = connection_id(self._cursor)
        self._converters: list[tuple[int, Callable[[Any], Any]]] = []
        self._interrupted = False
        self.sql = ""
        self.setting_changes: list[dialect.SettingChange] = []

    def count_parameters(self, sql: str) -> int:
        return parameters.count(parse(self._cursor, sql))

    def infer(self, sql: str, oids: Sequence[int | None]) -> list[int | None]:
        """The parameters' types, with those that the client left open filled in."""
        if None not in oids:
            return list(oids)
        tree = parse(self._cursor, sql)
        inferred = Inference(self._cursor, tree, oids, partial(self._shape, sql)).oids()
        return [stated or guess for stated, guess in zip(oids, inferred, strict=True)]

    def describe(self, sql: str, oids: Sequence[int | None]) -> list[ResultColumn]:
        """The result's columns, before the parameters have values. Nothing is run."""
        return self._shape(sql, parse(self._cursor, sql), oids, None)

    def start(
        self, sql: str, oids: Sequence[int | None], values: Sequence[Any]
    ) -> list[ResultColumn]:
        """Run the query with these values for its parameters, and return its columns."""
        tree = parse(self._cursor, sql)
        parameters.bind(self._cursor, tree, oids, values)
        self._prepare(sql, tree)
        self._cursor.execute(guard.checked_sql(self._cursor, tree))
        columns = [(name, kind) for name, kind, *_ in self._cursor.description]
        self._converters = [
            (index, convert)
            for index, (_, kind) in enumerate(columns)
            if (convert := pgtypes.converter(kind))
        ]
        return [ResultColumn(name, pgtypes.oid_of(kind)) for name, kind in columns]

    def fetch(self, most_rows: int) -> list[Sequence[Any]]:
        """The next rows, as a sequence of values for each column."""
        columns: list[Sequence[Any]] = list(zip(*self._cursor.fetchmany(most_rows), strict=True))
        if not columns:
            return []
        for index, convert in self._converters:
            columns[index] = [v if v is None else convert(v) for v in columns[index]]
        return columns

    def interrupt(self) -> None:
        """Ask the query to stop, from any thread. DuckDB forgets an interruption between
        statements, so the caller must repeat it until the query ends."""
        self._interrupted = True
        self._cursor.interrupt()
        self._database.reuse.cursors.interrupt(self._id)

    def close(self) -> None:
        self._cursor.close()

    def _shape(
        self, sql: str, original: Node, oids: Sequence[int | None], kept: Node | None
    ) -> list[ResultColumn]:
        """Bind a copy of a tree with stand-ins for its parameters, and return its columns."""
        if self._interrupted:
            raise duckdb.InterruptException("Interrupted")
        tree, kept_copy = copy.deepcopy((original, kept))
        parameters.bind_for_shape(self._cursor, tree, oids, kept_copy)
        self._prepare(sql, tree)
        described = self._cursor.execute(f"DESCRIBE {guard.checked_sql(self._cursor, tree)}")
        return [
            ResultColumn(name, pgtypes.oid_of(self._cursor.sqltype(kind)))
            for name, kind, *_ in described.fetchall()
        ]

    def _prepare(self, sql: str, tree: Node) -> None:
        self.sql = sql
        self.setting_changes = dialect.take_setting_changes(self._cursor, tree)
        dialect.translate(self._cursor, sql, tree)
        guard.check(tree)
        pg_catalog.set_session(self._cursor, self._settings)


def as_pg_error(error: duckdb.Error, sql: str = "") -> PgError:
    """DuckDB's error as PostgreSQL's, without the excerpt, which is of the rewritten query."""
    if is_out_of_memory(error):
        return PgError(
            "53200",
            "The query needs more memory than the server has free.",
            H="Ask for fewer rows, try again when others have finished, or raise --memory-limit.",
        )
    state = next((state for kind, state in _SQLSTATES if isinstance(error, kind)), "22000")
    return PgError(state, plain_message(error, sql).split("\n\nLINE ")[0].replace("\0", ""))
