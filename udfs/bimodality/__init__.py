"""UDFs for densities, peak detection and mixture stratification."""

from typing import Any

import numpy as np
import pyarrow as pa

from ..core import checks
from ..core.arrays import Labels, Lists, Records, blank, fields, leading
from ..core.declare import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT, struct, udf
from ..core.design import scan
from ..core.scan import scan_udf

_OPTIONS = struct(
    use_log=INTEGER,
    min_expression=DOUBLE,
    min_sample_size=DOUBLE,
    min_cluster_size=DOUBLE,
    threshold_up=DOUBLE,
    threshold_down=DOUBLE,
    smooth=BOOLEAN,
    max_uncertainty=DOUBLE,
    expressed_level=DOUBLE,
    pseudocount=DOUBLE,
    floor=DOUBLE,
    coarsest=DOUBLE,
)
_CURVE = pa.list_(struct(x=DOUBLE, density=DOUBLE, height=DOUBLE, is_peak=BOOLEAN))
_PEAKS = struct(n=INTEGER, peaks=INTEGER, positions=DOUBLES, heights=DOUBLES)
_STRATA = {
    "n": INTEGER,
    "peaks": INTEGER,
    "peaks_after": INTEGER,
    "status": TEXT,
    "mode_means": DOUBLES,
    "mode_sizes": pa.list_(INTEGER),
    "n_set_aside": INTEGER,
    "bimodality_index": DOUBLE,
    "modes": pa.list_(INTEGER),
    "nearest_modes": pa.list_(INTEGER),
    "uncertainties": DOUBLES,
}


@udf(_CURVE, values=DOUBLES, options=_OPTIONS)
def density_curve(values: Lists, options: Records) -> Lists:
    """The 512 points of a list's density; none for fewer than two values."""
    return _curves(values, options)[1]


@udf(_PEAKS, values=DOUBLES, options=_OPTIONS)
def detect_peaks(values: Lists, options: Records) -> dict[str, Any]:
    """The peaks of a list's density that pass the thresholds."""
    sizes, curves = _curves(values, options)
    is_peak = curves.values["is_peak"] == 1
    offsets = np.searchsorted(np.flatnonzero(is_peak), curves.offsets)
    return {
        "n": sizes,
        "peaks": np.where(sizes < 2, np.nan, np.diff(offsets)),
        "positions": Lists(curves.values["x"][is_peak], offsets),
        "heights": Lists(curves.values["height"][is_peak], offsets),
    }


@udf(struct(**_STRATA), values=DOUBLES, options=_OPTIONS)
def stratify(values: Lists, options: Records) -> dict[str, Any]:
    """Whether a list is bimodal and, if it is, the mode of each value."""
    _check(values, options)
    return _strata(values, options)


@scan_udf(
    struct(**_STRATA, positions=pa.list_(INTEGER)),
    options=_OPTIONS,
)
def scan_strata(stored: Lists, design: Labels, options: Records) -> dict[str, Any]:
    """Whether a stored gene is bimodal over a design's samples and, if it is, their modes."""
    batch = scan(stored, design)
    strata = _strata(batch.genes, options)
    return strata | {"positions": batch.positions(np.diff(strata["modes"].offsets))}


def _check(values: Lists, options: Records) -> None:
    """Refuse values that have no logarithm, unless `min_expression` leaves them out."""
    from . import kernel as bimodality

    checks.finite("A value", values.values)
    lengths = np.diff(values.offsets)
    scale = np.repeat(options["use_log"], lengths)
    checks.not_negative(
        "With use_log := 'log2p1', a value", values.values[scale == bimodality.LOG2P1]
    )
    logged = np.isin(scale, (bimodality.LOG2, bimodality.LOG10))
    logged &= ~(values.values < np.repeat(options["min_expression"], lengths))
    checks.positive(
        "With use_log := 'log2' or 'log10', a value that min_expression lets through",
        values.values[logged],
    )


def _curves(values: Lists, options: Records) -> tuple[Any, Lists]:
    from . import kernel as bimodality
    from . import peaks

    _check(values, options)
    points = np.empty(len(options) * peaks.POINTS, bimodality.POINT)
    sizes = bimodality.density_rows(*values, options, points)
    room = np.arange(len(options)) * peaks.POINTS
    return sizes, leading(points, room, np.where(sizes < 2, 0, peaks.POINTS))


def _strata(genes: Lists, options: Records) -> dict[str, Any]:
    from . import kernel as bimodality

    out = blank(len(options), bimodality.RESULT)
    modes = np.empty(len(genes.values), bimodality.MODE)
    members = np.empty(len(genes.values), bimodality.MEMBER)
    bimodality.stratify_rows(*genes, options, out, modes, members)

    confirmed = out["status"] == bimodality.CONFIRMED
    by_mode = leading(modes, genes.offsets, out["modes"])
    by_sample = leading(members, genes.offsets, np.diff(genes.offsets) * confirmed)
    return fields(out) | {
        "status": Labels(out["status"], bimodality.STATUSES),
        "mode_means": Lists(by_mode.values["mean"], by_mode.offsets),
        "mode_sizes": Lists(by_mode.values["size"], by_mode.offsets),
        "modes": Lists(by_sample.values["mode"], by_sample.offsets),
        "nearest_modes": Lists(by_sample.values["nearest_mode"], by_sample.offsets),
        "uncertainties": Lists(by_sample.values["uncertainty"], by_sample.offsets),
    }
