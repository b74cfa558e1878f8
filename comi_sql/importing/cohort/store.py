"""Writing a cohort's tables into a draft snapshot, and reading back what an update needs."""

from dataclasses import dataclass
from typing import Any

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ...study.snapshot import EXPRESSION, Snapshot
from ...study.tables import MUTATIONS, OPTIONAL, SCHEMAS

_ROWS_PER_GROUP = 250_000


@dataclass(frozen=True)
class Store:
    """One cohort's files in one snapshot."""

    snapshot: Snapshot
    cohort: str
    assay: str = EXPRESSION

    def read(self, table: str) -> pl.DataFrame:
        return pl.read_parquet(self.snapshot.read(table, self.cohort, self.assay))

    def write(self, table: str, rows: pl.DataFrame | list[dict[str, Any]]) -> None:
        """Write a table's declared columns with their stored types, and then any others."""
        schema = pl.Schema(pa.schema([*SCHEMAS.get(table, MUTATIONS), *OPTIONAL.get(table, ())]))
        frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, schema=schema)
        absent = (name for name in OPTIONAL.get(table, pa.schema([])).names if name not in frame)
        frame = frame.with_columns(**dict.fromkeys(absent))
        options = {"compression": "zstd", "use_dictionary": table != "genes", "store_schema": False}
        stored = frame.clear().cast(schema).to_arrow().schema
        with (
            self.snapshot.vacate(table, self.cohort, self.assay).open("wb") as file,
            pq.ParquetWriter(file, stored, **options) as out,
        ):
            for row_group in frame.iter_slices(_ROWS_PER_GROUP):
                out.write_table(row_group.cast(schema).to_arrow())
