"""qPCR's cycle thresholds. A Ct runs backwards: one cycle fewer is twice the expression."""

import re

import numpy as np

from ...errors import ComiError, listed
from ...study.tables import CT, DELTA_CT
from ..readers.matrix import Expression, Matrix
from ..readers.numbers import possible_cycles
from .genes import Gene
from .report import Report
from .scaling import row_means

_USUAL_REFERENCES = re.compile(
    r"(?i)GAPDH|ACTB|B2M|(RNA?)?18S\w*|HPRT1?|TBP|RPLP0|RPL13A|PPIA|GUSB|PGK1|UBC|YWHAZ|(RN)?U6"
)
# The most abundant of them, which hardly any gene of a panel exceeds.
_ABUNDANT = re.compile(r"(?i)GAPDH|ACTB|B2M|(RNA?)?18S\w*|RPLP0|RPL13A|PPIA|UBC")
_CYCLE_WORD = re.compile(r"(?i)(?<![a-z])(c[tq]s?|qpcr|rt-?pcr)(?![a-z])")
_LEAST_CT = 3
_MOST_GENES = 800


def as_log2(
    expression: Expression, genes: list[Gene], references: list[int], unit: str, report: Report
) -> Matrix:
    """Minus delta Ct: the mean Ct of a sample's reference genes, less each gene's."""
    matrix = expression.matrix.mapped(possible_cycles) if unit == CT else expression.matrix
    if unit == CT and not references:
        usual = [gene.name for gene in genes if _USUAL_REFERENCES.fullmatch(gene.name)]
        raise ComiError(
            f"{expression.name} holds Ct values, which run backwards and depend on how much RNA "
            "went in. Give --reference-genes a file that lists the reference genes"
            f"{f', such as {listed(usual, 3)}' if usual else ''}. If those have been subtracted "
            f"already, give --unit {DELTA_CT}."
        )
    baseline = np.zeros(matrix.width)
    if references:
        cycles = matrix.read(references)
        means = row_means(cycles)
        # A sample that lacks one reference gene is not shifted by that gene's usual Ct.
        baseline = row_means((cycles - means[:, np.newaxis]).T) + row_means(means[np.newaxis])
    blanks = sum(int(np.isnan(block).sum()) for block in matrix.blocks([g.row for g in genes]))
    report.notes.append(
        "The log2 values are minus delta Ct, so that higher is more."
        + (f" Wells without a Ct ({blanks:,}) are missing." if blanks else "")
    )
    return matrix.mapped(lambda block: baseline - block)


def refuse_cycles(expression: Expression, genes: list[Gene], low: float, high: float) -> None:
    """Stop at supposed log2 values that look like Ct: the abundant genes are the lowest."""
    if len(genes) > _MOST_GENES or low < _LEAST_CT or high < 20:
        return
    means = row_means(expression.matrix.read([gene.row for gene in genes]))
    is_abundant = np.array([bool(_ABUNDANT.fullmatch(gene.name)) for gene in genes])
    gap = 0.0
    if is_abundant.any() and not is_abundant.all():
        gap = np.nanmean(means[~is_abundant]) - np.nanmean(means[is_abundant])
    if gap > 2 or (gap >= 0 and _CYCLE_WORD.search(expression.name)):
        sign = "its reference genes are the lowest" if gap > 2 else "its name says so"
        raise ComiError(
            f"{expression.name} looks like Ct values, which run backwards: {sign}. Give --unit "
            f"{CT} and --reference-genes. If higher is more after all, add --log-base 2."
        )
