"""The exact conditional test of stratified 2 by 2 tables. With one stratum, it is Fisher's."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.tails import log_choose

TEST = record("odds_ratio", "lower", "upper", "p_value")

_MEAN = -1


@kernel
def exact_rows(tables: Floats, out: Records) -> None:
    """Write each gene's `TEST`, unless the margins leave only one possible table.

    `tables[gene, stratum]` has the mutant controls, the mutant targets, all controls and all
    targets. Given each stratum's margins, the number of mutant targets is a sum of hypergeometric
    counts, whose distribution is found by convolution. It is counted from its least possible value.
    """
    for gene in range(len(out)):
        null = np.ones(1)
        observed = 0
        for table in tables[gene]:
            mutants = table[0] + table[1]
            controls = table[2]
            targets = table[3]
            least = max(mutants - controls, 0.0)
            most = min(mutants, targets)
            if most <= least:
                continue
            convolved = np.zeros(len(null) + int(most - least))
            for k in range(int(most - least) + 1):
                in_targets = least + k
                ways = log_choose(targets, in_targets) + log_choose(controls, mutants - in_targets)
                probability = math.exp(ways - log_choose(controls + targets, mutants))
                for i in range(len(null)):
                    convolved[i + k] += null[i] * probability
            null = convolved
            observed += int(table[1] - least)
        if len(null) > 1:
            _write_test(null, observed, out[gene])


@kernel
def _write_test(null: Floats, observed: int, result: Record) -> None:
    """Test an observed count against its null distribution.

    The p sums the counts that are no likelier. The odds ratio is the conditional maximum likelihood
    estimate, and its bounds leave 2.5% in each tail.
    """
    p = 0.0
    log_null = np.empty(len(null))
    for k in range(len(null)):
        p += null[k] if null[k] <= null[observed] * (1 + 1e-7) else 0.0
        log_null[k] = math.log(max(null[k], 1e-320))
    result["p_value"] = min(p, 1.0)

    is_least = observed == 0
    is_most = observed == len(null) - 1
    if is_least:
        result["odds_ratio"] = 0.0
    elif is_most:
        result["odds_ratio"] = math.inf
    else:
        result["odds_ratio"] = _solve_odds_ratio(log_null, _MEAN, observed)
    result["lower"] = 0.0 if is_least else _solve_odds_ratio(log_null, observed, 0.025)
    result["upper"] = math.inf if is_most else _solve_odds_ratio(log_null, observed + 1, 0.975)


@kernel
def _solve_odds_ratio(log_null: Floats, tail_start: int, wanted: float) -> float:
    """The odds ratio at which P(count >= tail_start) is as wanted, by bisection of its log.

    If `tail_start` is `_MEAN`, it is the mean count that must be as wanted.
    """
    low, high = -25.0, 25.0
    for _ in range(32):
        log_ratio = (low + high) / 2
        largest = -math.inf
        for k in range(len(log_null)):
            largest = max(largest, log_null[k] + k * log_ratio)
        total = weighted = 0.0
        for k in range(len(log_null)):
            weight = math.exp(log_null[k] + k * log_ratio - largest)
            total += weight
            weighted += weight * (k if tail_start == _MEAN else int(k >= tail_start))
        if weighted < wanted * total:
            low = log_ratio
        else:
            high = log_ratio
    return math.exp((low + high) / 2)
