"""Genes' values as a study stores them: packed, as measured, and with a checksum for each gene."""

import functools
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy.typing import NDArray

from comi_sql.errors import ComiError
from comi_sql.study import checksums
from comi_sql.study.snapshot import Snapshot

from .arrays import Floats, Ints, Lists, Stored, offsets_of, runs
from .arrow import from_arrow
from .declare import BOOLEAN, PACKED, udf

Block = NDArray[np.float32]

_MOST_BATCHES = 10_000

# The snapshots that this process has given SQL for, by their keys.
opened: dict[str, Snapshot] = {}


class Source(NamedTuple):
    """What is the same for all of an assay's genes."""

    cohort: str
    file: Path
    factors: NDArray[np.float32]
    level: float
    passed: set[int]

    def damaged(self) -> ComiError:
        return ComiError(checksums.damage(self.file, checksums.CHANGED, self.cohort))

    def check(self, block: Block, expected: Ints) -> None:
        """One checksum of a whole batch is much quicker, and does for one that has passed."""
        digest = xxhash.xxh3_64_intdigest(block.data)
        if digest not in self.passed:
            if not np.array_equal(checksums_of(block), expected):
                raise self.damaged()
            if len(self.passed) < _MOST_BATCHES:
                self.passed.add(digest)


def enrol(snapshot: Snapshot) -> str:
    """The short key by which SQL names a snapshot to the UDFs. With a cohort, it names a source."""
    key = xxhash.xxh32_hexdigest(bytes(snapshot.folder))
    while opened.setdefault(key, snapshot) != snapshot:
        key += "+"
    return key


def read_table(snapshot: Snapshot, table: str, cohort: str, *columns: str) -> pa.Table:
    import pyarrow.parquet as pq

    file = pq.ParquetFile(pa.BufferReader(snapshot.read(table, cohort)))
    return file.read(list(columns), use_threads=False)


@functools.lru_cache(maxsize=1024)
def _source(key: str) -> Source:
    name, _, cohort = key.partition("/")
    snapshot = opened[name]
    factors = from_arrow(read_table(snapshot, "scales", cohort, "scale_factor")[0])
    level = read_table(snapshot, "assays", cohort, "expressed_level")[0][0].as_py()
    return Source(cohort, snapshot.file("values", cohort), factors, level, set())


def blocks(stored: Stored) -> Iterator[tuple[slice, Source, Block]]:
    """The stretches of a batch that are of one source, unchecked. Nearly always there is one."""
    values, offsets = stored.packed
    for start, end, key in runs(stored.source):
        source = _source(key)
        if (np.diff(offsets[start : end + 1]) != len(source.factors)).any():
            raise source.damaged()
        block = values[offsets[start] : offsets[end]].reshape(end - start, -1)
        yield slice(start, end), source, block


def checksums_of(block: Block) -> NDArray[Any]:
    rows = np.ascontiguousarray(block, "<f4")
    return np.array(list(map(xxhash.xxh3_64_intdigest, rows)), np.uint64).view(np.int64)


@udf(pa.list_(pa.float32()), stored=PACKED, is_scaled=BOOLEAN)
def unpack(stored: Stored, is_scaled: Floats) -> Lists:
    """A stored gene's values, scaled or as they were measured."""
    parts = []
    for rows, source, block in blocks(stored):
        source.check(block, stored.checksum[rows])
        parts.append(block * source.factors if is_scaled[0] else block)
    return Lists(np.concatenate(parts, axis=None), offsets_of(np.diff(stored.packed.offsets)))
