"""Cox regression on one gene at a time, with covariates and strata, and Efron's rule for ties.

`follow_up` is patients by (time, event, stratum), and `covariates` is patients by terms. The
patients must be in `risk_set_order`, which the two callers in this package's `__init__` see to. A
risk set then runs from the start of its stratum, and every sum over it is one running total.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel
from comi_sql.numerics.elementary import exp, log2
from comi_sql.numerics.vectors import count_non_missing, dot, extremes, mean_and_sd

# `sd` is the gene's. If the gene has only two values, `n_rarer_level` counts those with the rarer.
FIT = record(
    "n", "events", "beta", "se", "wald_p_value", "lrt_p_value", "sd", "n_rarer_level", "status"
)
STATUSES = ("ok", "too_few_samples", "no_events", "not_identifiable", "unbounded")
OK, _TOO_FEW_SAMPLES, _NO_EVENTS, _NOT_IDENTIFIABLE, UNBOUNDED = range(len(STATUSES))

_MAX_ITERATIONS = 80
_CONVERGED = 1e-9
# A term with less information than this, per event, adds nothing to the terms before it.
_SINGULAR = 1e-11


class _RiskSets(NamedTuple):
    """The risk sets of n sorted patients.

    ends: For each event, the last patient of its risk set with its tied events, and the last
        without them. There, n stands for an empty set.
    efron_shares: For the k-th of d tied events, k / d, counting from 0.
    stratum_bounds: Where each stratum begins, and then n.
    event: For each patient, 0 or 1.
    """

    ends: NDArray[np.uint32]
    efron_shares: Floats
    stratum_bounds: Ints
    event: Floats


class _NullModel(NamedTuple):
    """The model of the covariates alone, from which a gene's fit starts.

    `terms` is the standardised covariates by patients, with a last row that is for the gene.
    `beta` has their fitted coefficients, and 0 for the gene.
    """

    risk_sets: _RiskSets
    terms: Floats
    beta: Floats


@kernel
def fit_genes(values: Floats, follow_up: Floats, covariates: Floats, fits: Records) -> None:
    """Fill in a `FIT` for each row of `values` (genes by patients, NaN where missing)."""
    n_patients = values.shape[1]
    null_of_all = _null_model(follow_up, covariates, np.arange(n_patients))
    for gene in range(len(values)):
        x = values[gene]
        if count_non_missing(x) == n_patients:
            _fit_gene(x, null_of_all, fits[gene])
        else:
            known_values, patients = _non_missing(x)
            _fit_gene(known_values, _null_model(follow_up, covariates, patients), fits[gene])


@kernel
def fit_groups(
    x: Floats, follow_up: Floats, covariates: Floats, offsets: Ints, fits: Records
) -> None:
    """Fill in a `FIT` for each group, whose patients run from its offset to the next one's.

    No value may be missing.
    """
    for group in range(len(fits)):
        start, end = offsets[group], offsets[group + 1]
        null = _null_model(follow_up, covariates, np.arange(start, end))
        _fit_gene(x[start:end], null, fits[group])


@kernel
def _non_missing(x: Floats) -> tuple[Floats, Ints]:
    """The values that are not NaN, and their indices."""
    values = np.empty(len(x))
    indices = np.empty(len(x), np.int64)
    n = 0
    for i in range(len(x)):
        values[n] = x[i]
        indices[n] = i
        n += not math.isnan(x[i])
    return values[:n], indices[:n]


@kernel
def _null_model(follow_up: Floats, covariates: Floats, patients: Ints) -> _NullModel:
    """Fit the covariates alone, in the patients at these indices."""
    risk_sets = _risk_sets(follow_up, patients)
    n_covariates = covariates.shape[1]
    terms = np.zeros((n_covariates + 1, len(patients)))
    beta = np.zeros(n_covariates + 1)
    if n_covariates and len(risk_sets.ends):
        for j in range(n_covariates):
            for i in range(len(patients)):
                terms[j, i] = covariates[patients[i], j]
            _standardise(terms[j])
        _maximise(risk_sets, terms[:n_covariates], beta[:n_covariates])
    return _NullModel(risk_sets, terms, beta)


@kernel
def _risk_sets(follow_up: Floats, patients: Ints) -> _RiskSets:
    n = len(patients)
    ends = np.empty((n, 2), np.uint32)
    efron_shares = np.empty(n)
    stratum_bounds = np.zeros(n + 1, np.int64)
    event = np.empty(n)
    n_events = n_strata = n_tied = 0
    for i in range(n):
        time = follow_up[patients[i], 0]
        event[i] = follow_up[patients[i], 1]
        stratum = follow_up[patients[i], 2]
        n_tied += int(event[i])
        ends_stratum = i == n - 1 or follow_up[patients[i + 1], 2] != stratum
        if ends_stratum or follow_up[patients[i + 1], 0] != time:
            before_ties = i - n_tied if i - n_tied >= stratum_bounds[n_strata] else n
            for k in range(n_tied):
                ends[n_events, 0] = i
                ends[n_events, 1] = before_ties
                efron_shares[n_events] = k / n_tied
                n_events += 1
            n_tied = 0
        if ends_stratum:
            n_strata += 1
            stratum_bounds[n_strata] = i + 1
    return _RiskSets(
        ends[:n_events], efron_shares[:n_events], stratum_bounds[: n_strata + 1], event
    )


@kernel
def _standardise(x: Floats) -> float:
    """Scale in place to mean 0 and SD 1, and return the SD. A constant becomes zeros."""
    low, high = extremes(x)
    mean, sd = mean_and_sd(x) if low < high else (low, 1.0)
    for i in range(len(x)):
        x[i] = (x[i] - mean) * (1 / sd)
    return sd


@kernel
def _fit_gene(x: Floats, null: _NullModel, fit: Record) -> None:
    """Add a gene, with a value for each of the null model's patients, and fill in its `FIT`."""
    fit["n"] = len(x)
    if len(x) < 2:
        fit["status"] = _TOO_FEW_SAMPLES
        return
    fit["events"] = len(null.risk_sets.ends)
    if fit["events"] == 0:
        fit["status"] = _NO_EVENTS
        return

    fit["n_rarer_level"] = _count_rarer_level(x)
    gene_term = null.terms[-1]
    for i in range(len(x)):
        gene_term[i] = x[i]
    fit["sd"] = _standardise(gene_term)
    beta = null.beta.copy()
    status, precision, log_likelihood_ratio = _maximise(null.risk_sets, null.terms, beta)
    fit["status"] = status
    if status == OK:
        fit["beta"] = beta[-1] / fit["sd"]
        fit["se"] = 1 / (math.sqrt(precision) * fit["sd"])
        fit["wald_p_value"] = math.erfc(abs(fit["beta"] / fit["se"]) / math.sqrt(2))
        fit["lrt_p_value"] = math.erfc(math.sqrt(max(log_likelihood_ratio, 0.0)))


