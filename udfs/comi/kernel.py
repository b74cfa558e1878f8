"""Discretization and consensus mutual information (CoMI).

Huang et al., BMC Bioinformatics 2022, doi:10.1186/s12859-022-04682-2, equations 1 to 4. A gene's
log2 values are cut into seven symbols, sigma wide, about the midpoint of the two groups' means.

`is_target` is 1 for a tumor (or other target) sample, 0 for a control and NaN for neither. A
`*_rows` kernel takes genes by samples. A `*_lists` kernel takes users' lists of any lengths, where
list i is `values[offsets[i]:offsets[i + 1]]`.
"""

import math

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import inline, kernel
from comi_sql.numerics.vectors import group_means, mean_and_sd, rising_order

SCORE = record(
    "n_control", "n_target", "s_mi", "s_dist", "comi", "comi_normalized", "log2_fc", "status"
)
STATUSES = ("ok", "too_few_samples")
_OK, _TOO_FEW_SAMPLES = range(len(STATUSES))
_SYMBOLS = 7
# One integer counts both groups: a control adds 1, and a target this.
_ONE_TARGET = 1 << 32

Weights = NDArray[np.int32]


@kernel
def sd_rows(values: Floats) -> Floats:
    """Each gene's SD, over the samples that have a value."""
    sds = np.empty(len(values))
    for row in range(len(values)):
        sds[row] = mean_and_sd(values[row])[1]
    return sds


@kernel
def symbol_rows(values: Floats, is_target: Floats, sigma: float) -> Floats:
    symbols = np.empty(values.shape)
    for row in range(len(values)):
        _discretize(values[row], is_target, sigma, symbols[row])
    return symbols


@kernel
def symbol_lists(values: Floats, offsets: Ints, is_target: Floats, sigmas: Floats) -> Floats:
    symbols = np.empty(len(values))
    for row in range(len(sigmas)):
        items = slice(offsets[row], offsets[row + 1])
        _discretize(values[items], is_target[items], sigmas[row], symbols[items])
    return symbols


@kernel
def _discretize(x: Floats, is_target: Floats, sigma: float, symbols: Floats) -> None:
    """Write each value's symbol, 0 to 6, or NaN where it is missing or a group has no value."""
    _, _, control_mean, target_mean = group_means(x, is_target)
    centre = (control_mean + target_mean) / 2
    for i in range(len(x)):
        is_missing = math.isnan(x[i] + is_target[i] + centre)
        symbols[i] = math.nan if is_missing else _symbol(x[i], centre, sigma)


@kernel
def score_rows(values: Floats, is_target: Floats, sigma: float, out: Records) -> None:
    counts = np.empty((2, _SYMBOLS))
    for row in range(len(out)):
        _score(values[row], is_target, sigma, counts, out[row])


@kernel
def score_lists(
    values: Floats, offsets: Ints, is_target: Floats, sigmas: Floats, out: Records
) -> None:
    counts = np.empty((2, _SYMBOLS))
    for row in range(len(out)):
        items = slice(offsets[row], offsets[row + 1])
        _score(values[items], is_target[items], sigmas[row], counts, out[row])


@kernel
def _score(x: Floats, is_target: Floats, sigma: float, counts: Floats, score: Record) -> None:
    """Write one gene's `SCORE`. `counts` is room for groups by symbols.

    CoMI = I(symbol; group) in bits, times |mean control symbol - mean target symbol|.
    """
    n_control, n_target, control_mean, target_mean = group_means(x, is_target)
    score["n_control"] = n_control
    score["n_target"] = n_target
    if n_control == 0 or n_target == 0:
        score["status"] = _TOO_FEW_SAMPLES
        return

    # Each group starts at symbol 0, and one cut after another moves those above it up.
    counts[0, 0] = n_control
    counts[1, 0] = n_target
    centre = (control_mean + target_mean) / 2
    for cut, above in enumerate(_count_above_cuts(x, is_target, centre, sigma)):
        targets, controls = divmod(above, _ONE_TARGET)
        counts[0, cut] -= controls
        counts[1, cut] -= targets
        counts[0, cut + 1] = controls
        counts[1, cut + 1] = targets

    n = n_control + n_target
    entropy = _bits(n_control / n, n, n_control) + _bits(n_target / n, n, n_target)
    score["s_mi"], score["s_dist"] = _factors(counts, n_control, n_target)
    score["comi"] = score["s_mi"] * abs(score["s_dist"])
    score["comi_normalized"] = score["comi"] / entropy
    score["log2_fc"] = target_mean - control_mean
    score["status"] = _OK


