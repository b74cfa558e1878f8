"""A cohort's clinical columns, and how strongly each is associated with something else."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..numerics.arrays import Floats, Ints, Labels, midranks
from ..numerics.tails import chi2_p
from . import parameters
from .cohort import Cohort
from .column_names import is_outcome_name, is_technical_name, name_one_thing
from .request import CohortRequest
from .variables import Variable, column_names, find_column, is_category, lower_case_levels

# A column is a confounder from this Cramér's V or correlation, and under this p.
_CONFOUNDING_STRENGTH = 0.3
_CONFOUNDING_P = 0.05


class Column(NamedTuple):
    """A column in two forms. `levels` has a level for each distinct value. `modelled` is the same
    for a category, and the numbers for a quantity."""

    levels: Labels
    modelled: Floats | Labels


class Association(NamedTuple):
    """A regression of several variables on one column, in `n` samples and with `df` terms.

    `total` has the variables' sums of squares and cross-products, and `explained` those of their
    fitted values. Both are variables by variables.
    """

    n: int
    df: int
    explained: Floats
    total: Floats


class Strength(NamedTuple):
    """The square of Cramér's V or of a correlation, less what chance gives; and its p."""

    squared: float
    p_value: float


_NO_ASSOCIATION = Strength(squared=-1, p_value=1)
_stored_columns: WeakKeyDictionary[Cohort, dict[str, Column]] = WeakKeyDictionary()


def explaining_names(request: CohortRequest) -> list[str]:
    """The columns that could explain a difference. In a cohort with follow-up, outcomes cannot."""
    names = sorted(set(column_names(request)) - {"original_state"})
    if request.cohort.endpoints:
        return [name for name in names if not is_outcome_name(name)]
    return names


def column_of(request: CohortRequest, name: str) -> Column:
    """The named column. One that does not depend on the request is coded once for its cohort."""
    if name in request[parameters.VARIABLES] or name == "state":
        return _as_column(find_column(request, name))
    stored = _stored_columns.setdefault(request.cohort, {})
    if name not in stored:
        stored[name] = _as_column(find_column(request, name))
    return stored[name]


def _as_column(variable: Variable) -> Column:
    assert variable.labels
    levels = lower_case_levels(variable.labels)
    return Column(levels, levels if is_category(variable, variable.name) else variable.values)


def numbers_of(covariate: Floats | Labels) -> Floats:
    """A number's values, or the codes of a category's levels."""
    return covariate.codes if isinstance(covariate, Labels) else covariate


def combined_codes(columns: Iterable[Floats | Ints]) -> Ints:
    """Number the distinct combinations of the columns' values from 0. NaN counts as a value."""
    codes: Any = 0
    for column in columns:
        values, column_codes = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + column_codes, return_inverse=True)[1]
    return np.asarray(codes)


def is_nested(levels: Floats | Ints, groups: Floats | Ints) -> bool:
    """Whether all samples of each level are in one group."""
    if levels.dtype.kind == "f":
        levels = np.unique(levels, return_inverse=True)[1]
    level_of_sample = levels.astype(int)
    group_of_sample = np.nan_to_num(groups, nan=-np.inf)
    group_of_level = np.empty(level_of_sample.max(initial=0) + 1)
    group_of_level[level_of_sample] = group_of_sample
    return bool((group_of_level[level_of_sample] == group_of_sample).all())


def association_of(rows: Floats, column: Floats | Labels, sample_index: Ints) -> Association | None:
    """Regress `rows`, which are variables by the samples at `sample_index`, on a column.

    Returns None for a column that does not vary, or whose levels are too many to be groups.
    """
    x = numbers_of(column)[sample_index]
    is_known = ~np.isnan(x)
    x = x[is_known]
    if len(x) < 4 or x.min() == x.max():
        return None
    rows = rows[:, is_known]
    rows = rows - rows.mean(axis=1, keepdims=True)
    # The rows' projections on an orthonormal basis of the column's terms.
    if isinstance(column, Labels):
        codes = x.astype(int)
        sizes = np.bincount(codes)
        sums = np.array([np.bincount(codes, row) for row in rows])[:, sizes > 0]
        projections = sums / np.sqrt(sizes[sizes > 0])
        df = int(np.count_nonzero(sizes)) - 1
    else:
        x = x - x.mean()
        projections = (rows @ x / np.sqrt(x @ x))[:, np.newaxis]
        df = 1
    if df >= len(x) - 1 or 2 * df > len(x):
        return None
    return Association(len(x), df, projections @ projections.T, rows @ rows.T)


