"""qPCR cycle thresholds (Ct). A Ct runs backwards: one cycle fewer is twice the expression."""

import re
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...errors import ComiError, listed
from ...study.tables import CT, DELTA_CT
from ..readers.matrix import Expression, Matrix
from ..readers.numbers import possible_cycles
from .genes import Gene
from .normalization import row_means
from .options import Options
from .report import Report

_HOUSEKEEPING = re.compile(
    r"(?i)GAPDH|ACTB|B2M|(RNA?)?18S\w*|HPRT1?|TBP|RPLP0|RPL13A|PPIA|GUSB|PGK1|UBC|YWHAZ|(RN)?U6"
)
# The most abundant of them, which hardly any gene of a panel exceeds.
_ABUNDANT = re.compile(r"(?i)GAPDH|ACTB|B2M|(RNA?)?18S\w*|RPLP0|RPL13A|PPIA|UBC")
_CYCLE_WORD = re.compile(r"(?i)(?<![a-z])(c[tq]s?|qpcr|rt-?pcr)(?![a-z])")
_CYCLE_ENDING = re.compile(r"(?i)(?<=\w)[\W_]+c[tq]\)?$")
_MIN_CT = 3
_MAX_CT = 50
_MAX_GENES = 800


def holds_cycles(expression: Expression, options: Options) -> bool:
    """Whether the values are raw Ct, and not delta Ct."""
    units = (options.unit, expression.unit)
    return CT in units and DELTA_CT not in units


def with_wells_averaged(expression: Expression) -> Expression:
    """Average the technical replicates of a Ct matrix: the rows, or columns, of one name.

    A name first loses any "Ct" at its end.
    """
    given = expression.matrix.read(range(expression.matrix.height))
    cycles = possible_cycles(given)
    n_possible = np.count_nonzero(~np.isnan(cycles))
    n_given = np.count_nonzero(~np.isnan(given) & (given != 999))
    if 2 * n_possible < n_given:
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
    rows = _positions_by_name(genes["gene_id"])
    columns = _positions_by_name(samples)
    by_gene = np.array([row_means(cycles[wells].T) for wells in rows.values()])
    means = np.array([row_means(by_gene[:, wells]) for wells in columns.values()]).T
    if means.shape != given.shape:
        expression.notes.append("A sample's wells of one gene were averaged.")
    matrix = expression.matrix.like(means)
    genes = {role: [names[wells[0]] for wells in rows.values()] for role, names in genes.items()}
    return replace(
        expression, matrix=matrix, samples=list(columns), gene_columns=genes, controls={}
    )


def _positions_by_name(names: list[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for position, name in enumerate(names):
        positions[name].append(position)
    return positions


def as_log2(
    expression: Expression, genes: list[Gene], references: list[int], unit: str, report: Report
) -> Matrix:
    """Convert Ct to minus delta Ct: the mean Ct of a sample's reference genes, less each gene's."""
    matrix = expression.matrix
    if unit == CT and not references:
        housekeeping = [gene.name for gene in genes if _HOUSEKEEPING.fullmatch(gene.name)]
        examples = f", such as {listed(housekeeping, 3)}" if housekeeping else ""
        raise ComiError(
            f"{expression.name} holds Ct values, which run backwards and depend on how much RNA "
            f"went in. Give --reference-genes a file that lists the reference genes{examples}. If "
            f"those have been subtracted already, give --unit {DELTA_CT}."
        )
    baseline = np.zeros(matrix.width)
    if references:
        cycles = matrix.read(references)
        means = row_means(cycles)
        # A sample that lacks one reference gene is not shifted by that gene's mean Ct.
        baseline = row_means((cycles - means[:, np.newaxis]).T) + row_means(means[np.newaxis])
    blanks = sum(int(np.isnan(block).sum()) for block in matrix.blocks([g.row for g in genes]))
    note = "The log2 values are minus delta Ct, so that higher is more."
    if blanks:
        note += f" Wells without a Ct ({blanks:,}) are missing."
    report.notes.append(note)
    return matrix.mapped(lambda block: baseline - block)


def refuse_cycles(expression: Expression, genes: list[Gene], low: float, high: float) -> None:
    """Refuse supposed log2 values that look like Ct, in which abundant genes are the lowest."""
    if len(genes) > _MAX_GENES or low < _MIN_CT or not 20 <= high <= _MAX_CT:
        return
    means = row_means(expression.matrix.read([gene.row for gene in genes]))
    is_abundant = np.array([bool(_ABUNDANT.fullmatch(gene.name)) for gene in genes])
    gap = 0.0
    if is_abundant.any() and not is_abundant.all():
        gap = np.nanmean(means[~is_abundant]) - np.nanmean(means[is_abundant])
    is_named = (
        _CYCLE_WORD.search(expression.name)
        or all(map(_CYCLE_ENDING.search, expression.samples))
        or all(_CYCLE_ENDING.search(gene.name) for gene in genes)
    )
    if gap > 2 or (gap >= 0 and is_named):
        sign = "its reference genes are the lowest" if gap > 2 else "its names say so"
        raise ComiError(
            f"{expression.name} looks like Ct values, which run backwards: {sign}. Give --unit "
            f"{CT} and --reference-genes. If higher is more after all, add --log-base 2."
        )
