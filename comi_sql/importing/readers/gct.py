"""GCT matrices, versions 1.2 and 1.3, and the CLS files that give their samples' classes."""

from ...errors import ComiError
from . import wide
from .layout import Layout
from .matrix import Expression, Request
from .sheet import Sheet, open_sheet
from .source import Source
from .table import Table, distinct_columns, filled_width


def recognises(sheet: Sheet, request: Request) -> bool:
    return sheet.head[0].cells[0] in ("#1.2", "#1.3")


def read(sheet: Sheet, request: Request) -> Expression:
    sizes = " ".join(sheet.head[1].cells).split() if len(sheet.head) > 3 else []
    if len(sizes) not in (2, 4) or not all(map(str.isdecimal, sizes)):
        raise ComiError(f"{sheet.name}, line 2: expected the numbers of rows and of samples.")
    # Version 1.2 has one column about the genes, and no rows about the samples.
    n_genes, n_samples, n_gene_columns, n_sample_rows = [*map(int, sizes), 1, 0][:4]
    header, *traits = sheet.head[2 : 3 + n_sample_rows]
    names = header.cells[: filled_width(header.cells)]
    first = 1 + n_gene_columns
    wide.check_count(sheet, "samples", n_samples, len(names) - first)

    last = (traits or [header])[-1]
    layout = Layout(last.line, names, list(range(first)), list(range(first, len(names))))
    expression = wide.read_genes_in_rows(sheet, request, layout)
    wide.check_count(sheet, "rows", n_genes, expression.matrix.height)
    if traits:
        pad = [""] * len(names)
        sample_columns = slice(first, len(names))
        sample_fields = [(row.cells[0], (row.cells + pad)[sample_columns]) for row in traits]
        columns = distinct_columns([("sample", names[sample_columns]), *sample_fields])
        expression.sample_table = Table(sheet.name, columns, [header.line] * n_samples)
    return expression


def read_classes(source: Source, samples: list[str]) -> Table:
    """Read a CLS file, which gives each sample's class in the matrix's order, by name or number."""
    with open_sheet(source) as sheet:
        lines = [line.replace("#", " ").split() for _, line in sheet.lines(after=0)]
    if len(lines) != 3 or len(lines[2]) != len(samples):
        raise ComiError(f"{sheet.name} must be three lines, the last with {len(samples)} classes.")
    _, names, labels = lines
    seen = list(dict.fromkeys(labels))
    if not set(seen) <= set(names):
        # Programs differ on whether 0 is the first name, or the first label to appear is.
        if seen != [str(number) for number in range(len(names))]:
            raise ComiError(f"{sheet.name}: it is unclear which label is which class. Use names.")
        labels = [names[int(label)] for label in labels]
    return Table(sheet.name, {"sample": samples, "class": labels}, [3] * len(samples))
