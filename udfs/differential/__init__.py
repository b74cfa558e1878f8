"""UDFs for CoMI's rivals: t statistics, SAM and COPA."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.design import rules
from comi_sql.design.parameters import parameter

from ..core.arrays import (
    Floats,
    Labels,
    Lists,
    Records,
    blank,
    constant,
    fields,
    lists_of_matrix,
    rows_of,
)
from ..core.declare import DOUBLE, INTEGER, TEXT, Columns, struct, udf
from ..core.scan import Genes, scan_udf
from . import kernel

parameter(
    "copa_percentile", 90, rules.between(0, 100), "The percentile of the targets that COPA takes."
)

MOMENTS = {
    "n_control": INTEGER,
    "n_target": INTEGER,
    **dict.fromkeys(("log2_fc", "variance", "df", "spread", "welch_t", "welch_df"), DOUBLE),
    "status": TEXT,
}
_PAIRS = pa.list_(struct(x=DOUBLE, y=DOUBLE))

# With fewer genes, a hundred bins of them are too thin for Tusher's rule.
_LEAST_GENES_FOR_S0 = 500


@scan_udf(struct(**MOMENTS))
def scan_moments(genes: Genes, logs: Floats | None = None) -> Columns:
    """A gene's difference between the design's two groups, and its variance."""
    logs = genes.log2() if logs is None else logs
    out = moments_of(logs, genes.design.targets, genes.design.choice["paired"])
    return fields(out) | {"status": Labels(out["status"], kernel.STATUSES)}


def moments_of(logs: Floats, targets: Floats, paired: bool) -> Records:
    rows, out = len(logs), blank(len(logs), kernel.MOMENTS)
    starts = np.zeros(rows, np.int64)
    kernel.moment_rows(*lists_of_matrix(logs), targets, starts, constant(rows, float(paired)), out)
    return out


@scan_udf(DOUBLE)
def scan_copa(genes: Genes, logs: Floats | None = None) -> Floats:
    """A gene's cancer outlier profile score."""
    values = lists_of_matrix(genes.log2() if logs is None else logs)
    percentile = genes.each(genes.design.choice["copa_percentile"])
    return kernel.copa_rows(*values, genes.design.targets, genes.starts, percentile)


def prior_of(moments: Iterable[Records]) -> dict[str, float]:
    every = np.concatenate([blank(0, kernel.MOMENTS), *moments])
    tested = every[every["status"] == kernel.OK]
    return _fit_prior(tested["variance"], tested["df"])


@udf(struct(df=DOUBLE, variance=DOUBLE, pooled_df=DOUBLE), genes=_PAIRS)
def variance_prior(genes: Lists) -> dict[str, Any]:
    """The moderated t's prior, from each gene's variance and df."""
    priors = [_fit_prior(own["x"], own["y"]) for own in rows_of(genes)]
    return {name: np.array([prior[name] for prior in priors]) for name in priors[0]}


def _fit_prior(variance: Floats, df: Floats) -> dict[str, float]:
    """Smyth, SAGMB 2004, section 6.2. No gene's df may exceed those of all genes, pooled."""
    prior_df, prior_variance = _prior(variance, df) if len(variance) > 1 else (0, 0)
    return {"df": float(prior_df), "variance": float(prior_variance), "pooled_df": float(df.sum())}


def _prior(variance: Floats, df: Floats) -> tuple[float, float]:
    from scipy.special import digamma, polygamma

    # In sorted order, so that the sums do not depend on the order in which genes arrived.
    halves, which = np.unique(df / 2, return_inverse=True)
    variance = np.maximum(variance, 1e-5 * (np.median(variance) or 1))
    logs = np.sort(np.log(variance) - (digamma(halves) - np.log(halves))[which])
    excess = logs.var(ddof=1) - np.average(polygamma(1, halves), weights=np.bincount(which))
    if excess <= 0:
        return 1e12, np.sort(variance).mean()
    # Newton's method on 1 / trigamma, which is nearly linear, rises straight to the root.
    half = 0.5 + 1 / excess
    for _ in range(50):
        step = polygamma(1, half) * (1 - polygamma(1, half) / excess) / polygamma(2, half)
        half += step
        if abs(step) < 1e-10 * half:
            break
    return 2 * half, np.exp(logs.mean() + digamma(half) - np.log(half))


@udf(DOUBLE, genes=_PAIRS)
def sam_s0(genes: Lists) -> Floats:
    """The percentile of the standard errors at which d's spread depends least on them.

    Tusher et al., PNAS 2001: the least coefficient of variation of d's MAD over 100 bins of s.
    """
    return np.array([_s0(own["x"], own["y"]) for own in rows_of(genes)])


def _s0(difference: Floats, error: Floats) -> float:
    if not (error > 0).any():
        return np.nan
    if len(error) < _LEAST_GENES_FOR_S0:
        return float(np.quantile(error, 0.05))
    order = np.argsort(error)
    difference, error = difference[order], error[order]
    shares = np.linspace(0, 1, 21)
    candidates = np.r_[0, np.quantile(error, shares[1:])]
    edges = np.searchsorted(error, np.quantile(error, np.linspace(0, 1, 101))[1:], side="right")
    spreads = []
    for own in np.split(np.arange(len(error)), np.unique(edges)[:-1]):
        with np.errstate(divide="ignore", invalid="ignore"):
            d = difference[own] / (error[own] + candidates[:, np.newaxis])
            spreads.append(np.median(abs(d - np.median(d, axis=1, keepdims=True)), axis=1))
    with np.errstate(invalid="ignore"):
        variation = np.std(spreads, axis=0) / np.mean(spreads, axis=0)
    return float(
        np.quantile(error[error > 0], shares[np.nan_to_num(variation, nan=np.inf).argmin()])
    )


@udf(DOUBLE, t=DOUBLE, df=DOUBLE)
def t_p_value(t: Floats, df: Floats) -> Any:
    """The two-sided p of Student's distribution."""
    from scipy.special import stdtr

    return 2 * stdtr(df, -abs(t))
