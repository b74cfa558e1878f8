"""Logarithms to other bases than 2, as scanpy and Seurat take them."""

import math

import numpy as np

from ...errors import ComiError, listed
from ..readers.matrix import Expression
from .options import Options
from .report import Report

_BASES = {"2": 2.0, "e": math.e, "10": 10.0}
_MIN_GENES = 200
_MAX_SAMPLES = 20
_HIGHEST_LOG = 20


def check_log_base(options: Options) -> None:
    if options.log_base is not None and str(options.log_base) not in _BASES:
        raise ComiError(f"--log-base must be one of {listed(_BASES)}, not {options.log_base!r}.")
    if options.log_base and options.logged is False:
        raise ComiError("Give --log-base or --not-logged, but not both.")


def log_base(
    expression: Expression, low: float, high: float, options: Options, report: Report
) -> float | None:
    """The base of the logarithms, as the user or the file states it or the totals show, or None."""
    if options.log_base:
        return _BASES[str(options.log_base)]
    if options.logged is False or high > _HIGHEST_LOG:
        return None
    base = expression.log_base or (_base_by_totals(expression) if low == 0 else None)
    if base and base != 2:
        name = "natural logarithms" if base == math.e else f"logarithms to base {base:g}"
        report.notes.append(f"{expression.name} holds {name}, which were converted.")
    return base


def _base_by_totals(expression: Expression) -> float | None:
    """The base, e or 10, whose inverse gives all samples the same total, as scaled samples have."""
    matrix = expression.matrix
    if not _MIN_GENES <= matrix.height <= 100_000 or matrix.width < 3:
        return None
    logs = matrix.read(range(matrix.height), 0, min(matrix.width, _MAX_SAMPLES)).astype(float)
    totals = {base: np.nansum(base**logs - 1, axis=0) for base in _BASES.values()}
    even = [base for base, sums in totals.items() if np.ptp(sums) < 1e-4 * sums.mean()]
    return even[0] if len(even) == 1 and even != [2] else None
