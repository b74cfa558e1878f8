"""How well a signature's scores fit the outcomes of patients whom it has not seen."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from comi_sql.design import parameters
from comi_sql.design.across import required_cohort
from comi_sql.design.covariates import checked_levels, has_all_covariates, listed_covariates
from comi_sql.design.follow_up import FollowUp
from comi_sql.design.model_matrix import build_model_matrix
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Floats, Labels, midranks
from comi_sql.numerics.tails import Z_95

from ..cox import model
from ..cox.concordance import ComparablePairs
from ..cox.unbounded import is_bounded
from ..ranks import rank_sum_p, roc_areas
from ..ranks.auc import auc_interval
from ..survival.logrank import logrank_of_two_groups
from .random_signatures import random_signature_scores
from .scoring import ScoredCohort
from .time_roc import auc_at_time, auc_times

_SURVIVAL_MEASURES = ("concordance", "hazard_ratio_per_sd", "hazard_ratio_high_vs_low", "logrank")
_MIN_EVENTS = 5
_MIN_TARGETS = 2


class Measure(NamedTuple):
    """One row of `signature_validation`. `measure` is its name, and NaN stands for NULL."""

    measure: str
    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    se: float = math.nan
    p_value: float = math.nan
    n: int | None = None
    events: float = math.nan


class _LastTerm(NamedTuple):
    """The coefficient of a model's last term, and the whole model's linear predictor."""

    beta: float
    se: float
    linear_predictor: Floats


def measures_of(test_request: CohortRequest, cohort: ScoredCohort) -> Iterator[Measure]:
    """Every measure in one test cohort. `test_request` has that cohort's covariates."""
    scored = cohort.with_outcome()
    is_of_groups = scored.samples.is_of_groups
    n_events = scored.samples.outcomes.events.sum()
    if n_events < (_MIN_TARGETS if is_of_groups else _MIN_EVENTS):
        yield from map(Measure, ["groups_auc"] if is_of_groups else _SURVIVAL_MEASURES)
    else:
        if is_of_groups:
            measures = [_auc("groups_auc", scored, scored.scores)]
        else:
            measures = list(_survival_measures(scored))
        measures += _against_random_signatures(scored)
        yield from _with_counts(measures, scored)
        if test_request[parameters.ADJUST_FOR]:
            with required_cohort(test_request):
                yield from _gain_over_covariates(test_request, scored)

    scored = cohort.where(~np.isnan(cohort.tumor_scores))
    if not is_of_groups and len(set(scored.samples.targets)) == 2:
        yield _auc("tumor_normal_auc", scored, scored.tumor_scores)._replace(n=len(scored.scores))


def _survival_measures(scored: ScoredCohort) -> Iterator[Measure]:
    outcomes = scored.samples.outcomes
    z = scored.standardised(scored.scores)
    inflation = _se_inflation(scored)

    pairs = ComparablePairs(scored.follow_up)
    se = float(np.linalg.norm(pairs.influences(z)))
    yield _proportion("concordance", pairs.concordance(z), se, inflation)

    per_sd = _fit_last_term(scored, z[:, np.newaxis])
    yield _ratio("hazard_ratio_per_sd", per_sd.beta, per_sd.se * inflation)

    test = logrank_of_two_groups(scored.is_high_risk, FollowUp(*outcomes, np.zeros(len(z))))
    high_vs_low = _ratio("hazard_ratio_high_vs_low", test["beta"][0], test["se"][0] * inflation)
    yield high_vs_low._replace(p_value=math.nan)
    yield Measure("logrank", test["chi2"][0], p_value=_inflated_p(test["p_value"][0], inflation))

    for time in auc_times(scored.samples.request, outcomes):
        area = auc_at_time(time, outcomes, z)
        name = f"auc_at_{time:g}_months"
        yield _proportion(name, area.auc, area.se, inflation, critical_value=area.critical_value)


def _auc(name: str, scored: ScoredCohort, scores: Floats) -> Measure:
    """How well the scores tell the samples' `targets` from the rest, with the rank-sum test's p."""
    inflation = _se_inflation(scored)
    ranks = midranks(scored.standardised(scores))[np.newaxis].astype(np.float32)
    rows = roc_areas(ranks, np.arange(len(scores)), scored.samples.targets)
    measure = _proportion(name, rows["auc"][0], math.sqrt(abs(rows["variance"][0])), inflation)
    lower, upper = auc_interval(rows["auc"], rows, inflation**2)
    p_value = _inflated_p(rank_sum_p(rows)[0], inflation)
    return measure._replace(lower=lower[0], upper=upper[0], p_value=p_value)


def _against_random_signatures(scored: ScoredCohort) -> list[Measure]:
    """The concordance of random signatures of the same size, each in its better direction."""
    pairs = ComparablePairs(scored.follow_up)
    random_scores = random_signature_scores(scored.samples, scored.n_genes)
    if random_scores is None or not pairs.count:
        return []
    concordances = 0.5 + abs(pairs.concordances(random_scores) - 0.5)
    n_as_good = np.count_nonzero(concordances >= pairs.concordance(scored.scores))
    name = "random_auc" if scored.samples.is_of_groups else "random_concordance"
    return [
        Measure(name, *np.quantile(concordances, (0.5, 0.025, 0.975))),
        Measure("share_of_random_as_good", (n_as_good + 1) / (len(concordances) + 1)),
    ]


