"""From a gene's values to its modes: peaks, mixture, confirmation.

Justino et al., Genet. Mol. Biol. 2021, doi:10.1590/1678-4685-GMB-2021-0109, steps a to c.
docs/methods.md says how the `log2p1` scale departs from the paper.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import inline, kernel
from comi_sql.numerics.elementary import log2
from comi_sql.numerics.vectors import (
    count_at_least,
    count_non_missing,
    longest,
    present,
    rising_order,
    smallest_at_least,
)

from . import mixture
from .evidence import evidence
from .peaks import POINTS, density, find_peaks, has_dip, rescaled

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

# The places of `use_log` among the scales, from 1.
_NONE, LOG2, LOG10, LOG2P1 = range(1, 5)

# On the log2p1 scale a spike of exact zeros is a mode, not a collapsed component.
_VARIANCE_FLOOR = 0.01
_SET_ASIDE = -1
# In doublings: how far below one read the undetected values are taken to reach, at least and most.
_BAND, _WIDEST_PILE = 2.0, 8.0
_READS = 10
_ROUNDING, _TINY = 1 + 1e-6, 1e-12

Undetected = tuple[float, float]


@kernel
def density_rows(values: Floats, offsets: Ints, options: Records, points: Records) -> Floats:
    """Write 512 `points` for each row with two values or more, and return the rows' sizes."""
    scaled, buffer = np.empty(longest(offsets)), np.empty(longest(offsets))
    sizes = np.empty(len(options))
    for row in range(len(options)):
        own = values[offsets[row] : offsets[row + 1]]
        x, undetected = (
            present(_on_scale(own, options[row], options[row]["use_log"], scaled), buffer),
            _undetected(own, options[row], options[row]["use_log"]),
        )
        sizes[row] = len(x)
        if len(x) < 2:
            continue
        curve, start, step = _density(x, undetected, options[row])
        heights = rescaled(curve)
        for i in range(POINTS):
            point = points[row * POINTS + i]
            point["x"], point["density"] = start + i * step, curve[i]
            point["height"], point["is_peak"] = heights[i], 0
        for i in _peaks(heights, start, step, undetected, options[row])[0]:
            points[row * POINTS + i]["is_peak"] = 1
    return sizes


@kernel
def stratify_rows(
    values: Floats,
    offsets: Ints,
    options: Records,
    out: Records,
    modes: Records,
    members: Records,
) -> None:
    """Screen each row. A confirmed one also gets `modes` and `members`, from its own offset."""
    scaled, buffer = np.empty(longest(offsets)), np.empty(longest(offsets))
    for row in range(len(out)):
        start, end = offsets[row], offsets[row + 1]
        out[row]["status"] = _stratify(
            values[start:end],
            options[row],
            scaled,
            buffer,
            out[row],
            modes[start:end],
            members[start:end],
        )


@kernel
def _on_scale(values: Floats, options: Record, scale: float, buffer: Floats) -> Floats:
    """The values on one of the scales, with NaN for those left out."""
    x = buffer[: len(values)]
    if scale == LOG2P1:
        pseudocount = options["pseudocount"]
        for i in range(len(x)):
            x[i] = _log2_value(values[i], pseudocount)
        return x
    floor = options["min_expression"]
    for i in range(len(x)):
        x[i] = math.nan if values[i] < floor else values[i]
    if scale != _NONE:
        factor = math.log10(2) if scale == LOG10 else 1.0
        for i in range(len(x)):
            x[i] = factor * log2(x[i])
    return x


@inline
def _log2_value(value: float, pseudocount: float) -> float:
    return log2(value * (1 / pseudocount) + 1 if pseudocount > 0 else value)


@kernel
def _undetected(values: Floats, options: Record, scale: float) -> Undetected:
    """On the log scale, a gene's floor and how far above it one read lies. NaN if none is there.

    One read is the least value seen, unless that is more than a read can be worth. Then the gap
    is real, and the read is 0. A negative floor stands for the gene's own least value, if shared.
    """
    floor, is_own = options["floor"], options["floor"] < 0
    if scale != LOG2P1 or math.isnan(floor):
        return math.nan, math.nan
    if is_own:
        floor = smallest_at_least(values, -math.inf)
    above, known = floor * _ROUNDING + _TINY, count_non_missing(values)
    if known - count_at_least(values, above) < 1 + is_own:
        return math.nan, math.nan
    least = smallest_at_least(values, above)
    is_a_read = least < math.inf if is_own else least - floor <= options["coarsest"]
    return floor, least - floor if is_a_read else 0.0


@kernel
def _density(x: Floats, undetected: Undetected, options: Record) -> tuple[Floats, float, float]:
    """The density once the undetected values are spread. Overwrites x."""
    _spread_undetected(x, undetected, options)
    return density(x)


