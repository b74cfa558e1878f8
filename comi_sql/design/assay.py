"""One assay of a cohort: its facts, and its stored values for the few that SQL does not scan."""

import math
from collections.abc import Callable, Hashable, Sequence
from functools import cached_property
from itertools import compress
from threading import Lock
from typing import Any

import numpy as np
import pyarrow as pa
import xxhash

from ..errors import ComiError
from ..numerics.arrays import Block, Floats, Ints, Lists, Stored, lists_of
from ..numerics.arrow import from_arrow
from ..study import checksums
from ..study.snapshot import Snapshot
from ..study.tables import MUTANT, SCORE, STEPS
from .cohort_errors import InsufficientDataError
from .features import genes_of
from .gene_names import GeneNames
from .passes import Pass

_MOST_BATCHES = 10_000
_MOST_SUMMARIES = 200
_MOST_KEPT = 1_000_000  # Values of genes that were read by name, which are often read again.


class Assay:
    def __init__(self, snapshot: Snapshot, cohort: str, name: str) -> None:
        self.cohort, self.name = cohort, name
        self.file = snapshot.file("values", cohort, name)
        self._snapshot = snapshot
        self._passed: set[int] = set()
        self.summaries: dict[Hashable, Pass] = {}
        self.recent_rows: dict[int, Block] = {}
        self._summarising = Lock()
        self.genes = GeneNames(lambda *columns: self._table("genes", *columns), name)

    @cached_property
    def facts(self) -> dict[str, Any]:
        """The assay's row of the table `assays`."""
        (row,) = self._table("assays").to_pylist()
        return dict(row)

    @cached_property
    def factors(self) -> Block:
        factors: Block = from_arrow(self._table("scales", "scale_factor")[0])
        return factors

    @property
    def is_mutation(self) -> bool:
        return bool(self.facts["unit"] == MUTANT)

    @property
    def is_amount(self) -> bool:
        """Whether its values have logarithms. Those of any other are analysed as they are."""
        return not math.isnan(self.facts["pseudocount"])

    @property
    def per(self) -> str:
        """What a hazard ratio is for."""
        named = {MUTANT: "mutant against wild type", STEPS: "step of copy number", SCORE: "SD"}
        return "doubling" if self.is_amount else named.get(self.facts["unit"], "unit as given")

    def require_counts(self, need: str = "") -> None:
        if not self.facts["has_counts"]:
            raise InsufficientDataError(
                f"{need}Cohort {self.cohort!r} was imported by a release that kept no raw counts. "
                "Import it again, with --replace."
                if self.facts["unit"] == "counts"
                else f"{need}Cohort {self.cohort!r} holds {self.facts['unit']}, not counts."
            )

    def log2(self, values: Floats) -> Floats:
        """On the CoMI paper's scale, where the pseudocount is 1."""
        if not self.is_amount:
            return values
        pseudocount = self.facts["pseudocount"]
        return np.log2(values / pseudocount + 1 if pseudocount > 0 else values)

    def block(self, packed: Lists, expected: Ints) -> Block:
        """Stored genes by samples, as measured, if they are as they were written."""
        if (np.diff(packed.offsets) != len(self.factors)).any():
            raise self._damaged()
        block: Block = packed.values[packed.offsets[0] : packed.offsets[-1]]
        block = block.reshape(len(expected), -1)
        # One checksum of a whole batch is much quicker, and does for one that has passed.
        digest = xxhash.xxh3_64_intdigest(block.data)
        if digest not in self._passed:
            if not np.array_equal(checksums.of_rows(block), expected):
                raise self._damaged()
            if len(self._passed) < _MOST_BATCHES:
                self._passed.add(digest)
        return block

    def read(self, genes: Sequence[str], places: Ints | slice = slice(None)) -> Block:
        """These genes by samples, scaled."""
        return self.read_rows(self.rows(genes), places)

    def read_rows(self, rows: Ints, places: Ints | slice = slice(None)) -> Block:
        if len(rows) * len(self.factors) > _MOST_KEPT:
            return self._scaled_rows(rows, places)
        kept = self.recent_rows
        if (len(kept) + len(rows)) * len(self.factors) > _MOST_KEPT:
            kept = self.recent_rows = {}
        unread = np.array(sorted(set(rows.tolist()) - kept.keys()), np.int64)
        kept.update(zip(unread.tolist(), self._scaled_rows(unread, slice(None)), strict=True))
        values = np.array([kept[row] for row in rows.tolist()], np.float32)
        return values.reshape(len(rows), len(self.factors))[:, places]

    def _scaled_rows(self, rows: Ints, places: Ints | slice) -> Block:
        factors = self.factors[places]
        values = np.empty((len(rows), len(factors)), np.float32)
        groups = self._groups_of(rows)
        for group in set(groups.tolist()):
            own, stored = groups == group, _stored(self._row_group(group))
            values[own] = self._chosen(stored, rows[own] - self._starts[group])[:, places] * factors
        return values

    def stored(self, gene: str) -> Stored:
        (row,) = self.rows([gene])
        group = int(self._groups_of(row))
        return _stored(self._row_group(group).slice(row - self._starts[group], 1))

    def batches(self, least_reach: float, must_code: bool) -> list[Callable[[], Stored]]:
        """A reader for every row group that has a gene of this reach and type."""
        reach, is_coding = (from_arrow(self._index[name]) for name in ("reach", "is_coding"))
        rows = np.flatnonzero((reach >= least_reach) & (is_coding >= must_code))
        groups = sorted(set(self._groups_of(rows).tolist()))
        return [lambda group=group: _stored(self._row_group(group)) for group in groups]  # type: ignore[misc]

    def summary(self, key: Hashable, plan: Callable[[], Pass]) -> Any:
        """What a pass over all genes gives, which is made once for each key."""
        with self._summarising:
            if key not in self.summaries:
                if len(self.summaries) >= _MOST_SUMMARIES:
                    self.summaries.clear()
                self.summaries[key] = plan()
            own = self.summaries[key]
        return own.result()

    def _chosen(self, stored: Stored, rows: Ints) -> Block:
        """Some of a row group's genes. Only those are checked."""
        packed, offsets = stored.packed
        own = lists_of(packed[offsets[row] : offsets[row + 1]] for row in rows)
        return self.block(own, stored.checksum[rows])

    def own_genes(self, expression: "Assay") -> dict[str, str]:
        """For each feature that is of a gene of the cohort's expression, that gene."""

        def match(_: object) -> dict[str, str]:
            features = self._table("genes", "gene", "ensembl_id", "entrez_id", "gene_id")
            return genes_of(features.to_pydict(), expression.genes)

        found: dict[str, str] = self.summary("own genes", lambda: Pass([], match))
        return found

    def _groups_of(self, rows: Ints) -> Ints:
        return np.searchsorted(self._starts, rows, "right") - 1

    def usual_genes(self, least_reach: float) -> list[str]:
        """Those that code, if any do, and that are expressed in this many samples."""
        reach, is_coding = (from_arrow(self._index[name]) for name in ("reach", "is_coding"))
        is_usual = (reach >= least_reach) & (is_coding >= is_coding.max())
        return list(compress(self._index["gene"].to_pylist(), is_usual))

    def rows(self, genes: Sequence[str]) -> Ints:
        """Where the genes are in the stored values."""
        return self.genes.sample_index(genes, self._index["gene"])

    @cached_property
    def _footer(self) -> Any:
        import pyarrow.parquet as pq

        with pa.OSFile(str(self.file)) as file:
            return pq.read_metadata(file)

    @cached_property
    def _starts(self) -> Ints:
        sizes = (self._footer.row_group(i).num_rows for i in range(self._footer.num_row_groups))
        return np.cumsum([0, *sizes])

    @cached_property
    def _index(self) -> pa.Table:
        return self._read(range(len(self._starts) - 1), "gene", "reach", "is_coding")

    def _row_group(self, group: int) -> pa.Table:
        return self._read([group], *Stored._fields)

    def _read(self, groups: Sequence[int], *columns: str) -> pa.Table:
        import pyarrow.parquet as pq

        try:
            with pa.OSFile(str(self.file)) as file:
                values = pq.ParquetFile(file, metadata=self._footer, pre_buffer=False)
                return values.read_row_groups(groups, columns, use_threads=False)
        except (OSError, pa.ArrowInvalid) as error:
            raise self._damaged() from error

    def _table(self, table: str, *columns: str) -> pa.Table:
        return self._snapshot.table(table, self.cohort, *columns, assay=self.name)

    def _damaged(self) -> ComiError:
        return ComiError(checksums.damage(self.file, checksums.CHANGED, self.cohort))


def _stored(table: pa.Table) -> Stored:
    return Stored(*map(from_arrow, table.columns))
