"""Significance analysis of microarrays (SAM): its fudge factor, and d under permuted labels.

Tusher et al., PNAS 2001. A gene's d is its difference over (its standard error + s0).
"""

import functools
import math

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, FLOATS
from comi_sql.design.designs import Design
from comi_sql.design.parameters import PAIRED, SEED
from comi_sql.numerics.arrays import Floats, Ints, Lists, lists_of_matrix, rows_of
from comi_sql.numerics.compiler import kernel, vector_kernel
from comi_sql.numerics.vectors import dot

from ..core.declare import Columns, struct, udf
from ..core.scan import Genes, over_universe, scan_udf
from ..permutation import PERMUTATIONS, permuted_labels
from .welch_copa import differences_and_errors

# With fewer genes, a hundred bins of them are too thin for Tusher's rule.
_LEAST_GENES_FOR_S0 = 500
_NOT_SWAPPED = -1


@udf(DOUBLE, genes=pa.list_(struct(difference=DOUBLE, error=DOUBLE)))
def sam_s0(genes: Lists) -> Floats:
    """The fudge factor of each cohort's list of genes."""
    return np.array([fudge_factor(row["difference"], row["error"]) for row in rows_of(genes)])


@scan_udf(struct(statistic=DOUBLE, null_values=FLOATS))
def scan_permuted_sam(genes: Genes) -> Columns:
    """Each gene's |d|, and its |d| under permuted labels or, in pairs, under random swaps."""
    design = genes.design

    def s0_of_batches(batches: list[Floats]) -> float:
        differences, errors, _ = np.hstack(batches)
        return fudge_factor(differences[errors >= 0], errors[errors >= 0])

    s0 = over_universe(
        design, "s0", lambda batch: differences_and_errors(batch.log2(), design), s0_of_batches
    )
    logs = genes.log2()
    difference, error, _ = differences_and_errors(logs, design)
    null_values = permuted_d_rows(logs, _permutations(design), design.request[PAIRED], s0)
    return {
        "statistic": abs(difference) / np.where(error + s0 > 0, error + s0, np.nan),
        "null_values": lists_of_matrix(null_values),
    }


def fudge_factor(differences: Floats, errors: Floats) -> float:
    """SAM's s0: the percentile of the standard errors at which d's spread depends least on them.

    That is where the MAD of d has the least coefficient of variation over 100 bins of the errors.
    """
    if not (errors > 0).any():
        return np.nan
    if len(errors) < _LEAST_GENES_FOR_S0:
        return float(np.quantile(errors, 0.05))
    order = np.argsort(errors)
    differences, errors = differences[order], errors[order]
    shares = np.linspace(0, 1, 21)
    candidates = np.r_[0, np.quantile(errors, shares[1:])]
    edges = np.searchsorted(errors, np.quantile(errors, np.linspace(0, 1, 101))[1:], side="right")
    mads = []
    for in_bin in np.split(np.arange(len(errors)), np.unique(edges)[:-1]):
        with np.errstate(divide="ignore", invalid="ignore"):
            d = differences[in_bin] / (errors[in_bin] + candidates[:, np.newaxis])
            mads.append(_row_medians(abs(d - _row_medians(d)[:, np.newaxis])))
    with np.errstate(invalid="ignore"):
        variation = np.std(mads, axis=0) / np.mean(mads, axis=0)
    best = np.nan_to_num(variation, nan=np.inf).argmin()
    return float(np.quantile(errors[errors > 0], shares[best]))


def _row_medians(rows: Floats) -> Floats:
    """`np.median` of each row, in a third of its time for rows this short."""
    ordered = np.sort(rows, axis=1)
    n = rows.shape[1]
    medians = (ordered[:, (n - 1) // 2] + ordered[:, n // 2]) / 2
    return np.where(np.isnan(ordered[:, -1]), np.nan, medians)


@functools.lru_cache(maxsize=8)
def _permutations(design: Design) -> Ints:
    """A row for each permutation, which lists the samples of the smaller group.

    In a paired design it has each pair's number if its two samples swap, and else `_NOT_SWAPPED`.
    """
    request = design.request
    n_permutations = request[PERMUTATIONS]
    if request[PAIRED]:
        n_pairs = len(design.sample_index) // 2
        is_swapped = np.random.default_rng(request[SEED]).random((n_permutations, n_pairs)) < 0.5
        return np.where(is_swapped, np.arange(n_pairs), _NOT_SWAPPED)
    labels = permuted_labels(design)[:, 1:].T
    smaller_group = int(labels.mean() < 0.5)
    return np.nonzero(labels == smaller_group)[1].reshape(n_permutations, -1).copy()


@kernel
def permuted_d_rows(values: Floats, permutations: Ints, is_paired: bool, s0: float) -> Floats:
    """Genes by permutations: |d|, from genes by samples and the rows of `_permutations`.

    The total sum of squares is the same in every permutation, so one sum gives all of d.
    """
    out = np.empty((len(values), len(permutations)))
    for row in range(len(values)):
        x = _pair_differences(values[row]) if is_paired else values[row].copy()
        is_known = np.ones(len(x))
        n = total = 0.0
        for i in range(len(x)):
            if math.isnan(x[i]):
                x[i] = is_known[i] = 0.0
            n += is_known[i]
            total += x[i]
        centre = 0.0 if is_paired else total / n
        for i in range(len(x)):
            x[i] -= centre * is_known[i]
        squares = dot(x, x)

        for b in range(len(permutations)):
            listed_sum = _sum_at(x, permutations[b])
            if is_paired:
                unscaled_variance = 1 / n
                df = n - 1
                difference = (total - 2 * listed_sum) / n
            else:
                size = float(permutations.shape[1])
                if n < len(x):
                    size = _sum_at(is_known, permutations[b])
                unscaled_variance = 1 / size + 1 / (n - size)
                df = n - 2
                difference = listed_sum * unscaled_variance if 0 < size < n else math.nan
            variance = max(squares - difference * difference / unscaled_variance, 0.0) / df
            out[row, b] = abs(difference) / (math.sqrt(variance * unscaled_variance) + s0)
    return out


@kernel
def _pair_differences(x: Floats) -> Floats:
    """Each pair's target less its control, where every control is followed by its target."""
    differences = np.empty(len(x) // 2)
    for i in range(len(differences)):
        differences[i] = x[2 * i + 1] - x[2 * i]
    return differences


@vector_kernel
def _sum_at(x: Floats, index: Ints) -> float:
    """The sum of x[index], without the entries that are `_NOT_SWAPPED`."""
    total = 0.0
    for i in range(len(index)):
        total += x[np.uint64(index[i])] if index[i] >= 0 else 0.0
    return total
