"""The UDF that sets a gene's modes against clinical columns."""

import itertools

import numpy as np
import pyarrow as pa

from ..core.arrays import Floats, Labels, Lists, blank, lists_of, offsets_of, rows_of, runs
from ..core.declare import DOUBLE, INTEGER, TEXT, struct, udf
from ..core.design import recall, remember

_ASSOCIATION = struct(n=INTEGER, cramers_v=DOUBLE, chi2=DOUBLE, df=INTEGER, p_value=DOUBLE)
_INTEGERS = pa.list_(INTEGER)


@udf(TEXT, columns=pa.list_(pa.list_(struct(position=INTEGER, code=INTEGER))), samples=INTEGER)
def keep_levels(columns: Lists, samples: Floats) -> Labels:
    """Keep a cohort's matrix of columns by samples, and return its key."""
    cells, matrices = rows_of(columns.values), []
    for (start, end), n in zip(itertools.pairwise(columns.offsets), samples, strict=True):
        matrix = np.full((end - start, int(n)), np.nan)
        for row, own in zip(matrix, cells[start:end], strict=True):
            row[own["position"].astype(int) - 1] = own["code"]
        matrices.append(matrix.ravel())
    return remember(lists_of(matrices))


@udf(pa.list_(_ASSOCIATION), modes=_INTEGERS, positions=_INTEGERS, levels=TEXT, columns=DOUBLE)
def associate(modes: Lists, positions: Lists, levels: Labels, columns: Floats) -> Lists:
    """One association for each column of a kept matrix of columns by samples."""
    from . import kernel as confounders

    offsets = offsets_of(columns)
    out = blank(offsets[-1], confounders.ASSOCIATION)
    for start, end, key in runs(levels):
        matrix = np.reshape(recall(key), (int(columns[start]), -1))
        confounders.association_rows(
            modes.values,
            modes.offsets[start : end + 1],
            positions.values,
            matrix,
            out[offsets[start] :],
        )
    return Lists(out, offsets)