@kernel
def _count_rarer_level(x: Floats) -> float:
    """How many values are the rarer of two; NaN if there is a third."""
    other = math.nan
    n_other = 0
    for value in x:
        if value != x[0]:
            if n_other and value != other:
                return math.nan
            other = value
            n_other += 1
    return float(min(n_other, len(x) - n_other))


@kernel
def _maximise(risk_sets: _RiskSets, terms: Floats, beta: Floats) -> tuple[int, float, float]:
    """Move `beta` to the maximum of the partial likelihood, by Newton's method with step halving.

    Returns the last term's status and precision (1 / variance), and how far the log likelihood
    rose. An estimate that is `OK` has converged, and has still to pass `is_bounded`.
    """
    n_terms, n_patients = terms.shape
    score = np.empty(n_terms)
    information = np.empty((n_terms, n_terms))
    step = np.zeros(n_terms)
    weight = np.empty(n_patients)
    initial = 0.0
    best = -math.inf
    for iteration in range(_MAX_ITERATIONS):
        log_likelihood = _set_weights(terms, beta, risk_sets.event, weight)
        if n_terms == 1:
            log_likelihood += _derivatives_of_one(risk_sets, terms[0], weight, score, information)
        else:
            log_likelihood += _derivatives(risk_sets, terms, weight, score, information)
        if not log_likelihood >= best - 1e-10 * abs(best):
            for j in range(n_terms):
                step[j] /= 2
                beta[j] -= step[j]
            continue
        if iteration == 0:
            initial = log_likelihood
        best = log_likelihood
        precision = _solve(information, score, step, _SINGULAR * len(risk_sets.ends))
        for j in range(n_terms):
            beta[j] += step[j]
        if dot(score, step) < _CONVERGED:
            if precision == 0 and iteration == 0:
                return _NOT_IDENTIFIABLE, precision, 0.0
            return OK, precision, best - initial
    return UNBOUNDED, 0.0, 0.0