def pillai_p_value(trace: Any, rank: int, association: Association) -> Any:
    """The p of Pillai's trace for `rank` variables, by its F approximation. For one variable the
    trace is R², and this is the exact F test."""
    from scipy.special import betainc

    smaller, larger = sorted((rank, association.df))
    unexplained = np.maximum(1 - trace / smaller, 0)
    return betainc(smaller * (association.n - 1 - larger) / 2, smaller * larger / 2, unexplained)


def strength_of(rows: Floats, column: Floats | Labels, sample_index: Ints) -> Strength:
    """How strongly a column is associated with `rows`, such as the indicators of groups."""
    association = association_of(rows, column, sample_index)
    if association is None:
        return _NO_ASSOCIATION
    eigenvalues, eigenvectors = np.linalg.eigh(association.total)
    is_nonzero = eigenvalues > 1e-10 * max(eigenvalues[-1], 1e-10)
    whitening = eigenvectors[:, is_nonzero] / np.sqrt(eigenvalues[is_nonzero])
    rank = whitening.shape[1]
    if not rank:
        return _NO_ASSOCIATION
    pillai_trace = np.trace(whitening.T @ association.explained @ whitening)
    by_chance = rank * association.df / (association.n - 1)
    squared = (pillai_trace - by_chance) / (min(rank, association.df) - by_chance)
    p_value = chi2_p((association.n - 1) * pillai_trace, rank * association.df)
    return Strength(round(float(squared), 9), p_value)


def confounders_of(
    request: CohortRequest,
    variable: str,
    rows: Floats,
    sample_index: Ints,
    adjusted_for: Iterable[str],
) -> list[str]:
    """The other columns that are associated with a tested variable's `rows`, strongest first."""
    strengths = {}
    for name in set(explaining_names(request)) - {variable, *adjusted_for}:
        column = column_of(request, name).modelled
        if not isinstance(column, Labels):
            column = midranks(column)  # A number may be very skewed.
        squared, p_value = strength_of(rows, column, sample_index)
        is_confounder = squared >= _CONFOUNDING_STRENGTH**2 and p_value < _CONFOUNDING_P
        if is_confounder and not _is_copy(request, name, variable):
            strengths[name] = squared
    return sorted(strengths, key=lambda name: (-strengths[name], name))


def _is_copy(request: CohortRequest, name: str, variable: str) -> bool:
    """Whether the named column only repeats the tested variable, or a part of it."""
    if is_technical_name(name) or variable not in column_names(request):
        return False
    if name_one_thing(name, variable):
        return True
    tested = column_of(request, variable)
    other = column_of(request, name)
    is_known = ~np.isnan(tested.levels.codes + other.levels.codes)
    if not isinstance(tested.modelled, Labels) and not isinstance(other.modelled, Labels):
        tested_ranks = midranks(tested.modelled[is_known])
        other_ranks = midranks(other.modelled[is_known])
        return bool(abs(np.corrcoef(tested_ranks, other_ranks)[0, 1]) > 0.99)

    def level_names(labels: Labels) -> list[str]:
        return [labels.names[code] for code in labels.codes[is_known].astype(int).tolist()]

    # As "III" is in "stage IIIa".
    pairs = list(zip(level_names(tested.levels), level_names(other.levels), strict=True))
    return sum(first in second or second in first for first, second in pairs) >= 0.95 * len(pairs)
