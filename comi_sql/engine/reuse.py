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

from ..catalog import Analysis
from ..design.parameters import PARAMETERS, UNIVERSE
from ..design.request import CohortRequest
from ..design.resolver import find_request
from ..numerics.arrays import Lists, offsets_of
from ..numerics.arrow import sql_type, to_arrow
from ..sqltext import literal
from ..study.snapshot import Snapshot
from ..udfs.core.declare import concatenated
from . import guarded
from .cache import Cache
from .catalog import analyses
from .connection import connect_to, study_of
from .cursors import Cursors
from .macros import macros, selected_columns
from .messages import as_comi_error, is_interruption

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
        for analysis in analyses().values():
            if _is_worth_keeping(analysis):
                self._swap(con, analysis)

    def _swap(self, con: duckdb.DuckDBPyConnection, analysis: Analysis) -> None:
        name = analysis.rows_macro
        con.execute(f"CREATE OR REPLACE MACRO {name}_live{macros()[name]}")
        con.create_function(
            f"{name}_kept",
            self._udf(analysis),
            [duckdb.sqltype("VARCHAR"), duckdb.sqltype("UBIGINT")],
            duckdb.sqltype(sql_type(pa.list_(analysis.row_type()))),
            type=PythonUDFType.ARROW,
            null_handling=FunctionNullHandling.SPECIAL,
        )
        kept = _KEPT.format(udf=f"{name}_kept")
        con.execute(f"CREATE OR REPLACE MACRO {name}(_requests) AS TABLE {kept}")

    def _udf(self, analysis: Analysis) -> Callable[[pa.Array, pa.Array], pa.Array]:
        def kept(request_keys: pa.Array, clients: pa.Array) -> pa.Array:
            sizes, parts = np.zeros(len(request_keys), int), []
            for place, key in enumerate(request_keys.to_pylist()):
                if key is not None:
                    parts.append(self._rows(analysis, find_request(key), clients[0].as_py()))
                    sizes[place] = len(parts[-1])
            rows = concatenated(parts or [pa.nulls(0, analysis.row_type())])
            return to_arrow(Lists(rows, offsets_of(sizes)), pa.list_(rows.type))

        return kept

    def _rows(self, analysis: Analysis, outer: CohortRequest, client: int) -> pa.Array:
        """The analysis's rows for a request, which may be that of an analysis around it."""
        request = _narrowed_to(analysis, outer)
        arguments = [
            request[PARAMETERS[name]] for name in analysis.signature if name != "cohort_name"
        ]
        digest = xxhash.xxh3_128_digest(json.dumps(arguments).encode())
        key = analysis.name, request.cohort.name, digest
        with self.cursors.job(client) as job, self._cache.claim(key, job.check) as rows:
            if rows is None:
                computed = job.cursor.sql(_live_query(analysis, request))
                try:
                    rows = _as_structs(computed)
                except duckdb.InvalidInputException as error:
                    if is_interruption(error):
                        raise
                    raise as_comi_error(error) from None
                # Asked for by name, a cohort that was passed over must still be an error.
                if request.has_passed_over:
                    outer.has_passed_over = True
                else:
                    self._cache.keep(key, rows)
            return rows


def _is_worth_keeping(analysis: Analysis) -> bool:
    """One gene's rows are quick to compute, and rows by gene and sample are the study again."""
    is_of_genome = "cohort_name" in analysis.signature and "gene_name" not in analysis.signature
    return is_of_genome and not {"gene", "sample"} <= analysis.meanings.keys()


def _narrowed_to(analysis: Analysis, request: CohortRequest) -> CohortRequest:
    """The request with only the analysis's arguments, so that it has one result whoever asks."""
    changes = {}
    if UNIVERSE.name in analysis.signature:
        changes[UNIVERSE.name] = request[UNIVERSE] or analysis.all_parameters[UNIVERSE.name].default
    study = request.study
    arguments_key = study.with_arguments(request.arguments_key, changes, only=analysis.signature)
    return study.request(arguments_key, request.cohort.name)


def _live_query(analysis: Analysis, request: CohortRequest) -> str:
    """The query that computes the rows of one request."""
    columns = [sql for name, sql in selected_columns(analysis).items() if name != "cohort"]
    return f"""WITH _one AS (
            SELECT {literal(request.cohort.name)} AS cohort, {literal(request.key)} AS request_key
        )
        SELECT {", ".join(columns)} FROM {analysis.rows_macro}_live('_one')"""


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
    (reuse,) = (held for held in guarded.sessions[con].held if isinstance(held, Reuse))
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
