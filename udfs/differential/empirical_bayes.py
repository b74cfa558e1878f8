"""The empirical Bayes prior of the genes' variances, as in limma.

Smyth, Stat. Appl. Genet. Mol. Biol. 2004, section 6.2. The true variances are taken to follow a
scaled inverse chi-square distribution, whose degrees of freedom and scale are fitted by moments.
"""

import numpy as np

from comi_sql.numerics.arrays import Floats

_INFINITE_DF = 1e12


def variance_prior(variances: Floats, df: Floats) -> dict[str, float]:
    """The prior's `df` and `variance`, from each gene's residual variance and degrees of freedom.

    `pooled_df` is the sum of all the genes' degrees of freedom, which no moderated test may exceed.
    """
    prior_df, prior_variance = _fit_moments(variances, df) if len(variances) > 1 else (0, 0)
    return {"df": float(prior_df), "variance": float(prior_variance), "pooled_df": float(df.sum())}


def _fit_moments(variances: Floats, df: Floats) -> tuple[float, float]:
    """The prior's degrees of freedom and variance, from the mean and variance of the logs."""
    from scipy.special import digamma, polygamma

    half_dfs, which = np.unique(df / 2, return_inverse=True)
    variances = np.maximum(variances, 1e-5 * (np.median(variances) or 1))
    # In sorted order, so that the sums do not depend on the order in which genes arrived.
    logs = np.sort(np.log(variances) - (digamma(half_dfs) - np.log(half_dfs))[which])
    excess = logs.var(ddof=1) - np.average(polygamma(1, half_dfs), weights=np.bincount(which))
    if excess <= 0:
        return _INFINITE_DF, np.sort(variances).mean()

    # Solve trigamma(half_df) = excess by Newton's method on 1 / trigamma, which is nearly linear.
    half_df = 0.5 + 1 / excess
    for _ in range(50):
        trigamma = polygamma(1, half_df)
        step = trigamma * (1 - trigamma / excess) / polygamma(2, half_df)
        half_df += step
        if abs(step) < 1e-10 * half_df:
            break
    return 2 * half_df, np.exp(logs.mean() + digamma(half_df) - np.log(half_df))
