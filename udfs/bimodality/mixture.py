"""A one-dimensional Gaussian mixture with unequal variances, fitted by EM."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.elementary import exp, log2
from comi_sql.numerics.vectors import mean_and_sd

_TOLERANCE = 1e-5
_MAX_ITERATIONS = 10_000
_COLLAPSED = 2.0**-52


@kernel
def fit(x: Floats, components: int, variance_floor: float) -> tuple[bool, Floats, Floats]:
    """Whether the fit succeeded, the means, and the posteriors (components by values).

    x is sorted. EM starts from classes cut at equal quantiles, and stops when
    |change in log-likelihood| / (1 + |log-likelihood|) <= 1e-5.
    """
    posterior = _quantile_classes(x, components)
    means = np.empty(components)
    least_variance = _COLLAPSED * mean_and_sd(x)[1] ** 2
    previous = math.inf
    for _ in range(_MAX_ITERATIONS):
        for c in range(components):
            size, means[c], variance = moments(x, posterior[c])
            variance = variance_floor if variance < variance_floor else variance
            if not variance > least_variance:
                return False, means, posterior
            log_density(x, size / len(x), means[c], variance, posterior[c])
        likelihood = normalise(posterior)
        if abs(likelihood - previous) <= _TOLERANCE * (1 + abs(likelihood)):
            return True, means, posterior
        previous = likelihood
    return False, means, posterior


@kernel
def _quantile_classes(x: Floats, components: int) -> Floats:
    """Components by sorted values: 1 where a value is in the class, which quantiles bound."""
    posterior = np.zeros((components, len(x)))
    start = 0
    for c in range(components):
        end = len(x)
        if c < components - 1:
            end = ((len(x) - 1) * (c + 1) + components - 1) // components
            # Values that tie with the cut go above it, unless that would empty this class.
            if x[start] < x[end]:
                while x[end - 1] == x[end]:
                    end -= 1
        for i in range(start, end):
            posterior[c, i] = 1.0
        start = end
    return posterior


@vector_kernel
def moments(x: Floats, weight: Floats) -> tuple[float, float, float]:
    """The sum of the weights, and the weighted mean and variance of x."""
    size = total = squares = 0.0
    for i in range(len(x)):
        size += weight[i]
        total += weight[i] * x[i]
    mean = total / size
    for i in range(len(x)):
        squares += weight[i] * (x[i] - mean) * (x[i] - mean)
    return size, mean, squares / size


@vector_kernel
def log_density(x: Floats, share: float, mean: float, variance: float, out: Floats) -> None:
    """Write the log of a component's share times its normal density, at each x."""
    constant = math.log(share) - 0.5 * math.log(2 * math.pi * variance)
    factor = 0.5 / variance
    for i in range(len(x)):
        out[i] = constant - factor * (x[i] - mean) * (x[i] - mean)


@vector_kernel
def normalise(posterior: Floats) -> float:
    """Turn log densities into posteriors, in place, and return the log-likelihood."""
    components, n = posterior.shape
    largest = posterior[0].copy()
    total = np.zeros(n)
    for c in range(1, components):
        row = posterior[c]
        for i in range(n):
            largest[i] = row[i] if row[i] > largest[i] else largest[i]
    for c in range(components):
        row = posterior[c]
        for i in range(n):
            row[i] = exp(row[i] - largest[i])
            total[i] += row[i]
    for c in range(components):
        row = posterior[c]
        for i in range(n):
            row[i] /= total[i]
    likelihood = 0.0
    for i in range(n):
        likelihood += largest[i] + math.log(2) * log2(total[i])
    return likelihood
