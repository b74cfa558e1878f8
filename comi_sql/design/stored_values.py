"""Reading an assay's Parquet file of values from Python, and checking what was read.

A scan has DuckDB read the file, and only has its batches checked here. The reader is for analyses
of a few genes, and for the passes that come before a scan.
"""

from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import compress
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from ..errors import DamagedStudyError
from ..numerics.arrays import Block, Ints, Lists, Stored, lists_of
from ..numerics.arrow import from_arrow
from ..study import checksums
from ..study.snapshot import Snapshot
from .gene_names import GeneNames

_MOST_CHECKED_BATCHES = 10_000
_MOST_CACHED_VALUES = 1_000_000  # Genes that were read by name are often read again.
_ALL_SAMPLES = slice(None)


class StoredValues:
    """The file has a row for each gene, in row groups. A row has the gene's values as they were
    measured, their checksum, and `reach`, the number of samples in which the gene is expressed."""

    def __init__(self, snapshot: Snapshot, cohort: str, assay: str) -> None:
        self.file = snapshot.file("values", cohort, assay)
        self._snapshot = snapshot
        self._cohort = cohort
        self._assay = assay
        self._checked_digests: set[int] = set()
        self._cached_rows: dict[int, Block] = {}

    @cached_property
    def factors(self) -> Block:
        """Each sample's scale factor, by which its measured values are multiplied."""
        scales = self._snapshot.table("scales", self._cohort, "scale_factor", assay=self._assay)
        factors: Block = from_arrow(scales[0])
        return factors

    def rows_of(self, genes: Sequence[str]) -> Ints:
        """The row of the file that each gene is in."""
        return GeneNames.index_of(genes, self._index["gene"])

    def expressed_genes(self, min_n_expressed: float) -> list[str]:
        """The genes that are expressed in at least this many samples. If the assay has any coding
        genes, only those count."""
        has_coding = bool(from_arrow(self._index["is_coding"]).max())
        mask = self._is_expressed(min_n_expressed, must_code=has_coding)
        return list(compress(self._index["gene"].to_pylist(), mask))

    def read(self, genes: Sequence[str], sample_index: Ints | slice = _ALL_SAMPLES) -> Block:
        """The scaled values of these genes, as genes by samples."""
        return self.read_rows(self.rows_of(genes), sample_index)

    def read_rows(self, rows: Ints, sample_index: Ints | slice = _ALL_SAMPLES) -> Block:
        """The scaled values in these rows of the file, as genes by samples."""
        n_samples = len(self.factors)
        if len(rows) * n_samples > _MOST_CACHED_VALUES:
            return self._scaled_rows(rows, sample_index)
        cache = self._cached_rows
        if (len(cache) + len(rows)) * n_samples > _MOST_CACHED_VALUES:
            # Not cleared in place, since another thread may be reading it.
            cache = self._cached_rows = {}
        unread = np.array(sorted(set(rows.tolist()) - cache.keys()), np.int64)
        cache.update(zip(unread.tolist(), self._scaled_rows(unread, _ALL_SAMPLES), strict=True))
        values = np.array([cache[row] for row in rows.tolist()], np.float32)
        return values.reshape(len(rows), n_samples)[:, sample_index]

    def stored_gene(self, gene: str) -> Stored:
        """One gene's row, as a batch that a scan can take."""
        (row,) = self.rows_of([gene])
        group = int(self._row_groups_of(row))
        table = self._read_columns([group], *Stored._fields)
        return _as_stored(table.slice(row - self._row_group_starts[group], 1))

    def row_group_readers(
        self, min_n_expressed: float, must_code: bool
    ) -> list[Callable[[], Stored]]:
        """A function that reads each row group with a gene that is expressed in at least this many
        samples and, if `must_code`, codes for a protein."""
        rows = np.flatnonzero(self._is_expressed(min_n_expressed, must_code))
        groups = sorted(set(self._row_groups_of(rows).tolist()))
        return [partial(self._read_row_group, group) for group in groups]

    def checked_block(self, packed: Lists, row_checksums: Ints) -> Block:
        """Unpack stored rows to genes by samples, as measured. A wrong checksum is an error."""
        if (np.diff(packed.offsets) != len(self.factors)).any():
            raise self._damaged()
        block: Block = packed.values[packed.offsets[0] : packed.offsets[-1]]
        block = block.reshape(len(row_checksums), -1)
        # One digest of a whole batch is much quicker, and does for a batch that has passed before.
        digest = xxhash.xxh3_64_intdigest(block.data)
        if digest not in self._checked_digests:
            if not np.array_equal(checksums.of_rows(block), row_checksums):
                raise self._damaged()
            if len(self._checked_digests) < _MOST_CHECKED_BATCHES:
                self._checked_digests.add(digest)
        return block

    def _is_expressed(self, min_n_expressed: float, must_code: bool) -> Any:
        mask = from_arrow(self._index["reach"]) >= min_n_expressed
        if must_code:
            mask &= from_arrow(self._index["is_coding"]) == 1
        return mask

    def _scaled_rows(self, rows: Ints, sample_index: Ints | slice) -> Block:
        factors = self.factors[sample_index]
        values = np.empty((len(rows), len(factors)), np.float32)
        group_of_row = self._row_groups_of(rows)
        for group in set(group_of_row.tolist()):
            is_in_group = group_of_row == group
            measured = self._measured_rows(group, rows[is_in_group] - self._row_group_starts[group])
            values[is_in_group] = measured[:, sample_index] * factors
        return values

    def _measured_rows(self, group: int, rows_in_group: Ints) -> Block:
        """Some of a row group's genes, as genes by samples. Only those genes are checked."""
        stored = self._read_row_group(group)
        values, offsets = stored.packed
        packed = lists_of(values[offsets[row] : offsets[row + 1]] for row in rows_in_group)
        return self.checked_block(packed, stored.checksum[rows_in_group])

    def _row_groups_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self._row_group_starts, rows, "right") - 1

    @cached_property
    def _metadata(self) -> Any:
        import pyarrow.parquet as pq

        with pa.OSFile(str(self.file)) as file:
            return pq.read_metadata(file)

    @cached_property
    def _row_group_starts(self) -> Ints:
        groups = range(self._metadata.num_row_groups)
        return np.cumsum([0, *(self._metadata.row_group(group).num_rows for group in groups)])

    @cached_property
    def _index(self) -> pa.Table:
        """Every gene's row, without its values."""
        groups = range(self._metadata.num_row_groups)
        return self._read_columns(groups, "gene", "reach", "is_coding")

    def _read_row_group(self, group: int) -> Stored:
        return _as_stored(self._read_columns([group], *Stored._fields))

    def _read_columns(self, groups: Sequence[int], *columns: str) -> pa.Table:
        import pyarrow.parquet as pq

        try:
            with pa.OSFile(str(self.file)) as file:
                parquet = pq.ParquetFile(file, metadata=self._metadata, pre_buffer=False)
                return parquet.read_row_groups(groups, columns, use_threads=False)
        except (OSError, pa.ArrowInvalid) as error:
            raise self._damaged() from error

    def _damaged(self) -> DamagedStudyError:
        return DamagedStudyError(checksums.damage(self.file, checksums.CHANGED, self._cohort))


def _as_stored(table: pa.Table) -> Stored:
    return Stored(*map(from_arrow, table.columns))
