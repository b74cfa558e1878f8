"""The p values and intervals of a Cox model's terms, made to hold for a rare level too."""

import numpy as np

from comi_sql.numerics.arrays import Flags, Floats, Records, blank, record
from comi_sql.numerics.tails import RARE_LEVEL, chi2_p, conservative_hazard_ratios

from . import model

ESTIMATE = record("beta", "se", "hazard_ratio", "hr_lower", "hr_upper", "p_value", "p_model")


def conservative_estimates(
    follow_up: Floats, terms: Floats, fit: model.Fit, variable_of_term: list[str]
) -> Records:
    """An `ESTIMATE` for each term of a fitted model.

    `p_model` is Wald's p. `p_value` is the larger of that and the p of the likelihood ratio test
    for leaving the term out.
    """
    variables = np.array(variable_of_term)
    wald_p_values = np.array([model.wald_p_value(z) for z in fit.beta / fit.se])
    lrt_p_values = np.full(len(variables), np.nan)
    is_rare = np.zeros(len(variables), bool)
    for term in np.flatnonzero(~np.isnan(fit.beta)).tolist():
        reduced = model.fit(follow_up, np.delete(terms, term, axis=1))
        lrt_p_values[term] = chi2_p(2 * (fit.log_likelihood - reduced.log_likelihood), 1)
        is_rare[term] = _has_rare_level(terms, term, variables == variables[term])

    estimates = blank(len(variables), ESTIMATE)
    estimates["beta"] = fit.beta
    columns = conservative_hazard_ratios(fit.beta, fit.se, wald_p_values, lrt_p_values, is_rare)
    for name, column in columns.items():
        estimates[name] = column
    return estimates


def likelihood_ratio_p_value(
    follow_up: Floats, terms: Floats, fit: model.Fit, is_tested: Flags
) -> float:
    """The p for leaving several terms out of a fitted model. NaN if none of them is identified."""
    df = int(fit.is_identified[is_tested].sum())
    if df == 0:
        return np.nan
    reduced = model.fit(follow_up, terms[:, ~is_tested])
    return chi2_p(2 * (fit.log_likelihood - reduced.log_likelihood), df)


def _has_rare_level(terms: Floats, term: int, is_of_same_variable: Flags) -> bool:
    """Whether a term sets two levels against each other, and few patients have one of them."""
    column = terms[:, term]
    if len(np.unique(column)) > 2:
        return False
    indicators = terms[:, is_of_same_variable]
    n_in_reference = np.count_nonzero((indicators == indicators.min(axis=0)).all(axis=1))
    n_in_level = np.count_nonzero(column == column.max())
    return bool(min(n_in_level, n_in_reference) < RARE_LEVEL)
