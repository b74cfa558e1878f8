"""Finding a cohort's genes by any of their names."""

import difflib
import functools
import re

import numpy as np
import pyarrow as pa

from comi_sql.errors import ComiError, listed

from .arrays import Labels, Lists, offsets_of, rows_of
from .arrow import to_arrow
from .declare import TEXT, udf
from .stored import opened, read_table

# In the order in which they count. Of rows that share a name, the highest mean has it.
_NAMES = ("ensembl_id", "entrez_id", "gene", "gene_id", "symbol", "other_symbols", "aliases")
_TEXTS = pa.list_(TEXT)

# What `all_cohorts()` gives.
_ALL = "\x01all cohorts"


@udf(_TEXTS, study=TEXT, cohort=TEXT, names=_TEXTS)
def find_genes(study: Labels, cohort: Labels, names: Lists) -> Lists:
    """The cohort's gene for each of a list of names; NULL if it has none, or no value of it."""
    codes, texts = names.values
    found: list[str | None] = []
    for own, wanted in zip(_texts(cohort), rows_of(Lists(codes, names.offsets)), strict=True):
        empty = _without_values(study.names[0], own or "")
        genes = _find(study.names[0], own or "", _texts(Labels(wanted, texts)))
        found += [None if gene in empty else gene for gene in genes]
    return Lists(_labels(found), names.offsets)


@udf(_TEXTS, study=TEXT, cohort=TEXT, name=TEXT)
def find_gene(study: Labels, cohort: Labels, name: Labels) -> Lists:
    """A gene in each of the study's cohorts: NULL where it is not there, or not asked for."""
    rows = []
    for own, wanted in zip(_texts(cohort), _texts(name), strict=True):
        rows.append(_everywhere(study.names[0], own, wanted))
        if not any(rows[-1]):
            nearest = listed(_nearest(study.names[0], own, wanted or ""))
            raise ComiError(
                f"There is no gene {'NULL' if wanted is None else repr(wanted)}. "
                f"The nearest are: {nearest}. All are in: FROM genes."
            )
    genes = [gene for row in rows for gene in row]
    return Lists(_labels(genes), offsets_of(np.array(list(map(len, rows)))))


def _cohorts(study: str, cohort: str | None) -> dict[str, bool]:
    """The study's cohorts, and whether each is asked for."""
    if study not in opened:
        return {}
    if cohort != _ALL:
        opened[study].require(cohort or "NULL")
    return {own: cohort in (own, _ALL) for own in opened[study].cohorts}


# DuckDB asks again for each mention of a gene in a macro, so answers are kept.
@functools.lru_cache(maxsize=4096)
def _everywhere(study: str, cohort: str | None, name: str | None) -> list[str | None]:
    cohorts = _cohorts(study, cohort).items()
    return [_find(study, own, [name])[0] if is_asked else None for own, is_asked in cohorts]


@functools.lru_cache(maxsize=64)
def _nearest(study: str, cohort: str | None, name: str) -> list[str]:
    import pyarrow.compute as pc

    asked = (own for own, is_asked in _cohorts(study, cohort).items() if is_asked)
    known: dict[str, str] = {}
    for own in asked:
        keys, owners, _ = _keys(study, own)
        is_near = pc.less_equal(pc.abs(pc.subtract(pc.utf8_length(keys), len(name))), 2)
        keys, owners = (column.filter(is_near).to_pylist()[::-1] for column in (keys, owners))
        known.update(zip(keys, owners, strict=True))
    nearest = (known[key] for key in difflib.get_close_matches(name.upper(), known, 8))
    return list(dict.fromkeys(nearest))[:5]


def _find(study: str, cohort: str, names: list[str | None]) -> list[str | None]:
    """A gene's exact name is that gene. Any other is matched in any letter case."""
    import pyarrow.compute as pc

    given, genes = to_arrow(_labels(names), TEXT), _genes(study, cohort)
    exact = given.filter(pc.is_in(given, genes.filter(pc.is_in(genes, given))))
    if len(exact) == len(names):
        return names
    keys, owners, is_clear = _keys(study, cohort)
    wanted = to_arrow(_labels([name and _key(name) for name in names]), TEXT)
    is_wanted = pc.and_(pc.is_in(keys, wanted), is_clear)
    matched = owners.filter(is_wanted).take(pc.index_in(wanted, keys.filter(is_wanted)))
    found: list[str | None] = pc.if_else(pc.is_in(given, exact), given, matched).to_pylist()
    return found


def _key(name: str) -> str:
    return re.sub(r"^(ENS[A-Z]*G\d+)\.\d+$", r"\1", name.upper())


@functools.lru_cache(maxsize=64)
def _genes(study: str, cohort: str) -> pa.Array:
    return _read(study, cohort, "gene")[0].combine_chunks().cast(TEXT)


@functools.lru_cache(maxsize=64)
def _without_values(study: str, cohort: str) -> set[str]:
    genes = _read(study, cohort, "gene", "mean")
    return set(genes["gene"].filter(genes["mean"].is_null()).to_pylist())


@functools.lru_cache(maxsize=4)
def _keys(study: str, cohort: str) -> tuple[pa.Array, pa.Array, pa.Array]:
    """Every name in capitals, the one that counts first; the gene of each; and whether it is
    clear. A short alias is not: ER is listed for EREG, and is nearly always meant for ESR1."""
    import pyarrow.compute as pc

    genes = _read(study, cohort, *_NAMES, "mean")
    genes = genes.sort_by([("mean", "descending"), ("gene", "ascending")])
    own, parts = genes["gene"].combine_chunks().cast(TEXT), []
    for column in (genes[name].combine_chunks() for name in _NAMES):
        is_list = isinstance(column, pa.ListArray | pa.LargeListArray)
        keys = pc.utf8_upper((column.flatten() if is_list else column).cast(TEXT))
        owners = own.take(pc.list_parent_indices(column)) if is_list else own
        is_clear = pc.match_substring_regex(keys, r"\d|.{4}") if is_list else keys.is_valid()
        parts.append([each.filter(keys.is_valid()) for each in (keys, owners, is_clear)])
    keys, owners, is_clear = map(pa.concat_arrays, zip(*parts, strict=True))
    return keys, owners, is_clear


def _read(study: str, cohort: str, *columns: str) -> pa.Table:
    return read_table(opened[study], "genes", cohort, *columns)


def _texts(labels: Labels) -> list[str | None]:
    return [None if np.isnan(code) else labels.names[int(code)] for code in labels.codes.tolist()]


def _labels(texts: list[str | None]) -> Labels:
    codes = np.array([np.nan if text is None else i for i, text in enumerate(texts)], float)
    return Labels(codes, [text or "" for text in texts])
