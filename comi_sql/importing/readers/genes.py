"""Tables about genes: probe maps, the HGNC table, and plain lists."""

import re
from itertools import chain

from ...errors import ComiError, listed
from . import geo
from .gene_ids import GENE_COLUMNS, NAMING_KEYS, share_of_genes, symbol_column
from .numbers import looks_numeric
from .sheet import Sheet, open_sheet
from .source import Source
from .table import Table, find_header, is_remark, key, table_of
from .worksheets import choose_sheet

# What R and pandas write above a vector.
_R_HEADERS = ("x", "V1", "value", "values")
_ROLES = GENE_COLUMNS | {
    "chromosome": (*GENE_COLUMNS["chromosome"], "location"),
    "previous": ("previous_symbols", "prev_symbol", "previous_symbol"),
}


def gene_list_score(sheet: Sheet) -> int:
    """Score a workbook's sheet as a list of genes: 1 if it is one, and else 0."""
    cells = [cell for row in sheet.head[:50] for cell in row.cells[:20]]
    return bool(NAMING_KEYS & set(map(key, cells))) or share_of_genes(cells) > 0.2


def read_annotation(source: Source) -> dict[str, list[str]]:
    """Read an annotation table by role, such as `symbol`. Its first column is also `id`."""
    with open_sheet(choose_sheet(source, gene_list_score)) as sheet:
        header = find_header(sheet, NAMING_KEYS)
        if geo.is_platform(sheet):
            table = geo.platform_table(sheet)
        elif len(header.cells) == 2 and not NAMING_KEYS & set(map(key, header.cells)):
            pairs = [(*row.cells, "") for row in sheet.rows(after=header.line - 1)]
            return {"id": [pair[0] for pair in pairs], "symbol": [pair[1] for pair in pairs]}
        else:
            sheet.end_at("[Controls]")  # Illumina's manifests go on with another table.
            table = table_of(sheet, header)
    first, *others = table.columns
    column_of_role = {role: table.find(*keys) for role, keys in _ROLES.items()}
    roles = {role: table.columns[name] for role, name in column_of_role.items() if name in others}
    roles |= _platform_columns(table, roles)
    if "symbol" not in roles and (position := symbol_column(list(table.columns.values()))):
        roles["symbol"] = table.columns[others[position - 1]]
    # Of "gene" and "symbol" side by side, or of any two columns, the second holds the symbols.
    if len(others) == 1 and not roles:
        roles["symbol"] = table.columns[others[0]]
    if not roles:
        raise ComiError(
            f"{table.name} has no column of symbols, chromosomes or gene types. "
            f"It has {listed(table.columns)}."
        )
    first_roles = {
        role: table.columns[first] for role, name in column_of_role.items() if name == first
    }
    return {"id": table.columns[first], **first_roles, **roles}


def _platform_columns(table: Table, roles: dict[str, list[str]]) -> dict[str, list[str]]:
    """The roles of array makers' columns: `Gene ID` is Entrez's, and `gene_assignment` has
    symbols."""
    columns = {}
    if "symbol" not in roles and (name := table.find("gene_assignment")):
        columns["symbol"] = list(map(_assigned_symbols, table.columns[name]))
    elif "symbol" not in roles and (name := table.find("ilmn_gene", "orf")):
        columns["symbol"] = table.columns[name]
    for name in table.matching(("gene_id", "gene")):
        is_numbers = any(map(str.isdigit, table.columns[name]))
        if "entrez_id" not in roles and is_numbers and name != next(iter(table.columns)):
            columns["entrez_id"] = table.columns[name]
    return columns


def _assigned_symbols(cell: str) -> str:
    """The symbols in Affymetrix's `accession // symbol // title /// accession // ...`."""
    fields = (transcript.split("//") for transcript in cell.split("///"))
    return " /// ".join(dict.fromkeys(entry[1].strip() for entry in fields if len(entry) > 1))


def read_gene_list(source: Source) -> list[list[str]]:
    """Read a list of genes, each with all its names.

    Those are a row's cells under gene-like headers. Without such a header, each word is a gene.
    """
    with open_sheet(choose_sheet(source, gene_list_score)) as sheet:
        header = find_header(sheet, NAMING_KEYS)
        keys = list(map(key, header.cells))
        named = [i for i, name in enumerate(keys) if name in NAMING_KEYS]
        after = header.line if named else 0
        rows = [row.cells for row in sheet.rows(after) if not row.is_comment]
    # Beside symbols, plain numbers are row numbers or scores, unless a header says Entrez.
    if named:
        rows = [cells for cells in rows if not is_remark(cells, 2)]
        entrez = [i for i in named if keys[i] in GENE_COLUMNS["entrez_id"] or len(named) == 1]

        def is_name(column: int, cell: str) -> bool:
            return bool(cell) and column in named and (column in entrez or not cell.isdigit())

        return [[cell for i, cell in enumerate(cells) if is_name(i, cell)] for cells in rows]
    if rows and not rows[0][0]:
        del rows[0]
    # As R and Python print a list: [1] "TP53", c("TP53") and ['TP53'].
    text = re.sub(r"\[\d+\]|\bc\(|['\"][)\]]|[\[\]'\"]|\)$", " ", " ".join(chain(*rows)))
    words = re.findall(r"[^\s,;]+", text)
    if len(words) > 1 and words[0] in _R_HEADERS:
        del words[0]
    symbols = [word for word in words if not looks_numeric(word)]
    return [[word] for word in symbols or words]
