"""From the genes' fits and their prior to tests and intervals."""

from typing import Any

import numpy as np

from ..core.arrays import Floats
from ..core.tails import Z_95

# What a test takes from a gene's fit. The last two are the negative-binomial model's.
FIT = (
    "estimate",
    "spread",
    "variance",
    "df",
    "explained",
    "tested_df",
    "count_estimate",
    "wald_se",
)
TEST = ("log2_fc", "se", "lower", "upper", "t", "f", "p_value", "p_wald")


def moderated(fits: Any, prior: dict[str, float]) -> dict[str, Floats]:
    """The columns of `TEST`, from those of `FIT`.

    Wald's p is far too small for counts with heavy tails. So with a count model the p is the larger
    of the two models', or 1 if they differ in direction, and the interval covers both of theirs.
    """
    from scipy.special import ndtr, stdtrit

    estimate, spread, df = fits["estimate"], fits["spread"], fits["df"]
    counted, wald_se = fits["count_estimate"], fits["wald_se"]
    with np.errstate(divide="ignore", invalid="ignore"):
        variance = (prior["df"] * prior["variance"] + df * fits["variance"]) / (prior["df"] + df)
        variance[variance == 0] = np.nan
        f, se = fits["explained"] / fits["tested_df"] / variance, np.sqrt(spread * variance)
        t = estimate / np.sqrt(spread * np.where(fits["variance"] > 0, fits["variance"], np.nan))
    df = np.minimum(df + prior["df"], prior["pooled_df"])
    each, which = np.unique(df, return_inverse=True)
    margin, p_wald = se * stdtrit(each, 0.975)[which], 2 * ndtr(-abs(counted / wald_se))
    is_linear, p_linear = np.isnan(wald_se), f_tail(f, fits["tested_df"], df)
    return {
        "log2_fc": np.where(is_linear, estimate, counted),
        "se": np.where(is_linear, se, wald_se),
        "lower": np.fmin(estimate - margin, counted - Z_95 * wald_se),
        "upper": np.fmax(estimate + margin, counted + Z_95 * wald_se),
        "t": np.where(is_linear, t, np.nan),
        "f": f,
        "p_value": np.where(counted * estimate < 0, 1, np.fmax(p_linear, p_wald)),
        "p_wald": p_wald,
    }


def f_tail(f: Floats, tested_df: Floats, df: Floats) -> Floats:
    """For a squared t, this is Student's two tails."""
    from scipy.special import fdtrc

    return np.asarray(fdtrc(tested_df, df, f))
