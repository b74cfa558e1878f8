"""The UDF that sets a gene's modes against the other variables of its tumors."""

import re

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, INTEGER, INTEGERS, TEXT
from comi_sql.design.column_names import is_outcome_name
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.variables import (
    Variable,
    column_names,
    find_column,
    lower_case_levels,
)
from comi_sql.numerics.arrays import Floats, Ints, Labels, Lists, blank, fields, offsets_of, runs
from comi_sql.numerics.arrow import to_arrow

from ..core.declare import concatenated, struct, udf
from . import kernel
from .alterations import common_alterations

_ASSOCIATION = struct(
    name=TEXT, n=INTEGER, cramers_v=DOUBLE, chi2=DOUBLE, df=INTEGER, p_value=DOUBLE
)

_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
_MOST_NUMBERS, _LEAST_PATIENTS = 10, 5


@udf(pa.list_(_ASSOCIATION), request_key=TEXT, modes=INTEGERS)
def associate(asked: Labels, modes: Lists) -> pa.Array:
    """One association for each usable column."""
    parts = []
    for rows, key in runs(asked):
        (names, levels), count = find_request(key).cached(_levels), rows.stop - rows.start
        out = blank(count * len(names), kernel.ASSOCIATION)
        kernel.association_rows(
            modes.values, modes.offsets[rows.start : rows.stop + 1], levels, out
        )
        columns = fields(out) | {"name": Labels(np.tile(np.arange(len(names)), count), names)}
        parts.append(
            to_arrow(Lists(columns, offsets_of([len(names)] * count)), pa.list_(_ASSOCIATION))
        )
    return concatenated(parts)


def _levels(request: CohortRequest) -> tuple[list[str], Floats]:
    """The usable columns and alterations, and the matrix of their levels in the tumors."""
    places, columns = independent_tumors(request), {}
    for name in sorted(column_names(request)):
        if not is_outcome_name(name):
            codes = _coded(find_column(request, name), places)
            if (codes > 0).any():
                columns[name] = codes
    columns |= common_alterations(request, places)
    return list(columns), np.reshape(list(columns.values()), (len(columns), len(places)))


def _coded(variable: Variable, places: Ints) -> Floats:
    """Many numbers are cut at their quartiles. Rare levels are pooled, which keeps the chi-square
    test sound and turns identifiers into one level."""
    assert variable.labels
    codes, names = lower_case_levels(variable.labels)
    dates = [code for code, name in enumerate(names) if _DATE.match(name)]
    is_known = ~(np.isnan(codes[places]) | np.isin(codes[places], dates))
    known = places[is_known]
    levels = codes[known]
    if (
        variable.numbers is not None
        and len(np.unique(x := variable.numbers[known])) > _MOST_NUMBERS
    ):
        levels = np.ceil(4 * (np.searchsorted(np.sort(x), x, "right") / len(x)))
    _, which, counts = np.unique(levels, return_inverse=True, return_counts=True)
    coded = np.full(len(places), np.nan)
    pooled = np.where(counts[which] < _LEAST_PATIENTS, np.inf, levels)
    coded[is_known] = np.unique(pooled, return_inverse=True)[1]
    return coded
