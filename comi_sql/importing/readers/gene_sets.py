"""Gene sets: GMT, plain lists, tables of set and gene, JSON, and the Human Protein Atlas."""

import itertools
import json
import re
from array import array
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import ComiError
from .gene_ids import NAMING_KEYS, are_entrez_ids, are_genes, share_of_genes
from .genes import genes_fit, read_gene_list
from .matrix import check_size as check_matrix_size
from .numbers import is_missing, looks_numeric
from .sheet import Row, Sheet, open_sheet, tidy
from .source import part_of
from .table import Table, extent, find_header, key, one_spelling, table_of
from .worksheets import choose_sheet

MAX_SETS, MAX_MEMBERS = 200_000, 10_000_000

# In order of preference. R's stack() calls its columns ind and values.
_SET_KEYS = (
    *("gene_set", "set", "gs_name", "pathway", "term", "tissue", "signature", "set_name"),
    *("geneset", "term_name", "pathway_name", "cell_type", "celltype", "cell_name", "cluster"),
    *("module", "tf", "regulator", "ind"),
)
_GENE_KEYS = sorted(NAMING_KEYS - {"id", "name"})
_MEMBER_KEYS = ("target", "targets", "marker", "markers", "member", "members", "values")
_COLUMN_KEYS = {*_GENE_KEYS, *_SET_KEYS, *_MEMBER_KEYS}
_HEADER_KEYS = {*NAMING_KEYS, *_SET_KEYS, *_MEMBER_KEYS}
_ATLAS_TISSUES = ("rna_ts_tpm", "rna_tissue_specific_ntpm", "rna_tissue_specific_nx")
_WEIGHT = re.compile(r",-?[\d.]+$")