@vector_kernel
def _set_weights(terms: Floats, beta: Floats, event: Floats, weight: Floats) -> float:
    """Set each patient's weight to their relative hazard, scaled so that the greatest is 1.

    Returns the sum of the events' log weights, which is the first part of the log likelihood.
    """
    if dot(beta, beta) == 0:
        weight.fill(1.0)
        return 0.0
    weight.fill(0.0)
    for j in range(len(beta)):
        term = terms[j]
        coefficient = beta[j]
        for i in range(len(weight)):
            weight[i] += coefficient * term[i]
    greatest = extremes(weight)[1]
    total = 0.0
    for i in range(len(weight)):
        total += (weight[i] - greatest) * event[i]
        weight[i] = exp(weight[i] - greatest)
    return total


@vector_kernel
def _derivatives(
    risk_sets: _RiskSets, terms: Floats, weight: Floats, score: Floats, information: Floats
) -> float:
    """Set the score and the information's lower half, and return the rest of the log likelihood.

    With w = exp(terms' beta), S_e the sum of w over event e's risk set, m_e the w-weighted mean of
    the terms there, and H_i the sum of 1 / S_e over the sets that hold patient i:
    score = sum_i (event_i - w_i H_i) z_i, information = sum_i w_i H_i z_i z_i' - sum_e m_e m_e'.
    It overwrites `weight`.
    """
    ends, efron_shares, stratum_bounds, event = risk_sets
    n_terms, n = terms.shape
    n_events = len(efron_shares)
    work = np.empty(n + 1)
    for i in range(n):
        work[i] = weight[i]
    work[n] = 0.0

    # 1 / S_e and m_e.
    inverses = np.empty(n_events)
    means = np.empty((n_terms, n_events))
    _risk_set_sums(risk_sets, work, inverses)
    log_likelihood = 0.0
    for e in range(n_events):
        log_likelihood -= math.log(2) * log2(inverses[e])
        inverses[e] = 1 / inverses[e]
    for j in range(n_terms):
        term = terms[j]
        mean = means[j]
        for i in range(n):
            work[i] = weight[i] * term[i]
        _risk_set_sums(risk_sets, work, mean)
        for e in range(n_events):
            mean[e] *= inverses[e]

    # H_i, and then w_i H_i.
    work.fill(0.0)
    for e in range(n_events):
        work[ends[e, 0]] += (1 - efron_shares[e]) * inverses[e]
        if efron_shares[e]:
            work[ends[e, 1]] += efron_shares[e] * inverses[e]
    for stratum in range(len(stratum_bounds) - 1):
        start, end = stratum_bounds[stratum], stratum_bounds[stratum + 1]
        _accumulate(work, end - 1, end - start, -1)
    for i in range(n):
        weight[i] *= work[i]

    for j in range(n_terms):
        term = terms[j]
        score[j] = dot(term, event) - dot(term, weight)
        for i in range(n):
            work[i] = weight[i] * term[i]
        for k in range(j + 1):
            information[j, k] = dot(terms[k], work) - dot(means[j], means[k])
    return log_likelihood


