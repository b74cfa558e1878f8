"""The gene look-up: finding a gene by its symbol, an earlier symbol, an alias or an id.

The import, SQL's `find_gene` and the report's search box all follow this rule. Letter case is
ignored. A name that several genes have goes to the gene that has it in the first of
`NAME_COLUMNS`, and among those to the gene with the highest mean.
"""

import difflib
import re
from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from ..errors import all_are_in, listed, quoted
from ..numerics.arrays import Ints
from ..numerics.arrow import from_arrow, to_arrow
from ..study.snapshot import EXPRESSION
from .cohort_errors import UnknownError

_ALIAS_COLUMNS = ("other_symbols", "aliases")
NAME_COLUMNS = ("ensembl_id", "entrez_id", "gene", "gene_id", "symbol", *_ALIAS_COLUMNS)
# A short alias does not count: ER is listed for EREG, and is nearly always meant for ESR1.
CLEAR_ALIAS = "[0-9]|.{4}"

_TEXT = pa.string()


class NameIndex(NamedTuple):
    """Three parallel arrays with an entry for every name of every gene, in order of precedence.

    `keys` are the names in capitals, and `genes` the gene of each. `is_clear` is false for an alias
    that is too short to find its gene, and is only offered as a suggestion.
    """

    keys: pa.Array
    genes: pa.Array
    is_clear: pa.Array

    def gene_by_key(self) -> dict[str, str]:
        """The gene that each name finds, for a search that must work without Python."""
        keys = self.keys.filter(self.is_clear).to_pylist()
        genes = self.genes.filter(self.is_clear).to_pylist()
        return dict(zip(reversed(keys), reversed(genes), strict=True))


def index_names(table: pa.Table) -> NameIndex:
    """Index a table with the columns `gene` and `mean`, and any others of `NAME_COLUMNS`.

    A column holds one name for each gene, or a list of names.
    """
    import pyarrow.compute as pc

    table = table.sort_by([("mean", "descending"), ("gene", "ascending")])
    row_genes = table["gene"].combine_chunks().cast(_TEXT)
    by_column = []
    for column in (name for name in NAME_COLUMNS if name in table.column_names):
        names = table[column].combine_chunks()
        genes = row_genes
        if isinstance(names, pa.ListArray | pa.LargeListArray):
            genes = row_genes.take(pc.list_parent_indices(names))
            names = names.flatten()
        keys = pc.utf8_upper(names.cast(_TEXT))
        is_known = keys.is_valid()
        is_clear = is_known
        if column in _ALIAS_COLUMNS:
            is_clear = pc.match_substring_regex(keys, CLEAR_ALIAS)
        by_column.append([array.filter(is_known) for array in (keys, genes, is_clear)])
    return NameIndex(*map(pa.concat_arrays, zip(*by_column, strict=True)))


def key_of(name: str) -> str:
    """A gene's name as it is looked up: in capitals, without the version of an Ensembl id."""
    return re.sub(r"^(ENS[A-Z]*G\d+)\.\d+$", r"\1", name.upper())


class GeneNames:
    """The look-up for one assay. `read` returns the named columns of its table of genes."""

    def __init__(self, read: Callable[..., pa.Table], assay: str) -> None:
        self._read = read
        self.assay = assay

    def has(self, name: str) -> bool:
        """Whether a gene has exactly this name."""
        return bool(self.index_of([name], self._genes)[0] >= 0)

    def find(self, names: Sequence[str | None]) -> list[str | None]:
        """The gene that each name stands for, or None. A gene's exact name is always that gene."""
        import pyarrow.compute as pc

        is_exact = self.index_of(names, self._genes) >= 0
        if is_exact.all():
            return list(names)
        keys, genes, is_clear = self._index
        wanted = to_arrow([name and key_of(name) for name in names], _TEXT)
        is_wanted = pc.and_(pc.is_in(keys, wanted), is_clear)
        matches = genes.filter(is_wanted).take(pc.index_in(wanted, keys.filter(is_wanted)))
        rows = zip(names, is_exact, matches.to_pylist(), strict=True)
        return [name if is_gene else match for name, is_gene, match in rows]

    def required(self, names: Sequence[str | None]) -> list[str]:
        """The gene that each name stands for. A name that finds none is an error."""
        genes = self.find(names)
        if None in genes:
            raise NoGeneError(names[genes.index(None)], self)
        return [gene for gene in genes if gene is not None]

    @property
    def every(self) -> list[str]:
        """The names of all the assay's genes, sorted."""
        return list(self._genes.to_pylist())

    def measured(self, names: Sequence[str | None]) -> list[str | None]:
        """The gene that each name stands for, or None if there is none or it has no values."""
        return [None if gene in self._without_values else gene for gene in self.find(names)]

    def nearest(self, name: str) -> list[str]:
        """Genes to suggest for an unknown name: those spelled like it, then HLA-A for HLA."""
        import pyarrow.compute as pc

        keys, genes, _ = self._index
        has_similar_length = pc.less_equal(pc.abs(pc.subtract(pc.utf8_length(keys), len(name))), 2)
        candidates = zip(
            reversed(keys.filter(has_similar_length).to_pylist()),
            reversed(genes.filter(has_similar_length).to_pylist()),
            strict=True,
        )
        gene_by_key = dict(candidates)
        similar_keys = difflib.get_close_matches(name.upper(), gene_by_key, 8)
        family = genes.filter(pc.starts_with(keys, f"{name.upper()}-")).to_pylist()
        return [*(gene_by_key[key] for key in similar_keys), *family]

    @staticmethod
    def index_of(names: Sequence[str | None], genes: pa.Array) -> Ints:
        """The position of each name in `genes`, or -1 if it is not there."""
        import pyarrow.compute as pc

        # The names are hashed, and not the genes, because they are fewer.
        number_of_name = {name: i for i, name in enumerate(dict.fromkeys(names))}
        name_of_gene = from_arrow(pc.index_in(genes, to_arrow(list(number_of_name), _TEXT)))
        named_rows = np.flatnonzero(name_of_gene >= 0)
        positions = np.full(len(number_of_name), -1)
        positions[name_of_gene[named_rows].astype(int)] = named_rows
        return positions[[number_of_name[name] for name in names]]

    @cached_property
    def _genes(self) -> pa.Array:
        return self._read("gene")[0].combine_chunks().cast(_TEXT)

    @cached_property
    def _without_values(self) -> set[str]:
        return set(self._genes.filter(self._read("mean")[0].combine_chunks().is_null()).to_pylist())

    @cached_property
    def _index(self) -> NameIndex:
        return index_names(self._read(*NAME_COLUMNS, "mean"))


class NoGeneError(UnknownError):
    """A name is no gene's. The message is built only if shown: suggestions are slow to find."""

    def __init__(self, name: str | None, genes: GeneNames, columns: Iterable[str] = ()) -> None:
        self._name = name
        self._genes = genes
        self._columns = list(columns)

    def __str__(self) -> str:
        name = self._name or ""
        columns = difflib.get_close_matches(name.lower(), self._columns, 2, 0.8)
        nearest = list(dict.fromkeys([*columns, *self._genes.nearest(name)]))[:5]
        is_expression = self._genes.assay == EXPRESSION
        where = "" if is_expression else f" in assay {self._genes.assay!r}"
        view = "genes" if is_expression else "features"
        return (
            f"There is no gene {quoted(self._name)}{where}. The nearest are: {listed(nearest)}. "
            f"{all_are_in(view)}"
        )
