"""qPCR's cycle thresholds. A Ct runs backwards: one cycle fewer is twice the expression."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...errors import ComiError, listed
from ...study.tables import CT, DELTA_CT
from ..readers.matrix import Expression, Matrix
from ..readers.numbers import possible_cycles
from .genes import Gene
from .options import Options
from .report import Report
from .scaling import row_means

_USUAL_REFERENCES = re.compile(
    r"(?i)GAPDH|ACTB|B2M|(RNA?)?18S\w*|HPRT1?|TBP|RPLP0|RPL13A|PPIA|GUSB|PGK1|UBC|YWHAZ|(RN)?U6"
)
# The most abundant of them, which hardly any gene of a panel exceeds.
_ABUNDANT = re.compile(r"(?i)GAPDH|ACTB|B2M|(RNA?)?18S\w*|RPLP0|RPL13A|PPIA|UBC")
_CYCLE_WORD = re.compile(r"(?i)(?<![a-z])(c[tq]s?|qpcr|rt-?pcr)(?![a-z])")
_CYCLE_ENDING = re.compile(r"(?i)(?<=\w)[\W_]+c[tq]\)?$")
_LEAST_CT, _MOST_CT = 3, 50
_MOST_GENES = 800


def holds_cycles(expression: Expression, options: Options) -> bool:
    """Whether these are Ct values from which nothing has been subtracted."""
    units = (options.unit, expression.unit)
    return CT in units and DELTA_CT not in units


def with_wells_averaged(expression: Expression) -> Expression:
    """A matrix of Ct values with one row for each gene and one column for each sample, since rows
    or columns of one name are wells of one measurement. A name loses the Ct at its end."""
    given = expression.matrix.read(range(expression.matrix.height))
    cycles = possible_cycles(given)
    if 2 * np.count_nonzero(~np.isnan(cycles)) < np.count_nonzero(
        ~np.isnan(given) & (given != 999)
    ):
        raise ComiError(
            f"Most values of {expression.name} cannot be Ct, which lies between 0 and 50."
        )
    genes = {
        role: [_CYCLE_ENDING.sub("", n) for n in names]
        for role, names in expression.gene_columns.items()
    }
    samples = expression.samples
    if expression.sample_table is None:
        samples = [_CYCLE_ENDING.sub("", name) for name in samples]
    rows, columns = _places(genes["gene_id"]), _places(samples)
    by_gene = np.array([row_means(cycles[places].T) for places in rows.values()])
    means = np.array([row_means(by_gene[:, places]) for places in columns.values()]).T
    if means.shape != given.shape:
        expression.notes.append("A sample's wells of one gene were averaged.")
    matrix = expression.matrix.like(means)
    genes = {role: [names[places[0]] for places in rows.values()] for role, names in genes.items()}
    return replace(
        expression, matrix=matrix, samples=list(columns), gene_columns=genes, controls={}
    )


def _places(names: list[str]) -> dict[str, list[int]]:
    places = defaultdict(list)
    for place, name in enumerate(names):
        places[name].append(place)
    return places


def as_log2(
    expression: Expression, genes: list[Gene], references: list[int], unit: str, report: Report
) -> Matrix:
    """Minus delta Ct: the mean Ct of a sample's reference genes, less each gene's."""
    matrix = expression.matrix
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
    """Stop at supposed logarithms that look like Ct: the abundant genes are the lowest."""
    if len(genes) > _MOST_GENES or low < _LEAST_CT or not 20 <= high <= _MOST_CT:
        return
    means = row_means(expression.matrix.read([gene.row for gene in genes]))
    is_abundant = np.array([bool(_ABUNDANT.fullmatch(gene.name)) for gene in genes])
    gap = 0.0
    if is_abundant.any() and not is_abundant.all():
        gap = np.nanmean(means[~is_abundant]) - np.nanmean(means[is_abundant])
    sides = (expression.samples, [gene.name for gene in genes])
    is_named = _CYCLE_WORD.search(expression.name) or any(
        all(map(_CYCLE_ENDING.search, s)) for s in sides
    )
    if gap > 2 or (gap >= 0 and is_named):
        sign = "its reference genes are the lowest" if gap > 2 else "its names say so"
        raise ComiError(
            f"{expression.name} looks like Ct values, which run backwards: {sign}. Give --unit "
            f"{CT} and --reference-genes. If higher is more after all, add --log-base 2."
        )
