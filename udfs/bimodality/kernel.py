"""The screen of one gene for modes: peak detection, a Gaussian mixture, and confirmation.

Justino et al., Genet. Mol. Biol. 2021, doi:10.1590/1678-4685-GMB-2021-0109, steps a to c.

A `*_rows` kernel takes genes by samples, and one record of options. A `*_lists` kernel takes users'
lists of any lengths, where list i is `values[offsets[i]:offsets[i + 1]]` and has `options[i]`.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.vectors import count_at_least, longest, present, rising_order

from . import mixture
from .evidence import evidence
from .modes import (
    SET_ASIDE,
    assign_clusters,
    cluster_sizes,
    describe_modes,
    keep_largest,
    nearest_modes,
    number_modes,
    sum_by_peak,
)
from .peaks import POINTS, density, find_peaks, has_dip, rescaled
from .scales import LOG2P1, DetectionLimit, detection_limit, log2_value, on_scale, spread_undetected

# What is known of a gene, of each of its modes, of each of its samples, and of a density's point.
RESULT = record(
    "n", "peaks", "peaks_after", "status", "modes", "n_set_aside", "bimodality_index", "evidence"
)
MODE = record("mean", "size")
MEMBER = record("mode", "nearest_mode", "uncertainty")
POINT = record("x", "density", "height", "is_peak")

STATUSES = (
    "confirmed",
    "not_confirmed",
    "small_cluster",
    "mixture_failed",
    "unimodal",
    "not_expressed",
    "too_few_samples",
    "within_noise",
)
(
    CONFIRMED,
    _NOT_CONFIRMED,
    _SMALL_CLUSTER,
    _MIXTURE_FAILED,
    _UNIMODAL,
    _NOT_EXPRESSED,
    _TOO_FEW_SAMPLES,
    _WITHIN_NOISE,
) = range(len(STATUSES))

# On the log2p1 scale a spike of exact zeros is a mode, not a collapsed component.
_VARIANCE_FLOOR = 0.01
# On that scale, a gene is off below this many reads.
_READS_WHEN_ON = 10


@kernel
def density_points(values: Floats, options: Record, points: Records) -> int:
    """Count the values that are on the scale and, if there are two or more, write the 512 `POINT`s
    of their density."""
    scale = options["use_log"]
    x = present(on_scale(values, options, scale, np.empty(len(values))), np.empty(len(values)))
    if len(x) < 2:
        return len(x)
    limit = detection_limit(values, options, scale)
    curve, start, step = _density(x, limit, options)
    heights = rescaled(curve)
    for i in range(POINTS):
        points[i]["x"] = start + i * step
        points[i]["density"] = curve[i]
        points[i]["height"] = heights[i]
        points[i]["is_peak"] = 0
    for i in _peaks(heights, start, step, limit, options)[0]:
        points[i]["is_peak"] = 1
    return len(x)


@kernel
def density_lists(values: Floats, offsets: Ints, options: Records, points: Records) -> Floats:
    """Run `density_points` on each list, into its row of `points`, and return the counts."""
    sizes = np.empty(len(options))
    for row in range(len(options)):
        items = values[offsets[row] : offsets[row + 1]]
        sizes[row] = density_points(items, options[row], points[row])
    return sizes


@kernel
def stratify_rows(
    values: Floats, options: Record, results: Records, modes: Records, members: Records
) -> None:
    """Screen each gene. `modes` and `members` have the shape of `values`."""
    buffers = np.empty((2, values.shape[1]))
    for row in range(len(results)):
        results[row]["status"] = _stratify(
            values[row], options, buffers, results[row], modes[row], members[row]
        )


@kernel
def stratify_lists(
    values: Floats,
    offsets: Ints,
    options: Records,
    results: Records,
    modes: Records,
    members: Records,
) -> None:
    """Screen each list. `modes` and `members` have the offsets of `values`."""
    buffers = np.empty((2, longest(offsets)))
    for row in range(len(results)):
        items = slice(offsets[row], offsets[row + 1])
        results[row]["status"] = _stratify(
            values[items], options[row], buffers, results[row], modes[items], members[items]
        )


@kernel
def _stratify(
    values: Floats,
    options: Record,
    buffers: Floats,
    result: Record,
    modes: Records,
    members: Records,
) -> int:
    """Screen one gene's linear values, and return the code of its status.

    `result` is filled in as far as the gene gets. A confirmed gene also has its modes written at
    the start of `modes`, and each sample's in `members`.
    """
    scale = options["use_log"]
    is_log2p1 = scale == LOG2P1
    scaled = on_scale(values, options, scale, buffers[0])
    x = present(scaled, buffers[1])
    n = result["n"] = len(x)
    if n < options["min_sample_size"]:
        return _TOO_FEW_SAMPLES
    # The small term keeps rounding from turning 0.07 * 100 into 8.
    least_size = max(math.ceil(options["min_cluster_size"] * n - 1e-9), 1)
    if is_log2p1 and count_at_least(values, options["expressed_level"]) < least_size:
        return _NOT_EXPRESSED

    # Step a: the density must have two peaks or more.
    limit = detection_limit(values, options, scale)
    curve, start, step = _density(x, limit, options)
    heights = rescaled(curve)
    if not has_dip(heights, options["threshold_up"]):
        result["peaks"] = 1
        return _UNIMODAL
    peaks, valleys = _peaks(heights, start, step, limit, options)
    n_peaks = result["peaks"] = len(peaks)
    if n_peaks < 2:
        return _UNIMODAL

    # Step b: a mixture with one component more must give each peak a large enough cluster.
    order = rising_order(scaled)
    for i in range(n):
        x[i] = scaled[order[i]]
    is_fitted, means, posterior = mixture.fit(x, n_peaks + 1, _VARIANCE_FLOOR if is_log2p1 else 0.0)
    if not is_fitted:
        return _MIXTURE_FAILED
    if is_log2p1:
        posterior = sum_by_peak(posterior, means, valleys, start, step)
    cluster, uncertainty = assign_clusters(posterior, options["max_uncertainty"])
    smallest = keep_largest(cluster, cluster_sizes(cluster, len(posterior)), n_peaks)
    if smallest == 0:
        return _MIXTURE_FAILED
    if smallest < least_size:
        return _SMALL_CLUSTER

    # Step c: the values that were kept must still have two peaks or more.
    kept = x[cluster != SET_ASIDE]
    curve, start, step = _density(kept, limit, options)
    result["peaks_after"] = len(_peaks(rescaled(curve), start, step, limit, options)[0])
    if result["peaks_after"] < 2:
        return _NOT_CONFIRMED

    # Beyond the paper: the modes must fit better than noise would make them.
    mode = number_modes(cluster)
    nearest = nearest_modes(x, mode)
    result["evidence"] = _evidence(values, options, cluster_sizes(nearest, n_peaks))
    if options["min_evidence"] > 0 and not result["evidence"] >= options["min_evidence"]:
        return _WITHIN_NOISE

    result["modes"] = n_peaks
    result["n_set_aside"] = n - len(kept)
    result["bimodality_index"] = describe_modes(x, mode, modes[:n_peaks])
    for i in range(len(members)):
        members[i]["mode"] = members[i]["uncertainty"] = math.nan
        members[i]["nearest_mode"] = math.nan if math.isnan(values[i]) else 1
    for i in range(n):
        members[order[i]]["mode"] = math.nan if mode[i] == SET_ASIDE else mode[i] + 1
        members[order[i]]["nearest_mode"] = nearest[i] + 1
        members[order[i]]["uncertainty"] = uncertainty[i]
    return CONFIRMED


@kernel
def _density(x: Floats, limit: DetectionLimit, options: Record) -> tuple[Floats, float, float]:
    """The `density` of x, once its undetected values are spread. Overwrites x."""
    spread_undetected(x, limit, options)
    return density(x)


@kernel
def _peaks(
    heights: Floats, start: float, step: float, limit: DetectionLimit, options: Record
) -> tuple[Ints, Ints]:
    """The peaks and valleys of `find_peaks`.

    On the log2p1 scale, the peaks below the expressed level or 10 reads are merged into one: "off".
    """
    peaks, valleys = find_peaks(heights, options)
    if options["use_log"] == LOG2P1:
        level = options["expressed_level"]
        _, read = limit
        if _READS_WHEN_ON * read > level:
            level = _READS_WHEN_ON * read
        off_below = log2_value(level, options["pseudocount"])
        while len(peaks) > 1 and start + peaks[1] * step < off_below:
            peaks[1] = peaks[0] if heights[peaks[0]] > heights[peaks[1]] else peaks[1]
            peaks, valleys = peaks[1:], valleys[1:]
    return peaks, valleys


@kernel
def _evidence(values: Floats, options: Record, mode_sizes: Ints) -> float:
    """The `evidence` that a gene's linear values have modes of these sizes.

    An amount is judged on the log scale, where one mode is seldom very skewed. Any values that the
    screen left out join the lowest mode.
    """
    scale = float(LOG2P1) if options["is_amount"] else options["use_log"]
    x = present(on_scale(values, options, scale, np.empty(len(values))), np.empty(len(values)))
    spread_undetected(x, detection_limit(values, options, scale), options)
    mode_sizes[0] = len(x)
    for size in mode_sizes[1:]:
        mode_sizes[0] -= size
    order = rising_order(x)
    rising = np.empty(len(x))
    for i in range(len(x)):
        rising[i] = x[order[i]]
    return evidence(rising, mode_sizes)
