"""How well a signature's scores fit the outcomes of patients whom it has not seen."""

import math
from collections.abc import Iterator
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from comi_sql.design.across import required_cohort
from comi_sql.design.covariates import checked_levels, has_all_covariates, listed_covariates
from comi_sql.design.follow_up import FollowUp
from comi_sql.design.model_matrix import build_model_matrix
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Floats, Labels, midranks
from comi_sql.numerics.tails import Z_95

from ..cox import model
from ..cox.concordance import Pairs
from ..ranks import rank_sum_p, roc_areas
from ..ranks.auc import auc_interval
from ..signatures import z_scores
from ..survival import two_sides
from .scoring import Trial
from .time_roc import area_at, times_of

# Folds train on one another, which up to doubles the variance of whatever is pooled over them.
_CROSSED = math.sqrt(2)
_LEAST_EVENTS = 5
_RANDOM_SIGNATURES, _POOL, _POWERS = 200, 1000, 12


class Measure(NamedTuple):
    measure: str
    value: float = math.nan
    lower: float = math.nan
    upper: float = math.nan
    se: float = math.nan
    p_value: float = math.nan
    n: int | None = None
    events: float = math.nan


def measures_of(request: CohortRequest, whole: Trial) -> Iterator[Measure]:
    """`choice` is of the test cohort, with its covariates."""
    trial, is_of_groups = whole.with_outcome(), whole.test.is_of_groups
    if trial.test.outcomes.events.sum() < (2 if is_of_groups else _LEAST_EVENTS):
        yield from map(Measure, ["groups_auc"] if is_of_groups else _OF_SURVIVAL)
    else:
        found = [_area("groups_auc", trial, trial.scores)] if is_of_groups else _of_survival(trial)
        yield from (_counted(own, trial) for own in (*found, *_against_random(trial)))
        if request["adjust_for"]:
            with required_cohort(request):
                yield from _gain(request, trial)
    trial = whole.where(~np.isnan(whole.tumor_scores))
    if not is_of_groups and len(set(trial.test.targets)) == 2:
        yield _area("tumor_normal_auc", trial, trial.tumor_scores)._replace(n=len(trial.folds))


_OF_SURVIVAL = ("concordance", "hazard_ratio_per_sd", "hazard_ratio_high_vs_low", "logrank")


def _of_survival(trial: Trial) -> Iterator[Measure]:
    follow_up, z, pairs = trial.test.outcomes, trial.standardised(trial.scores), _pairs(trial)
    se = float(np.linalg.norm(pairs.influences(z)))
    yield _share(_OF_SURVIVAL[0], trial, pairs.concordance(z), se)
    yield _ratio(_OF_SURVIVAL[1], trial, *_last_term(trial, z[:, np.newaxis])[:2])
    found = two_sides(trial.is_high, FollowUp(*follow_up, np.zeros(len(z))))
    test = {name: found[name][0] for name in ("beta", "se", "chi2", "p_value")}
    yield _ratio(_OF_SURVIVAL[2], trial, test["beta"], test["se"])._replace(p_value=math.nan)
    yield Measure(_OF_SURVIVAL[3], test["chi2"], p_value=_widened(trial, test["p_value"]))
    for time in times_of(trial.test.request, follow_up):
        yield _share(f"auc_at_{time:g}_months", trial, *area_at(time, follow_up, z)[:3])


def _area(name: str, trial: Trial, scores: Floats) -> Measure:
    ranks = midranks(trial.standardised(scores))[np.newaxis].astype(np.float32)
    (found,) = own = roc_areas(ranks, np.arange(len(scores)), trial.test.targets)
    measure = _share(name, trial, found["auc"], math.sqrt(abs(found["variance"])))
    lower, upper = auc_interval(own["auc"], own, _CROSSED**2 if trial.is_crossed else 1.0)
    p_value = _widened(trial, rank_sum_p(own)[0])
    return measure._replace(lower=lower[0], upper=upper[0], p_value=p_value)


def _gain(request: CohortRequest, trial: Trial) -> Iterator[Measure]:
    """The clinical variables are fitted in the test cohort, without the score and with it. A score
    that points the wrong way beside them gains nothing."""
    covariates = listed_covariates(request, "")
    trial = trial.where(has_all_covariates(request, covariates)[trial.test.sample_index])
    for name, covariate in covariates.items():
        if isinstance(covariate, Labels):
            checked_levels(name, covariate, trial.test.sample_index)
    columns = list(build_model_matrix(covariates, trial.test.sample_index).values.T)
    events = trial.test.outcomes.events
    if not columns or min(events.sum(), len(events) - events.sum() * trial.test.is_of_groups) < 2:
        raise request.lacks("too few patients with an outcome who have, and differ in, adjust_for.")
    terms, pairs = np.column_stack([*columns, trial.standardised(trial.scores)]), _pairs(trial)
    (beta, se, both), (*_, clinical) = _last_term(trial, terms), _last_term(trial, terms[:, :-1])
    both = both if beta > 0 else clinical
    ratio, share = ("odds", "auc") if trial.test.is_of_groups else ("hazard", "concordance")
    before, after = pairs.influences(clinical), pairs.influences(both)
    c, gain = pairs.concordance(clinical), pairs.concordance(both) - pairs.concordance(clinical)
    found = (
        _ratio(f"adjusted_{ratio}_ratio_per_sd", trial, beta, se),
        _share(f"clinical_{share}", trial, c, float(np.linalg.norm(before)), is_of_score=False),
        _share(f"{share}_gain", trial, gain, float(np.linalg.norm(after - before)), least=-1),
    )
    yield from (_counted(own, trial) for own in found)


