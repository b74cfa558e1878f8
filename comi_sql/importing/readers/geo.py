"""A GEO series matrix with its samples' characteristics, and its platform's table of probes."""

import re
from collections import defaultdict

from ...errors import ComiError
from . import wide
from .layout import find_layout
from .matrix import Expression, Request, check_size
from .sheet import Row, Sheet
from .table import Table, columns_of, distinct_names


def recognises(sheet: Sheet, request: Request) -> bool:
    return is_series(sheet)


def is_series(sheet: Sheet) -> bool:
    return any(row.cells[0] == "!series_matrix_table_begin" for row in sheet.head)


def read(sheet: Sheet, request: Request) -> Expression:
    body = [row for row in sheet.head if not row.is_comment]
    if len(body) < 2:
        raise ComiError(
            f"{sheet.name} describes its samples and has no values, as is usual for RNA-seq. Give "
            "--expression the series' supplementary matrix, and --samples this file."
        )
    expression = wide.read_genes_in_rows(sheet, request, find_layout(sheet, body[0]))
    for row in sheet.head:
        if row.cells[0] == "!Sample_data_row_count" and "".join(row.cells[1:2]).isdecimal():
            wide.check_count(
                sheet, "rows", int(row.cells[1]), expression.matrix.height, exact=False
            )
    expression.sample_table = sample_table(sheet)
    return expression


def sample_table(sheet: Sheet) -> Table:
    rows = {row.cells[0]: row for row in sheet.head}
    if "!Sample_geo_accession" not in rows:
        raise ComiError(f"{sheet.name} has no line !Sample_geo_accession.")
    accessions = rows["!Sample_geo_accession"]
    samples = [cell for cell in accessions.cells[1:] if cell]
    channels = [_characteristics(sheet, len(samples), channel) for channel in (1, 2)]
    columns = {}
    if "!Sample_title" in rows:
        columns["title"] = [*rows["!Sample_title"].cells[1:], *[""] * len(samples)][: len(samples)]
    for number, (this_channel, other_channel) in enumerate((channels, channels[::-1]), 1):
        other_columns = {name.lower(): cells for name, cells in other_channel.items()}
        for name, cells in this_channel.items():
            # A two-colour series' reference is the same for all. The samples keep the plain name.
            other_cells = other_columns.get(name.lower())
            is_plain = other_cells is None or len(set(cells)) > len(set(other_cells)) == 1
            plain = name if is_plain else f"{name}_ch{number}"
            columns[distinct_names([plain], taken=["geo_accession", *columns])[0]] = cells
    return Table(
        sheet.name, {"geo_accession": samples, **columns}, [accessions.line] * len(samples)
    )


def _characteristics(sheet: Sheet, samples: int, channel: int) -> dict[str, list[str]]:
    """The samples' characteristics by name. Each is written `name: value`, on any of several
    lines."""
    columns: dict[str, list[str]] = defaultdict(lambda: [""] * samples)
    spellings: dict[str, str] = {}
    for row in sheet.head:
        for i, cell in enumerate(row.cells[1 : samples + 1]):
            if row.cells[0] == f"!Sample_source_name_ch{channel}":
                columns["source_name"][i] = cell
            elif row.cells[0] == f"!Sample_characteristics_ch{channel}" and cell:
                for name, value in _pairs(cell):
                    cells = columns[spellings.setdefault(name.lower(), name)]
                    cells[i] = f"{cells[i]}; {value}" if cells[i] else value
    return dict(columns)


def _pairs(cell: str) -> list[tuple[str, str]]:
    """The names and values in a cell. Older series pack several in: `age: 60; sex: F`."""
    mark = ":" if ":" in cell else "="
    # A name starts with a letter, and may explain its codes in brackets.
    name = rf"[^\W\d](?:[^:=;,|()]|\([^()]*\))*(?<! \d)(?<! \d\d){mark}(?!//)"
    pairs = []
    for item in re.split(rf"[;,|] *(?={name})(?![^(]*\))", cell):
        if match := re.fullmatch(rf"((?:\([^()]*\)|[^{mark}])++){mark}(.*)", item):
            pairs.append((match[1].strip(), match[2].strip(" ;,|")))
        else:
            pairs.append(("characteristics", item))
    return pairs


def is_platform(sheet: Sheet) -> bool:
    return any(row.cells[0].lower() == "!platform_table_begin" for row in sheet.head)


def platform_table(sheet: Sheet) -> Table:
    """The table of a platform's SOFT or annot file. In a series' family file, samples follow it."""
    begin = next(row for row in sheet.head if row.cells[0].lower() == "!platform_table_begin")
    rows = []
    # GEO quotes nothing, and its descriptions have quotation marks of their own.
    for number, line in sheet.raw_lines(after=begin.line):
        if line.lower().startswith("!platform_table_end"):
            break
        rows.append(Row(number, [cell.strip(' "') for cell in line.split("\t")]))
        check_size(sheet.name, genes=len(rows) - 1)
    else:
        raise ComiError(f"{sheet.name} is cut off: its table does not end. Get it again.")
    if len(rows) < 2:
        raise ComiError(f"{sheet.name} describes a platform, and has no table of its probes.")
    header, *body = rows
    return Table(sheet.name, columns_of(header.cells, body), [row.line for row in body])
