"""Cox regression on one variable, with covariates and strata, and Efron's rule for ties.

Each row's patients come by stratum, then by falling time, with a time's events last. A risk set
is then a prefix of its stratum, and every sum over it is one running total.
"""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import inline, kernel, vector_kernel
from comi_sql.numerics.elementary import exp, log2
from comi_sql.numerics.vectors import (
    count_non_missing,
    dot,
    extremes,
    mean_and_sd,
    present,
    to_log2,
)

# `p_ratio` is the p of the likelihood ratio, and `sd` the variable's. If that has only two values,
# `rarer_level` counts the patients who have the rarer.
FIT = record("n", "events", "beta", "se", "p_wald", "p_ratio", "sd", "rarer_level", "status")
STATUSES = ("ok", "too_few_samples", "no_events", "not_identifiable", "unbounded")
_OK, _TOO_FEW_SAMPLES, _NO_EVENTS, _NOT_IDENTIFIABLE, _UNBOUNDED = range(len(STATUSES))

_MAX_ITERATIONS = 80
_CONVERGED = 1e-9
_SINGULAR = 1e-11
# In SDs. A finite estimate's last step is far under this; an unbounded one keeps its stride.
_STILL_MOVING = 1e-2
# A standard error of 100 per SD says that the data do not bound the estimate.
_LEAST_PRECISION = 1e-4

# Per event: where its risk set ends with and without its ties, and its share of those ties. Also
# the strata's bounds and each patient's event.
RiskSets = tuple[np.typing.NDArray[np.uint32], Floats, Ints, Floats]


@kernel
def fit_rows(
    values: Floats,
    offsets: Ints,
    patients: Floats,
    starts: Ints,
    covariates: Floats,
    covariate_starts: Ints,
    widths: Ints,
    pseudocount: Floats,
    out: Records,
) -> None:
    """`patients` has a time, event and stratum in each row; `covariates` has `widths` for each.

    The model is of the values as `to_log2` leaves them.
    """
    shared = -1
    risk, terms, null = _prepare(patients[:0], covariates, np.int64(0), np.empty(0, np.int64))
    for row in range(len(out)):
        x = values[offsets[row] : offsets[row + 1]]
        own, own_covariates = patients[starts[row] :], covariates[covariate_starts[row] :]
        n = out[row]["n"] = count_non_missing(x)
        if n < 2:
            out[row]["status"] = _TOO_FEW_SAMPLES
            continue
        # Genes with no missing value share their risk sets and the fit of the covariates alone.
        if n < len(x) or shared != starts[row]:
            risk, terms, null = _prepare(own, own_covariates, widths[row], _known(x))
            shared = starts[row] if n == len(x) else -1
        out[row]["events"] = len(risk[1])
        out[row]["status"] = _fit(x, pseudocount[row], risk, terms, null, out[row])


@kernel
def _known(x: Floats) -> Ints:
    places, n = np.empty(len(x), np.int64), 0
    for i in range(len(x)):
        places[n] = i
        n += not math.isnan(x[i])
    return places[:n]


@kernel
def _prepare(
    patients: Floats, covariates: Floats, width: int | np.int64, kept: Ints
) -> tuple[RiskSets, Floats, Floats]:
    """The risk sets; the standardised covariates, with a last row for the gene; and their fit."""
    n = len(kept)
    ends, shares = np.empty((n, 2), np.uint32), np.empty(n)
    bounds, event = np.zeros(n + 1, np.int64), np.empty(n)
    count = strata = tied = 0
    for i in range(n):
        time, event[i], stratum = patients[kept[i], 0], patients[kept[i], 1], patients[kept[i], 2]
        tied += int(event[i])
        ends_stratum = i == n - 1 or patients[kept[i + 1], 2] != stratum
        if ends_stratum or patients[kept[i + 1], 0] != time:
            for k in range(tied):
                # Place n stands for an empty sum.
                ends[count, 0], ends[count, 1] = i, i - tied if i - tied >= bounds[strata] else n
                shares[count], count = k / tied, count + 1
            tied = 0
        if ends_stratum:
            strata += 1
            bounds[strata] = i + 1
    risk = ends[:count], shares[:count], bounds[: strata + 1], event

    terms, null = np.zeros((width + 1, n)), np.zeros(width + 1)
    for j in range(width):
        for i in range(n):
            terms[j, i] = covariates[kept[i] * width + j]
        _standardise(terms[j])
    if width and count:
        _maximise(risk, terms[:width], null[:width])
    return risk, terms, null


