"""A cohort's columns as a model would take them, and how strongly each goes with something else."""

from collections.abc import Iterable
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np

from ..numerics.arrays import Floats, Ints, Labels, midranks
from ..numerics.tails import chi2_p
from .cohort import Cohort
from .column_names import is_outcome_name, is_technical_name, name_one_thing
from .request import CohortRequest
from .variables import Variable, column_names, find_column, is_category, lower_case_levels

# A column confounds from this strength, which is Cramér's V or a correlation, and under this p.
_CONFOUNDING_STRENGTH, _CONFOUNDING_P = 0.3, 0.05


class Column(NamedTuple):
    """`levels` has its distinct values, and `modelled` those or, for a quantity, its numbers."""

    levels: Labels
    modelled: Floats | Labels


class Association(NamedTuple):
    """Of some rows' squares and products, `total` is all and `explained` a column's part."""

    n: int
    df: int
    explained: Floats
    total: Floats


class Strength(NamedTuple):
    """The square of Cramér's V or of a correlation, less what chance gives; and its p."""

    squared: float
    p_value: float


_stored_columns: WeakKeyDictionary[Cohort, dict[str, Column]] = WeakKeyDictionary()


def explaining_names(request: CohortRequest) -> list[str]:
    """The columns that could explain a difference: in a cohort with follow-up, no outcomes."""
    names = sorted(set(column_names(request)) - {"original_state"})
    if request.cohort.endpoints:
        return [name for name in names if not is_outcome_name(name)]
    return names


def column_of(request: CohortRequest, name: str) -> Column:
    """A stored column is coded once for its cohort."""
    if name in request["variables"] or name == "state":
        return _coded(find_column(request, name))
    stored = _stored_columns.setdefault(request.cohort, {})
    if name not in stored:
        stored[name] = _coded(find_column(request, name))
    return stored[name]


def _coded(variable: Variable) -> Column:
    assert variable.labels
    levels = lower_case_levels(variable.labels)
    return Column(levels, levels if is_category(variable, variable.name) else variable.values)


def numbers_of(covariate: Floats | Labels) -> Floats:
    """Its values, or the codes of its levels."""
    return covariate.codes if isinstance(covariate, Labels) else covariate


def combined_codes(columns: Iterable[Floats | Ints]) -> Ints:
    """Number the distinct combinations of the columns' values from 0. NaN is a value."""
    codes: Any = 0
    for column in columns:
        values, which = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(values) + which, return_inverse=True)[1]
    return np.asarray(codes)


def is_nested(levels: Floats | Ints, groups: Floats | Ints) -> bool:
    """Whether all samples of each level are in one group."""
    if levels.dtype.kind == "f":
        levels = np.unique(levels, return_inverse=True)[1]
    numbers, known = levels.astype(int), np.nan_to_num(groups, nan=-np.inf)
    group_of_level = np.empty(numbers.max(initial=0) + 1)
    group_of_level[numbers] = known
    return bool((group_of_level[numbers] == known).all())


def association_of(rows: Floats, column: Floats | Labels, places: Ints) -> Association | None:
    """Regress rows (variables by the samples at `places`) on a column. None for a column that does
    not vary, or whose levels are too many to be groups."""
    x = numbers_of(column)[places]
    is_known = ~np.isnan(x)
    x, rows = x[is_known], rows[:, is_known]
    if len(x) < 4 or x.min() == x.max():
        return None
    rows = rows - rows.mean(axis=1, keepdims=True)
    if isinstance(column, Labels):
        codes = x.astype(int)
        sizes = np.bincount(codes)
        sums = np.array([np.bincount(codes, row) for row in rows])[:, sizes > 0]
        parts = sums / np.sqrt(sizes[sizes > 0])
        df = int(np.count_nonzero(sizes)) - 1
    else:
        x = x - x.mean()
        parts = (rows @ x / np.sqrt(x @ x))[:, np.newaxis]
        df = 1
    if df >= len(x) - 1 or 2 * df > len(x):
        return None
    return Association(len(x), df, parts @ parts.T, rows @ rows.T)


def pillai_p_value(trace: Any, rank: int, association: Association) -> Any:
    """Of Pillai's trace. For one row it is the share that is explained, and this is the F test."""
    from scipy.special import betainc

    least, most = sorted((rank, association.df))
    unexplained = np.maximum(1 - trace / least, 0)
    return betainc(least * (association.n - 1 - most) / 2, least * most / 2, unexplained)


def strength_of(rows: Floats, column: Floats | Labels, places: Ints) -> Strength:
    """How strongly a column goes with rows, such as the indicators of groups."""
    association = association_of(rows, column, places)
    if association is None:
        return Strength(-1, 1)
    sizes, axes = np.linalg.eigh(association.total)
    is_real = sizes > 1e-10 * max(sizes[-1], 1e-10)
    axes = axes[:, is_real] / np.sqrt(sizes[is_real])
    rank = axes.shape[1]
    if not rank:
        return Strength(-1, 1)
    trace = np.trace(axes.T @ association.explained @ axes)
    chance = rank * association.df / (association.n - 1)
    squared = (trace - chance) / (min(rank, association.df) - chance)
    p_value = chi2_p((association.n - 1) * trace, rank * association.df)
    return Strength(round(float(squared), 9), p_value)


def confounders_of(
    request: CohortRequest, variable: str, rows: Floats, places: Ints, adjusted_for: Iterable[str]
) -> list[str]:
    """The other columns that go with the `rows` of a tested variable, the strongest first."""
    strengths = {}
    for name in set(explaining_names(request)) - {variable, *adjusted_for}:
        column = column_of(request, name).modelled
        if not isinstance(column, Labels):
            column = midranks(column)  # A number may be very skewed.
        squared, p_value = strength_of(rows, column, places)
        is_confounder = squared >= _CONFOUNDING_STRENGTH**2 and p_value < _CONFOUNDING_P
        if is_confounder and not _is_copy(request, name, variable):
            strengths[name] = squared
    return sorted(strengths, key=lambda name: (-strengths[name], name))


def _is_copy(request: CohortRequest, name: str, variable: str) -> bool:
    """Whether a column only says again what the variable says, or a part of it."""
    if is_technical_name(name) or variable not in column_names(request):
        return False
    if name_one_thing(name, variable):
        return True
    ours, theirs = column_of(request, variable), column_of(request, name)
    is_known = ~np.isnan(ours.levels.codes + theirs.levels.codes)
    if not isinstance(ours.modelled, Labels) and not isinstance(theirs.modelled, Labels):
        ranks = [midranks(column[is_known]) for column in (ours.modelled, theirs.modelled)]
        return bool(abs(np.corrcoef(ranks[0], ranks[1])[0, 1]) > 0.99)
    codes = (column.levels.codes[is_known].astype(int).tolist() for column in (ours, theirs))
    pairs = [(ours.levels.names[a], theirs.levels.names[b]) for a, b in zip(*codes, strict=True)]
    return sum(a in b or b in a for a, b in pairs) >= 0.95 * len(pairs)
