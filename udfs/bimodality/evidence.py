"""How much better a gene's modes fit its values than any one mode does.

Among 20,000 genes with one mode each, a hundred may show two peaks by chance. So the modes that the
screen confirms must also beat, by a likelihood ratio, the best density with one mode: two half
normals or two half exponentials back to back, which can take any skew, and light or heavy tails. A
wide gap between two crowds of values is evidence too.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.vectors import mean_and_sd

from .mixture import log_density, moments, normalise

_ROUNDS = 15
# A mode's variance is drawn towards that of all modes as if by this many values, so that a few
# values which happen to lie close are no evidence.
_PRIOR_VALUES = 12
# What each mode beyond two gains by chance.
_PER_FURTHER_MODE = 8.0


@kernel
def evidence(x: Floats, mode_sizes: Ints) -> float:
    """Twice the log likelihood ratio of the modes against one mode.

    x is sorted, and its modes have these sizes, from the lowest up. Standardises x in place.
    """
    mean, sd = mean_and_sd(x)
    for i in range(len(x)):
        x[i] = (x[i] - mean) / sd
    ratio = 2 * (_mixture_likelihood(x, mode_sizes) - _one_mode_likelihood(x))
    return max(ratio - _PER_FURTHER_MODE * (len(mode_sizes) - 2), _gap_evidence(x, mode_sizes[-1]))


@kernel
def _gap_evidence(x: Floats, highest_size: int) -> float:
    """Twice the log likelihood ratio that the empty gap under the highest mode gives.

    With one mode, a value is as likely to fall in the gap as in the sparser of the two stretches of
    its width beside it.
    """
    first = len(x) - highest_size
    if first < 1:
        return -math.inf
    gap = x[first] - x[first - 1]
    below = above = 0
    for i in range(len(x)):
        below += i < first and x[i] > x[first - 1] - gap
        above += i >= first and x[i] < x[first] + gap
    # Values that tie may be rounded, and then the gap is only a step of their scale.
    is_rounded = x[first - 1] == x[max(first - 2, 0)] or x[first] == x[min(first + 1, len(x) - 1)]
    return -math.inf if is_rounded else 2 * math.log(2) * min(below, above)


@kernel
def _mixture_likelihood(x: Floats, mode_sizes: Ints) -> float:
    """The log likelihood of a mixture with a Gaussian for each mode, after some rounds of EM."""
    n = len(x)
    n_modes = len(mode_sizes)
    posterior = np.zeros((n_modes, n))
    start = 0
    for mode in range(n_modes):
        for i in range(start, start + mode_sizes[mode]):
            posterior[mode, i] = 1.0
        start += mode_sizes[mode]

    sizes = np.empty(n_modes)
    means = np.empty(n_modes)
    variances = np.empty(n_modes)
    likelihood = -math.inf
    for _ in range(_ROUNDS):
        pooled = 1e-6
        for mode in range(n_modes):
            sizes[mode], means[mode], variances[mode] = moments(x, posterior[mode])
            if not sizes[mode] > 1:
                return likelihood
            pooled += sizes[mode] * variances[mode] / n
        for mode in range(n_modes):
            size = sizes[mode]
            variance = (size * variances[mode] + _PRIOR_VALUES * pooled) / (size + _PRIOR_VALUES)
            log_density(x, size / n, means[mode], variance, posterior[mode])
        likelihood = normalise(posterior)
    return likelihood


@kernel
def _one_mode_likelihood(x: Floats) -> float:
    """The log likelihood of the best two-piece normal or Laplace density of the sorted values.

    Each value is tried as the mode. With A and B the sums of |x - mode|^p on each side, the two
    scales together are (p (A^(1/(p+1)) + B^(1/(p+1)))^(p+1) / n)^(1/p).
    """
    n = len(x)
    total = total_squares = 0.0
    for value in x:
        total += value
        total_squares += value * value
    below = below_squares = 0.0
    least_laplace = least_normal = math.inf
    for i in range(n):
        mode = x[i]
        left = i * mode - below
        right = total - below - (n - i) * mode
        left_squares = below_squares - 2 * mode * below + i * mode * mode
        right_squares = total_squares - 2 * mode * total + n * mode * mode - left_squares
        least_laplace = min(least_laplace, math.sqrt(abs(left)) + math.sqrt(abs(right)))
        least_normal = min(least_normal, np.cbrt(abs(left_squares)) + np.cbrt(abs(right_squares)))
        below += mode
        below_squares += mode * mode
    laplace = -math.log(least_laplace**2 / n) - 1
    normal = -math.log(2 * least_normal**3 / n) / 2 - math.lgamma(1.5) - 0.5
    return n * max(laplace, normal)
