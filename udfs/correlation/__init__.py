"""Each gene's Pearson or Spearman correlation with a variable, partial if there are covariates."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from comi_sql.catalog import TEXT
from comi_sql.design import parameters, rules
from comi_sql.design.blocked_matrix import BlockedMatrix
from comi_sql.design.designs import Design, for_mutations
from comi_sql.design.linear_designs import continuous_design
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import adjusted_for_itself, find_variable
from comi_sql.numerics.arrays import Floats, Labels, midranks
from comi_sql.numerics.tails import Z_95

from ..core.declare import Columns, design_udf, struct
from ..core.scan import Genes
from ..differential.fitting import STATUSES, Fits, fit, fit_log2
from ..differential.moderation import f_tail
from ..groups import samples_at
from ..ranks import rank_rows
from ..signatures.parameters import METHOD

CORRELATION_METHOD = rules.one_of("pearson", "spearman")

# Up to this many samples, Student's t gives Spearman's rho a p that is far too small.
_FEW_SAMPLES = 30
# With this excess kurtosis, a few samples decide Pearson's r, and its p is far too small.
_HEAVY_TAILS = 5


class Correlations(NamedTuple):
    """For each gene: its coefficient, residual degrees of freedom, samples and status code."""

    r: Floats
    df: Floats
    n: Floats
    status: Floats


@for_mutations
def correlation_design(request: CohortRequest) -> Design:
    rules.or_null(CORRELATION_METHOD).check(METHOD.name, request[METHOD])
    return request.cached(continuous_design)


def chosen_method(design: Design, *others: Floats) -> str:
    """The coefficient that the request names, or else Pearson's.

    The default is Spearman's if the design's variable, or one of the `others`, is so skewed that a
    few samples would decide Pearson's r.
    """
    is_skewed = any(map(_has_heavy_tails, (design.model.matrix.values[-1], *others)))
    return design.request[METHOD] or ("spearman" if is_skewed else "pearson")


@design_udf(struct(method=TEXT))
def correlation_method(design: Design) -> Columns:
    return {"method": chosen_method(design)}


def scan_correlation(genes: Genes) -> Columns:
    design = genes.design
    pseudocounts = np.full(len(design.sample_index), genes.pseudocount)
    return _correlation_tests(
        design,
        chosen_method(design),
        lambda: fit_log2(genes.scaled, design.sample_index, pseudocounts, design.model.matrix),
        lambda: rank_rows(genes.scaled, design.sample_index),
    )


def correlate_rows(values: Floats, design: Design, method: str) -> Columns:
    """Test the correlation of a few rows, by the design's samples, with the design's variable."""
    return _correlation_tests(
        design,
        method,
        lambda: fit(values, design.model.matrix),
        lambda: np.array([midranks(row) for row in values]),
    )


def correlation_points(request: CohortRequest) -> Columns:
    """A row for each sample that has both variables, with the correlation of all the rows."""
    design = request.cached(correlation_design)
    first = find_variable(request, request[parameters.VARIABLE], gene_first=True)
    second = find_variable(request, request[parameters.GENE_NAME], gene_first=True)
    if second.name in design.model.adjusted_for:
        raise adjusted_for_itself(second.name)
    y = design.values_of(second)
    is_known = ~np.isnan(y)
    if is_known.any() and not second.assay:
        method = chosen_method(design, y[is_known])
    else:
        method = chosen_method(design)  # A gene's correlation must be the one that the scan gives.

    test = correlate_rows(y[np.newaxis], design, method)
    in_every_row = {name: test[name][0] for name in ("r", "lower", "upper", "n", "p_value")} | {
        "adjusted_for": design.model.adjusted_for_text,
        "method": method,
        "averaged_by": ", ".join(design.model.averaged_by) or None,
    }
    return samples_at(request, design.sample_index[is_known]) | {
        "x": design.values_of(first)[is_known],
        "y": y[is_known],
        **{name: [value] * is_known.sum() for name, value in in_every_row.items()},
    }


def correlation_columns(correlations: Correlations, is_spearman: bool) -> Columns:
    """Each coefficient with its 95% interval, by Fisher's z, and its two-sided p."""
    r, df, n, status = correlations
    with np.errstate(divide="ignore", invalid="ignore"):
        p_value = f_tail(df * r * r / (1 - r * r), np.ones(len(r)), df)
        # For ranks, the variance of z is Bonett and Wright's.
        inflation = 1 + r * r / 2 if is_spearman else 1
        margin = Z_95 * np.sqrt(inflation / (df - 1))
        lower = np.tanh(np.arctanh(r) - margin)
        upper = np.tanh(np.arctanh(r) + margin)
    if is_spearman and (is_few := df + 2 <= _FEW_SAMPLES).any():
        p_value[is_few] = _small_sample_spearman_p(r[is_few], df[is_few] + 2)
    return {
        "r": r,
        "lower": lower,
        "upper": upper,
        "n": n,
        "p_value": p_value,
        "status": Labels(status, STATUSES),
    }


