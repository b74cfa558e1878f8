"""A connection on which each analysis is computed once for a cohort and its arguments.

An analysis's body is swapped for a UDF, which looks in the cache, and else runs the body on a
cursor of its own. So the analyses inside another are reused too.
"""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import duckdb
import numpy as np
import pyarrow as pa
import xxhash
from duckdb.func import FunctionNullHandling, PythonUDFType

from ..design.request import CohortRequest
from ..design.resolver import find_request
from ..errors import ComiError
from ..numerics.arrays import Lists, offsets_of
from ..numerics.arrow import to_arrow
from ..study.snapshot import Snapshot
from ..udfs.core.declare import joined
from . import guarded
from .cache import Cache
from .catalog import Definition, definitions, rows_of
from .connection import connect_to, study_of
from .cursors import Cursors
from .messages import is_interruption, plain_message
from .schema import lazy_macro
from .sqltext import literal

ROOM = 512 << 20

# A batch has 2,048 rows, so with this padding the UDF gets one cohort at a time.
_KEPT = """
SELECT p.cohort, unnest(
    {udf}(CASE WHEN p.place = 0 THEN p.request_key END, current_connection_id()), max_depth := 2
)
FROM (
    SELECT a.cohort, a.request_key, unnest(range(2048)) AS place FROM query_table(_requests) AS a
) AS p
"""


class Reuse:
    """Belongs to one snapshot, which never changes, so nothing that it keeps goes stale.

    The client of its cursors' jobs is the `current_connection_id()` of the query that asked.
    """

    def __init__(self, con: duckdb.DuckDBPyConnection, room: int = ROOM) -> None:
        self._cache, self.cursors = Cache(room), Cursors(con)
        analyses = [item for item in definitions() if item.is_analysis]
        for item in analyses:
            if "cohort_name" in item.signature and "gene_name" not in item.signature:
                self._swap(con, item)

    def _swap(self, con: duckdb.DuckDBPyConnection, item: Definition) -> None:
        name, create = rows_of(item.name), "CREATE OR REPLACE"
        con.execute(f"{create} {lazy_macro(f'{name}_live', '_requests', item.body)}")
        live = con.sql(_live(item, "", ""))
        if {"gene", "sample"} <= set(live.columns):  # As large as the study itself.
            return
        row = duckdb.struct_type(dict(zip(live.columns, live.types, strict=True)))
        con.create_function(
            f"{name}_kept",
            self._udf(item, _as_structs(live.limit(0)).type),
            [duckdb.sqltype("VARCHAR"), duckdb.sqltype("UBIGINT")],
            duckdb.list_type(row),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )
        con.execute(f"{create} {lazy_macro(name, '_requests', _KEPT.format(udf=f'{name}_kept'))}")

    def _udf(self, item: Definition, row: pa.DataType) -> Callable[[pa.Array, pa.Array], pa.Array]:
        def kept(asked: pa.Array, clients: pa.Array) -> pa.Array:
            sizes, parts = np.zeros(len(asked), int), []
            for place, key in enumerate(asked.to_pylist()):
                if key is not None:
                    parts.append(self._rows(item, find_request(key), clients[0].as_py()))
                    sizes[place] = len(parts[-1])
            rows = joined(parts or [pa.nulls(0, row)])
            return to_arrow(Lists(rows, offsets_of(sizes)), pa.list_(rows.type))

        return kept

    def _rows(self, item: Definition, asked: CohortRequest, client: int) -> pa.Array:
        """Only the analysis's own arguments count, so that it is one result whoever asks."""
        universe = asked["universe"] or item.signature.get("universe", "NULL").strip("'")
        changes = {} if universe == "NULL" else {"universe": universe}
        arguments_key = asked.study.with_arguments(
            asked.arguments_key, changes, only=item.signature
        )
        request = asked.study.request(arguments_key, asked.cohort.name)
        arguments = [request[name] for name in item.signature if name != "cohort_name"]
        key = item.name, request.cohort.name, xxhash.xxh3_128_digest(json.dumps(arguments).encode())
        with self.cursors.job(client) as job, self._cache.claim(key, job.check) as rows:
            if rows is None:
                found = job.cursor.sql(_live(item, request.cohort.name, request.key))
                try:
                    rows = _as_structs(found)
                except duckdb.InvalidInputException as error:
                    if is_interruption(error):
                        raise
                    raise ComiError(plain_message(error)) from None
                # Asked for by name, a cohort that was passed over must still be an error.
                if request.has_passed_over:
                    asked.has_passed_over = True
                else:
                    self._cache.keep(key, rows)
            return rows


def _live(item: Definition, cohort: str, request_key: str) -> str:
    return (
        f"WITH _one AS (SELECT {literal(cohort)} AS cohort, {literal(request_key)} AS request_key) "
        f"SELECT * EXCLUDE (cohort) FROM {rows_of(item.name)}_live('_one')"
    )


def _as_structs(rows: duckdb.DuckDBPyRelation) -> pa.Array:
    table = rows.to_arrow_table()
    columns = [column.combine_chunks() for column in table.columns]
    return pa.StructArray.from_arrays(columns, table.column_names)


def connect_reusing(snapshot: Snapshot, room: int = ROOM) -> duckdb.DuckDBPyConnection:
    """A connection with a cache. Close it after use."""
    con = connect_to(snapshot)
    con.execute("SET enable_progress_bar = false")
    guarded.sessions[con].held.append(Reuse(con, min(room, ROOM)))
    return con


def cursors_of(con: duckdb.DuckDBPyConnection) -> Cursors:
    """Of a connection that has a cache."""
    (reuse,) = (own for own in guarded.sessions[con].held if isinstance(own, Reuse))
    return reuse.cursors


@contextmanager
def reusing(con: duckdb.DuckDBPyConnection) -> Iterator[duckdb.DuckDBPyConnection]:
    """The connection if it has a cache, and else one that has, on the same state of its study."""
    held = guarded.sessions[con].held if con in guarded.sessions else ()
    if any(isinstance(each, Reuse) for each in held):
        yield con
    else:
        with connect_reusing(replace(study_of(con).snapshot)) as other:
            yield other
