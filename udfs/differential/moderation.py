"""From the genes' fits and their priors to tests and intervals."""

from typing import Any

import numpy as np

from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.tails import Z_95, margin_agreeing_with_p

from . import lending

# What a test takes from a gene's fit. `sandwich_ratio` and `p_shuffled` are NaN between even
# groups, and the last two but for the negative-binomial model.
FIT = (
    "estimate",
    "spread",
    "variance",
    "df",
    "explained",
    "tested_df",
    "sandwich_ratio",
    "sandwich_df",
    "p_shuffled",
    "count_estimate",
    "wald_se",
)
TEST = ("log2_fc", "se", "lower", "upper", "t", "moderated_t", "f", "p_value", "p_model", "p_wald")

# With more degrees of freedom, a gene's sandwich variance needs no help from the other genes.
ENOUGH_SANDWICH_DF = 40
NO_PRIOR = {"df": 0.0, "variance": 0.0, "pooled_df": np.inf}


def prior_of(fits: Any) -> dict[str, float]:
    """The empirical Bayes priors of these genes' variances and of their sandwich ratios."""
    prior = lending.variance_prior(fits["variance"], fits["df"])
    needs_help = (fits["sandwich_df"] < ENOUGH_SANDWICH_DF) & (fits["sandwich_ratio"] > 0)
    if needs_help.any():
        ratios = lending.variance_prior(
            fits["sandwich_ratio"][needs_help], fits["sandwich_df"][needs_help]
        )
        prior |= {"ratio_df": ratios["df"], "ratio": ratios["variance"]}
    return prior


def moderated_variance(fits: Any, prior: dict[str, float]) -> Floats:
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = prior["df"] * prior["variance"] + fits["df"] * fits["variance"]
        return np.asarray(np.where(squares > 0, squares / (prior["df"] + fits["df"]), np.nan))


@np.errstate(divide="ignore", invalid="ignore")
def moderated(fits: Any, prior: dict[str, float]) -> dict[str, Floats]:
    """The columns of `TEST`, from those of `FIT`.

    `p_value` is the largest of the p that apply, and the interval covers all of theirs. Wald's p is
    far too small for counts with heavy tails, so a count model also needs voom's p and direction.
    """
    from scipy.special import ndtr

    estimate, spread, tested_df = fits["estimate"], fits["spread"], fits["tested_df"]
    count_estimate, wald_se = fits["count_estimate"], fits["wald_se"]
    mean_square, variance = fits["explained"] / tested_df, moderated_variance(fits, prior)
    df = np.minimum(fits["df"] + prior["df"], prior["pooled_df"])
    f, model_se = mean_square / variance, np.sqrt(spread * variance)
    p_linear, p_wald = f_tail(f, tested_df, df), 2 * ndtr(-abs(count_estimate / wald_se))

    sandwich_variance, sandwich_df = _sandwich_variance(fits, prior)
    sandwich_se = np.sqrt(spread * sandwich_variance)
    share = _effective_share(sandwich_variance / fits["variance"], tested_df)
    p_sandwich = f_tail(mean_square / sandwich_variance, tested_df * share, sandwich_df * share)
    # A permutation p has a floor. The slight factor keeps the genes there in the order of their F.
    p_shuffled = np.minimum(fits["p_shuffled"] * (1 + 0.01 / (1 + f)), 1)
    p_value = np.fmax(np.fmax(p_linear, p_wald), np.fmax(p_sandwich, p_shuffled))
    p_value[count_estimate * estimate < 0] = 1

    is_linear = np.isnan(wald_se)
    log2_fc = np.where(is_linear, estimate, count_estimate)
    margin = np.fmax(model_se * _t_95(df), sandwich_se * _t_95(sandwich_df))
    margin = margin_agreeing_with_p(estimate, margin, p_value)
    plain_variance = np.where(fits["variance"] > 0, fits["variance"], np.nan)
    return {
        "log2_fc": log2_fc,
        "se": np.where(is_linear, np.fmax(model_se, sandwich_se), wald_se),
        "lower": np.fmin(estimate - margin, count_estimate - Z_95 * wald_se),
        "upper": np.fmax(estimate + margin, count_estimate + Z_95 * wald_se),
        "t": np.where(is_linear, estimate / np.sqrt(spread * plain_variance), np.nan),
        "moderated_t": log2_fc / np.where(is_linear, model_se, wald_se),
        "f": f,
        "p_value": p_value,
        "p_model": np.where(is_linear, p_linear, p_wald),
        "p_wald": p_wald,
    }


def _sandwich_variance(fits: Any, prior: dict[str, float]) -> tuple[Floats, Floats]:
    """The residual variance as the sandwich weighs it, and its degrees of freedom."""
    prior_df, df = prior.get("ratio_df", 0), fits["sandwich_df"]
    ratio = (prior_df * prior.get("ratio", 1) + df * fits["sandwich_ratio"]) / (prior_df + df)
    variance = ratio * fits["variance"]
    return np.where(variance > 0, variance, np.nan), np.minimum(df + prior_df, fits["df"])


def _effective_share(ratio: Floats, tested_df: Floats) -> Floats:
    """The share of its degrees of freedom that an F of several groups keeps (Box, Ann. Math. Stat.
    1954). The more the sandwich's variance exceeds the model's, the more of it lies in the one
    contrast of a noisy group."""
    ratio, others = np.maximum(ratio, 1), tested_df - 1
    in_each_other = ratio**-6
    in_one = tested_df * ratio - others * in_each_other
    return np.asarray(tested_df * ratio**2 / (in_one**2 + others * in_each_other**2))


def _t_95(df: Floats) -> Floats:
    from scipy.special import stdtrit

    distinct, which = np.unique(df, return_inverse=True)
    return np.asarray(stdtrit(distinct, 0.975)[which])


def f_tail(f: Floats, tested_df: Floats, df: Floats) -> Floats:
    """For a squared t, this is Student's two tails."""
    from scipy.special import fdtrc

    return np.asarray(fdtrc(tested_df, df, f))