class GeneSets:
    """Each member as the number of its set and that of its gene, since millions share few names.

    A gene is its symbol and its ids, set apart by tabs. `set_ids` has a GMT's second column.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.sets: dict[str, int] = {}
        self.set_ids: dict[str, str | None] = {}
        self.genes: dict[str, int] = defaultdict(itertools.count().__next__)
        self.set_numbers, self.gene_numbers = array("i"), array("i")
        self.notes: list[str] = []

    def add(self, gene_set: str, genes: list[str], set_id: str | None = None) -> None:
        if gene_set and genes:
            self.set_ids[gene_set] = set_id
            self.set_numbers += array("i", [self.sets.setdefault(gene_set, len(self.sets))]) * len(
                genes
            )
            self.gene_numbers.fromlist(list(map(self.genes.__getitem__, genes)))
            check_size(self.name, len(self.sets), len(self.gene_numbers))
            check_matrix_size(self.name, genes=len(self.genes))


def check_size(name: str, sets: int, members: int) -> None:
    if sets > MAX_SETS:
        raise ComiError(f"{name} is over the limit of {MAX_SETS:,} gene sets.")
    if members > MAX_MEMBERS:
        raise ComiError(f"{name} is over the limit of {MAX_MEMBERS:,} members of gene sets.")


def stem(path: Path) -> str:
    name = part_of(path) or path.name
    return re.sub(r"(?i)(\.(gz|zip|bz2|xz|gmt|gmx|tsv|csv|txt|grp|xlsx|json|rds|rda))+$", "", name)


def read_gene_sets(path: Path) -> GeneSets:
    found = GeneSets(path.name)
    with open_sheet(choose_sheet(path, genes_fit)) as sheet:
        if sheet.first_lines[0].lstrip().startswith("{"):
            _json(sheet, found)
        elif separator := _gmt_separator(sheet, ".gmt" in path.name.lower()):
            _gmt(sheet, separator, found)
        elif header := _header_of_sets(sheet):
            _sets_in_columns(sheet, header, found)
        elif table := _table(sheet):
            _sets_in_rows(table, stem(path), found)
        else:
            found.add(stem(path), ["\t".join(names) for names in read_gene_list(path) if names])
    return found


def _table(sheet: Sheet) -> Table | None:
    """A table with a column of genes. None if this is a plain list."""
    header = find_header(sheet, _COLUMN_KEYS)
    # Of two rows that have such names, the upper one only groups the columns.
    for row in sheet.below(header)[:1]:
        header = row if "" in header.cells and _COLUMN_KEYS & set(map(key, row.cells)) else header
    if _COLUMN_KEYS & set(map(key, header.cells)):
        return table_of(sheet, header)
    below = [row.cells for row in sheet.below(header)]
    width = extent(header.cells)
    columns = [[cells[i] for cells in below if i < len(cells)] for i in range(min(width, 20))]
    genes = [i for i, cells in enumerate(columns) if share_of_genes(cells) > 0.5]
    if width > 1 and genes and not any(are_genes(header.cells[:width])):
        # Over a column of genes, a word that is no gene is a header, unless it names a set.
        is_member = any(header.cells[i] in cells for i, cells in enumerate(columns))
        if not is_member and all(map(len, below)) and not any(map(looks_numeric, header.cells)):
            return table_of(sheet, header)
    # R and pandas number a list's rows.
    numbers = [row.cells[0].strip("[]") for row in sheet.head[-2:]]
    is_numbered = all(map(str.isdecimal, numbers)) and int(numbers[-1]) - int(numbers[0]) == 1
    if width == 2 and len(sheet.head) > 1 and not is_numbered:
        return _headless(sheet.name, [row.cells for row in sheet.rows(header.line - 1)])
    return None


def _sets_in_rows(table: Table, title: str, found: GeneSets) -> None:
    """A row for each member, or for each set with its genes in one cell."""
    genes = table.matching(_GENE_KEYS) or table.matching(_MEMBER_KEYS)[:1]
    if not genes:
        others = [name for name in table.columns if key(name) not in _SET_KEYS] or list(
            table.columns
        )
        genes = [max(others, key=lambda name: _gene_likeness(table.columns[name]))]
    rows = zip(*map(table.columns.__getitem__, genes), strict=True)
    names = ["\t".join(filter(None, row)) for row in rows]
    if table.find("protein_class") or table.find(*_ATLAS_TISSUES):
        _atlas(table, names, found)
        return
    sets = _set_column(table, genes)
    titles = table.columns[sets] if sets else [title] * len(table)
    usual = one_spelling(titles)
    for name, cell in zip(titles, names, strict=True):
        members = (
            re.findall(r"[^\s,;/|'\"\[\]]+", cell)
            if len(genes) == 1 and re.search("[,;/]", cell)
            else [cell]
        )
        found.add(usual.get(name, name), list(filter(None, members)))
    weights = table.find("weight", "mor")
    if weights and (count := sum(cell.startswith("-") for cell in table.columns[weights])):
        found.notes.append(
            f"Weights are not used, so the {count:,} genes of negative weight count as any other. "
            "To test a direction, put them in sets of their own."
        )


def _gene_likeness(cells: list[str]) -> tuple[bool, int]:
    """Regulators are genes too, but fewer than their targets."""
    firsts = [re.split("[,;/]", cell)[0] for cell in cells]
    return share_of_genes(firsts) > 0.5, 0 if looks_numeric(cells[0]) else len(set(cells))


def _json(sheet: Sheet, found: GeneSets) -> None:
    """Each set's name with a list of its genes or, as MSigDB has it, with its `geneSymbols`."""
    try:
        for name, entry in json.loads("".join(line for _, line in sheet.raw_lines())).items():
            genes = entry["geneSymbols"] if isinstance(entry, dict) else entry
            found.add(name, [genes] if isinstance(genes, str) else list(map(str, genes)))
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError) as error:
        raise ComiError(f"{sheet.name} is not JSON with a list of genes for each set.") from error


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


def _gmt(sheet: Sheet, separator: str, found: GeneSets) -> None:
    """The description is often left out, and then the second cell is a gene too."""
    sheet.separator = separator
    rows = _gmt_rows(sheet)
    first = list(itertools.islice(rows, 1000))
    seconds = [rest[0] for _, rest in first]
    # A regulator's targets may be described by the regulator, which the name then has too.
    apart = [second not in name for (name, _), second in zip(first, seconds, strict=True)]
    are_ids = all(map(str.isdigit, seconds)) and are_entrez_ids(seconds)
    is_bare = (
        all(seconds) and 2 * sum(apart) > len(apart) and (are_ids or share_of_genes(seconds) > 0.5)
    )
    for name, rest in itertools.chain(first, rows):
        genes = rest if is_bare else rest[1:]
        if "," in "".join(genes):  # Enrichr puts a weight after each gene.
            genes = [_WEIGHT.sub("", cell) for cell in genes]
        found.add(name, list(filter(None, genes)), None if is_bare else rest[0] or None)


