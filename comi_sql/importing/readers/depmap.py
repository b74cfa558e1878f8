"""DepMap's matrices: a row for each cell line, and columns such as `TP53 (7157)`."""

import re
from dataclasses import replace

from . import wide
from .gene_ids import share_of_genes
from .matrix import Expression, Request
from .sheet import Sheet
from .table import find_header, key

_FILE_NAMES = r"^(OmicsExpression|CCLE_expression|CCLE_RNAseq_reads)"
_DEFAULT_KEYS = ("isdefaultentryformodel", "isdefaultentrymodel", "is_default_entry")
# Parts of a file's name, with the unit and whether the values are log2(x + 1).
_UNITS = {
    "TPMLogp1|CCLE_expression": ("tpm", True),
    "ExpectedCount|RawReadCount|RNAseq_reads": ("counts", False),
}


def recognises(sheet: Sheet, request: Request) -> bool:
    """Whether a sheet is DepMap's, by its columns, or by its name if genes are still its
    columns."""
    names = find_header(sheet).cells[:10]
    if re.search(_FILE_NAMES, sheet.name) and share_of_genes(names) > 0.3:
        return True
    return any(key(name) in _DEFAULT_KEYS for name in names)


def read(sheet: Sheet, request: Request) -> Expression:
    expression = wide.read_samples_in_rows(sheet, request)
    for name, (unit, logged) in _UNITS.items():
        if re.search(name, sheet.name):
            expression.implied_unit = unit
            expression.implied_logged = logged
    table = expression.sample_table
    if table is None or (flag := table.find(*_DEFAULT_KEYS)) is None:
        return expression
    # A cell line that was sequenced several times has one row that stands for it.
    is_kept = [cell.lower() in ("yes", "true") for cell in table.columns[flag]]
    kept = [row for row, keep in enumerate(is_kept) if keep]
    if not kept:
        return expression
    for sample, keep in zip(expression.samples, is_kept, strict=True):
        if not keep:
            expression.left_out.append(("row", sample, "not the cell line's default entry"))
    return replace(
        expression,
        matrix=expression.matrix.mapped(lambda block: block[:, kept], len(kept)),
        samples=[expression.samples[row] for row in kept],
        sample_table=table.take(kept),
    )
