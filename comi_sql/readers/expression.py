"""The seam between layouts and the import: any source in, one `Expression` out."""

from pathlib import Path

from . import wide
from .frames import Source
from .matrix import Expression
from .sheet import open_sheet


def read_expression(source: Source, scratch: Path, **_: object) -> Expression:
    with open_sheet(source) as sheet:
        return wide.read_genes_in_rows(sheet, scratch)
