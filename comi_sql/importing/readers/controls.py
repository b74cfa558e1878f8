"""The rows that a program marks as no measurement of a gene: decoys, contaminants and controls."""

import re

from .matrix import Expression
from .table import key

# MaxQuant's columns, which have a + in such rows.
_FLAGS = {
    "reverse": "a decoy of the search",
    "decoy": "a decoy of the search",
    "contaminant": "a contaminant",
    "potential_contaminant": "a contaminant",
    "only_identified_by_site": "identified only by a modified site",
}
_CONTROL_PROBE = "a control probe"
_MARKED_IDS = re.compile(
    r"(?P<decoy>REV__|rev_sp\|)|(?P<contaminant>CON__|contam_|Cont_|cRAP-)|(POS|NEG)_[A-H]\b"
)
# NanoString's code classes. They may end in a number, as Endogenous1 does.
_CODE_CLASS = re.compile(
    r"(?i)(?P<gene>endogenous)\w*|(?P<reference>housekeeping|invariant)\w*"
    r"|(positive|negative|control|ligation|spike_?in|binding|purification)\w*"
)


def mark_controls(expression: Expression, keys: list[str], labels: list[list[str]]) -> None:
    """Record a matrix's control rows, which are left out, and a panel's housekeeping genes.

    `labels` are the columns beside the numbers, and `keys` their names.
    """
    for row, name in enumerate(labels[0]):
        if match := _MARKED_IDS.match(name):
            if match["decoy"]:
                expression.controls[row] = _FLAGS["decoy"]
            elif match["contaminant"]:
                expression.controls[row] = _FLAGS["contaminant"]
            else:
                expression.controls[row] = _CONTROL_PROBE
    for name, cells in zip(keys, labels, strict=True):
        if name in _FLAGS:
            marked = (row for row, cell in enumerate(cells) if cell.lower() in ("+", "true"))
            expression.controls |= dict.fromkeys(marked, _FLAGS[name])
        elif name in ("codeclass", "code_class") or "endogenous" in map(key, cells[:200]):
            _mark_classes(expression, cells)


def _mark_classes(expression: Expression, classes: list[str]) -> None:
    for row, match in enumerate(map(_CODE_CLASS.fullmatch, classes)):
        if match and match["reference"]:
            expression.reference_rows.append(row)
        elif match and not match["gene"]:
            expression.controls[row] = _CONTROL_PROBE
