"""Finding an assay's genes by any of their names."""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property

import numpy as np
import pyarrow as pa

from ..errors import listed, quoted
from ..numerics.arrays import Ints
from ..numerics.arrow import from_arrow, to_arrow
from ..study.snapshot import EXPRESSION
from .cohort_errors import UnknownError

# In the order in which they count. Of rows that share a name, the highest mean has it.
_NAMES = ("ensembl_id", "entrez_id", "gene", "gene_id", "symbol", "other_symbols", "aliases")
_TEXT = pa.string()
# A short alias does not count: ER is listed for EREG, and is nearly always meant for ESR1.
CLEAR_ALIAS = "[0-9]|.{4}"


class GeneNames:
    """`read` gives columns of the table of genes."""

    def __init__(self, read: Callable[..., pa.Table], assay: str) -> None:
        self._read, self.assay = read, assay

    def has(self, name: str) -> bool:
        """Whether a gene has exactly this name."""
        return bool(self.sample_index([name], self._genes)[0] >= 0)

    def find(self, names: Sequence[str | None]) -> list[str | None]:
        """A gene's exact name is that gene. Any other is matched in any letter case."""
        import pyarrow.compute as pc

        is_exact = self.sample_index(names, self._genes) >= 0
        if is_exact.all():
            return list(names)
        keys, owners, is_clear = self._keys
        wanted = to_arrow([name and key_of(name) for name in names], _TEXT)
        is_wanted = pc.and_(pc.is_in(keys, wanted), is_clear)
        matched = owners.filter(is_wanted).take(pc.index_in(wanted, keys.filter(is_wanted)))
        rows = zip(names, is_exact, matched.to_pylist(), strict=True)
        return [name if is_own else other for name, is_own, other in rows]

    def required(self, names: Sequence[str | None]) -> list[str]:
        """As `find`, where a name that is not found is an error."""
        genes = self.find(names)
        if None in genes:
            raise NoGeneError(names[genes.index(None)], self)
        return [gene for gene in genes if gene is not None]

    @property
    def every(self) -> list[str]:
        return list(self._genes.to_pylist())

    def measured(self, names: Sequence[str | None]) -> list[str | None]:
        """As `find`, less the genes that have no value."""
        return [None if gene in self._without_values else gene for gene in self.find(names)]

    def nearest(self, name: str) -> list[str]:
        import pyarrow.compute as pc

        keys, owners, _ = self._keys
        is_near = pc.less_equal(pc.abs(pc.subtract(pc.utf8_length(keys), len(name))), 2)
        longer = owners.filter(pc.starts_with(keys, f"{name.upper()}-")).to_pylist()
        keys, owners = (column.filter(is_near).to_pylist()[::-1] for column in (keys, owners))
        known = dict(zip(keys, owners, strict=True))
        return [*(known[key] for key in difflib.get_close_matches(name.upper(), known, 8)), *longer]

    @staticmethod
    def sample_index(names: Sequence[str | None], genes: pa.Array) -> Ints:
        """Where each name is among the genes, or -1. The names are hashed, as they are fewer."""
        import pyarrow.compute as pc

        own = {name: i for i, name in enumerate(dict.fromkeys(names))}
        hits = from_arrow(pc.index_in(genes, to_arrow(list(own), _TEXT)))
        rows, places = np.flatnonzero(hits >= 0), np.full(len(own), -1)
        places[hits[rows].astype(int)] = rows
        return places[[own[name] for name in names]]

    @cached_property
    def _genes(self) -> pa.Array:
        return self._read("gene")[0].combine_chunks().cast(_TEXT)

    @cached_property
    def _without_values(self) -> set[str]:
        return set(self._genes.filter(self._read("mean")[0].combine_chunks().is_null()).to_pylist())

    @cached_property
    def _keys(self) -> tuple[pa.Array, pa.Array, pa.Array]:
        """Every name in capitals, the one that counts first; the gene of each; and whether it is
        clear."""
        import pyarrow.compute as pc

        genes = self._read(*_NAMES, "mean").sort_by([("mean", "descending"), ("gene", "ascending")])
        own, parts = genes["gene"].combine_chunks().cast(_TEXT), []
        for column in (genes[name].combine_chunks() for name in _NAMES):
            is_list = isinstance(column, pa.ListArray | pa.LargeListArray)
            keys = pc.utf8_upper((column.flatten() if is_list else column).cast(_TEXT))
            owners = own.take(pc.list_parent_indices(column)) if is_list else own
            is_clear = pc.match_substring_regex(keys, CLEAR_ALIAS) if is_list else keys.is_valid()
            parts.append([each.filter(keys.is_valid()) for each in (keys, owners, is_clear)])
        keys, owners, is_clear = map(pa.concat_arrays, zip(*parts, strict=True))
        return keys, owners, is_clear


class NoGeneError(UnknownError):
    """Its message is made only if it is shown, since the nearest names are slow to find."""

    def __init__(self, name: str | None, genes: GeneNames, columns: Iterable[str] = ()) -> None:
        self._name, self._genes, self._columns = name, genes, list(columns)

    def __str__(self) -> str:
        name = self._name or ""
        columns = difflib.get_close_matches(name.lower(), self._columns, 2, 0.8)
        nearest = list(dict.fromkeys([*columns, *self._genes.nearest(name)]))[:5]
        where, view = f" in assay {self._genes.assay!r}", "features"
        if self._genes.assay == EXPRESSION:
            where, view = "", "genes"
        return (
            f"There is no gene {quoted(self._name)}{where}. The nearest are: {listed(nearest)}. "
            f"All are in: FROM {view}."
        )


def key_of(name: str) -> str:
    """A gene's name in capitals, without the version of an Ensembl id."""
    return re.sub(r"^(ENS[A-Z]*G\d+)\.\d+$", r"\1", name.upper())
