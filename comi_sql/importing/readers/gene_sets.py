"""Gene sets: GMT, plain lists, tables of set and gene, and the Human Protein Atlas."""

import itertools
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from ...errors import ComiError
from .gene_ids import NAMING_KEYS, are_entrez_ids, share_of_genes
from .genes import genes_fit, read_gene_list
from .numbers import is_missing, looks_numeric
from .sheet import Row, Sheet, open_sheet, tidy
from .source import part_of
from .table import Table, extent, find_header, key, one_spelling, table_of
from .worksheets import choose_sheet

_SET_KEYS = ("gene_set", "set", "gs_name", "pathway", "term", "tissue", "signature", "set_name")
_GENE_KEYS = sorted(NAMING_KEYS - {"id", "name"})
_COLUMN_KEYS = {*_GENE_KEYS, *_SET_KEYS}
_HEADER_KEYS = {*NAMING_KEYS, *_SET_KEYS}
_ATLAS_TISSUES = ("rna_ts_tpm", "rna_tissue_specific_ntpm", "rna_tissue_specific_nx")


class Member(NamedTuple):
    """`names` are the gene's symbol and ids. `set_id` is a GMT's second column."""

    gene_set: str
    names: list[str]
    set_id: str | None = None


def stem(path: Path) -> str:
    name = part_of(path) or path.name
    return re.sub(r"(?i)(\.(gz|zip|bz2|xz|gmt|gmx|tsv|csv|txt|grp|xlsx))+$", "", name)


def read_gene_sets(path: Path) -> list[Member]:
    with open_sheet(choose_sheet(path, genes_fit)) as sheet:
        if separator := _gmt_separator(sheet, ".gmt" in path.name.lower()):
            return list(_gmt(sheet, separator))
        if header := _header_of_sets(sheet):
            return list(_sets_in_columns(sheet, header))
        header = find_header(sheet, _COLUMN_KEYS)
        if _COLUMN_KEYS & set(map(key, header.cells)):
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
    usual = one_spelling(titles)
    titles = [usual.get(title, title) for title in titles]
    return [Member(title, own) for title, own in zip(titles, names, strict=False) if title and own]


def _gmt_separator(sheet: Sheet, is_named_so: bool) -> str | None:
    """Sets differ in size, so the rows' widths say nothing of it. None if this is no GMT."""
    for separator in "\t;,":
        rows = [line.split(separator) for line in sheet.first_lines[:50] if line.strip()]
        if _is_gmt([tidy(cells)[: extent(tidy(cells))] for cells in rows if cells[0][:1] != "#"]):
            return separator
        if is_named_so and any(len(cells) > 1 for cells in rows) and separator == "\t":
            break
    return "\t" if is_named_so else None


def _is_gmt(rows: list[list[str]]) -> bool:
    """Rows of a set's name, perhaps a description, and genes."""
    if not rows or _HEADER_KEYS & {key(c) for r in rows[:5] for c in r}:
        return False
    if 2 * sum(len(cells) > 2 and bool(cells[0]) for cells in rows) <= len(rows):
        return False
    if all(not cells[1] or "://" in cells[1] for cells in rows if len(cells) > 2):
        return not all(looks_numeric(cell) for cells in rows for cell in cells[2:])
    names, genes = [cells[0] for cells in rows], [cell for cells in rows for cell in cells[2:]]
    return share_of_genes(names) < 0.3 and share_of_genes(genes) > 0.5


def _gmt(sheet: Sheet, separator: str) -> Iterator[Member]:
    """The description is often left out, and then the second cell is a gene too."""
    rows = []
    sheet.separator = separator
    for number, line in sheet.raw_lines():
        cells = line.split("\t") if separator == "\t" else sheet.split(line)
        name, *rest = tidy([cell.strip(' "') for cell in cells])
        if rest:
            rows.append((name, rest))
        elif not name.startswith("#"):
            raise ComiError(
                f"{sheet.name}, line {number}: a GMT line has a name, a description and "
                "genes, set apart by tabs."
            )
    seconds = [rest[0] for _, rest in rows]
    # A regulator's targets may be described by the regulator, which the name then has too.
    own = [second not in name for (name, _), second in zip(rows, seconds, strict=True)]
    are_ids = all(map(str.isdigit, seconds)) and are_entrez_ids(seconds)
    is_bare = (
        all(seconds) and 2 * sum(own) > len(own) and (are_ids or share_of_genes(seconds) > 0.5)
    )
    for name, rest in rows:
        # Enrichr puts a weight after each gene.
        genes = (re.sub(r",-?[\d.]+$", "", cell) for cell in rest[0 if is_bare else 1 :])
        set_id = None if is_bare else rest[0] or None
        yield from (Member(name, [gene], set_id) for gene in genes if name and gene)


def _has_genes(row: Row) -> bool:
    return share_of_genes(row.cells) >= 0.5


def _header_of_sets(sheet: Sheet) -> Row | None:
    """The names of sets that each have genes below. A GMX file has descriptions between them."""
    rows = [row for row in sheet.head if not row.is_comment]
    above = list(itertools.takewhile(lambda row: not _has_genes(row), rows[:10]))
    cells = [cell for row in rows[len(above) :] for cell in row.cells if cell]
    if not above or sheet.separator == " " or any(map(looks_numeric, cells)):
        return None
    header = max(above, key=lambda row: len(set(row.cells) - {""}))
    if _HEADER_KEYS & {key(cell) for row in above for cell in row.cells}:
        return None
    body = [row.cells for row in rows[len(above) :]]
    names = [
        name if share_of_genes([row[i] for row in body if i < len(row)]) >= 0.5 else ""
        for i, name in enumerate(header.cells)
    ]
    return Row(above[-1].line, names) if sum(map(bool, names)) > 1 else None


def _sets_in_columns(sheet: Sheet, header: Row) -> Iterator[Member]:
    for row in sheet.rows(after=header.line):
        pairs = zip(header.cells, row.cells, strict=False)
        yield from (Member(name, [gene]) for name, gene in pairs if name and not is_missing(gene))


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
