"""Discretization and consensus mutual information.

Huang et al., BMC Bioinformatics 2022, doi:10.1186/s12859-022-04682-2, equations 1 to 4.
`target` is 1 for a tumor (or other target) sample, 0 for a control and NaN for neither.
"""

import math

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Floats, Ints, Records, record
from comi_sql.numerics.compiler import inline, kernel
from comi_sql.numerics.vectors import group_means, mean_and_sd, rising_order

SCORE = record(
    "n_control", "n_target", "s_mi", "s_dist", "comi", "comi_normalized", "log2_fc", "status"
)
STATUSES = ("ok", "too_few_samples")
_OK, _TOO_FEW_SAMPLES = range(len(STATUSES))
_SYMBOLS = 7
_TARGET = 1 << 32

Weights = NDArray[np.int32]


@kernel
def sd_rows(values: Floats, offsets: Ints) -> Floats:
    sds = np.empty(len(offsets) - 1)
    for row in range(len(sds)):
        sds[row] = mean_and_sd(values[offsets[row] : offsets[row + 1]])[1]
    return sds


@kernel
def symbol_rows(
    values: Floats, offsets: Ints, targets: Floats, starts: Ints, sigma: Floats
) -> Floats:
    """Each value's symbol, 0 to 6; NaN where it is missing or a group has no value."""
    symbols = np.full(len(values), math.nan)
    for row in range(len(sigma)):
        x, target = values[offsets[row] : offsets[row + 1]], targets[starts[row] :]
        _, _, control_mean, target_mean = group_means(x, target)
        centre = (control_mean + target_mean) / 2
        for i in range(len(x)):
            if not math.isnan(x[i] + target[i] + centre):
                symbols[offsets[row] + i] = _symbol(x[i], centre, sigma[row])
    return symbols


@kernel
def score_rows(
    values: Floats, offsets: Ints, targets: Floats, starts: Ints, sigma: Floats, out: Records
) -> None:
    """CoMI = I(symbol; group) in bits, times |mean control symbol - mean target symbol|."""
    counts, levels = np.empty((2, _SYMBOLS)), np.empty(_SYMBOLS - 1)
    for row in range(len(out)):
        x, target = values[offsets[row] : offsets[row + 1]], targets[starts[row] :]
        n_control, n_target, control_mean, target_mean = group_means(x, target)
        for cut in range(len(levels)):
            levels[cut] = _cut(cut, (control_mean + target_mean) / 2, sigma[row])
        _count_symbols(x, target, levels, n_control, n_target, counts)
        _write_score(out[row], counts, n_control, n_target, target_mean - control_mean)


@kernel
def _write_score(
    score: Records, counts: Floats, n_control: float, n_target: float, log2_fc: float
) -> None:
    score["n_control"], score["n_target"] = n_control, n_target
    if n_control == 0 or n_target == 0:
        score["status"] = _TOO_FEW_SAMPLES
        return
    n = n_control + n_target
    entropy = _bits(n_control / n, n, n_control) + _bits(n_target / n, n, n_target)
    score["s_mi"], score["s_dist"] = _factors(counts, n_control, n_target)
    score["comi"] = score["s_mi"] * abs(score["s_dist"])
    score["comi_normalized"] = score["comi"] / entropy
    score["log2_fc"] = log2_fc
    score["status"] = _OK


