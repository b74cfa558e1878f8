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
from .genes import gene_list_score, read_gene_list
from .matrix import check_size as check_matrix_size
from .numbers import is_missing, looks_numeric
from .sheet import Row, Sheet, clean_cells, open_sheet
from .source import member_of
from .table import Table, filled_width, find_header, key, one_spelling, table_of
from .worksheets import choose_sheet

MAX_SETS = 200_000
MAX_MEMBERS = 10_000_000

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
    """The gene sets of one file.

    Each membership is a pair of numbers, in `set_numbers` and `gene_numbers`, since millions of
    them share few names. `sets` and `genes` give the numbers. A gene is its symbol and its ids,
    joined by tabs. `set_ids` has a GMT file's second column.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.sets: dict[str, int] = {}
        self.set_ids: dict[str, str | None] = {}
        self.genes: dict[str, int] = defaultdict(itertools.count().__next__)
        self.set_numbers = array("i")
        self.gene_numbers = array("i")
        self.notes: list[str] = []

    def add(self, gene_set: str, genes: list[str], set_id: str | None = None) -> None:
        if gene_set and genes:
            self.set_ids[gene_set] = set_id
            set_number = self.sets.setdefault(gene_set, len(self.sets))
            self.set_numbers += array("i", [set_number]) * len(genes)
            self.gene_numbers.fromlist(list(map(self.genes.__getitem__, genes)))
            check_size(self.name, len(self.sets), len(self.gene_numbers))
            check_matrix_size(self.name, genes=len(self.genes))


def check_size(name: str, sets: int, members: int) -> None:
    if sets > MAX_SETS:
        raise ComiError(f"{name} is over the limit of {MAX_SETS:,} gene sets.")
    if members > MAX_MEMBERS:
        raise ComiError(f"{name} is over the limit of {MAX_MEMBERS:,} members of gene sets.")


def stem(path: Path) -> str:
    name = member_of(path) or path.name
    return re.sub(r"(?i)(\.(gz|zip|bz2|xz|gmt|gmx|tsv|csv|txt|grp|xlsx|json|rds|rda))+$", "", name)


def read_gene_sets(path: Path) -> GeneSets:
    gene_sets = GeneSets(path.name)
    with open_sheet(choose_sheet(path, gene_list_score)) as sheet:
        if sheet.first_lines[0].lstrip().startswith("{"):
            _read_json(sheet, gene_sets)
        elif separator := _gmt_separator(sheet, ".gmt" in path.name.lower()):
            _read_gmt(sheet, separator, gene_sets)
        elif header := _header_of_sets(sheet):
            _read_sets_in_columns(sheet, header, gene_sets)
        elif table := _table(sheet):
            _read_sets_in_rows(table, stem(path), gene_sets)
        else:
            gene_sets.add(stem(path), ["\t".join(names) for names in read_gene_list(path) if names])
    return gene_sets


def _table(sheet: Sheet) -> Table | None:
    """The sheet as a table with a column of genes, or None if it is a plain list."""
    header = find_header(sheet, _COLUMN_KEYS)
    # Of two rows that have such names, the upper one only groups the columns.
    for row in sheet.below(header)[:1]:
        if "" in header.cells and _COLUMN_KEYS & set(map(key, row.cells)):
            header = row
    if _COLUMN_KEYS & set(map(key, header.cells)):
        return table_of(sheet, header)
    below = [row.cells for row in sheet.below(header)]
    width = filled_width(header.cells)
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


def _read_sets_in_rows(table: Table, title: str, gene_sets: GeneSets) -> None:
    """Read a table with a row for each member, or for each set with its genes in one cell."""
    genes = table.matching(_GENE_KEYS) or table.matching(_MEMBER_KEYS)[:1]
    if not genes:
        others = [name for name in table.columns if key(name) not in _SET_KEYS]
        others = others or list(table.columns)
        genes = [max(others, key=lambda name: _gene_likeness(table.columns[name]))]
    rows = zip(*map(table.columns.__getitem__, genes), strict=True)
    names = ["\t".join(filter(None, row)) for row in rows]
    if table.find("protein_class") or table.find(*_ATLAS_TISSUES):
        _read_atlas(table, names, gene_sets)
        return
    sets = _set_column(table, genes)
    titles = table.columns[sets] if sets else [title] * len(table)
    respelled = one_spelling(titles)
    for name, cell in zip(titles, names, strict=True):
        members = [cell]
        if len(genes) == 1 and re.search("[,;/]", cell):
            members = re.findall(r"[^\s,;/|'\"\[\]]+", cell)
        gene_sets.add(respelled.get(name, name), list(filter(None, members)))
    weights = table.find("weight", "mor")
    if weights and (count := sum(cell.startswith("-") for cell in table.columns[weights])):
        gene_sets.notes.append(
            f"Weights are not used, so the {count:,} genes of negative weight count as any other. "
            "To test a direction, put them in sets of their own."
        )


def _gene_likeness(cells: list[str]) -> tuple[bool, int]:
    """A sort key for the column of members. Regulators are genes too, but fewer than targets."""
    firsts = [re.split("[,;/]", cell)[0] for cell in cells]
    return share_of_genes(firsts) > 0.5, 0 if looks_numeric(cells[0]) else len(set(cells))


def _read_json(sheet: Sheet, gene_sets: GeneSets) -> None:
    """Read JSON that maps each set to a list of genes or, as MSigDB does, to its `geneSymbols`."""
    try:
        for name, entry in json.loads("".join(line for _, line in sheet.raw_lines())).items():
            genes = entry["geneSymbols"] if isinstance(entry, dict) else entry
            gene_sets.add(name, [genes] if isinstance(genes, str) else list(map(str, genes)))
    except (json.JSONDecodeError, RecursionError, KeyError, TypeError) as error:
        raise ComiError(f"{sheet.name} is not JSON with a list of genes for each set.") from error


def _gmt_separator(sheet: Sheet, is_named_so: bool) -> str | None:
    """The separator of a GMT file, or None if it is none. Its rows differ in width, so each is
    tried."""
    for separator in "\t;,":
        rows = [line.split(separator) for line in sheet.first_lines[:50] if line.strip()]
        if _is_gmt(
            [
                clean_cells(cells)[: filled_width(clean_cells(cells))]
                for cells in rows
                if cells[0][:1] != "#"
            ]
        ):
            return separator
        if is_named_so and any(len(cells) > 1 for cells in rows) and separator == "\t":
            break
    return "\t" if is_named_so else None


def _is_gmt(rows: list[list[str]]) -> bool:
    """Whether each row looks like a set's name, perhaps a description, and then genes."""
    if not rows or _HEADER_KEYS & {key(c) for r in rows[:5] for c in r}:
        return False
    if 2 * sum(len(cells) > 2 and bool(cells[0]) for cells in rows) <= len(rows):
        return False
    if all(not cells[1] or "://" in cells[1] for cells in rows if len(cells) > 2):
        return not all(looks_numeric(cell) for cells in rows for cell in cells[2:])
    names = [cells[0] for cells in rows]
    genes = [cell for cells in rows for cell in cells[2:]]
    return share_of_genes(names) < 0.3 and share_of_genes(genes) > 0.5


