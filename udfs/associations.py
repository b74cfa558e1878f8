"""How a cohort's columns go with something else: the groups, a variable, a principal component."""

from typing import Any, NamedTuple

import numpy as np

from comi_sql.design.choice import Choice
from comi_sql.design.covariates import Covariates
from comi_sql.design.designs import Design, find_design
from comi_sql.design.terms import Question
from comi_sql.design.variables import (
    column_names,
    find_column,
    folded,
    is_category,
    is_outcome,
)
from comi_sql.study.tables import BURDEN

from .core.arrays import Floats, Ints, Labels
from .core.declare import TEXT, scalar_udf
from .ranks import midranks

# A column confounds from this strength, which is Cramér's V or a correlation, and under this p.
_STRENGTH, _P = 0.3, 0.05


class Association(NamedTuple):
    """Of the rows' squares and products, `total` is all and `explained` the column's part."""

    n: int
    df: int
    explained: Floats
    total: Floats


def columns_of(choice: Choice) -> Covariates:
    found: Covariates = {}
    for name in sorted(set(column_names(choice)) - {"original_state"}):
        own = find_column(choice, name)
        assert own.labels
        found[name] = folded(own.labels) if is_category(own, name) else own.values
    return found


def associated(rows: Floats, column: Floats | Labels, places: Ints) -> Association | None:
    """None for a column that does not vary, or whose levels are too many to be groups."""
    x = (column.codes if isinstance(column, Labels) else column)[places]
    x, rows = x[~np.isnan(x)], rows[:, ~np.isnan(x)]
    if len(x) < 4 or x.min() == x.max():
        return None
    rows = rows - rows.mean(axis=1, keepdims=True)
    if isinstance(column, Labels):
        sizes = np.bincount(codes := x.astype(int))
        sums = np.array([np.bincount(codes, row) for row in rows])[:, sizes > 0]
        parts, df = sums / np.sqrt(sizes[sizes > 0]), int(np.count_nonzero(sizes)) - 1
    else:
        x = x - x.mean()
        parts, df = (rows @ x / np.sqrt(x @ x))[:, np.newaxis], 1
    return None if 2 * df >= len(x) else Association(len(x), df, parts @ parts.T, rows @ rows.T)


def trace_p(trace: Any, rank: int, own: Association) -> Any:
    """Of Pillai's trace. For one row it is the share that is explained, and this is the F test."""
    from scipy.special import betainc

    least, most = sorted((rank, own.df))
    return betainc(
        least * (own.n - 1 - most) / 2, least * most / 2, np.maximum(1 - trace / least, 0)
    )


@scalar_udf(TEXT, design=TEXT)
def confounded_by(design: str) -> str | None:
    own = find_design(design)
    question: Question = own.settings
    rows, strengths = question.terms.matrix[-question.terms.tested :], {}
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    for name, column in columns_of(own.choice).items():
        is_after = own.choice.cohort.endpoints and is_outcome(name)
        if is_after or name in (question.variable, *question.adjusted_for):
            continue
        # By rank, since a number may be very skewed.
        squared = _strength(rows, column if isinstance(column, Labels) else midranks(column), own)
        # Any difference in the burden, or in its mean, shifts every gene's mutations.
        is_burden = own.choice.assay.is_mutation and name == BURDEN
        strengths[name] = 2 if is_burden and (squared or _strength(rows, column, own)) else squared
    names = [name for name, squared in strengths.items() if squared >= _STRENGTH**2]
    return ", ".join(sorted(names, key=lambda name: -strengths[name])) or None


def _strength(rows: Floats, column: Floats | Labels, own: Design) -> float:
    """Squared, and corrected for chance; or 0 if it is not significant."""
    if not (found := associated(rows, column, own.places)):
        return 0
    sizes, axes = np.linalg.eigh(found.total)
    axes = axes[:, sizes > 1e-10] / np.sqrt(sizes[sizes > 1e-10])
    trace, rank = np.trace(axes.T @ found.explained @ axes), axes.shape[1]
    if not rank or not trace_p(trace, rank, found) < _P:
        return 0
    chance = rank * found.df / (found.n - 1)
    return round(float((trace - chance) / (min(rank, found.df) - chance)), 9)
