"""From the file's unit to linear values that compare across samples."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..errors import ComiError, listed
from ..readers.matrix import Block, Expression, Matrix, ahead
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
        for block in ahead(self.blocks(rows)):
            means.append(block.mean(axis=1, dtype=np.float64))
            gaps = np.isnan(means[-1])
            with np.errstate(invalid="ignore"):
                sums = np.nansum(block[gaps], axis=1, dtype=np.float64)
                means[-1][gaps] = sums / (~np.isnan(block[gaps])).sum(axis=1)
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
    low, high = _extremes(expression.matrix, genes)
    unit, logged = _unit(expression, options, high, report)
    _check_range(expression.name, low, high, len(genes), unit, logged, report)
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


def _extremes(matrix: Matrix, genes: list[int]) -> tuple[float, float]:
    low, high = np.inf, -np.inf
    for block in ahead(matrix.blocks(genes)):
        low = np.fmin.reduce(block, axis=None, initial=low)
        high = np.fmax.reduce(block, axis=None, initial=high)
    return low, high


def _unit(
    expression: Expression, options: Options, high: float, report: Report
) -> tuple[str, bool]:
    """The unit, and whether the file holds log2(x + 1) of it."""
    given, stated = options.unit and options.unit.lower(), expression.unit
    if given and stated and given not in (stated, "log2"):
        raise ComiError(f"--unit is {given}, but {expression.name} says that it holds {stated}.")
    if unit := given or stated:
        return unit, options.logged
    if unit := expression.usual_unit:
        logged = options.logged or (expression.usually_logged and high < _LEAST_LINEAR_MAXIMUM)
        held = f"log2({unit} + 1)" if logged else unit
        report.notes.append(f"Going by its name, {expression.name} holds {held}.")
        return unit, logged
    raise ComiError(
        f"{expression.name} does not tell its unit. Give --unit, one of {listed(UNITS)}, "
        "and --logged if the file holds log2(x + 1) of it."
    )


def _check_range(
    name: str, low: float, high: float, genes: int, unit: str, logged: bool, report: Report
) -> None:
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
        if genes >= _GENOME_WIDE:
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
    detected = np.concatenate(
        [(b > 0).take(columns, 1).sum(axis=1) for b in ahead(matrix.blocks(genes))]
    )
    common = np.array(genes)[2 * detected >= len(columns)].tolist()
    quartiles = np.zeros(matrix.width)
    for i, column in enumerate(matrix.columns(common)):
        column.sort()
        if known := int(np.searchsorted(column, np.float32(np.nan))):
            place = 0.75 * (known - 1)
            quartiles[i] = np.interp(place % 1, (0, 1), column[[int(place), math.ceil(place)]])
    return quartiles[columns]