def _read_gmt(sheet: Sheet, separator: str, gene_sets: GeneSets) -> None:
    """Read a GMT file. The description is often left out, and the second cell is then a gene
    too."""
    sheet.separator = separator
    rows = _gmt_rows(sheet)
    first = list(itertools.islice(rows, 1000))
    seconds = [rest[0] for _, rest in first]
    # A regulator's targets may be described by the regulator, which the name then has too.
    is_not_in_name = [second not in name for (name, _), second in zip(first, seconds, strict=True)]
    are_ids = all(map(str.isdigit, seconds)) and are_entrez_ids(seconds)
    lacks_descriptions = (
        all(seconds)
        and 2 * sum(is_not_in_name) > len(is_not_in_name)
        and (are_ids or share_of_genes(seconds) > 0.5)
    )
    for name, rest in itertools.chain(first, rows):
        genes = rest if lacks_descriptions else rest[1:]
        if "," in "".join(genes):  # Enrichr puts a weight after each gene.
            genes = [_WEIGHT.sub("", cell) for cell in genes]
        gene_sets.add(
            name, list(filter(None, genes)), None if lacks_descriptions else rest[0] or None
        )


def _gmt_rows(sheet: Sheet) -> Iterator[tuple[str, list[str]]]:
    for number, line in sheet.raw_lines():
        cells = line.split("\t") if sheet.separator == "\t" else sheet.split(line)
        if '"' in line:
            cells = [cell.strip(' "') for cell in cells]
        # A description has spaces, which would make all the line's cells slow to tidy.
        name, *rest = clean_cells(cells[:2]) + clean_cells(cells[2:])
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
    """The header of a table with a column of genes for each set, as a GMX file is, or None."""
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
    names = []
    for i, name in enumerate(header.cells):
        column = [row[i] for row in body if i < len(row) and not is_missing(row[i])]
        names.append(name if share_of_genes(column) >= 0.5 else "")
    return Row(above[-1].line, names) if sum(map(bool, names)) > 1 else None


def _read_sets_in_columns(sheet: Sheet, header: Row, gene_sets: GeneSets) -> None:
    for row in sheet.rows(after=header.line):
        for name, gene in zip(header.cells, row.cells, strict=False):
            gene_sets.add(name, [] if is_missing(gene) else [gene])


def _headless(name: str, rows: list[list[str]]) -> Table:
    """Name two columns that have no header. The one with fewer distinct values has the sets."""
    first = [row[0] for row in rows]
    second = [[*row, ""][1] for row in rows]
    if all(map(looks_numeric, filter(None, second))) and len(set(first)) == len(first):
        return Table(name, {"gene": first}, list(range(len(rows))))
    if len(set(first)) == len(set(second)):
        raise ComiError(f"{name}: which column is which? Give it the header 'gene_set' and 'gene'.")
    sets, genes = sorted((first, second), key=lambda cells: len(set(cells)))
    return Table(name, {"gene_set": sets, "gene": genes}, list(range(len(rows))))


def _set_column(table: Table, genes: list[str]) -> str | None:
    """The column of set names: one called so, or the only column of words beside the genes."""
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


def _read_atlas(table: Table, names: list[str], gene_sets: GeneSets) -> None:
    """Read the Human Protein Atlas: its cancer-related genes, and each tissue's elevated genes."""
    classes = table.find("protein_class")
    tissues = table.find(*_ATLAS_TISSUES)
    for row, gene in enumerate(names):
        if gene and classes and "Cancer-related genes" in table.columns[classes][row]:
            gene_sets.add("cancer-related", [gene])
        if gene and tissues:
            for level in table.columns[tissues][row].split(";"):
                if not is_missing(level):
                    gene_sets.add(level.rpartition(":")[0].strip(), [gene])