def _gmt_rows(sheet: Sheet) -> Iterator[tuple[str, list[str]]]:
    for number, line in sheet.raw_lines():
        cells = line.split("\t") if sheet.separator == "\t" else sheet.split(line)
        if '"' in line:
            cells = [cell.strip(' "') for cell in cells]
        # A description has spaces, which would make all the line's cells slow to tidy.
        name, *rest = tidy(cells[:2]) + tidy(cells[2:])
        if rest:
            yield name, rest
        elif not name.startswith("#"):
            raise ComiError(
                f"{sheet.name}, line {number}: a GMT line has a name, a description and "
                "genes, set apart by tabs."
            )


def _has_genes(row: Row) -> bool:
    return share_of_genes([cell for cell in row.cells if not is_missing(cell)]) >= 0.5


def _header_of_sets(sheet: Sheet) -> Row | None:
    """The names of sets that each have genes below. A GMX file has descriptions between them."""
    rows = [row for row in sheet.head if not row.is_comment]
    if len(rows) > 1 and not rows[0].cells[0] and rows[1].cells[0].isdigit():  # Row numbers.
        rows = [Row(row.line, ["", *row.cells[1:]]) for row in rows]
    above = list(itertools.takewhile(lambda row: not _has_genes(row), rows[:10]))
    cells = [cell for row in rows[len(above) :] for cell in row.cells if cell]
    if not above or sheet.separator == " " or any(map(looks_numeric, cells)):
        return None
    header = max(above, key=lambda row: len(set(row.cells) - {""}))
    if _HEADER_KEYS & {key(cell) for row in above for cell in row.cells}:
        return None
    body = [row.cells for row in rows[len(above) :]]
    names = [
        name
        if share_of_genes([r[i] for r in body if i < len(r) and not is_missing(r[i])]) >= 0.5
        else ""
        for i, name in enumerate(header.cells)
    ]
    return Row(above[-1].line, names) if sum(map(bool, names)) > 1 else None


def _sets_in_columns(sheet: Sheet, header: Row, found: GeneSets) -> None:
    for row in sheet.rows(after=header.line):
        for name, gene in zip(header.cells, row.cells, strict=False):
            found.add(name, [] if is_missing(gene) else [gene])


def _headless(name: str, rows: list[list[str]]) -> Table:
    """Of two columns with no header, the one with fewer distinct values names the sets."""
    first, second = [row[0] for row in rows], [[*row, ""][1] for row in rows]
    if all(map(looks_numeric, filter(None, second))) and len(set(first)) == len(first):
        return Table(name, {"gene": first}, list(range(len(rows))))
    if len(set(first)) == len(set(second)):
        raise ComiError(f"{name}: which column is which? Give it the header 'gene_set' and 'gene'.")
    sets, genes = sorted((first, second), key=lambda cells: len(set(cells)))
    return Table(name, {"gene_set": sets, "gene": genes}, list(range(len(rows))))


def _set_column(table: Table, genes: list[str]) -> str | None:
    """A column named so, or the one column of words beside the genes if those repeat."""
    others = [name for name in table.columns if name not in genes and key(name) not in _GENE_KEYS]
    named = [name for name in table.matching(_SET_KEYS) if name in others]
    words = [name for name in others if not any(map(looks_numeric, table.columns[name]))]
    if key(genes[0]) == "target":
        named = table.matching(["source"]) + named
    if not named and len(words) == 1 and (len(others) == 1 or key(genes[0]) not in _GENE_KEYS):
        cells = table.columns[words[0]]
        are_lists = any(re.search("[,;/]", cell) for cell in table.columns[genes[0]])
        return words[0] if len(set(cells)) < len(cells) or are_lists else None
    return next(iter(named), None)


def _atlas(table: Table, names: list[str], found: GeneSets) -> None:
    """The cancer-related genes, and for each tissue the genes that are elevated in it."""
    classes, tissues = table.find("protein_class"), table.find(*_ATLAS_TISSUES)
    for row, gene in enumerate(names):
        if gene and classes and "Cancer-related genes" in table.columns[classes][row]:
            found.add("cancer-related", [gene])
        for level in table.columns[tissues][row].split(";") if gene and tissues else ():
            if not is_missing(level):
                found.add(level.rpartition(":")[0].strip(), [gene])