@kernel
def _spread_undetected(x: Floats, undetected: Undetected, options: Record) -> None:
    """Spread the pile at the floor, in place, over the values that it stands for.

    Those are all below one read. Left as a pile, it would be cut off from the rest by a gap that
    the logarithm made, where no value could have fallen.
    """
    (floor, read), pseudocount = undetected, options["pseudocount"]
    if not math.isnan(read):
        # The lone reads go with it, since the gap between one read and two is as empty.
        bound = _log2_value(floor * _ROUNDING + 1.5 * read, pseudocount) + _TINY
        top = bound if read else _log2_value(max(options["expressed_level"], floor), pseudocount)
        count, placed = len(x) - count_at_least(x, bound), 0
        width = _pile_width(x, count, max(top, bound))
        for i in range(len(x)):
            if x[i] < bound:
                x[i], placed = top - width * (placed + 0.5) / count, placed + 1


@kernel
def _pile_width(x: Floats, count: int, top: float) -> float:
    """Where the other values run down into the pile, it is their tail, and no denser than they."""
    first, second = count_at_least(x, top + _BAND), count_at_least(x, top + 2 * _BAND)
    width = _BAND * count / min(len(x) - count - first, first - second)
    return width if _BAND < width <= _WIDEST_PILE else _BAND


@kernel
def _peaks(
    heights: Floats, start: float, step: float, undetected: Undetected, options: Record
) -> tuple[Ints, Ints]:
    """On the log scale, the peaks below the expressed level or 10 reads are one mode, "off"."""
    peaks, valleys = find_peaks(heights, options)
    if options["use_log"] == LOG2P1:
        level, read = options["expressed_level"], undetected[1]
        level = _log2_value(
            _READS * read if _READS * read > level else level, options["pseudocount"]
        )
        while len(peaks) > 1 and start + peaks[1] * step < level:
            peaks[1] = peaks[0] if heights[peaks[0]] > heights[peaks[1]] else peaks[1]
            peaks, valleys = peaks[1:], valleys[1:]
    return peaks, valleys


@kernel
def _stratify(
    values: Floats,
    options: Record,
    scaled: Floats,
    buffer: Floats,
    result: Record,
    modes: Records,
    members: Records,
) -> int:
    by_peak = options["use_log"] == LOG2P1
    scaled = _on_scale(values, options, options["use_log"], scaled)
    x = present(scaled, buffer)
    n = result["n"] = len(x)
    if n < options["min_sample_size"]:
        return _TOO_FEW_SAMPLES
    # The small term keeps rounding from turning 0.07 * 100 into 8.
    least_size = max(math.ceil(options["min_cluster_size"] * n - 1e-9), 1)
    if by_peak and count_at_least(values, options["expressed_level"]) < least_size:
        return _NOT_EXPRESSED

    undetected = _undetected(values, options, options["use_log"])
    curve, start, step = _density(x, undetected, options)
    heights = rescaled(curve)
    if not has_dip(heights, options["threshold_up"]):
        result["peaks"] = 1
        return _UNIMODAL
    peaks, valleys = _peaks(heights, start, step, undetected, options)
    k = result["peaks"] = len(peaks)
    if k < 2:
        return _UNIMODAL

    order = rising_order(scaled)
    for i in range(n):
        x[i] = scaled[order[i]]
    fitted, means, posterior = mixture.fit(x, k + 1, _VARIANCE_FLOOR if by_peak else 0.0)
    if not fitted:
        return _MIXTURE_FAILED
    if by_peak:
        posterior = _sum_by_peak(posterior, means, valleys, start, step)

    cluster, uncertainty = _assign(posterior, options["max_uncertainty"])
    sizes = _sizes(cluster, len(posterior))
    smallest = _keep_largest(cluster, sizes, k)
    if smallest == 0:
        return _MIXTURE_FAILED
    if smallest < least_size:
        return _SMALL_CLUSTER

    kept = x[cluster != _SET_ASIDE]
    curve, start, step = _density(kept, undetected, options)
    result["peaks_after"] = len(_peaks(rescaled(curve), start, step, undetected, options)[0])
    if result["peaks_after"] < 2:
        return _NOT_CONFIRMED

    mode = _number_modes(cluster)
    nearest = _nearest_modes(x, mode)
    result["evidence"] = _evidence(values, options, _sizes(nearest, k))
    if options["min_evidence"] > 0 and not result["evidence"] >= options["min_evidence"]:
        return _WITHIN_NOISE

    result["modes"], result["n_set_aside"] = k, n - len(kept)
    result["bimodality_index"] = _describe_modes(x, mode, modes[:k])
    for i in range(len(members)):
        members[i]["mode"] = members[i]["uncertainty"] = math.nan
        members[i]["nearest_mode"] = math.nan if math.isnan(values[i]) else 1
    for i in range(n):
        members[order[i]]["mode"] = math.nan if mode[i] == _SET_ASIDE else mode[i] + 1
        members[order[i]]["nearest_mode"] = nearest[i] + 1
        members[order[i]]["uncertainty"] = uncertainty[i]
    return CONFIRMED


@kernel
def _evidence(values: Floats, options: Record, mode_sizes: Ints) -> float:
    """The `evidence` for modes of these sizes. That of an amount is weighed on the log scale, where
    one mode is seldom very skewed. Any values that the screen left out join the lowest mode."""
    scale = float(LOG2P1) if options["is_amount"] else options["use_log"]
    x = present(_on_scale(values, options, scale, np.empty(len(values))), np.empty(len(values)))
    _spread_undetected(x, _undetected(values, options, scale), options)
    order, rising = rising_order(x), np.empty(len(x))
    mode_sizes[0] = len(x)
    for size in mode_sizes[1:]:
        mode_sizes[0] -= size
    for i in range(len(x)):
        rising[i] = x[order[i]]
    return evidence(rising, mode_sizes)


