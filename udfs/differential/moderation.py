"""Moderated t and F tests with their intervals, from the genes' fits and empirical Bayes priors."""

from typing import Any

import numpy as np

from comi_sql.numerics.arrays import Floats
from comi_sql.numerics.tails import Z_95, margin_agreeing_with_p

from .empirical_bayes import variance_prior

# What a test takes from a gene's `linear.FIT`, and then the negative-binomial model's log2 fold
# change with its standard error. Whatever does not apply is NaN.
FIT_FIELDS = (
    "estimate",
    "unscaled_variance",
    "variance",
    "df",
    "explained",
    "tested_df",
    "sandwich_ratio",
    "sandwich_df",
    "permutation_p",
    "count_estimate",
    "wald_se",
)
TEST_FIELDS = (
    "log2_fc",
    "se",
    "lower",
    "upper",
    "t",
    "moderated_t",
    "f",
    "p_value",
    "p_model",
    "p_wald",
)

# With more degrees of freedom, a gene's sandwich variance is not used to fit a prior.
ENOUGH_SANDWICH_DF = 40
NO_PRIOR = {"df": 0.0, "variance": 0.0, "pooled_df": np.inf}


def fit_prior(fits: Any) -> dict[str, float]:
    """The `variance_prior` of the genes' fits and, as `ratio` and `ratio_df`, that of their
    sandwich ratios where a group is small."""
    prior = variance_prior(fits["variance"], fits["df"])
    is_noisy = (fits["sandwich_df"] < ENOUGH_SANDWICH_DF) & (fits["sandwich_ratio"] > 0)
    if is_noisy.any():
        of_ratios = variance_prior(fits["sandwich_ratio"][is_noisy], fits["sandwich_df"][is_noisy])
        prior |= {"ratio_df": of_ratios["df"], "ratio": of_ratios["variance"]}
    return prior


@np.errstate(divide="ignore", invalid="ignore")
def moderated_variance(fits: Any, prior: dict[str, float]) -> Floats:
    """Each gene's posterior variance, (d0 s0^2 + d s^2) / (d0 + d). It is NaN in place of 0."""
    squares = prior["df"] * prior["variance"] + fits["df"] * fits["variance"]
    return np.asarray(np.where(squares > 0, squares / (prior["df"] + fits["df"]), np.nan))


@np.errstate(divide="ignore", invalid="ignore")
def moderated_tests(fits: Any, prior: dict[str, float]) -> dict[str, Floats]:
    """Each gene's `TEST_FIELDS`, from its `FIT_FIELDS`.

    `p_value` is the largest of the p that apply, and the interval covers all of theirs. Wald's p is
    far too small for counts with heavy tails, so a count model also needs voom's p and direction.
    """
    from scipy.special import ndtr

    estimate = fits["estimate"]
    unscaled_variance = fits["unscaled_variance"]
    tested_df = fits["tested_df"]
    mean_square = fits["explained"] / tested_df

    variance = moderated_variance(fits, prior)
    df = np.minimum(fits["df"] + prior["df"], prior["pooled_df"])
    f = mean_square / variance
    model_se = np.sqrt(unscaled_variance * variance)
    p_linear = f_tail(f, tested_df, df)

    count_estimate = fits["count_estimate"]
    wald_se = fits["wald_se"]
    p_wald = 2 * ndtr(-abs(count_estimate / wald_se))

    sandwich_variance, sandwich_df = _moderated_sandwich_variance(fits, prior)
    sandwich_se = np.sqrt(unscaled_variance * sandwich_variance)
    share = _effective_df_share(sandwich_variance / fits["variance"], tested_df)
    p_sandwich = f_tail(mean_square / sandwich_variance, tested_df * share, sandwich_df * share)

    # A permutation p has a floor. The slight factor keeps the genes there in the order of their F.
    p_permutation = np.minimum(fits["permutation_p"] * (1 + 0.01 / (1 + f)), 1)
    p_value = np.fmax(np.fmax(p_linear, p_wald), np.fmax(p_sandwich, p_permutation))
    p_value[count_estimate * estimate < 0] = 1

    is_linear = np.isnan(wald_se)
    log2_fc = np.where(is_linear, estimate, count_estimate)
    margin = np.fmax(model_se * _t_95(df), sandwich_se * _t_95(sandwich_df))
    margin = margin_agreeing_with_p(estimate, margin, p_value)
    gene_variance = np.where(fits["variance"] > 0, fits["variance"], np.nan)
    return {
        "log2_fc": log2_fc,
        "se": np.where(is_linear, np.fmax(model_se, sandwich_se), wald_se),
        "lower": np.fmin(estimate - margin, count_estimate - Z_95 * wald_se),
        "upper": np.fmax(estimate + margin, count_estimate + Z_95 * wald_se),
        "t": np.where(is_linear, estimate / np.sqrt(unscaled_variance * gene_variance), np.nan),
        "moderated_t": log2_fc / np.where(is_linear, model_se, wald_se),
        "f": f,
        "p_value": p_value,
        "p_model": np.where(is_linear, p_linear, p_wald),
        "p_wald": p_wald,
    }


def f_tail(f: Floats, tested_df: Floats, df: Floats) -> Floats:
    """The upper tail of the F distribution. For a squared t, it is Student's two tails."""
    from scipy.special import fdtrc

    return np.asarray(fdtrc(tested_df, df, f))


def _moderated_sandwich_variance(fits: Any, prior: dict[str, float]) -> tuple[Floats, Floats]:
    """The residual variance as the sandwich estimator weighs it, and its degrees of freedom."""
    prior_df = prior.get("ratio_df", 0)
    df = fits["sandwich_df"]
    ratio = (prior_df * prior.get("ratio", 1) + df * fits["sandwich_ratio"]) / (prior_df + df)
    variance = ratio * fits["variance"]
    return np.where(variance > 0, variance, np.nan), np.minimum(df + prior_df, fits["df"])


def _effective_df_share(sandwich_ratio: Floats, tested_df: Floats) -> Floats:
    """The share of its degrees of freedom that an F of several groups keeps.

    Box, Ann. Math. Stat. 1954. The more the sandwich variance exceeds the model's, the more of it
    lies in the one contrast of a noisy group.
    """
    ratio = np.maximum(sandwich_ratio, 1)
    n_others = tested_df - 1
    in_each_other = ratio**-6
    in_noisy_contrast = tested_df * ratio - n_others * in_each_other
    return np.asarray(tested_df * ratio**2 / (in_noisy_contrast**2 + n_others * in_each_other**2))


def _t_95(df: Floats) -> Floats:
    """The half-width of Student's 95% interval in standard errors, for each of `df`."""
    from scipy.special import stdtrit

    distinct, which = np.unique(df, return_inverse=True)
    return np.asarray(stdtrit(distinct, 0.975)[which])