@kernel
def _count_above_cuts(x: Floats, is_target: Floats, centre: float, sigma: float) -> tuple[int, ...]:
    """For each cut, the controls above it plus `_ONE_TARGET` times the targets, in one pass."""
    a = b = c = d = e = f = 0
    for i in range(len(x)):
        weight = (1 if is_target[i] == 0 else 0) + (_ONE_TARGET if is_target[i] == 1 else 0)
        a += weight if x[i] > _cut(0, centre, sigma) else 0
        b += weight if x[i] > _cut(1, centre, sigma) else 0
        c += weight if x[i] > _cut(2, centre, sigma) else 0
        d += weight if x[i] > _cut(3, centre, sigma) else 0
        e += weight if x[i] > _cut(4, centre, sigma) else 0
        f += weight if x[i] > _cut(5, centre, sigma) else 0
    return a, b, c, d, e, f


@kernel
def reweighted_rows(values: Floats, targets: Weights, controls: Weights, sigma: float) -> Floats:
    """Genes by weightings: CoMI as each permutation or bootstrap resample weighs the samples.

    `targets[i, b]` is how many times sample i counts as a target in weighting b, and `controls` is
    alike. Running totals over the sorted values give the weight under any cut by one binary search.
    """
    n_samples, n_weightings = targets.shape
    scores = np.empty((len(values), n_weightings))
    below = np.zeros((2, n_samples + 1, n_weightings), np.int32)
    sums = np.empty((2, n_weightings))
    counts = np.empty((2, _SYMBOLS))
    ordered = np.empty(n_samples)
    for row in range(len(values)):
        x = values[row]
        order = rising_order(x)
        n = len(order)
        sums[:] = 0
        for i in range(n):
            ordered[i] = x[order[i]]
            above_least = ordered[i] - ordered[0]
            _accumulate(controls[order[i]], above_least, below[0, i], below[0, i + 1], sums[0])
            _accumulate(targets[order[i]], above_least, below[1, i], below[1, i + 1], sums[1])
        for b in range(n_weightings):
            n_control = float(below[0, n, b])
            n_target = float(below[1, n, b])
            if n_control == 0 or n_target == 0:
                scores[row, b] = math.nan
                continue
            centre = ordered[0] + (sums[0, b] / n_control + sums[1, b] / n_target) / 2
            start = 0
            for symbol in range(_SYMBOLS):
                level = _cut(symbol, centre, sigma) if symbol < _SYMBOLS - 1 else math.inf
                end = _count_up_to(ordered[:n], level)
                for group in range(2):
                    counts[group, symbol] = below[group, end, b] - below[group, start, b]
                start = end
            s_mi, s_dist = _factors(counts, n_control, n_target)
            scores[row, b] = s_mi * abs(s_dist)
    return scores


@inline
def _accumulate(weights: Weights, x: float, before: Weights, after: Weights, sums: Floats) -> None:
    """Add one sample to each weighting's running total of weights, and to its weighted sum."""
    for b in range(len(weights)):
        after[b] = before[b] + weights[b]
    for b in range(len(weights)):
        sums[b] += x * weights[b]


@inline
def _count_up_to(ordered: Floats, level: float) -> int:
    """How many of the sorted values do not exceed the level, by a binary search with no branch."""
    start = np.uint64(0)
    size = np.uint64(len(ordered))
    while size > 1:
        half = size >> np.uint64(1)
        start += half if ordered[start + half] <= level else np.uint64(0)
        size -= half
    return int(np.int64(start)) + int(ordered[start] <= level)


@inline
def _factors(counts: Floats, n_control: float, n_target: float) -> tuple[float, float]:
    """CoMI's factors s_mi and s_dist, from each group's count of each symbol."""
    n = n_control + n_target
    information = control_total = target_total = 0.0
    for symbol in range(_SYMBOLS):
        controls = counts[0, symbol]
        targets = counts[1, symbol]
        information += _bits(controls / n, controls * n, (controls + targets) * n_control)
        information += _bits(targets / n, targets * n, (controls + targets) * n_target)
        control_total += symbol * controls
        target_total += symbol * targets
    return max(information, 0.0), control_total / n_control - target_total / n_target


@inline
def _symbol(x: float, centre: float, sigma: float) -> int:
    """How many of the six cuts the value exceeds."""
    symbol = 0
    for cut in range(_SYMBOLS - 1):
        symbol += x > _cut(cut, centre, sigma)
    return symbol


@inline
def _cut(cut: int, centre: float, sigma: float) -> float:
    """The six cuts run from 2.5 sigma under the centre to 2.5 sigma above it."""
    return centre + (cut - 2.5) * sigma


@inline
def _bits(weight: float, numerator: float, denominator: float) -> float:
    """One term of an entropy or a mutual information, where 0 log 0 is 0."""
    return weight * math.log2(numerator / denominator) if weight > 0 else 0.0
