"""A signature's scores in the samples that test it."""

from collections.abc import Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Flags, Floats, Ints

from ..signatures.given import GivenSignature, check_no_repeats, given_signature, names_in_cohort
from ..signatures.standardising import z_scores
from .fitting import Signature, Trainer, candidate_genes, fitting_method, grouping_gene
from .folds import Fold, SampleSet, folds_by_test_cohort, test_requests

# A sample gets a score if it has values for this share of the signature's weight.
_MIN_SHARE_MEASURED = 0.8


class ScoredCohort(NamedTuple):
    """One test cohort's samples, each scored by a signature that has not seen it.

    folds: Each sample's fold, from 0. `signatures` has each fold's signature.
    scores, tumor_scores: Each sample's score for the outcome, and for being a tumor; or NaN.
    missing_genes: The user's genes that the cohort lacks, or that are constant in it.
    share_lost: Their share of the signature's genes or of its weight, whichever is greater.
    """

    samples: SampleSet
    folds: Ints
    scores: Floats
    tumor_scores: Floats
    signatures: list[Signature]
    missing_genes: list[str]
    share_lost: float

    @property
    def is_cross_validated(self) -> bool:
        return len(self.signatures) > 1

    @property
    def n_genes(self) -> int:
        """The median size of the folds' signatures."""
        return round(float(np.median([len(signature.genes) for signature in self.signatures])))

    @property
    def follow_up(self) -> Floats:
        """Samples by (time, event, stratum), where each fold is a stratum."""
        return np.column_stack([*self.samples.outcomes, self.folds])

    @property
    def is_high_risk(self) -> Flags:
        """Whether each sample's score is above the median of its fold."""
        medians = {fold: np.median(self.scores[self.folds == fold]) for fold in set(self.folds)}
        return np.asarray(self.scores > [medians[fold] for fold in self.folds])

    def where(self, is_kept: Flags) -> "ScoredCohort":
        return self._replace(
            samples=self.samples.where(is_kept),
            folds=self.folds[is_kept],
            scores=self.scores[is_kept],
            tumor_scores=self.tumor_scores[is_kept],
        )

    def with_outcome(self) -> "ScoredCohort":
        """Only the samples that have both a score and an outcome."""
        return self.where(~np.isnan(self.scores + self.samples.outcomes.months))

    def standardised(self, scores: Floats) -> Floats:
        """The z-scores within each fold, since each fold's signature has its scale."""
        z = np.zeros(len(scores))
        for fold in np.unique(self.folds):
            in_fold = scores[self.folds == fold]
            if np.ptp(in_fold) > 0:
                z[self.folds == fold] = (in_fold - in_fold.mean()) / in_fold.std(ddof=1)
        return z


class _FoldSignatures(NamedTuple):
    """The signature of the outcome, and any of the same genes that tells tumors from normals."""

    outcome: Signature
    tumor: Signature | None


def score_test_cohorts(
    request: CohortRequest, rankings: Mapping[str, Sequence[str]]
) -> list[ScoredCohort]:
    """Fit a signature for each fold of each test cohort, and score the fold's test samples.

    `rankings` has each training set's genes in order. The lasso has one for all, under "".
    """
    given = given_signature(request)
    tests = request.cached(test_requests)
    trainers: dict[tuple[str, ...], Trainer] = {}
    fitted: dict[tuple[str, ...], _FoldSignatures] = {}

    def signatures_of(fold: Fold) -> _FoldSignatures:
        if given and given.weights:
            signature = _with_given_weights(request, given, fold.test.request)
            # Weights that name their cohort are from signature_fit, and are for its outcome alone.
            return _FoldSignatures(signature, None if given.cohorts else signature)
        ranking = rankings.get(fold.training_set) or rankings.get("", ())
        genes = tuple(candidate_genes(request, ranking, [fold.test.request] if given else tests))
        key = (fold.training_set, *genes)
        if key not in fitted:
            if genes not in trainers:
                trainers[genes] = Trainer(request, list(genes))
            of_outcome = trainers[genes].fit(fold.train)
            of_tumor = None
            if fitting_method(request) != "lasso" and not fold.train.is_of_groups:
                of_tumor = trainers[genes].fit_classifier(fold.train)
            fitted[key] = _FoldSignatures(of_outcome, of_tumor)
        return fitted[key]

    return [
        _score_cohort(request, folds, [signatures_of(fold) for fold in folds])
        for folds in request.cached(folds_by_test_cohort)
    ]


