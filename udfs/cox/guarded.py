"""A Cox model whose every term has a p that holds for a rare level too."""

import numpy as np

from comi_sql.numerics.arrays import Flags, Floats, Records, blank, record
from comi_sql.numerics.tails import RARE_LEVEL, chi2_p, conservative_hazard_ratios

from . import model

GUARDED_TERM = record(*model.ESTIMATES, "p_model")


def guarded_terms(patients: Floats, terms: Floats, fit: model.Fit, owners: list[str]) -> Records:
    """The `fit`'s estimates, where p is the larger of Wald's, which is `p_model`, and that of the
    likelihood ratio for leaving the term out. `owners` names each term's variable."""
    p_ratio, is_rare = np.full(len(owners), np.nan), np.zeros(len(owners), bool)
    for term in np.flatnonzero(~np.isnan(fit.terms["beta"])).tolist():
        without = model.fit(patients, np.delete(terms, term, axis=1)).likelihood
        p_ratio[term] = chi2_p(2 * (fit.likelihood - without), 1)
        is_rare[term] = _is_rare(terms, term, np.array(owners) == owners[term])
    columns = conservative_hazard_ratios(
        fit.terms["beta"], fit.terms["se"], fit.terms["p_value"], p_ratio, is_rare
    )
    guarded = blank(len(owners), GUARDED_TERM)
    guarded["beta"] = fit.terms["beta"]
    for name, column in columns.items():
        guarded[name] = column
    return guarded


def _is_rare(terms: Floats, term: int, is_of_variable: Flags) -> bool:
    """Whether the term sets two levels against each other, of which few patients have one."""
    x = terms[:, term]
    if len(np.unique(x)) > 2:
        return False
    levels = terms[:, is_of_variable]
    in_reference = np.count_nonzero((levels == levels.min(axis=0)).all(axis=1))
    return bool(min(np.count_nonzero(x == x.max()), in_reference) < RARE_LEVEL)
