"""Gene sets: GMT, plain lists, tables of set and gene, and the Human Protein Atlas."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ..errors import ComiError
from .genes import read_gene_list
from .numbers import is_missing, looks_numeric
from .sheet import open_sheet
from .table import Table, extent, find_header, key, table_of
from .wide import NAMING_KEYS

_SET_KEYS = ("gene_set", "set", "gs_name", "pathway", "term", "tissue", "signature", "set_name")
_GENE_KEYS = sorted(NAMING_KEYS - {"id", "name"})
_ATLAS_TISSUES = ("rna_ts_tpm", "rna_tissue_specific_ntpm", "rna_tissue_specific_nx")


class Member(NamedTuple):
    """`names` are the gene's symbol and ids. `set_id` is a GMT's second column."""

    gene_set: str
    names: list[str]
    set_id: str | None = None


def stem(path: Path) -> str:
    return re.sub(r"(?i)(\.(gz|zip|bz2|xz|gmt|tsv|csv|txt|grp|xlsx))+$", "", path.name)


def read_gene_sets(path: Path) -> list[Member]:
    if ".gmt" in path.name.lower():
        return list(_gmt(path))
    with open_sheet(path) as sheet:
        header = find_header(sheet, {*_GENE_KEYS, *_SET_KEYS})
        if {*_GENE_KEYS, *_SET_KEYS} & set(map(key, header.cells)):
            table = table_of(sheet, header)
        elif extent(header.cells) == 2 and len(sheet.head) > 1:
            table = _headless(sheet.name, [row.cells for row in sheet.rows(header.line - 1)])
        else:
            return [Member(stem(path), names) for names in read_gene_list(path)]

    sets = _set_column(table)
    genes = table.matching(_GENE_KEYS) or [name for name in table.columns if name != sets][:1]
    names = [
        list(filter(None, row)) for row in zip(*map(table.columns.__getitem__, genes), strict=True)
    ]
    if table.find("protein_class") or table.find(*_ATLAS_TISSUES):
        return list(_atlas(table, names))
    titles = table.columns[sets] if sets else [stem(path)] * len(table)
    return [Member(title, own) for title, own in zip(titles, names, strict=False) if title and own]


def _gmt(path: Path) -> Iterator[Member]:
    with open_sheet(path) as sheet:
        # Sets differ in size, so the rows' widths say nothing of the separator.
        sheet.separator = "\t"
        for number, line in sheet.lines(after=0):
            name, *rest = (cell.strip(' "') for cell in line.split("\t"))
            if not rest:
                raise ComiError(
                    f"{sheet.name}, line {number}: a GMT line has a name, a description and "
                    "genes, set apart by tabs."
                )
            yield from (Member(name, [gene], rest[0] or None) for gene in rest[1:] if gene)


def _headless(name: str, rows: list[list[str]]) -> Table:
    """Of two columns with no header, the one with fewer distinct values names the sets."""
    first, second = [row[0] for row in rows], [[*row, ""][1] for row in rows]
    if all(map(looks_numeric, filter(None, second))) and len(set(first)) == len(first):
        return Table(name, {"gene": first}, list(range(len(rows))))
    if len(set(first)) == len(set(second)):
        raise ComiError(f"{name}: which column is which? Give it the header 'gene_set' and 'gene'.")
    sets, genes = sorted((first, second), key=lambda cells: len(set(cells)))
    return Table(name, {"gene_set": sets, "gene": genes}, list(range(len(rows))))


def _set_column(table: Table) -> str | None:
    """A column named so, or the one beside the genes if it holds words that repeat."""
    others = [name for name in table.columns if key(name) not in _GENE_KEYS]
    if len(others) == 1 and len(table.columns) == 2:
        cells = table.columns[others[0]]
        if len(set(cells)) < len(cells) and not any(map(looks_numeric, cells)):
            return others[0]
    return table.find(*_SET_KEYS)


def _atlas(table: Table, names: list[list[str]]) -> Iterator[Member]:
    """The cancer-related genes, and for each tissue the genes that are elevated in it."""
    classes, tissues = table.find("protein_class"), table.find(*_ATLAS_TISSUES)
    for row, own in enumerate(names):
        if classes and "Cancer-related genes" in table.columns[classes][row]:
            yield Member("cancer-related", own)
        for level in table.columns[tissues][row].split(";") if tissues else ():
            if not is_missing(level):
                yield Member(level.rpartition(":")[0].strip(), own)