@kernel
def _standardise(x: Floats) -> float:
    """Scale to mean 0 and SD 1, and return the SD. A constant becomes zeros."""
    low, high = extremes(x)
    mean, sd = mean_and_sd(x) if low < high else (low, 1.0)
    for i in range(len(x)):
        x[i] = (x[i] - mean) * (1 / sd)
    return sd


@kernel
def _fit(
    x: Floats, pseudocount: float, risk: RiskSets, terms: Floats, null: Floats, fit: Record
) -> int:
    if len(risk[1]) == 0:
        return _NO_EVENTS
    gene = terms[-1]
    known = x if len(x) == len(gene) else present(x, np.empty(len(x)))
    for i in range(len(gene)):
        gene[i] = known[i]
    to_log2(gene, pseudocount)
    fit["rarer_level"] = _rarer_level(gene)
    sd = fit["sd"] = _standardise(gene)
    beta = null.copy()
    status, information, rise = _maximise(risk, terms, beta)
    if status == _OK:
        b, se = beta[-1] / sd, 1 / (math.sqrt(information) * sd)
        fit["beta"], fit["se"] = b, se
        fit["p_wald"] = math.erfc(abs(b / se) / math.sqrt(2))
        fit["p_ratio"] = math.erfc(math.sqrt(max(rise, 0.0)))
    return status


@kernel
def _rarer_level(x: Floats) -> float:
    """How many values are the rarer of two; NaN at the first sign of a third."""
    other, others = math.nan, 0
    for value in x:
        if value != x[0]:
            if others and value != other:
                return math.nan
            other, others = value, others + 1
    return float(min(others, len(x) - others))


@kernel
def _maximise(risk: RiskSets, terms: Floats, beta: Floats) -> tuple[int, float, float]:
    """Newton's method with step halving, in place. Returns the last term's status and precision,
    and how far the log likelihood rose."""
    p = len(beta)
    score, information, step = np.empty(p), np.empty((p, p)), np.zeros(p)
    weight, first, best = np.empty(terms.shape[1]), 0.0, -math.inf
    for iteration in range(_MAX_ITERATIONS):
        likelihood = _weigh(terms, beta, risk[3], weight)
        if p == 1:
            likelihood += _derivatives_of_one(risk, terms[0], weight, score, information)
        else:
            likelihood += _derivatives(risk, terms, weight, score, information)
        if not likelihood >= best - 1e-10 * abs(best):
            for j in range(p):
                step[j] /= 2
                beta[j] -= step[j]
            continue
        first, best = first if iteration else likelihood, likelihood
        precision = _solve(information, score, step, _SINGULAR * len(risk[1]))
        gain = dot(score, step)
        for j in range(p):
            beta[j] += step[j]
        if gain < _CONVERGED:
            if precision == 0 and iteration == 0:
                return _NOT_IDENTIFIABLE, precision, 0.0
            is_finite = precision > _LEAST_PRECISION and abs(step[-1]) < _STILL_MOVING
            return _OK if is_finite else _UNBOUNDED, precision, best - first
    return _UNBOUNDED, 0.0, 0.0


@vector_kernel
def _weigh(terms: Floats, beta: Floats, event: Floats, weight: Floats) -> float:
    """Set the weights, scaled to 1 at most, and return the sum of the events' log weights."""
    if dot(beta, beta) == 0:
        weight.fill(1.0)
        return 0.0
    weight.fill(0.0)
    for j in range(len(beta)):
        term, coefficient = terms[j], beta[j]
        for i in range(len(weight)):
            weight[i] += coefficient * term[i]
    top, total = extremes(weight)[1], 0.0
    for i in range(len(weight)):
        total += (weight[i] - top) * event[i]
        weight[i] = exp(weight[i] - top)
    return total


