"""UDFs for densities, peak detection and mixture stratification.

The kernels prepare a spline as they are imported, so each function imports them when it needs them.
"""

import json

import numpy as np

from comi_sql.catalog import DOUBLE, DOUBLES, INTEGER, INTEGERS, TEXT
from comi_sql.design import parameters
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.designs import Design, design
from comi_sql.design.request import CohortRequest
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.variables import Variable, find_variable, mode_names
from comi_sql.numerics.arrays import (
    Floats,
    Ints,
    Labels,
    Lists,
    Records,
    blank,
    fields,
    leading,
    offsets_of,
)

from ..core import checks
from ..core.declare import Columns, struct, udf
from ..core.scan import Genes, scan_udf
from .options import MIN_SAMPLE_SIZE, USE_LOG, options_by_scale, options_record
from .scales import LOG2, LOG2P1, LOG10

_PEAKS = struct(n=INTEGER, peaks=INTEGER, positions=DOUBLES, heights=DOUBLES)
_STRATA = struct(
    n=INTEGER,
    peaks=INTEGER,
    peaks_after=INTEGER,
    status=TEXT,
    mode_means=DOUBLES,
    mode_sizes=INTEGERS,
    n_set_aside=INTEGER,
    bimodality_index=DOUBLE,
    modes=INTEGERS,
    nearest_modes=INTEGERS,
    uncertainties=DOUBLES,
    evidence=DOUBLE,
)


@udf(_PEAKS, values=DOUBLES, arguments=TEXT)
def detect_peaks(values: Lists, arguments: Labels) -> Columns:
    """The peaks that pass the thresholds, in the density of a user's list."""
    from . import kernel
    from .peaks import POINTS

    options = _checked_list_options(values, arguments)
    points = np.empty((len(options), POINTS), kernel.POINT)
    sizes = kernel.density_lists(*values, options, points)
    has_density = sizes >= 2
    is_peak = (points["is_peak"] == 1) & has_density[:, np.newaxis]
    n_peaks = is_peak.sum(axis=1)
    peaks = points[is_peak]
    offsets = offsets_of(n_peaks)
    return {
        "n": sizes,
        "peaks": np.where(has_density, n_peaks, np.nan),
        "positions": Lists(peaks["x"], offsets),
        "heights": Lists(peaks["height"], offsets),
    }


@udf(_STRATA, values=DOUBLES, arguments=TEXT)
def stratify(values: Lists, arguments: Labels) -> Columns:
    """Whether a user's list is bimodal and, if it is, the mode of each value."""
    from . import kernel

    options = _checked_list_options(values, arguments)
    results = blank(len(options), kernel.RESULT)
    modes = np.empty(len(values.values), kernel.MODE)
    members = np.empty(len(values.values), kernel.MEMBER)
    kernel.stratify_lists(*values, options, results, modes, members)
    return _strata_columns(results, modes, members, values.offsets)


@design
def tumor_design(request: CohortRequest) -> Design:
    universe = request[parameters.UNIVERSE] or "expressed"
    return Design(request, universe, independent_tumors(request))


@design
def bimodality_designs(request: CohortRequest) -> list[Design]:
    """The tumors once for each scale, which is the variant. The model is the kernel's options."""
    tumors = _enough_tumors(request)
    by_scale = options_by_scale(request, request.assay)
    if not request.assay.is_amount and request[USE_LOG] not in ("both", "none"):
        raise InsufficientDataError(
            f"{request.assay.name} is analysed as given, so it has no log scale."
        )
    return [
        Design(request, tumors.universe, tumors.sample_index, variant=scale, model=options)
        for scale, options in by_scale.items()
    ]


@scan_udf(_STRATA)
def scan_strata(genes: Genes) -> Columns:
    """Whether each gene is bimodal over the design's samples and, if it is, their modes."""
    return _stratify_rows(genes.linear(), genes.design.model)


def modes_of(request: CohortRequest, variable: Variable) -> dict[str, Labels]:
    """For each scale on which a variable is bimodal, the mode of each of the cohort's samples."""
    tumors = _enough_tumors(request).sample_index
    values = variable.values[tumors]
    modes_by_scale = {}
    for scale, options in options_by_scale(request, variable.assay).items():
        _check_values(values, options)
        modes = _stratify_rows(values[np.newaxis], options)["modes"].values
        if len(modes):
            codes = np.full(len(variable.values), np.nan)
            codes[tumors] = modes - 1
            modes_by_scale[scale] = Labels(codes, mode_names(int(np.nanmax(modes))))
    return modes_by_scale