@kernel
def reweighted_rows(
    values: Floats,
    offsets: Ints,
    targets: Weights,
    controls: Weights,
    sigma: Floats,
    out: Floats,
) -> None:
    """Each gene's CoMI under many weightings of the samples, as permutations and bootstraps give.

    `targets[i, b]` is how many times sample i counts as a target in weighting b. Running totals
    over the sorted values give the weight under any cut by one binary search.
    """
    samples, weightings = targets.shape
    below = np.zeros((2, samples + 1, weightings), np.int32)
    sums, counts = np.empty((2, weightings)), np.empty((2, _SYMBOLS))
    ordered = np.empty(samples)
    for row in range(len(out)):
        x = values[offsets[row] : offsets[row + 1]]
        order = rising_order(x)
        n = len(order)
        sums[:] = 0
        for i in range(n):
            ordered[i] = x[order[i]]
            step = ordered[i] - ordered[0]
            _accumulate(controls[order[i]], step, below[0, i], below[0, i + 1], sums[0])
            _accumulate(targets[order[i]], step, below[1, i], below[1, i + 1], sums[1])
        for b in range(weightings):
            n_control, n_target = float(below[0, n, b]), float(below[1, n, b])
            if n_control == 0 or n_target == 0:
                out[row, b] = math.nan
                continue
            centre = ordered[0] + (sums[0, b] / n_control + sums[1, b] / n_target) / 2
            start = 0
            for symbol in range(_SYMBOLS):
                level = _cut(symbol, centre, sigma[row]) if symbol < _SYMBOLS - 1 else math.inf
                end = _count_up_to(ordered[:n], level)
                for side in range(2):
                    counts[side, symbol] = below[side, end, b] - below[side, start, b]
                start = end
            s_mi, s_dist = _factors(counts, n_control, n_target)
            out[row, b] = s_mi * abs(s_dist)


@inline
def _accumulate(weights: Weights, x: float, before: Weights, after: Weights, sums: Floats) -> None:
    for b in range(len(weights)):
        after[b] = before[b] + weights[b]
    for b in range(len(weights)):
        sums[b] += x * weights[b]


@inline
def _count_up_to(ordered: Floats, level: float) -> int:
    start, size = np.uint64(0), np.uint64(len(ordered))
    while size > 1:
        half = size >> np.uint64(1)
        start += half if ordered[start + half] <= level else np.uint64(0)
        size -= half
    return int(np.int64(start)) + int(ordered[start] <= level)


@inline
def _factors(counts: Floats, n_control: float, n_target: float) -> tuple[float, float]:
    """s_mi and s_dist, from each group's count of each symbol."""
    n = n_control + n_target
    information = control_total = target_total = 0.0
    for symbol in range(_SYMBOLS):
        a, b = counts[0, symbol], counts[1, symbol]
        information += _bits(a / n, a * n, (a + b) * n_control)
        information += _bits(b / n, b * n, (a + b) * n_target)
        control_total += symbol * a
        target_total += symbol * b
    return max(information, 0.0), control_total / n_control - target_total / n_target


@inline
def _symbol(x: float, centre: float, sigma: float) -> int:
    """How many of the six cuts, at centre -2.5 to +2.5 sigma, the value exceeds."""
    symbol = 0
    for cut in range(_SYMBOLS - 1):
        symbol += x > _cut(cut, centre, sigma)
    return symbol


@inline
def _cut(cut: int, centre: float, sigma: float) -> float:
    return centre + (cut - 2.5) * sigma


@inline
def _bits(weight: float, numerator: float, denominator: float) -> float:
    return weight * math.log2(numerator / denominator) if weight > 0 else 0.0


@kernel
def _count_symbols(
    x: Floats,
    target: Floats,
    levels: Floats,
    n_control: float,
    n_target: float,
    counts: Floats,
) -> None:
    """Split each group's count, held at symbol 0, at one cut after another."""
    counts[0, 0], counts[1, 0] = n_control, n_target
    for cut, above in enumerate(_count_above_cuts(x, target, levels)):
        targets, controls = divmod(above, _TARGET)
        counts[0, cut] -= controls
        counts[1, cut] -= targets
        counts[0, cut + 1], counts[1, cut + 1] = controls, targets


@kernel
def _count_above_cuts(x: Floats, target: Floats, levels: Floats) -> tuple[int, ...]:
    """For each cut, the controls above it plus `_TARGET` times the targets: all in one pass."""
    a = b = c = d = e = f = 0
    for i in range(len(x)):
        weight = (1 if target[i] == 0 else 0) + (_TARGET if target[i] == 1 else 0)
        a += weight if x[i] > levels[0] else 0
        b += weight if x[i] > levels[1] else 0
        c += weight if x[i] > levels[2] else 0
        d += weight if x[i] > levels[3] else 0
        e += weight if x[i] > levels[4] else 0
        f += weight if x[i] > levels[5] else 0
    return a, b, c, d, e, f
