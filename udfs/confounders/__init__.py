"""The UDF that tests a bimodal gene's modes against the other variables of its tumors."""

import re

import numpy as np
import pyarrow as pa

from comi_sql.catalog import DOUBLE, INTEGER, INTEGERS, TEXT
from comi_sql.design.column_names import is_outcome_name
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.variables import Variable, column_names, find_column, lower_case_levels
from comi_sql.numerics.arrays import Floats, Ints, Labels, Lists, blank, fields, offsets_of, runs
from comi_sql.numerics.arrow import to_arrow

from ..core.declare import concatenated, struct, udf
from . import kernel
from .alterations import common_alterations

_ASSOCIATIONS = pa.list_(
    struct(name=TEXT, n=INTEGER, cramers_v=DOUBLE, chi2=DOUBLE, df=INTEGER, p_value=DOUBLE)
)

_DATE = re.compile(r"\d+[-/.]\d+[-/.]\d+")
# A column with more different numbers is cut at its quartiles.
_MOST_NUMBERS = 10
# Levels with fewer tumors are pooled.
_LEAST_TUMORS = 5


@udf(_ASSOCIATIONS, request_key=TEXT, modes=INTEGERS)
def associate(request_keys: Labels, modes: Lists) -> pa.Array:
    """For each gene's list of its tumors' modes, a list of its tests against usable columns."""
    cohorts = []
    for rows, key in runs(request_keys):
        names, levels = find_request(key).cached(_candidate_confounders)
        n_genes = rows.stop - rows.start
        cohort_modes = modes.values[modes.offsets[rows.start] : modes.offsets[rows.stop]]
        tests = blank(n_genes * len(names), kernel.ASSOCIATION)
        kernel.association_rows(cohort_modes.reshape(n_genes, levels.shape[1]), levels, tests)
        columns = fields(tests) | {"name": Labels(np.tile(np.arange(len(names)), n_genes), names)}
        cohorts.append(to_arrow(Lists(columns, offsets_of([len(names)] * n_genes)), _ASSOCIATIONS))
    return concatenated(cohorts)


def _candidate_confounders(request: CohortRequest) -> tuple[list[str], Floats]:
    """The names of the usable columns and alterations, and their level codes by the tumors."""
    tumors = independent_tumors(request)
    candidates = {}
    for name in sorted(column_names(request)):
        if not is_outcome_name(name):
            codes = _level_codes(find_column(request, name), tumors)
            if (codes > 0).any():
                candidates[name] = codes
    candidates |= common_alterations(request, tumors)
    return list(candidates), np.reshape(list(candidates.values()), (len(candidates), len(tumors)))


def _level_codes(variable: Variable, tumors: Ints) -> Floats:
    """Each tumor's level in a column, from 0. It is NaN where the value is missing or is a date.

    Rare levels are pooled, which keeps the chi-square test sound and turns identifiers into one
    level.
    """
    assert variable.labels
    codes, names = lower_case_levels(variable.labels)
    dates = [code for code, name in enumerate(names) if _DATE.match(name)]
    is_known = ~(np.isnan(codes[tumors]) | np.isin(codes[tumors], dates))
    levels = codes[tumors[is_known]]
    if variable.numbers is not None:
        x = variable.numbers[tumors[is_known]]
        if len(np.unique(x)) > _MOST_NUMBERS:
            levels = np.ceil(4 * (np.searchsorted(np.sort(x), x, "right") / len(x)))
    _, which, counts = np.unique(levels, return_inverse=True, return_counts=True)
    pooled = np.where(counts[which] < _LEAST_TUMORS, np.inf, levels)
    level_codes = np.full(len(tumors), np.nan)
    level_codes[is_known] = np.unique(pooled, return_inverse=True)[1]
    return level_codes
