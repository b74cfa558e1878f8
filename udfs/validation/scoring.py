"""A signature's scores in the patients that test it."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Flags, Floats, Ints

from ..signatures import Given, check_once, found, given_signature, z_scores
from .fitting import Signature, Trainer, candidates, defining_gene, method_of
from .folds import Fold, Side, test_cohorts, trials

# A sample is tested if it has values for this share of the signature's weight.
_LEAST_MEASURED = 0.8


class Trial(NamedTuple):
    """One test cohort's samples, each with its fold and its scores for the outcome and for being a
    tumor. `missing` are the genes that it lacks or that are constant in it, which are `lost`
    of the signature."""

    test: Side
    folds: Ints
    scores: Floats
    tumor_scores: Floats
    signatures: list[Signature]
    missing: list[str]
    lost: float

    @property
    def is_crossed(self) -> bool:
        return len(self.signatures) > 1

    @property
    def size(self) -> int:
        return round(float(np.median([len(own.genes) for own in self.signatures])))

    def where(self, is_kept: Flags) -> "Trial":
        columns = {name: getattr(self, name)[is_kept] for name in self._fields[1:4]}
        return self._replace(test=self.test.where(is_kept), **columns)

    def with_outcome(self) -> "Trial":
        return self.where(~np.isnan(self.scores + self.test.outcomes.months))

    def standardised(self, scores: Floats) -> Floats:
        """Within each fold, since each has a signature of its own."""
        z = np.zeros(len(scores))
        for own in (self.folds == fold for fold in np.unique(self.folds)):
            if np.ptp(scores[own]) > 0:
                z[own] = (scores[own] - scores[own].mean()) / scores[own].std(ddof=1)
        return z

    @property
    def is_high(self) -> Flags:
        medians = {fold: np.median(self.scores[self.folds == fold]) for fold in set(self.folds)}
        return np.asarray(self.scores > [medians[fold] for fold in self.folds])


def tried(request: CohortRequest, ranked: Mapping[str, Sequence[str]]) -> list[Trial]:
    """`ranked` has the genes in order, for each part of `training`."""
    given, tests = given_signature(request), request.cached(test_cohorts)
    trainers, fitted = dict[tuple[str, ...], Trainer](), dict[tuple[str, ...], list[Signature]]()

    def signatures(fold: Fold) -> list[Signature]:
        """That of the outcome, and any that tells tumors from normals."""
        if given and given.weights:
            own = _as_given(request, given, fold.test.request)
            return [own] * (1 if given.cohorts else 2)
        among = [fold.test.request] if given else tests
        genes = tuple(candidates(request, ranked.get(fold.part) or ranked.get("", ()), among))
        if (key := (fold.part, *genes)) not in fitted:
            trainer = trainers.get(genes) or trainers.setdefault(genes, Trainer(request, [*genes]))
            fitted[key] = [trainer.fit(fold.train)]
            if method_of(request) != "lasso" and not fold.train.is_of_groups:
                fitted[key].append(Signature([*genes], trainer.classifier(fold.train)))
        return fitted[key]

    return [
        _trial(request, folds, list(map(signatures, folds))) for folds in request.cached(trials)
    ]


def _names_in(request: CohortRequest, given: Given, test: CohortRequest) -> list[str | None]:
    twins = found(test, found(request, given.names))
    return [own or twin for own, twin in zip(found(test, given.names), twins, strict=True)]


def _as_given(request: CohortRequest, given: Given, test: CohortRequest) -> Signature:
    genes = _names_in(request, given, test)
    check_once(genes)
    pairs = sorted((gene, w) for gene, w in zip(genes, given.weights or (), strict=True) if gene)
    if not pairs:
        raise ComiError(
            f"No gene of the signature is in cohort {test.cohort.name!r}. If that has only ids, "
            "import it with --genes."
        )
    return Signature([gene for gene, _ in pairs], np.array([weight for _, weight in pairs]))


def _trial(request: CohortRequest, folds: list[Fold], signatures: list[list[Signature]]) -> Trial:
    test, places = folds[0].test.request, [fold.test.sample_index for fold in folds]
    scores = np.hstack(
        [_scores(fold.test, own) for fold, own in zip(folds, signatures, strict=True)]
    )
    numbers = np.repeat(np.arange(len(folds)), list(map(len, places)))
    missing, lost = list[str](), 0.0
    if given := given_signature(request):
        home, sizes = found(request, given.names), np.abs(given.weights or [1.0] * len(given.names))
        used = _names_in(request, given, test) if given.weights else found(test, home)
        z = z_scores(test, known := [gene for gene in used if gene], test.sample_index("tumor"))
        varying = set(compress(known, np.count_nonzero(np.nan_to_num(z), axis=1)))
        is_lost = np.array([gene not in varying for gene in used])
        missing = sorted(np.array(given.names)[is_lost].tolist())
        lost = max(is_lost.mean(), sizes @ is_lost / (sizes.sum() or 1))
    side, own = Side(test, np.concatenate(places)), [each[0] for each in signatures]
    return Trial(side, numbers, scores[0], scores[1], own, missing, lost)


def _scores(test: Side, signatures: list[Signature]) -> Floats:
    scores = np.full((2, len(test.sample_index)), np.nan)
    genes = [str(gene) for gene in found(test.request, signatures[0].genes)]
    z = z_scores(test.request, genes, test.sample_index, test.batches)
    _refuse_outcomes(test, genes)
    for row, own in zip(scores, signatures, strict=False):
        sizes = abs(own.weights)
        is_measured = sizes @ ~np.isnan(z) >= _LEAST_MEASURED * sizes.sum()
        row[is_measured] = (np.nan_to_num(z).T * own.weights).sum(axis=1)[is_measured]
    return scores


def _refuse_outcomes(test: Side, genes: list[str]) -> None:
    """A signature cannot hold what it is to predict."""
    defining = defining_gene(test.request)
    for gene in genes:
        columns = test.outcomes if gene.startswith("column:") else ()
        x = find_variable(test.request, gene).values[test.sample_index] if columns else np.empty(0)
        pairs = (np.array([x, y])[:, ~np.isnan(x + y)] for y in columns)
        sizes = (
            abs(np.corrcoef(own)[0, 1])
            for own in pairs
            if own.shape[1] > 5 and np.ptp(own, axis=1).all()
        )
        if gene == defining or max(sizes, default=0) > 0.9999:
            raise ComiError(f"{gene!r} is the outcome itself, so it cannot be in the signature.")
