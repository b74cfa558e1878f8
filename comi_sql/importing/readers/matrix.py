"""What every expression reader returns, and the scratch file that holds its numbers."""

import itertools
import tempfile
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from ...errors import ComiError
from .source import Source
from .table import Table

MAX_GENES = 1_000_000
MAX_SAMPLES = 100_000

CELLS_PER_BLOCK = 2_000_000
_CELLS_PER_SLAB = 64_000_000

Block = NDArray[np.float32]
Item = TypeVar("Item")


class Matrix:
    """Rows of 32-bit floats in a nameless file, so that memory does not grow with the data."""

    def __init__(self, width: int, folder: Path) -> None:
        self.width = width
        self.height = 0
        self._folder = folder
        self._file = tempfile.TemporaryFile(dir=folder)  # noqa: SIM115

    def __del__(self) -> None:
        with suppress(OSError, AttributeError):  # On a full disk there may be no file.
            self._file.close()

    def append(self, block: NDArray[np.floating]) -> None:
        self._file.seek(0, 2)
        with np.errstate(over="ignore", invalid="ignore"):
            self._file.write(np.ascontiguousarray(block, np.float32).data)
        self.height += len(block)

    def read(self, rows: Sequence[int], start: int = 0, stop: int | None = None) -> Block:
        """The given rows, from column `start` up to `stop`."""
        block = np.empty((len(rows), (self.width if stop is None else stop) - start), np.float32)
        # Whole rows that follow one another are read in one go.
        is_apart = (np.diff(rows, prepend=-2) != 1) | (block.shape[1] != self.width)
        for first, last in itertools.pairwise([*np.flatnonzero(is_apart).tolist(), len(rows)]):
            self._file.seek(4 * (int(rows[first]) * self.width + start))
            self._file.readinto(block[first:last].data)
        return block

    def blocks(self, rows: Sequence[int], size: int | None = None) -> Iterator[Block]:
        size = size or max(CELLS_PER_BLOCK // self.width, 1)
        for start in range(0, len(rows), size):
            yield self.read(rows[start : start + size])

    def columns(self, rows: Sequence[int]) -> Iterator[Block]:
        """Yield each column in turn, over the given rows."""
        size = max(_CELLS_PER_SLAB // max(len(rows), 1), 1)
        slabs = (
            self.read(rows, start, min(start + size, self.width))
            for start in range(0, self.width, size)
        )
        # Transposed 16 at a time, which is what one cache line holds of a row.
        strips = (
            slab[:, first : first + 16].copy().T.copy()
            for slab in slabs
            for first in range(0, slab.shape[1], 16)
        )
        for strip in prefetched(strips):
            yield from strip

    def like(self, block: NDArray[np.floating]) -> "Matrix":
        """A new matrix of this block, with its scratch file in the same folder."""
        other = Matrix(block.shape[1], self._folder)
        other.append(block)
        return other

    def transposed(self) -> "Matrix":
        result = Matrix(self.height, self._folder)
        for column in self.columns(range(self.height)):
            result.append(column[np.newaxis])
        return result

    def mapped(self, function: Callable[[Block], NDArray[np.floating]], width: int = 0) -> "Matrix":
        """A new matrix of a function applied to each block. Give `width` if the function changes
        it."""
        result = Matrix(width or self.width, self._folder)
        for block in self.blocks(range(self.height)):
            result.append(function(block))
        return result


@dataclass(frozen=True)
class Request:
    """What a reader may need beside its source.

    `known_ids` are the sample and patient ids of the other tables, and `named_columns` the columns
    that options name, such as the follow-up time. `is_other_assay` marks an assay other than
    expression, which may hold z-scores, and whose file's name says nothing of its unit.
    """

    scratch: Path
    unit: str | None = None
    value_column: str | None = None
    sample_column: str | None = None
    samples_in_rows: bool = False
    sample_table: Table | None = None
    known_ids: frozenset[str] = frozenset()
    named_columns: tuple[str, ...] = ()
    tx2gene: Source = None
    is_other_assay: bool = False
    is_bulk: bool = False


@dataclass
class Expression:
    """A matrix of genes by samples, as the file had it.

    `gene_columns` has the rows' `gene_id`, and whichever of `symbol`, `ensembl_id`, `entrez_id`,
    `chromosome` and `gene_type` the file gave. `unit` is one that the file states, and
    `implied_unit` one that its name suggests. `left_out` holds kinds, ids and reasons. `normals`
    are the samples that the download sets apart as normal, and `disease` is what it says they have.

    `controls` has the reason for each row that measures no gene, and `reference_rows` are the
    housekeeping genes that the file marks. `log_base` is that of logarithms that the file states.
    In a mass spectrometer's table, which `has_proteins`, 0 stands for "not quantified".
    """

    name: str
    matrix: Matrix
    samples: list[str]
    gene_columns: dict[str, list[str]]
    unit: str | None = None
    implied_unit: str | None = None
    implied_logged: bool = False
    sample_table: Table | None = None
    clinical_tables: list[Table] = field(default_factory=list)
    left_out: list[tuple[str, str, str]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    normals: frozenset[str] = frozenset()
    disease: str | None = None
    controls: dict[int, str] = field(default_factory=dict)
    reference_rows: list[int] = field(default_factory=list)
    log_base: float | None = None
    has_proteins: bool = False


def prefetched(items: Iterator[Item]) -> Generator[Item, None, None]:
    """Yield the items, computing each on another thread while the one before it is being used."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item


def check_size(name: str, *, genes: int = 0, samples: int = 0) -> None:
    if genes > MAX_GENES:
        raise ComiError(f"{name} is over the limit of {MAX_GENES:,} genes.")
    if samples > MAX_SAMPLES:
        raise ComiError(
            f"{name} is over the limit of {MAX_SAMPLES:,} samples. If these are single cells, sum "
            "their counts by sample (pseudobulk), and import the sums."
        )