def _names_in_test_cohort(
    request: CohortRequest, given: GivenSignature, test: CohortRequest
) -> list[str | None]:
    """A test cohort's name for each given gene: as it was written, or by the training cohort's."""
    by_training_name = names_in_cohort(test, names_in_cohort(request, given.names))
    as_written = names_in_cohort(test, given.names)
    return [first or second for first, second in zip(as_written, by_training_name, strict=True)]


def _with_given_weights(
    request: CohortRequest, given: GivenSignature, test: CohortRequest
) -> Signature:
    """The user's signature, less the genes that the test cohort lacks."""
    genes = _names_in_test_cohort(request, given, test)
    check_no_repeats(genes)
    pairs = zip(genes, given.weights_or_ones, strict=True)
    weights = dict(sorted((gene, weight) for gene, weight in pairs if gene))
    if not weights:
        raise ComiError(
            f"No gene of the signature is in cohort {test.cohort.name!r}. If that has only ids, "
            "import it with --genes."
        )
    return Signature(list(weights), np.array(list(weights.values())))


def _score_cohort(
    request: CohortRequest, folds: list[Fold], signatures: list[_FoldSignatures]
) -> ScoredCohort:
    test = folds[0].test.request
    sample_indices = [fold.test.sample_index for fold in folds]
    by_fold = [_score_fold(fold.test, pair) for fold, pair in zip(folds, signatures, strict=True)]
    scores, tumor_scores = np.hstack(by_fold)
    missing_genes, share_lost = _lost_genes(request, test)
    return ScoredCohort(
        samples=SampleSet(test, np.concatenate(sample_indices)),
        folds=np.repeat(np.arange(len(folds)), [len(index) for index in sample_indices]),
        scores=scores,
        tumor_scores=tumor_scores,
        signatures=[pair.outcome for pair in signatures],
        missing_genes=missing_genes,
        share_lost=share_lost,
    )


def _lost_genes(request: CohortRequest, test: CohortRequest) -> tuple[list[str], float]:
    """The `missing_genes` and `share_lost` of a test cohort."""
    given = given_signature(request)
    if not given:
        return [], 0.0
    if given.weights:
        test_names = _names_in_test_cohort(request, given, test)
    else:
        test_names = names_in_cohort(test, names_in_cohort(request, given.names))
    measured = [gene for gene in test_names if gene]
    z = z_scores(test, measured, test.sample_index("tumor"))
    varying = set(compress(measured, np.count_nonzero(np.nan_to_num(z), axis=1)))
    is_lost = np.array([gene not in varying for gene in test_names])
    sizes = np.abs(given.weights_or_ones)
    share_lost = max(is_lost.mean(), sizes @ is_lost / (sizes.sum() or 1))
    return sorted(compress(given.names, is_lost)), share_lost


def _score_fold(test: SampleSet, signatures: _FoldSignatures) -> Floats:
    """Two rows: the samples' scores for the outcome, and for being a tumor."""
    genes = [str(gene) for gene in names_in_cohort(test.request, signatures.outcome.genes)]
    z = z_scores(test.request, genes, test.sample_index, test.batches)
    _refuse_outcome_as_gene(test, genes)
    scores = np.full((2, len(test.sample_index)), np.nan)
    for row, signature in zip(scores, signatures, strict=True):
        if signature is not None:
            sizes = abs(signature.weights)
            is_measured = sizes @ ~np.isnan(z) >= _MIN_SHARE_MEASURED * sizes.sum()
            row[is_measured] = (np.nan_to_num(z).T * signature.weights).sum(axis=1)[is_measured]
    return scores


def _refuse_outcome_as_gene(test: SampleSet, genes: list[str]) -> None:
    """A signature cannot hold what it is to predict: the grouping gene, or a column of outcomes."""
    excluded = grouping_gene(test.request)
    for gene in genes:
        is_outcome = gene == excluded
        if gene.startswith("column:"):
            values = find_variable(test.request, gene).values[test.sample_index]
            is_outcome |= any(_is_copy(values, outcome) for outcome in test.outcomes)
        if is_outcome:
            raise ComiError(f"{gene!r} is the outcome itself, so it cannot be in the signature.")


def _is_copy(x: Floats, y: Floats) -> bool:
    """Whether two variables are the same but for their unit and sign, where both are known."""
    known = np.array([x, y])[:, ~np.isnan(x + y)]
    if known.shape[1] <= 5 or not np.ptp(known, axis=1).all():
        return False
    return bool(abs(np.corrcoef(known)[0, 1]) > 0.9999)
