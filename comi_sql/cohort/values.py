"""From the file's unit to linear values that compare across samples."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import ComiError, listed
from ..readers.matrix import Block, Expression, Matrix
from .options import Options
from .report import Report
from .samples import Sample

# Each unit, with the value from which a gene counts as expressed.
UNITS = {"counts": 10, "rsem": 10, "fpkm": 1, "tpm": 1, "fpkm-uq": 1, "intensity": 0, "log2": 0}

_UPPER_QUARTILE = 1000
_GENOME_WIDE = 1000
_HIGHEST_LOG2 = 40
_LEAST_LINEAR_MAXIMUM = 30
_HIGHEST_VALUE = 1e20


@dataclass
class Values:
    """The stored values: the samples' columns of the matrix, each times its factor."""

    matrix: Matrix
    samples: list[Sample]
    factors: NDArray[np.float64]
    unit: str
    expressed_level: float

    @property
    def pseudocount(self) -> float:
        """log2_value is log2(value + pseudocount)."""
        return 0.0 if self.unit == "log2" else 1.0

    def blocks(self, rows: Sequence[int], size: int | None = None) -> Iterator[Block]:
        columns = np.array([sample.column for sample in self.samples])
        for block in self.matrix.blocks(rows, size):
            chosen = block.take(columns, axis=1)
            yield np.multiply(chosen, self.factors, out=chosen, casting="same_kind")

    def means(self, rows: Sequence[int]) -> NDArray[np.float64]:
        """Each row's mean; NaN where it has no value."""
        means = []
        for block in self.blocks(rows):
            known = ~np.isnan(block)
            with np.errstate(invalid="ignore"):
                means.append(block.sum(axis=1, where=known, dtype=np.float64) / known.sum(axis=1))
        return np.concatenate(means)


def check_unit(unit: str | None) -> None:
    if unit is not None and unit.lower() not in UNITS:
        raise ComiError(f"--unit must be one of {listed(UNITS)}, not {unit!r}.")


def prepare_values(
    expression: Expression,
    genes: list[int],
    samples: list[Sample],
    options: Options,
    report: Report,
) -> Values:
    """Check the numbers against their unit, undo a logarithm, and scale the samples."""
    unit = (options.unit or expression.unit or "").lower()
    if not unit:
        raise ComiError(
            f"{expression.name} does not tell its unit. Give --unit, one of {listed(UNITS)}, "
            "and --logged if the file holds log2(x + 1) of it."
        )
    logged = options.logged or (expression.logged and options.unit is None)
    _check_range(expression, genes, unit, logged, report)
    matrix = _linear(expression.matrix, unit, logged, report)

    columns = np.array([sample.column for sample in samples])
    if unit == "counts":
        depths, goal, lack = _upper_quartiles(matrix, genes, columns), _UPPER_QUARTILE, "quartile"
    elif unit == "fpkm-uq":
        totals = [np.nansum(block, axis=0, dtype=np.float64) for block in matrix.blocks(genes)]
        depths, goal, lack = np.sum(totals, axis=0)[columns], 1_000_000, "total"
    else:
        return Values(matrix, samples, np.ones(len(samples)), unit, UNITS[unit])

    usable = depths > 0
    if not usable.any():
        raise ComiError(f"{expression.name} cannot be scaled: its samples are nearly all zeros.")
    for i in np.flatnonzero(~usable):
        report.exclude("sample", samples[i].id, f"too many zeros to scale by its {lack}")
    level = float(UNITS[unit])
    if unit == "counts":
        level *= max(1, goal / float(np.median(depths[usable])))
    kept = [samples[i] for i in np.flatnonzero(usable)]
    return Values(matrix, kept, goal / depths[usable], unit, level)


def _check_range(
    expression: Expression, genes: list[int], unit: str, logged: bool, report: Report
) -> None:
    name = expression.name
    low, high = np.inf, -np.inf
    for block in expression.matrix.blocks(genes):
        low = np.fmin.reduce(block, axis=None, initial=low)
        high = np.fmax.reduce(block, axis=None, initial=high)
    if unit == "log2" and logged:
        raise ComiError("--unit log2 is logged already. Leave out --logged.")
    if unit == "log2" and max(high, -low) > _HIGHEST_LOG2:
        raise ComiError(
            f"{name} runs from {low:g} to {high:g}, which is too far for --unit log2. "
            "For a linear microarray give --unit intensity."
        )
    if logged and high > _HIGHEST_LOG2:
        raise ComiError(f"{name} reaches {high:g}, too high for log2 values. Leave out --logged.")
    if high > _HIGHEST_VALUE:
        raise ComiError(f"{name} has a value over the limit of {_HIGHEST_VALUE:g}.")
    if low < 0 and unit != "log2" and (logged or unit != "intensity"):
        raise ComiError(
            f"{name} has negative values, down to {low:g}, which {unit} cannot have. For log "
            "values or ratios give --unit log2; for a linear microarray, --unit intensity."
        )
    if high < _LEAST_LINEAR_MAXIMUM and unit != "log2" and not logged:
        doubt = (
            f"{name} reaches only {high:g}, so it looks logged. If it holds log2(x + 1), add "
            "--logged; for other log2 values give --unit log2."
        )
        if len(genes) >= _GENOME_WIDE:
            raise ComiError(doubt)
        report.notes.append(doubt)


def _linear(matrix: Matrix, unit: str, logged: bool, report: Report) -> Matrix:
    if logged or unit == "log2":
        return matrix.mapped(lambda block: np.exp2(block, dtype=np.float64) - logged)
    if unit == "intensity":
        negatives = sum(int((block < 0).sum()) for block in matrix.blocks(range(matrix.height)))
        if negatives:
            report.notes.append(f"Values below 0 became 0: {negatives:,}.")
            return matrix.mapped(lambda block: np.maximum(block, 0))
    return matrix


def _upper_quartiles(
    matrix: Matrix, genes: list[int], columns: NDArray[np.int64]
) -> NDArray[np.float64]:
    """Each sample's upper quartile, over the genes above zero in at least half the samples."""
    detected = np.concatenate([(b > 0).take(columns, 1).sum(axis=1) for b in matrix.blocks(genes)])
    common = np.array(genes)[2 * detected >= len(columns)].tolist()
    quartiles = np.zeros(matrix.width)
    for i, column in enumerate(matrix.columns(common)):
        known = column[~np.isnan(column)].astype(np.float64)
        quartiles[i] = np.quantile(known, 0.75, overwrite_input=True) if len(known) else 0
    return quartiles[columns]
