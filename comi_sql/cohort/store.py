"""Writing a cohort's tables into a draft snapshot, and reading back what an update needs."""

import itertools
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from .. import progress, vectors
from ..readers.matrix import ahead
from ..study import Snapshot
from ..tables import SCHEMAS, genes_per_row_group, vacate
from ..udfs.arrays import Lists
from ..udfs.comi import sample_sds
from .genes import Gene
from .values import Values


@dataclass(frozen=True)
class Store:
    """One cohort's files in one snapshot."""

    snapshot: Snapshot
    cohort: str

    def read(self, table: str) -> pl.DataFrame:
        with self.snapshot.file(table, self.cohort).open("rb") as file:
            return pl.read_parquet(file)

    def write(self, table: str, rows: pl.DataFrame | list[dict[str, Any]]) -> None:
        """Write a table's own columns with their stored types, and then any others."""
        schema = pl.Schema(SCHEMAS[table])
        frame = rows if isinstance(rows, pl.DataFrame) else pl.DataFrame(rows, schema=schema)
        with vacate(self.snapshot.file(table, self.cohort)).open("wb") as file:
            pq.write_table(frame.cast(schema).to_arrow(), file, store_schema=False)

    def write_genes(self, genes: list[Gene]) -> None:
        columns = {name: [getattr(gene, name) for gene in genes] for name in SCHEMAS["genes"].names}
        # polars is slow to take many Python lists, and quick to split text.
        joined = ["\0".join(symbols) or None for symbols in columns["other_symbols"]]
        others = pl.Series(joined, dtype=pl.String).str.split("\0").fill_null([])
        self.write("genes", pl.DataFrame(columns | {"other_symbols": others}).fill_nan(None))

    def write_expression(self, genes: list[Gene], values: Values) -> float | None:
        """Write the genes, already sorted, and return their mean SD over tumors and normals."""
        names = pl.Series([gene.gene for gene in genes]).to_arrow().cast(pa.string())
        compared = np.flatnonzero([s.state in ("tumor", "normal") for s in values.samples])
        size, sds = genes_per_row_group(len(values.samples)), []

        def batches(packed: pq.ParquetWriter) -> Iterator[tuple[pa.Array, Lists]]:
            """Everything but writing the lists, which takes as long and has the other thread."""
            blocks = values.blocks([gene.row for gene in genes], size)
            for start, block in zip(itertools.count(0, size), blocks):
                block.flags.writeable = False  # As in scans, whose compiled kernels then serve.
                lists = Lists(block.ravel(), np.arange(len(block) + 1) * block.shape[1])
                sds.append(sample_sds(lists, compared, values.pseudocount))
                batch = names.slice(start, len(block)), lists
                vectors.write(packed, *batch)
                yield batch

        with (
            progress.step(f"Writing {self.cohort}", len(genes)) as advance,
            vectors.writer(self.snapshot, self.cohort, "expression") as out,
            vectors.writer(self.snapshot, self.cohort, "packed") as packed,
            closing(ahead(batches(packed))) as coming,
        ):
            for batch in coming:
                vectors.write(out, *batch)
                advance(len(sds) * size)
        known = np.concatenate(sds)
        known = known[~np.isnan(known)]
        return float(known.mean()) if len(known) else None