def _last_term(trial: Trial, terms: Floats) -> tuple[float, float, Floats]:
    """Its coefficient and standard error in a Cox or logistic model, and the linear predictor."""
    months, events = trial.test.outcomes
    if trial.test.is_of_groups:
        from sklearn.linear_model import LogisticRegression

        x = (terms - terms.mean(axis=0)) / np.where(
            np.ptp(terms, axis=0), terms.std(axis=0, ddof=1), 1
        )
        fit = LogisticRegression(C=1e6, solver="newton-cholesky", tol=1e-8).fit(x, events)
        x, spread = np.c_[np.ones(len(x)), x], fit.predict_proba(x).prod(axis=1)
        se = math.sqrt(np.linalg.inv(x.T * spread @ x + 1e-6 * np.eye(x.shape[1]))[-1, -1])
        return fit.coef_[0, -1] if se < 20 else math.nan, se, fit.decision_function(x[:, 1:])
    order = np.lexsort((events, -months, trial.folds))
    found = model.fit(np.column_stack([months, events, trial.folds])[order], terms[order])
    return found.terms["beta"][-1], found.terms["se"][-1], found.linear[np.argsort(order)]


def _against_random(trial: Trial) -> Iterator[Measure]:
    """Random genes score by their first principal component, turned whichever way is better
    (Venet et al., PLoS Comput. Biol. 2011)."""
    request, places, size, pairs = (
        trial.test.request,
        trial.test.sample_index,
        trial.size,
        _pairs(trial),
    )
    rng, genes = (
        np.random.default_rng(request["seed"]),
        request.assay.values.expressed_genes(len(places) / 10),
    )
    if not pairs.count or not 0 < 2 * size <= min(len(genes), _POOL):
        return
    pool = rng.choice(sorted(genes), min(len(genes), _POOL), replace=False).tolist()
    z, scores = (
        np.nan_to_num(z_scores(request, pool, places, trial.test.batches)).astype(np.float32),
        [],
    )
    z -= z.mean(axis=1, keepdims=True)
    for _ in range(_RANDOM_SIGNATURES):
        own = z[rng.choice(len(z), size, replace=False)]
        score = rng.standard_normal(size, np.float32) @ own
        for _ in range(_POWERS):
            score = (own @ score) @ own / (np.linalg.norm(score) or 1)
        scores.append(score)
    found = 0.5 + abs(pairs.concordances(np.array(scores, float)) - 0.5)
    reaching = np.count_nonzero(found >= pairs.concordance(trial.scores))
    name = "auc" if trial.test.is_of_groups else "concordance"
    yield Measure(f"random_{name}", *np.quantile(found, (0.5, 0.025, 0.975)))
    yield Measure("share_of_random_as_good", (reaching + 1) / (len(found) + 1))


def _pairs(trial: Trial) -> Pairs:
    return Pairs(*trial.test.outcomes, trial.folds.astype(float))


def _counted(measure: Measure, trial: Trial) -> Measure:
    events = math.nan if trial.test.is_of_groups else trial.test.outcomes.events.sum()
    return measure._replace(n=len(trial.folds), events=events)


def _share(
    name: str,
    trial: Trial,
    value: float,
    se: float,
    reach: float = Z_95,
    least: float = 0,
    is_of_score: bool = True,
) -> Measure:
    """Where no pair is out of order, the standard error is 0, and that is no interval."""
    se = (se if se > 1e-9 else math.nan) * (_CROSSED if trial.is_crossed and is_of_score else 1)
    lower, upper = np.clip([value - reach * se, value + reach * se], least, 1)
    return Measure(name, value, lower, upper, se)


def _ratio(name: str, trial: Trial, beta: float, se: float) -> Measure:
    se *= _CROSSED if trial.is_crossed else 1
    value, lower, upper = np.exp([beta, beta - Z_95 * se, beta + Z_95 * se])
    return Measure(name, value, lower, upper, se, model.two_sided(beta / se))


def _widened(trial: Trial, p: float) -> float:
    if not trial.is_crossed or not 0 < p < 1:
        return p
    return model.two_sided(NormalDist().inv_cdf(p / 2) / _CROSSED)
