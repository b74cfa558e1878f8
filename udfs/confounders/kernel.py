"""The chi-square test and Cramér's V of a gene's modes against a clinical column."""

import math

import numpy as np

from comi_sql.numerics.arrays import Floats, Record, Records, record
from comi_sql.numerics.compiler import kernel
from comi_sql.numerics.tails import chi2_upper_tail

ASSOCIATION = record("n", "cramers_v", "chi2", "df", "p_value")


@kernel
def association_rows(modes: Floats, levels: Floats, out: Records) -> None:
    """Write an `ASSOCIATION` for each gene and, within that, each column.

    `modes` is genes by tumors, and `levels` columns by tumors. Both hold codes, or NaN for none.
    """
    table = np.zeros((_largest_code(modes) + 1, _largest_code(levels) + 1))
    for gene in range(len(modes)):
        for column in range(len(levels)):
            table[:] = 0
            for i in range(modes.shape[1]):
                mode = modes[gene, i]
                level = levels[column, i]
                if not math.isnan(mode + level):
                    table[int(mode), int(level)] += 1
            _test_table(table, out[gene * len(levels) + column])


@kernel
def _largest_code(codes: Floats) -> int:
    largest = 0.0
    for code in codes.flat:
        largest = code if code > largest else largest
    return int(largest)


@kernel
def _test_table(table: Floats, result: Record) -> None:
    """Pearson's chi-square, and Cramér's V with Bergsma's correction (J. Korean Stat. Soc. 2013).

    For a table with r rows and c columns that are not empty,
    V^2 = max(0, chi2 / n - (r - 1)(c - 1) / (n - 1)) / (min(r', c') - 1),
    where k' = k - (k - 1)^2 / (n - 1). Where a cell expects under 5, Pearson's statistic gives far
    too small a p, so p is no smaller than that of the likelihood ratio.
    """
    row_totals = np.zeros(table.shape[0])
    column_totals = np.zeros(table.shape[1])
    n = 0.0
    r = c = 0
    for i in range(len(row_totals)):
        for j in range(len(column_totals)):
            r += row_totals[i] == 0 and table[i, j] > 0
            c += column_totals[j] == 0 and table[i, j] > 0
            row_totals[i] += table[i, j]
            column_totals[j] += table[i, j]
            n += table[i, j]
    result["n"] = n
    if min(r, c) < 2 or n <= max(r, c):
        return

    chi2 = deviance = 0.0
    is_sparse = False
    for i in range(len(row_totals)):
        for j in range(len(column_totals)):
            expected = row_totals[i] * column_totals[j] / n
            if expected > 0:
                chi2 += (table[i, j] - expected) ** 2 / expected
                is_sparse |= expected < 5
            if table[i, j] > 0:
                deviance += 2 * table[i, j] * math.log(table[i, j] / expected)
    df = (r - 1) * (c - 1)
    divisor = min(r - (r - 1) ** 2 / (n - 1), c - (c - 1) ** 2 / (n - 1)) - 1
    result["cramers_v"] = min(math.sqrt(max(chi2 / n - df / (n - 1), 0.0) / divisor), 1.0)
    result["chi2"] = chi2
    result["df"] = df
    result["p_value"] = chi2_upper_tail(min(chi2, deviance) if is_sparse else chi2, df)