def _gain_over_covariates(request: CohortRequest, scored: ScoredCohort) -> list[Measure]:
    """What the score adds to the clinical variables, which are fitted in the test cohort.

    A score that points the wrong way beside them gains nothing.
    """
    covariates = listed_covariates(request, "")
    scored = scored.where(has_all_covariates(request, covariates)[scored.samples.sample_index])
    samples = scored.samples
    for name, covariate in covariates.items():
        if isinstance(covariate, Labels):
            checked_levels(name, covariate, samples.sample_index)
    clinical_terms = build_model_matrix(covariates, samples.sample_index).values
    n_informative = samples.outcomes.events.sum()
    if samples.is_of_groups:
        n_informative = min(n_informative, len(samples.sample_index) - n_informative)
    if clinical_terms.shape[1] == 0 or n_informative < 2:
        raise request.lacks("too few patients with an outcome who have, and differ in, adjust_for.")

    all_terms = np.column_stack([clinical_terms, scored.standardised(scored.scores)])
    adjusted = _fit_last_term(scored, all_terms)
    clinical = _fit_last_term(scored, clinical_terms).linear_predictor
    combined = adjusted.linear_predictor if adjusted.beta > 0 else clinical

    pairs = ComparablePairs(scored.follow_up)
    clinical_c = pairs.concordance(clinical)
    clinical_influences = pairs.influences(clinical)
    clinical_se = float(np.linalg.norm(clinical_influences))
    gain = pairs.concordance(combined) - clinical_c
    gain_se = float(np.linalg.norm(pairs.influences(combined) - clinical_influences))

    ratio = "odds_ratio" if samples.is_of_groups else "hazard_ratio"
    statistic = "auc" if samples.is_of_groups else "concordance"
    inflation = _se_inflation(scored)
    measures = [
        _ratio(f"adjusted_{ratio}_per_sd", adjusted.beta, adjusted.se * inflation),
        _proportion(f"clinical_{statistic}", clinical_c, clinical_se, inflation=1),
        _proportion(f"{statistic}_gain", gain, gain_se, inflation, minimum=-1),
    ]
    return _with_counts(measures, scored)


def _fit_last_term(scored: ScoredCohort, terms: Floats) -> _LastTerm:
    """Fit `terms` (samples by terms): logistic for two groups, else Cox, stratified by fold."""
    if not scored.samples.is_of_groups:
        fit = model.fit(scored.follow_up, terms)
        return _LastTerm(fit.beta[-1], fit.se[-1], fit.linear_predictor)

    from sklearn.linear_model import LogisticRegression

    z, _ = model.standardised(terms)
    regression = LogisticRegression(C=1e6, solver="newton-cholesky", tol=1e-8)
    regression.fit(z, scored.samples.targets)
    with_intercept = np.c_[np.ones(len(z)), z]
    variances = regression.predict_proba(z).prod(axis=1)
    information = with_intercept.T * variances @ with_intercept
    information += np.eye(len(information)) * 1e-6  # The ridge penalty, 1 / C.
    se = math.sqrt(np.linalg.inv(information)[-1, -1])
    beta = regression.coef_[0, -1] if is_bounded(se) else math.nan
    return _LastTerm(beta, se, regression.decision_function(z))


def _with_counts(measures: list[Measure], scored: ScoredCohort) -> list[Measure]:
    samples = scored.samples
    n_events = math.nan if samples.is_of_groups else samples.outcomes.events.sum()
    return [measure._replace(n=len(scored.scores), events=n_events) for measure in measures]


def _se_inflation(scored: ScoredCohort) -> float:
    """The factor for a standard error of anything that is pooled over the folds.

    The folds of cross-validation train on one another, which up to doubles its variance.
    """
    return math.sqrt(2) if scored.is_cross_validated else 1.0


def _inflated_p(p_value: float, inflation: float) -> float:
    """A two-sided p, once the standard error of its estimate is multiplied by `inflation`."""
    if inflation == 1 or not 0 < p_value < 1:
        return p_value
    return model.wald_p_value(NormalDist().inv_cdf(p_value / 2) / inflation)


def _proportion(
    name: str,
    value: float,
    se: float,
    inflation: float,
    critical_value: float = Z_95,
    minimum: float = 0,
) -> Measure:
    """A concordance, an AUC or a difference of two, with an interval from `minimum` to 1 at most.

    Where no pair is out of order the standard error is 0, and there is no interval.
    """
    se = se * inflation if se > 1e-9 else math.nan
    lower, upper = np.clip([value - critical_value * se, value + critical_value * se], minimum, 1)
    return Measure(name, value, lower, upper, se)


def _ratio(name: str, beta: float, se: float) -> Measure:
    """A hazard ratio or an odds ratio from its logarithm, with Wald's interval and p."""
    value, lower, upper = np.exp([beta, beta - Z_95 * se, beta + Z_95 * se])
    return Measure(name, value, lower, upper, se, model.wald_p_value(beta / se))
