"""How strongly a gene's modes go with a clinical column."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Ints, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.tails import chi2_upper_tail

ASSOCIATION = record("n", "cramers_v", "chi2", "df", "p_value")


@kernel
def association_rows(modes: Floats, offsets: Ints, levels: Floats, out: Records) -> None:
    """`levels[c, i]` numbers sample i's level in column c from 0; NaN for none."""
    table = np.zeros((_top(modes) + 1, _top(levels.ravel()) + 1))
    for row in range(len(offsets) - 1):
        for c in range(len(levels)):
            table[:] = 0
            for i in range(offsets[row], offsets[row + 1]):
                level = levels[c, i - offsets[row]]
                if not math.isnan(level + modes[i]):
                    table[int(modes[i]), int(level)] += 1
            _associate(table, out[row * len(levels) + c])


@kernel
def _top(x: Floats) -> int:
    top = 0.0
    for value in x:
        top = value if value > top else top
    return int(top)


@kernel
def _associate(table: Floats, result: Record) -> None:
    """Pearson's chi-square, and Cramér's V with Bergsma's correction (J. Korean Stat. Soc. 2013).

    V^2 = max(0, chi2 / n - (r - 1)(c - 1) / (n - 1)) / (min(r', c') - 1),
    where k' = k - (k - 1)^2 / (n - 1). Where a cell expects under 5, chi2 is far too large for its
    law, so p is no smaller than that of the likelihood ratio.
    """
    by_row, by_column, n = np.zeros(table.shape[0]), np.zeros(table.shape[1]), 0.0
    r = c = 0
    for i in range(len(by_row)):
        for j in range(len(by_column)):
            r += by_row[i] == 0 and table[i, j] > 0
            c += by_column[j] == 0 and table[i, j] > 0
            by_row[i] += table[i, j]
            by_column[j] += table[i, j]
            n += table[i, j]
    result["n"] = n
    if min(r, c) < 2 or n <= max(r, c):
        return
    chi2, deviance, is_sparse, df = 0.0, 0.0, False, (r - 1) * (c - 1)
    for i in range(len(by_row)):
        for j in range(len(by_column)):
            expected = by_row[i] * by_column[j] / n
            if expected > 0:
                chi2 += (table[i, j] - expected) ** 2 / expected
                is_sparse |= expected < 5
            if table[i, j] > 0:
                deviance += 2 * table[i, j] * math.log(table[i, j] / expected)
    size = min(r - (r - 1) ** 2 / (n - 1), c - (c - 1) ** 2 / (n - 1)) - 1
    result["cramers_v"] = min(math.sqrt(max(chi2 / n - df / (n - 1), 0.0) / size), 1.0)
    result["chi2"], result["df"] = chi2, df
    result["p_value"] = chi2_upper_tail(min(chi2, deviance) if is_sparse else chi2, df)
