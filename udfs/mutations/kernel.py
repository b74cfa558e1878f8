"""The exact test of a mutation against two groups, within strata. With one, it is Fisher's."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.tails import log_choose

TEST = record("odds_ratio", "lower", "upper", "p_value")


@kernel
def exact_rows(tables: Floats, out: Records) -> None:
    """`tables[gene, stratum]` has the mutant controls and targets, and then all of each.

    Given each stratum's margins, the mutant targets are a sum of hypergeometric counts.
    """
    for row in range(len(out)):
        chances, seen = np.ones(1), 0
        for table in tables[row]:
            mutants, controls, targets = table[0] + table[1], table[2], table[3]
            least, most = max(mutants - controls, 0.0), min(mutants, targets)
            if most > least:
                longer = np.zeros(len(chances) + int(most - least))
                for k in range(int(most - least) + 1):
                    ways = log_choose(targets, least + k) + log_choose(
                        controls, mutants - least - k
                    )
                    chance = math.exp(ways - log_choose(controls + targets, mutants))
                    for i in range(len(chances)):
                        longer[i + k] += chances[i] * chance
                chances, seen = longer, seen + int(table[1] - least)
        if len(chances) > 1:
            _test(chances, seen, out[row])


@kernel
def _test(chances: Floats, seen: int, result: Record) -> None:
    """The p sums the counts that are no likelier. The odds ratio is the likeliest given the
    margins, and its bounds leave 2.5% in each tail."""
    p, logs = 0.0, np.empty(len(chances))
    for k in range(len(chances)):
        p += chances[k] if chances[k] <= chances[seen] * (1 + 1e-7) else 0.0
        logs[k] = math.log(max(chances[k], 1e-320))
    result["p_value"], is_first, is_last = min(p, 1.0), seen == 0, seen == len(chances) - 1
    result["odds_ratio"] = 0.0 if is_first else math.inf if is_last else _ratio(logs, -1, seen)
    result["lower"] = 0.0 if is_first else _ratio(logs, seen, 0.025)
    result["upper"] = math.inf if is_last else _ratio(logs, seen + 1, 0.975)


@kernel
def _ratio(logs: Floats, start: int, wanted: float) -> float:
    """The odds ratio at which the chance of `start` or more, or with -1 the mean, is as wanted."""
    low, high = -25.0, 25.0
    for _ in range(32):
        tilt, top, total, part = (low + high) / 2, -math.inf, 0.0, 0.0
        for k in range(len(logs)):
            top = max(top, logs[k] + k * tilt)
        for k in range(len(logs)):
            weight = math.exp(logs[k] + k * tilt - top)
            total, part = total + weight, part + weight * (k if start < 0 else int(k >= start))
        low, high = (tilt, high) if part < wanted * total else (low, tilt)
    return math.exp((low + high) / 2)
