"""What the permutation tests of SAM and CoMI share: permuted labels, and p from a pooled null."""

import functools

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from comi_sql.catalog import DOUBLE, DOUBLES, FLOATS
from comi_sql.design import rules
from comi_sql.design.designs import Design
from comi_sql.design.parameters import SEED, parameter
from comi_sql.numerics.arrays import Floats, Lists, lists_of, rows_of

from .core.declare import struct, udf
from .fdr import q_values

PERMUTATIONS = parameter(
    "permutations",
    100,
    rules.whole(0, 1000),
    "How many shuffles of the labels, up to 1,000. In `differential_expression` they are SAM's.",
)


@functools.lru_cache(maxsize=8)
def permuted_labels(design: Design) -> NDArray[np.int32]:
    """Samples by 1 + permutations: the true groups, and then permutations of them within blocks.

    The seed gives every gene and thread the same permutations.
    """
    rng = np.random.default_rng(design.request[SEED])
    labels = design.targets.astype(np.int32)
    blocks = design.model.matrix.block_of_sample
    columns = [labels]
    for _ in range(design.request[PERMUTATIONS]):
        order = rng.permutation(len(labels))
        columns.append(labels[order[np.argsort(blocks[order], kind="stable")]])
    return np.column_stack(columns)


@udf(pa.list_(struct(p_value=DOUBLE, q_value=DOUBLE)), observed=DOUBLES, null=FLOATS)
def pooled_p(observed: Lists, null: Lists) -> Lists:
    """The p and q of each of a cohort's statistics, against the null values of all its genes."""
    p_values = list(map(_permutation_p, rows_of(observed), rows_of(null)))
    columns = {
        "p_value": lists_of(p_values).values,
        "q_value": lists_of(map(q_values, p_values)).values,
    }
    return Lists(columns, observed.offsets)


def _permutation_p(statistics: Floats, null: NDArray[np.float32]) -> Floats:
    """(b + 1) / (B + 1) for each statistic, where b of the B null values are at least as large."""
    null = np.sort(null)
    null = null[: np.searchsorted(null, np.float32(np.nan))]
    # The null is kept as 32-bit floats, and a value that ties must still count.
    n_smaller = np.searchsorted(null, (statistics * (1 - 1e-6)).astype(np.float32))
    n_as_large = np.where(np.isnan(statistics), np.nan, len(null) - n_smaller)
    return np.asarray((n_as_large + 1) / (len(null) + 1))