def density(request: CohortRequest) -> Columns:
    """The 512 points of a variable's density in the tumors, on each scale that has two values."""
    from . import kernel
    from .peaks import POINTS

    variable = find_variable(request, request[parameters.GENE_NAME], gene_first=True)
    values = _read_only(variable.values[independent_tumors(request)])
    curves = {}
    for scale, options in options_by_scale(request, variable.assay).items():
        _check_values(values, options)
        curve = np.empty(POINTS, kernel.POINT)
        if kernel.density_points(values, options[0], curve) >= 2:
            curves[scale] = curve
    if not curves and request[USE_LOG] != "both":
        raise InsufficientDataError(
            f"Fewer than 2 samples have a value of {variable.name!r} on this scale."
        )
    points = np.concatenate([np.empty(0, kernel.POINT), *curves.values()])
    return fields(points) | {
        "gene": [variable.name] * len(points),
        "use_log": [scale for scale in curves for _ in range(POINTS)],
    }


def _enough_tumors(request: CohortRequest) -> Design:
    tumors = request.cached(tumor_design)
    least = request[MIN_SAMPLE_SIZE]
    if len(tumors.sample_index) < least:
        raise request.lacks(
            f"{len(tumors.sample_index)} {request.cohort.noun}s to screen, and min_sample_size "
            f"asks for {least:g}."
        )
    return tumors


def _checked_list_options(values: Lists, arguments: Labels) -> Records:
    """Each list's options, from the JSON of a function's arguments. Its values must suit them."""
    distinct = [options_record(parameters.checked(json.loads(text))) for text in arguments.names]
    options = np.concatenate(distinct).take(arguments.codes.astype(int))
    _check_values(values.values, options, np.diff(values.offsets))
    return options


def _check_values(values: Floats, options: Records, lengths: Ints | None = None) -> None:
    """Refuse values that have no logarithm, unless `min_expression` leaves them out.

    All values share one record of options, unless `lengths` says how many each record has.
    """
    checks.finite("A value", values)
    repeats = len(values) if lengths is None else lengths
    scale = np.repeat(options["use_log"], repeats)
    checks.not_negative("With use_log := 'log2p1', a value", values[scale == LOG2P1])
    is_left_out = values < np.repeat(options["min_expression"], repeats)
    checks.positive(
        "With use_log := 'log2' or 'log10', a value that min_expression lets through",
        values[np.isin(scale, (LOG2, LOG10)) & ~is_left_out],
    )


def _read_only(values: Floats) -> Floats:
    """The values as a read-only array, as those of a list are, so that one compilation serves."""
    values = np.ascontiguousarray(values).view()
    values.flags.writeable = False
    return values


def _stratify_rows(values: Floats, options: Records) -> Columns:
    """The columns of `_STRATA` for genes by samples, all with the one record of options."""
    from . import kernel

    n_genes, n_samples = values.shape
    results = blank(n_genes, kernel.RESULT)
    modes = np.empty(values.shape, kernel.MODE)
    members = np.empty(values.shape, kernel.MEMBER)
    kernel.stratify_rows(_read_only(values), options[0], results, modes, members)
    offsets = np.arange(n_genes + 1) * n_samples
    return _strata_columns(results, modes.ravel(), members.ravel(), offsets)


def _strata_columns(results: Records, modes: Records, members: Records, offsets: Ints) -> Columns:
    """The columns of `_STRATA`. A confirmed row's `modes` and `members` begin at its offset."""
    from . import kernel

    is_confirmed = results["status"] == kernel.CONFIRMED
    by_mode = leading(modes, offsets, results["modes"])
    by_sample = leading(members, offsets, np.diff(offsets) * is_confirmed)
    return fields(results) | {
        "status": Labels(results["status"], kernel.STATUSES),
        "mode_means": Lists(by_mode.values["mean"], by_mode.offsets),
        "mode_sizes": Lists(by_mode.values["size"], by_mode.offsets),
        "modes": Lists(by_sample.values["mode"], by_sample.offsets),
        "nearest_modes": Lists(by_sample.values["nearest_mode"], by_sample.offsets),
        "uncertainties": Lists(by_sample.values["uncertainty"], by_sample.offsets),
    }