def centred_ranks(rows: Floats) -> Floats:
    """Each row's ranks, less their mean."""
    ranks = np.reshape([midranks(row) for row in rows], rows.shape)
    return np.asarray(ranks - (rows.shape[1] + 1) / 2)


def _has_heavy_tails(x: Floats) -> bool:
    x = x - x.mean()
    return bool((x**4).mean() > (3 + _HEAVY_TAILS) * (x**2).mean() ** 2)


def _correlation_tests(
    design: Design, method: str, fit_values: Callable[[], Fits], get_ranks: Callable[[], Floats]
) -> Columns:
    """The `correlation_columns` and `p_model`. Fits and ranks are computed only where needed.

    With a heavy-tailed variable, Pearson's p is no smaller than Spearman's, and is 1 if the two
    coefficients differ in sign.
    """
    matrix = design.model.matrix

    def spearman_tests() -> Columns:
        fits = _fit_ranks(get_ranks(), matrix)
        return correlation_columns(_partial_correlations(fits), is_spearman=True)

    if method == "spearman":
        spearman = spearman_tests()
        return spearman | {"p_model": spearman["p_value"]}
    pearson = correlation_columns(_partial_correlations(fit_values()), is_spearman=False)
    pearson["p_model"] = pearson["p_value"]
    if _has_heavy_tails(matrix.values[-1]):
        spearman = spearman_tests()
        larger_p = np.maximum(pearson["p_value"], np.nan_to_num(spearman["p_value"]))
        pearson["p_value"] = np.where(pearson["r"] * spearman["r"] < 0, 1, larger_p)
    return pearson


def _partial_correlations(fits: Fits) -> Correlations:
    """The correlation of each gene with the last term of its linear model, given the others."""
    records = fits.records
    df = fits.where_ok(records["df"])
    r_squared = records["explained"] / (records["explained"] + records["variance"] * df)
    r = np.copysign(np.sqrt(r_squared), records["estimate"])
    return Correlations(r, df, records["n"], fits.status)


def _fit_ranks(ranks: Floats, matrix: BlockedMatrix) -> Fits:
    """Fit each gene's ranks on the terms' ranks among the samples in which the gene has a value."""
    fits = fit(ranks, matrix._replace(values=centred_ranks(matrix.values)))
    for row in np.flatnonzero(fits.records["n"] < ranks.shape[1]):
        is_known = ~np.isnan(ranks[row])
        terms = np.zeros_like(matrix.values)
        terms[:, is_known] = centred_ranks(matrix.values[:, is_known])
        refit = fit(ranks[row : row + 1], matrix._replace(values=terms))
        fits.records[row] = refit.records[0]
        fits.status[row] = refit.status[0]
    return fits


def _small_sample_spearman_p(rho: Floats, n: Floats) -> Floats:
    """The p from the symmetric beta distribution that has rho's exact variance and kurtosis.

    It is no less than 2 / n!, which is the p of a perfect order.
    """
    from scipy.special import betainc, factorial

    kurtosis = 3 * (25 * n**3 - 38 * n**2 - 35 * n + 72) / (25 * n * (n * n - 1))
    shape = 1.5 * (kurtosis - 1) / (3 - kurtosis)
    half_range = np.sqrt((2 * shape + 1) / (n - 1))
    continuity = 6 / (n**3 - n)
    tail = betainc(shape, shape, np.clip((1 - (abs(rho) - continuity) / half_range) / 2, 0, 0.5))
    return np.asarray(2 * np.clip(tail, 1 / factorial(n), 0.5))