@vector_kernel
def _derivatives_of_one(
    risk_sets: _RiskSets, z: Floats, weight: Floats, score: Floats, information: Floats
) -> float:
    """`_derivatives` for a lone term z, in half the time: one pass totals w, w z and w z^2."""
    ends, efron_shares, stratum_bounds, event = risk_sets
    n_events = len(efron_shares)
    running = np.empty((len(z) + 1, 3))
    running[-1, 0] = running[-1, 1] = running[-1, 2] = 0.0
    for stratum in range(len(stratum_bounds) - 1):
        sum_w = sum_wz = sum_wzz = 0.0
        for i in range(np.uint64(stratum_bounds[stratum]), np.uint64(stratum_bounds[stratum + 1])):
            sum_w = running[i, 0] = sum_w + weight[i]
            sum_wz = running[i, 1] = sum_wz + weight[i] * z[i]
            sum_wzz = running[i, 2] = sum_wzz + weight[i] * z[i] * z[i]
    sums = np.empty((3, n_events))
    for e in range(n_events):
        share = efron_shares[e]
        for k in range(3):
            sums[k, e] = (1 - share) * running[ends[e, 0], k] + share * running[ends[e, 1], k]

    log_likelihood = sum_of_means = sum_of_variances = 0.0
    for e in range(n_events):
        inverse = 1 / sums[0, e]
        mean = sums[1, e] * inverse
        sum_of_means += mean
        sum_of_variances += sums[2, e] * inverse - mean * mean
        log_likelihood -= math.log(2) * log2(sums[0, e])
    score[0] = dot(z, event) - sum_of_means
    information[0, 0] = sum_of_variances
    return log_likelihood


@kernel
def _risk_set_sums(risk_sets: _RiskSets, work: Floats, sums: Floats) -> None:
    """Sum `work` over each event's risk set, less Efron's share of its ties. Overwrites `work`."""
    ends, efron_shares, stratum_bounds, _ = risk_sets
    for stratum in range(len(stratum_bounds) - 1):
        start, end = stratum_bounds[stratum], stratum_bounds[stratum + 1]
        _accumulate(work, start, end - start, 1)
    for e in range(len(sums)):
        sums[e] = (1 - efron_shares[e]) * work[ends[e, 0]] + efron_shares[e] * work[ends[e, 1]]


@inline
def _accumulate(x: Floats, first: int, count: int, step: int) -> None:
    """Running totals in place, four values at a time, so that fewer additions wait on another."""
    total = 0.0
    for k in range(0, count - 3, 4):
        i = first + k * step
        a, b = np.uint64(i), np.uint64(i + step)
        c, d = np.uint64(i + 2 * step), np.uint64(i + 3 * step)
        sum_of_one = x[a]
        sum_of_two = x[a] + x[b]
        sum_of_three = sum_of_two + x[c]
        sum_of_four = sum_of_two + (x[c] + x[d])
        x[a] = total + sum_of_one
        x[b] = total + sum_of_two
        x[c] = total + sum_of_three
        total = x[d] = total + sum_of_four
    for k in range(count - count % 4, count):
        total = x[first + k * step] = total + x[first + k * step]


@kernel
def _solve(information: Floats, score: Floats, step: Floats, min_pivot: float) -> float:
    """Solve information * step = score by Gaussian elimination, with no step in a redundant term.

    Returns the last pivot, which is the last term's precision, or 0 if that term is redundant.
    """
    n_terms = len(score)
    for j in range(n_terms):
        step[j] = score[j]
    for j in range(n_terms):
        if not information[j, j] > min_pivot:
            information[j, j] = 0.0
            continue
        for i in range(j + 1, n_terms):
            factor = information[i, j] / information[j, j]
            step[i] -= factor * step[j]
            for k in range(j + 1, i + 1):
                information[i, k] -= factor * information[k, j]
    for j in range(n_terms - 1, -1, -1):
        for i in range(j + 1, n_terms):
            step[j] -= information[i, j] * step[i]
        step[j] = step[j] / information[j, j] if information[j, j] else 0.0
    return float(information[-1, -1])
