"""Tables about genes: probe maps, the HGNC table, and plain lists."""

import re

from ..errors import ComiError, listed
from .frames import Source
from .numbers import looks_numeric
from .sheet import open_sheet
from .table import find_header, key, table_of
from .wide import GENE_COLUMNS, NAMING_KEYS

_ROLES = GENE_COLUMNS | {
    "chromosome": (*GENE_COLUMNS["chromosome"], "location"),
    "previous": ("previous_symbols", "prev_symbol", "previous_symbol"),
}


def read_annotation(source: Source) -> dict[str, list[str]]:
    """The table's first column as `id`, and each column that has a role by that role's name."""
    with open_sheet(source) as sheet:
        header = find_header(sheet, NAMING_KEYS)
        if len(header.cells) == 2 and not NAMING_KEYS & set(map(key, header.cells)):
            pairs = [(*row.cells, "") for row in sheet.rows(after=header.line - 1)]
            return {"id": [pair[0] for pair in pairs], "symbol": [pair[1] for pair in pairs]}
        table = table_of(sheet, header)
    first, *others = table.columns
    found = {role: table.find(*keys) for role, keys in _ROLES.items()}
    # Of "gene" and "symbol" side by side, or of any two columns, the second holds the symbols.
    if len(others) == 1 and not any(name in others for name in found.values()):
        found["symbol"] = others[0]
    if not any(name in others for name in found.values()):
        raise ComiError(
            f"{table.name} has no column of symbols, chromosomes or gene types. "
            f"It has {listed(table.columns)}."
        )
    roles = {role: table.columns[name] for role, name in found.items() if name}
    return {"id": table.columns[first], **roles}


def read_gene_list(source: Source) -> list[list[str]]:
    """The names of each gene: a row's cells under gene-like headers, or else every word alone."""
    with open_sheet(source) as sheet:
        header = find_header(sheet, NAMING_KEYS)
        keys = list(map(key, header.cells))
        named = [i for i, name in enumerate(keys) if name in NAMING_KEYS]
        rows = [row.cells for row in sheet.rows(header.line * bool(named)) if not row.is_comment]
    # Beside symbols, plain numbers are row numbers or scores, unless a header says Entrez.
    if named:
        entrez = [i for i in named if keys[i] in GENE_COLUMNS["entrez_id"] or len(named) == 1]
        return [
            [
                c
                for i, c in enumerate(cells)
                if c and i in named and (i in entrez or not c.isdigit())
            ]
            for cells in rows
        ]
    rows = rows[1:] if not rows[0][0] else rows
    words = [word for cells in rows for cell in cells for word in re.findall(r"[^\s,;]+", cell)]
    return [[word] for word in [word for word in words if not looks_numeric(word)] or words]