@kernel
def _sum_by_peak(
    posterior: Floats, means: Floats, valleys: Ints, start: float, step: float
) -> Floats:
    """Give each component to the peak on whose side of the valleys its mean lies."""
    sums = np.zeros((len(valleys), posterior.shape[1]))
    for c in range(len(means)):
        peak = 0
        while peak < len(valleys) - 1 and means[c] > start + valleys[peak] * step:
            peak += 1
        for i in range(posterior.shape[1]):
            sums[peak, i] += posterior[c, i]
    return sums


@kernel
def _assign(posterior: Floats, max_uncertainty: float) -> tuple[Ints, Floats]:
    """Each sorted value's likeliest cluster, and its uncertainty.

    A cluster keeps only its longest run of values (the last, on a tie), less the uncertain ones.
    """
    clusters, n = posterior.shape
    cluster, uncertainty = np.zeros(n, np.int64), np.empty(n)
    run_start, run_end = np.zeros(clusters, np.int64), np.zeros(clusters, np.int64)
    start = 0
    for i in range(n):
        best = 0
        for c in range(1, clusters):
            best = c if posterior[c, i] > posterior[best, i] else best
        cluster[i], uncertainty[i] = best, max(1 - posterior[best, i], 0.0)
        start = start if i > 0 and cluster[i - 1] == best else i
        if i + 1 - start >= run_end[best] - run_start[best]:
            run_start[best], run_end[best] = start, i + 1
    for i in range(n):
        in_run = run_start[cluster[i]] <= i < run_end[cluster[i]]
        if not in_run or uncertainty[i] >= max_uncertainty:
            cluster[i] = _SET_ASIDE
    return cluster, uncertainty


@kernel
def _sizes(cluster: Ints, clusters: int) -> Ints:
    sizes = np.zeros(clusters, np.int64)
    for c in cluster:
        if c != _SET_ASIDE:
            sizes[c] += 1
    return sizes


@kernel
def _keep_largest(cluster: Ints, sizes: Ints, k: int) -> int:
    """Set aside the smallest of k + 1 clusters. Return the least size kept; 0 if one is empty."""
    smallest = len(sizes) - 1
    for c in range(len(sizes)):
        smallest = c if sizes[c] <= sizes[smallest] else smallest
    if len(sizes) == k or sizes[smallest] == 0:
        return int(sizes[smallest])
    for i in range(len(cluster)):
        if cluster[i] == smallest:
            cluster[i] = _SET_ASIDE
    least = len(cluster)
    for c in range(len(sizes)):
        least = least if c == smallest else min(least, sizes[c])
    return least


@kernel
def _number_modes(cluster: Ints) -> Ints:
    """Number the clusters from 0 by rising mean. Each is one run of the sorted values."""
    mode = cluster.copy()
    number, current = -1, _SET_ASIDE
    for i in range(len(cluster)):
        if cluster[i] != _SET_ASIDE:
            number += cluster[i] != current
            mode[i], current = number, cluster[i]
    return mode


@kernel
def _nearest_modes(x: Floats, mode: Ints) -> Ints:
    """For each sorted value, the mode of the closest value that was not set aside."""
    nearest, last = np.zeros(len(x), np.int64), -1
    for i in range(len(x)):
        if mode[i] != _SET_ASIDE:
            for j in range(last + 1, i + 1):
                is_lower = last >= 0 and x[j] - x[last] < x[i] - x[j]
                nearest[j] = mode[last] if is_lower else mode[i]
            last = i
    nearest[last:] = mode[last]
    return nearest


@kernel
def _describe_modes(x: Floats, mode: Ints, modes: Records) -> float:
    """Fill in the modes' means and sizes, and return the bimodality index of the two largest.

    The index is sqrt(p (1 - p)) |mean difference| / pooled SD: Wang et al., Cancer Inform. 2009.
    """
    sizes, means, squares = _sizes(mode, len(modes)), np.zeros(len(modes)), np.zeros(len(modes))
    for i in range(len(x)):
        if mode[i] != _SET_ASIDE:
            means[mode[i]] += x[i] / sizes[mode[i]]
    for i in range(len(x)):
        if mode[i] != _SET_ASIDE:
            squares[mode[i]] += (x[i] - means[mode[i]]) ** 2
    a, b = 0, 1
    for m in range(len(modes)):
        modes[m]["mean"], modes[m]["size"] = means[m], sizes[m]
        if m > 1 and sizes[m] > min(sizes[a], sizes[b]):
            a, b = (a if sizes[a] >= sizes[b] else b), m
    n = sizes[a] + sizes[b]
    pooled_sd = math.sqrt((squares[a] + squares[b]) / n)
    return float(math.sqrt(sizes[a] * sizes[b]) / n * abs(means[a] - means[b]) / pooled_sd)
