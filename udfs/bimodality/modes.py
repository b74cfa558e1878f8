"""From a mixture's posterior probabilities to each value's mode. The values are in rising order."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Records
from comi_sql.numerics.compiler import kernel

# The cluster or mode of a value that belongs to none.
SET_ASIDE = -1


@kernel
def sum_by_peak(
    posterior: Floats, means: Floats, valleys: Ints, start: float, step: float
) -> Floats:
    """Peaks by values: the posteriors summed over the components whose means lie under each peak.

    `valleys` are points of the density's grid, which begins at `start`.
    """
    sums = np.zeros((len(valleys), posterior.shape[1]))
    for component in range(len(means)):
        peak = 0
        while peak < len(valleys) - 1 and means[component] > start + valleys[peak] * step:
            peak += 1
        for i in range(posterior.shape[1]):
            sums[peak, i] += posterior[component, i]
    return sums


@kernel
def assign_clusters(posterior: Floats, max_uncertainty: float) -> tuple[Ints, Floats]:
    """Each value's likeliest cluster, and its uncertainty, which is 1 less that probability.

    A cluster keeps only its longest run of values (the last, on a tie), less the uncertain ones.
    """
    n_clusters, n = posterior.shape
    cluster = np.zeros(n, np.int64)
    uncertainty = np.empty(n)
    run_start = np.zeros(n_clusters, np.int64)
    run_end = np.zeros(n_clusters, np.int64)
    start = 0
    for i in range(n):
        best = 0
        for c in range(1, n_clusters):
            best = c if posterior[c, i] > posterior[best, i] else best
        cluster[i] = best
        uncertainty[i] = max(1 - posterior[best, i], 0.0)
        start = start if i > 0 and cluster[i - 1] == best else i
        if i + 1 - start >= run_end[best] - run_start[best]:
            run_start[best] = start
            run_end[best] = i + 1
    for i in range(n):
        is_in_run = run_start[cluster[i]] <= i < run_end[cluster[i]]
        if not is_in_run or uncertainty[i] >= max_uncertainty:
            cluster[i] = SET_ASIDE
    return cluster, uncertainty


@kernel
def cluster_sizes(cluster: Ints, n_clusters: int) -> Ints:
    sizes = np.zeros(n_clusters, np.int64)
    for c in cluster:
        if c != SET_ASIDE:
            sizes[c] += 1
    return sizes


@kernel
def keep_largest(cluster: Ints, sizes: Ints, n_kept: int) -> int:
    """Set the smallest cluster aside, if there is one more than `n_kept`.

    Returns the size of the smallest that is kept, or 0 if any cluster is empty.
    """
    smallest = len(sizes) - 1
    for c in range(len(sizes)):
        smallest = c if sizes[c] <= sizes[smallest] else smallest
    if len(sizes) == n_kept or sizes[smallest] == 0:
        return int(sizes[smallest])
    for i in range(len(cluster)):
        if cluster[i] == smallest:
            cluster[i] = SET_ASIDE
    least = len(cluster)
    for c in range(len(sizes)):
        least = least if c == smallest else min(least, sizes[c])
    return least


@kernel
def number_modes(cluster: Ints) -> Ints:
    """Each value's mode, which numbers the clusters from 0 by rising mean."""
    mode = cluster.copy()
    number = -1
    current = SET_ASIDE
    for i in range(len(cluster)):
        if cluster[i] != SET_ASIDE:
            number += cluster[i] != current
            mode[i] = number
            current = cluster[i]
    return mode


@kernel
def nearest_modes(x: Floats, mode: Ints) -> Ints:
    """For each value, the mode of the closest value that was not set aside."""
    nearest = np.zeros(len(x), np.int64)
    last = -1
    for i in range(len(x)):
        if mode[i] != SET_ASIDE:
            for j in range(last + 1, i + 1):
                is_nearer_last = last >= 0 and x[j] - x[last] < x[i] - x[j]
                nearest[j] = mode[last] if is_nearer_last else mode[i]
            last = i
    nearest[last:] = mode[last]
    return nearest


@kernel
def describe_modes(x: Floats, mode: Ints, modes: Records) -> float:
    """Fill in the modes' means and sizes, and return the bimodality index of the two largest.

    The index is sqrt(p (1 - p)) |mean difference| / pooled SD: Wang et al., Cancer Inform. 2009.
    """
    sizes = cluster_sizes(mode, len(modes))
    means = np.zeros(len(modes))
    squares = np.zeros(len(modes))
    for i in range(len(x)):
        if mode[i] != SET_ASIDE:
            means[mode[i]] += x[i] / sizes[mode[i]]
    for i in range(len(x)):
        if mode[i] != SET_ASIDE:
            squares[mode[i]] += (x[i] - means[mode[i]]) ** 2

    a, b = 0, 1  # The two largest so far.
    for m in range(len(modes)):
        modes[m]["mean"] = means[m]
        modes[m]["size"] = sizes[m]
        if m > 1 and sizes[m] > min(sizes[a], sizes[b]):
            a = a if sizes[a] >= sizes[b] else b
            b = m
    n = sizes[a] + sizes[b]
    pooled_sd = math.sqrt((squares[a] + squares[b]) / n)
    return float(math.sqrt(sizes[a] * sizes[b]) / n * abs(means[a] - means[b]) / pooled_sd)
