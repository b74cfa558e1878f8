"""UDFs for densities, peak detection and mixture stratification.

The kernels prepare a spline as they are imported, so that waits until they are needed.
"""

import json
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.designs import Design, design
from comi_sql.design.parameters import checked
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.variables import Variable, find_variable, mode_names
from comi_sql.numerics.arrays import Labels, Lists, Records, blank, fields, leading, lists_of_matrix

from ..core import checks
from ..core.declare import Columns, struct, udf
from ..core.declare import table_udf as table_udf
from ..core.scan import Genes, scan_udf
from .options import options_of, scales_of

_POINT = {"x": DOUBLE, "density": DOUBLE, "height": DOUBLE, "is_peak": BOOLEAN}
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
    "evidence": DOUBLE,
}


@udf(_PEAKS, values=DOUBLES, arguments=TEXT)
def detect_peaks(values: Lists, arguments: Labels) -> Columns:
    """The peaks of a list's density that pass the thresholds."""
    sizes, curves = _curves(values, _given(arguments))
    is_peak = curves.values["is_peak"] == 1
    offsets = np.searchsorted(np.flatnonzero(is_peak), curves.offsets)
    return {
        "n": sizes,
        "peaks": np.where(sizes < 2, np.nan, np.diff(offsets)),
        "positions": Lists(curves.values["x"][is_peak], offsets),
        "heights": Lists(curves.values["height"][is_peak], offsets),
    }


@udf(struct(**_STRATA), values=DOUBLES, arguments=TEXT)
def stratify(values: Lists, arguments: Labels) -> Columns:
    """Whether a list is bimodal and, if it is, the mode of each value."""
    options = _given(arguments)
    _check(values, options)
    return _strata(values, options)


@design
def tumor_design(request: CohortRequest) -> Design:
    return Design(request, request["universe"] or "expressed", independent_tumors(request))


@design
def bimodality_designs(request: CohortRequest) -> list[Design]:
    """The tumors on each scale, with the kernel's options."""
    own, scales = _enough_tumors(request), scales_of(request, request.assay)
    if not request.assay.is_amount and request["use_log"] not in ("both", "none"):
        raise InsufficientDataError(
            f"{request.assay.name} is analysed as given, so it has no log scale."
        )
    return [
        Design(request, own.universe, own.sample_index, variant=s, model=o)
        for s, o in scales.items()
    ]


@scan_udf(struct(**_STRATA))
def scan_strata(genes: Genes) -> Columns:
    """Whether a gene is bimodal over the design's samples and, if it is, their modes."""
    return _strata(lists_of_matrix(genes.linear()), np.repeat(genes.design.model, len(genes)))


def modes_of(request: CohortRequest, variable: Variable) -> dict[str, Labels]:
    """On each scale that confirms it, the mode of each of the cohort's samples."""
    places, found = _enough_tumors(request).sample_index, {}
    values = lists_of_matrix(variable.values[np.newaxis, places])
    for scale, options in scales_of(request, variable.assay).items():
        _check(values, options)
        if len(modes := _strata(values, options)["modes"].values):
            codes = np.full(len(variable.values), np.nan)
            codes[places] = modes - 1
            found[scale] = Labels(codes, mode_names(int(np.nanmax(modes))))
    return found


def density(request: CohortRequest) -> Columns:
    """The 512 points of a variable's density in the tumors, on each scale that has two values."""
    variable = find_variable(request, request["gene_name"], gene_first=True)
    values = lists_of_matrix(variable.values[np.newaxis, independent_tumors(request)])
    curves = {
        s: _curves(values, o)[1].values for s, o in scales_of(request, variable.assay).items()
    }
    points = np.concatenate(list(curves.values()))
    if not len(points) and request["use_log"] != "both":
        raise InsufficientDataError(
            f"Fewer than 2 samples have a value of {variable.name!r} on this scale."
        )
    scales = [scale for scale, own in curves.items() for _ in range(len(own))]
    return fields(points) | {"gene": [variable.name] * len(points), "use_log": scales}


def _enough_tumors(request: CohortRequest) -> Design:
    own, least = request.cached(tumor_design), request["min_sample_size"]
    if len(own.sample_index) < least:
        raise request.lacks(
            f"{len(own.sample_index)} {request.cohort.noun}s to screen, and min_sample_size "
            f"asks for {least:g}."
        )
    return own


def _given(arguments: Labels) -> Records:
    """Each row's options, from the JSON of a function's arguments."""
    each = [options_of(checked(json.loads(text))) for text in arguments.names]
    return np.concatenate(each).take(arguments.codes.astype(int))


def _check(values: Lists, options: Records) -> None:
    """Refuse values that have no logarithm, unless `min_expression` leaves them out."""
    from . import kernel

    checks.finite("A value", values.values)
    lengths = np.diff(values.offsets)
    scale = np.repeat(options["use_log"], lengths)
    checks.not_negative("With use_log := 'log2p1', a value", values.values[scale == kernel.LOG2P1])
    logged = np.isin(scale, (kernel.LOG2, kernel.LOG10))
    logged &= ~(values.values < np.repeat(options["min_expression"], lengths))
    checks.positive(
        "With use_log := 'log2' or 'log10', a value that min_expression lets through",
        values.values[logged],
    )


def _curves(values: Lists, options: Records) -> tuple[Any, Lists]:
    from . import kernel, peaks

    _check(values, options)
    points = np.empty(len(options) * peaks.POINTS, kernel.POINT)
    sizes = kernel.density_rows(*values, options, points)
    room = np.arange(len(options)) * peaks.POINTS
    return sizes, leading(points, room, np.where(sizes < 2, 0, peaks.POINTS))


def _strata(genes: Lists, options: Records) -> dict[str, Any]:
    from . import kernel

    out = blank(len(options), kernel.RESULT)
    modes = np.empty(len(genes.values), kernel.MODE)
    members = np.empty(len(genes.values), kernel.MEMBER)
    kernel.stratify_rows(*genes, options, out, modes, members)

    confirmed = out["status"] == kernel.CONFIRMED
    by_mode = leading(modes, genes.offsets, out["modes"])
    by_sample = leading(members, genes.offsets, np.diff(genes.offsets) * confirmed)
    return fields(out) | {
        "status": Labels(out["status"], kernel.STATUSES),
        "mode_means": Lists(by_mode.values["mean"], by_mode.offsets),
        "mode_sizes": Lists(by_mode.values["size"], by_mode.offsets),
        "modes": Lists(by_sample.values["mode"], by_sample.offsets),
        "nearest_modes": Lists(by_sample.values["nearest_mode"], by_sample.offsets),
        "uncertainties": Lists(by_sample.values["uncertainty"], by_sample.offsets),
    }
