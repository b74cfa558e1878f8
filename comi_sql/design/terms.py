"""The terms of a linear model: what is tested, and what it is adjusted for."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..errors import ComiError, listed
from ..numerics.arrays import Flags, Floats, Ints, Labels
from .cohort_errors import ConfoundedError
from .columns import numbers_of
from .covariates import Covariates, contrasts, levels_of
from .request import CohortRequest
from .variables import ID_SOURCE

_MOST_TERMS = 200


class Terms(NamedTuple):
    """`matrix` has a centred row for each term, and the last `tested` of them are tested.

    Each block of samples has a mean of its own, which stands for the intercept, or for a patient
    or a category without a term for each level. `starts` has the blocks' bounds.
    """

    matrix: Floats
    starts: NDArray[np.uint64]
    tested: int

    @property
    def is_plain(self) -> bool:
        return len(self.starts) == 2 and len(self.matrix) == self.tested

    @property
    def blocks(self) -> Ints:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts).astype(int))

    @property
    def without_tested(self) -> "Terms":
        return Terms(self.matrix[: len(self.matrix) - self.tested], self.starts, 0)


class Question(NamedTuple):
    """`levels` names the groups, if `variable` makes any. `dropped` samples lack a covariate, and
    the repeats of the subjects in the columns `averaged_by` count as one. `covariate_values` has
    the covariates for all of the cohort's samples."""

    variable: str
    levels: Sequence[str]
    terms: Terms
    adjusted_for: Sequence[str]
    dropped: int
    averaged_by: Sequence[str] = ()
    covariate_values: Covariates = {}  # noqa: RUF012 (It is never changed.)

    @property
    def covariates(self) -> str | None:
        """`adjusted_for`, as a table gives it."""
        return ", ".join(self.adjusted_for) or None


def terms_of(rows: Sequence[Floats] | Floats, tested: int, blocks: Floats | None = None) -> Terms:
    """The samples of a block must stand together."""
    matrix = np.array(rows, float)
    edges = () if blocks is None else np.flatnonzero(np.diff(blocks)) + 1
    starts = np.array([0, *edges, matrix.shape[1]], np.uint64)
    return Terms(
        matrix - matrix.sum(axis=1, keepdims=True) / max(matrix.shape[1], 1), starts, tested
    )


def is_complete(request: CohortRequest, covariates: Covariates) -> Flags:
    """Whether each of the cohort's samples has every covariate."""
    return ~np.isnan(sum(map(numbers_of, covariates.values()), np.zeros(len(request.is_chosen))))


def arranged(
    request: CohortRequest,
    name: str,
    tested: Floats,
    places: Ints,
    covariates: Covariates,
    pairs: Floats | None = None,
) -> tuple[Ints, Terms, list[str]]:
    """The samples in the model's order, its terms, and the covariates that vary among them.

    `tested` has the rows of the variable `name`, and `pairs` any pairs' numbers, for all of the
    cohort's samples.
    """
    varying = {n: own for n, own in covariates.items() if np.ptp(numbers_of(own)[places]) > 0}
    sizes = {
        n: len(levels_of(n, Labels(own.codes[places], own.names)))
        for n, own in varying.items()
        if isinstance(own, Labels)
    }
    absorbed, blocks = None, np.zeros(len(request.is_chosen))
    if pairs is not None:
        blocks = pairs
    elif absorbed := max(sizes, key=sizes.__getitem__, default=None):
        blocks = numbers_of(varying[absorbed])
    if sum(size - 1 for n, size in sizes.items() if n != absorbed) > _MOST_TERMS:
        raise ComiError(
            f"The levels of {listed(sizes)} are too many. Beside its largest category or its "
            f"pairs, a model takes up to {_MOST_TERMS}."
        )
    places = places[np.argsort(blocks[places], kind="stable")]

    def model(names: Sequence[str]) -> Terms:
        rows = [row for n in names if n != absorbed for row in _rows(n, varying[n], places)]
        own = blocks[places] if absorbed is None or absorbed in names else None
        return terms_of(np.vstack([*rows, tested[:, places]]), len(tested), own)

    terms = model(list(varying))
    if varying and not _can_tell(terms):
        causes = [n for n in varying if not _can_tell(model([n]))][:1] or list(varying)
        raise confounded(request, causes, name)
    return places, terms, list(varying)


def confounded(request: CohortRequest, causes: Sequence[str], name: str) -> ConfoundedError:
    """The error for covariates that cannot be told from the variable `name`."""
    asked = " ".join(request["adjust_for"] or ()).lower()
    advice = "It is adjusted for by default. To ignore it, give batch := []."
    if all(cause.lower() in asked for cause in causes):
        advice = "Leave it out of adjust_for."
    about = " It is the source of the samples, by their ids." if ID_SOURCE in causes else ""
    return ConfoundedError(
        f"In cohort {request.cohort.name!r}, {' with '.join(map(repr, causes))} cannot be told "
        f"from {name}: they are confounded, so a difference could come of either.{about} {advice}"
    )


def residual_df(terms: Terms) -> int:
    return int(terms.starts[-1]) - (len(terms.starts) - 1) - _rank(terms, terms.matrix)


def _rows(name: str, covariate: Floats | Labels, places: Ints) -> list[Floats]:
    if isinstance(covariate, Labels):
        return list(contrasts(name, Labels(covariate.codes[places], covariate.names)).values())
    return [covariate[places]]


def _can_tell(terms: Terms) -> bool:
    return _rank(terms, terms.matrix) - _rank(terms, terms.without_tested.matrix) == terms.tested


def _rank(terms: Terms, rows: Floats) -> int:
    """Of these rows, within the blocks."""
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    starts = terms.starts.astype(int)
    within = rows - (np.add.reduceat(rows, starts[:-1], axis=1) / np.diff(starts))[:, terms.blocks]
    return int(np.count_nonzero(np.linalg.eigvalsh(within @ within.T) > 1e-9))
