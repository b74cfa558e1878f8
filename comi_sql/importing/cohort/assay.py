"""Writing an assay: its genes, their values as measured, and the samples' scale factors."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

from ... import progress
from ...study import checksums
from ...study.tables import MUTANT, SCHEMAS, genes_per_row_group
from ..readers.matrix import Block, prefetched
from .genes import Gene, gene_table
from .normalization import row_means
from .store import Store
from .summary import Summary
from .values import Values

_MIN_CODING_SHARE = 0.1
_PARQUET_OPTIONS = {
    "compression": "lz4",
    "use_dictionary": False,
    "write_statistics": ["gene", "is_coding", "reach"],
}


def add_gene_statistics(genes: list[Gene], values: Values) -> None:
    """Set each gene's mean scaled value, and the number of samples in which it is expressed."""
    means = list[float]()
    counts = list[int]()
    n_samples = np.count_nonzero(~np.isnan(values.scale.factors))
    for block in prefetched(values.blocks([gene.row for gene in genes])):
        block *= values.scale.factors
        means += row_means(block).tolist()
        counts += (n_samples - np.count_nonzero(block < values.scale.level, axis=1)).tolist()
    for gene, mean, count in zip(genes, means, counts, strict=True):
        gene.mean = mean
        gene.n_expressed = count


def write_assay(store: Store, genes: list[Gene], values: Values) -> dict[str, Any]:
    """Write the tables values, genes and scales, and return the assay's row of the table assays.

    The genes must be sorted by name, and have been through `add_gene_statistics`.
    """
    scale = values.scale
    samples = values.samples
    states = [sample.state for sample in samples]
    summary = Summary(states, scale.factors, scale.pseudocount, scale.level, values.has_counts)
    rows = pl.DataFrame(
        {
            "gene": [gene.gene for gene in genes],
            "is_coding": [gene.is_coding for gene in genes],
            "reach": [gene.n_expressed for gene in genes],
        }
    )
    is_silent = pl.col("reach") < (2 if values.unit == MUTANT else summary.min_n_expressed)
    # In a matrix of miRNAs or lncRNAs, the few genes that might code are not the ones to rank.
    is_noncoding = pl.col("is_coding").filter(~is_silent).mean().fill_null(1) < _MIN_CODING_SHARE
    rows = rows.with_row_index().with_columns(pl.col("is_coding") | is_noncoding)
    # The genes that few analyses read come last, so that a scan can pass over whole row groups.
    tier = pl.when(is_silent).then(2).otherwise(~pl.col("is_coding"))
    size = genes_per_row_group(len(samples))
    tiers = (
        rows.with_columns(tier=tier).sort("tier", "index").partition_by("tier", include_key=False)
    )
    groups = [group for tier_rows in tiers for group in tier_rows.iter_slices(size)]
    with ThreadPoolExecutor(1) as pool:
        gene_rows = pool.submit(gene_table, genes)
        _write_values(store, groups, [gene.row for gene in genes], values, summary)
    order = np.argsort(np.concatenate([group["index"] for group in groups]))
    is_expressed = np.concatenate(summary.is_expressed)[order]
    store.write("genes", gene_rows.result().with_columns(is_expressed=is_expressed))
    expressed = sorted(
        gene.row
        for gene, is_gene_expressed in zip(genes, is_expressed, strict=True)
        if is_gene_expressed
    )
    factors = {"sample": [sample.id for sample in samples], "scale_factor": scale.factors}
    store.write("scales", pl.DataFrame(factors).with_row_index("position", 1))
    return {
        "assay": store.assay,
        "unit": values.unit,
        "genes": len(genes),
        "has_counts": values.has_counts,
        "is_scaled_by_own_genes": values.is_scaled_by_own_genes,
        "pseudocount": scale.pseudocount,
        "floor": scale.floor,
        "expressed_level": scale.level,
        **summary.facts(prefetched(values.blocks(expressed, size))),
    }


def _write_values(
    store: Store, groups: list[pl.DataFrame], rows: list[int], values: Values, summary: Summary
) -> None:
    """Write the table values, with a Parquet row group for each of `groups`.

    Their column `index` points into `rows`, which has each gene's row of the matrix.
    """
    schema = SCHEMAS["values"]

    def row_groups() -> Iterator[pa.Table]:
        for genes in groups:
            (block,) = values.blocks([rows[index] for index in genes["index"]], len(genes))
            summary.add(block, genes["is_coding"].to_numpy())
            columns = (
                genes.drop("index")
                .with_columns(checksum=checksums.of_rows(block))
                .to_arrow()
                .columns
            )
            yield pa.table([*columns, _packed(block)], schema.names).cast(schema)

    path = store.snapshot.vacate("values", store.cohort, store.assay)
    with (
        progress.step(f"Writing {store.cohort}", len(groups)) as advance,
        path.open("wb") as file,
        pq.ParquetWriter(file, schema, **_PARQUET_OPTIONS) as out,
        closing(prefetched(row_groups())) as tables,
    ):
        for number, group in enumerate(tables, 1):
            out.write_table(group)
            advance(number)
    with path.open("rb") as written:
        footer = pq.read_metadata(written)
        packed_column = schema.get_field_index("packed")
    chunks = [footer.row_group(i).column(packed_column) for i in range(footer.num_row_groups)]
    spans = [[c.data_page_offset, c.data_page_offset + c.total_compressed_size] for c in chunks]
    store.snapshot.record(path, spans)


def _packed(block: Block) -> pa.Array:
    """An Arrow array with each row of a block as one blob of little-endian 32-bit floats."""
    offsets = np.arange(len(block) + 1, dtype=np.int32) * block[0].nbytes
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(np.ascontiguousarray(block, "<f4"))]
    return pa.Array.from_buffers(pa.binary(), len(block), buffers)