@vector_kernel
def _derivatives(
    risk: RiskSets, terms: Floats, weight: Floats, score: Floats, information: Floats
) -> float:
    """The rest of the log partial likelihood, its gradient, and the lower half of its information.

    With w = exp(terms' beta), S_e the sum of w over event e's risk set, m_e the w-weighted mean of
    the terms there, and H_i the sum of 1 / S_e over the sets that hold patient i:
    score = sum_i (event_i - w_i H_i) z_i, information = sum_i w_i H_i z_i z_i' - sum_e m_e m_e'.
    """
    ends, shares, bounds, event = risk
    p, n = terms.shape
    likelihood, work = 0.0, np.empty(n + 1)
    for i in range(n):
        work[i] = weight[i]
    work[n] = 0.0

    inverses, means = np.empty(len(shares)), np.empty((p, len(shares)))
    _risk_set_sums(risk, work, inverses)
    for e in range(len(inverses)):
        likelihood -= math.log(2) * log2(inverses[e])
        inverses[e] = 1 / inverses[e]
    for j in range(p):
        term, mean = terms[j], means[j]
        for i in range(n):
            work[i] = weight[i] * term[i]
        _risk_set_sums(risk, work, mean)
        for e in range(len(inverses)):
            mean[e] *= inverses[e]

    work.fill(0.0)
    for e in range(len(inverses)):
        work[ends[e, 0]] += (1 - shares[e]) * inverses[e]
        if shares[e]:
            work[ends[e, 1]] += shares[e] * inverses[e]
    for stratum in range(len(bounds) - 1):
        _accumulate(work, bounds[stratum + 1] - 1, bounds[stratum + 1] - bounds[stratum], -1)
    for i in range(n):
        weight[i] *= work[i]
    for j in range(p):
        term = terms[j]
        score[j] = dot(term, event) - dot(term, weight)
        for i in range(n):
            work[i] = weight[i] * term[i]
        for k in range(j + 1):
            information[j, k] = dot(terms[k], work) - dot(means[j], means[k])
    return likelihood


@vector_kernel
def _derivatives_of_one(
    risk: RiskSets, z: Floats, weight: Floats, score: Floats, information: Floats
) -> float:
    """`_derivatives` for a lone term, in half the time: one pass totals w, w z and w z^2."""
    ends, shares, bounds, event = risk
    running, sums = np.empty((len(z) + 1, 3)), np.empty((3, len(shares)))
    running[-1, 0] = running[-1, 1] = running[-1, 2] = 0.0
    for stratum in range(len(bounds) - 1):
        total = first = second = 0.0
        for i in range(np.uint64(bounds[stratum]), np.uint64(bounds[stratum + 1])):
            total = running[i, 0] = total + weight[i]
            first = running[i, 1] = first + weight[i] * z[i]
            second = running[i, 2] = second + weight[i] * z[i] * z[i]
    for e in range(len(shares)):
        for k in range(3):
            sums[k, e] = (1 - shares[e]) * running[ends[e, 0], k] + shares[e] * running[
                ends[e, 1], k
            ]

    likelihood = means = variances = 0.0
    for e in range(len(shares)):
        inverse = 1 / sums[0, e]
        mean = sums[1, e] * inverse
        means, variances = means + mean, variances + (sums[2, e] * inverse - mean * mean)
        likelihood -= math.log(2) * log2(sums[0, e])
    score[0], information[0, 0] = dot(z, event) - means, variances
    return likelihood


@kernel
def _risk_set_sums(risk: RiskSets, work: Floats, sums: Floats) -> None:
    """Sum `work` over each event's risk set, less Efron's share of its ties. Overwrites `work`."""
    ends, shares, bounds, _ = risk
    for stratum in range(len(bounds) - 1):
        _accumulate(work, bounds[stratum], bounds[stratum + 1] - bounds[stratum], 1)
    for e in range(len(sums)):
        sums[e] = (1 - shares[e]) * work[ends[e, 0]] + shares[e] * work[ends[e, 1]]


@inline
def _accumulate(x: Floats, first: int, count: int, step: int) -> None:
    """Running totals in place, four values at a time, so that fewer additions wait on another."""
    total = 0.0
    for k in range(0, count - 3, 4):
        i = first + k * step
        a, b = np.uint64(i), np.uint64(i + step)
        c, d = np.uint64(i + 2 * step), np.uint64(i + 3 * step)
        one, two = x[a], x[a] + x[b]
        three, four = two + x[c], two + (x[c] + x[d])
        x[a], x[b], x[c] = total + one, total + two, total + three
        total = x[d] = total + four
    for k in range(count - count % 4, count):
        total = x[first + k * step] = total + x[first + k * step]


@kernel
def _solve(information: Floats, score: Floats, step: Floats, least: float) -> float:
    """Solve for the step by elimination, leaving redundant terms at rest. Return the last pivot."""
    p = len(score)
    for j in range(p):
        step[j] = score[j]
    for j in range(p):
        if not information[j, j] > least:
            information[j, j] = 0.0
            continue
        for i in range(j + 1, p):
            factor = information[i, j] / information[j, j]
            step[i] -= factor * step[j]
            for k in range(j + 1, i + 1):
                information[i, k] -= factor * information[k, j]
    for j in range(p - 1, -1, -1):
        for i in range(j + 1, p):
            step[j] -= information[i, j] * step[i]
        step[j] = step[j] / information[j, j] if information[j, j] else 0.0
    return float(information[-1, -1])
