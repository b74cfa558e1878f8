"""Writing genes' values, which a study holds twice: as lists for any tool, and packed for scans.

DuckDB hands a blob of 32-bit floats to a UDF much faster than it does a list.
"""

from collections.abc import Iterator
from contextlib import contextmanager

import pyarrow as pa
import pyarrow.parquet as pq

from .study import Snapshot
from .tables import SCHEMAS, vacate
from .udfs.arrays import Lists
from .udfs.arrow import from_arrow, to_arrow

_OPTIONS = {"compression": "lz4", "use_dictionary": False, "write_statistics": ["gene"]}


@contextmanager
def writer(snapshot: Snapshot, cohort: str, table: str) -> Iterator[pq.ParquetWriter]:
    """For `expression` or `packed`. Each batch becomes a row group."""
    with (
        vacate(snapshot.file(table, cohort)).open("wb") as file,
        pq.ParquetWriter(file, SCHEMAS[table], write_batch_size=1 << 16, **_OPTIONS) as out,
    ):
        yield out


def write(out: pq.ParquetWriter, genes: pa.Array, values: Lists) -> None:
    out.write_table(pa.table([genes, to_arrow(values, out.schema.types[1])], schema=out.schema))


def add_packed(draft: Snapshot) -> None:
    """From format 1 to format 2."""
    for cohort in draft.cohorts:
        with (
            draft.file("expression", cohort).open("rb") as file,
            writer(draft, cohort, "packed") as out,
        ):
            lists = pq.ParquetFile(file)
            for group in map(lists.read_row_group, range(lists.num_row_groups)):
                write(out, group["gene"], from_arrow(group["values"]))
