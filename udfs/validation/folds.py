"""Which samples train a signature, and which test it."""

import hashlib
from typing import NamedTuple

import numpy as np

from comi_sql.design import parameters
from comi_sql.design.across import (
    check_independent,
    requests_of_test_cohorts,
    required_cohort,
    with_test_covariates,
)
from comi_sql.design.batches import named_batches
from comi_sql.design.covariates import Covariates
from comi_sql.design.follow_up import Outcomes, batch_strata, has_follow_up, outcomes
from comi_sql.design.groups import comparison_design
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Flags, Floats, Ints, Labels

from ..signatures.given import check_unseen, given_signature
from .parameters import FOLDS, PRESPECIFIED, TEST_COHORT

# The name of the training set that holds nothing out. A fold's has the fold's number.
WHOLE_COHORT = "all"


class SampleSet(NamedTuple):
    """Samples that train a signature or test it: of two groups, or else tumors and normals."""

    request: CohortRequest
    sample_index: Ints

    @property
    def is_of_groups(self) -> bool:
        """Whether the outcome is which of two groups a sample is in, rather than survival."""
        return self.request[parameters.GROUP_BY] is not None

    @property
    def targets(self) -> Floats:
        """For each sample, 1 if it is in the target group or, without groups, a tumor; else 0."""
        if self.is_of_groups:
            design = self.request.cached(comparison_design)
            return design.group_of_sample[self.sample_index].astype(float)
        return np.asarray(self.request.states[self.sample_index] != "normal", float)

    @property
    def outcomes(self) -> Outcomes:
        """Each sample's follow-up, or NaN. Of two groups, the targets count as having an event
        before any control, so that concordance is the AUC."""
        if self.is_of_groups:
            return Outcomes(1 - self.targets, self.targets)
        if not has_follow_up(self.request):
            return Outcomes(*np.full((2, len(self.sample_index)), np.nan))
        months, events = self.request.cached(outcomes)
        return Outcomes(months[self.sample_index], events[self.sample_index])

    @property
    def n_with_outcome(self) -> int:
        return int(np.count_nonzero(self.outcomes.months >= 0))

    @property
    def batches(self) -> Covariates:
        """The batches within which genes are centred, so that no signature can predict by them."""
        if self.is_of_groups:
            return dict(self.request.cached(comparison_design).model.covariate_values)
        if not has_follow_up(self.request):
            return dict(named_batches(self.request, ()))
        names, codes = self.request.cached(batch_strata)
        return {", ".join(names): Labels(codes, ())} if names else {}

    def where(self, kept: Flags | Ints) -> "SampleSet":
        return SampleSet(self.request, self.sample_index[kept])

    def with_outcome(self) -> "SampleSet":
        """The samples that have an outcome, by falling time."""
        months, events = self.outcomes
        return self.where(np.lexsort((events, -months))[: self.n_with_outcome])

    def assign_folds(self, n_folds: int) -> Ints:
        """Each sample's fold, from 0. A patient's samples stay together.

        The folds are stratified by event, and by whether the patient has a control sample.
        """
        patients = self.request.cohort.samples["patient"][self.sample_index]
        ids, patient_of_sample = np.unique(patients, return_inverse=True)
        has_control = np.bincount(patient_of_sample, 1 - self.targets) > 0
        events = np.full(len(ids), 2.0)  # 2 is left for a patient with no outcome.
        np.fmin.at(events, patient_of_sample, self.outcomes.events)
        seed = self.request[parameters.SEED]
        hashes = [
            hashlib.md5(f"{seed}{patient}".encode(), usedforsecurity=False).hexdigest()
            for patient in ids
        ]
        ranks = np.argsort(np.lexsort((np.array(hashes), events, has_control)))
        return np.asarray((ranks + 1) % n_folds)[patient_of_sample]


class Fold(NamedTuple):
    """`training_set` is a name for `train`, which the folds of several test cohorts may share."""

    training_set: str
    train: SampleSet
    test: SampleSet


def eligible_samples(request: CohortRequest) -> SampleSet:
    """All of a cohort's samples that can train or test a signature.

    Their request has no `adjust_for`, which is for the test of a signature and not for its fit.
    """
    batch = [] if request[parameters.ADJUST_FOR] == [] else request[parameters.BATCH]
    request = request.with_arguments(adjust_for=None, batch=batch)
    if request[parameters.GROUP_BY] is not None:
        return SampleSet(request, request.cached(comparison_design).sample_index)
    return SampleSet(request, request.sample_index("tumor", "normal"))


def test_requests(request: CohortRequest) -> list[CohortRequest]:
    """The request for each test cohort. The training cohort among them means cross-validation."""
    names = request[TEST_COHORT] or request[parameters.TEST_COHORTS] or [request.cohort.name]
    is_of_survival = request[parameters.GROUP_BY] is None
    tests = requests_of_test_cohorts(request, names, must_be_followed=is_of_survival)
    if is_of_survival and request.cohort.endpoints:
        request.cached(outcomes)  # This refuses an endpoint that the training cohort lacks.
    for test in tests:
        with required_cohort(test):
            test.is_chosen  # noqa: B018 (A cohort may lack the assay, or all of the subset.)
        if test.cohort is not request.cohort:
            check_independent([request, test])
    has_other_cohort = any(test.cohort is not request.cohort for test in tests)
    if request[parameters.TEST_ADJUST_FOR] is not None and not has_other_cohort:
        raise ComiError("test_adjust_for needs another test_cohort. Here, give adjust_for.")
    return [test if test.cohort is request.cohort else with_test_covariates(test) for test in tests]


def folds_by_test_cohort(request: CohortRequest) -> list[list[Fold]]:
    """For each test cohort, its folds. Another cohort is one fold, as is any with given weights."""
    training = eligible_samples(request)
    given = given_signature(request)
    result = []
    for test in request.cached(test_requests):
        name = test.cohort.name
        is_training_cohort = test.cohort is request.cohort
        if given:
            was_chosen_here = name in given.cohorts if given.cohorts else is_training_cohort
            if was_chosen_here and not request[PRESPECIFIED]:
                raise ComiError(
                    f"Genes that were chosen on {name!r} always look good in {name!r}, and "
                    "cross-validation cannot undo that. Give another test_cohort, or a method in "
                    "place of genes. If they were fixed without its outcomes, give "
                    "prespecified := true."
                )
            check_unseen(given, test)
        if is_training_cohort and not (given and given.weights):
            result.append(_cross_validation_folds(training, request[FOLDS]))
        else:
            with required_cohort(test):
                result.append([Fold(WHOLE_COHORT, training, eligible_samples(test))])
    return result


def _cross_validation_folds(samples: SampleSet, n_folds: int) -> list[Fold]:
    fold_of_sample = samples.assign_folds(n_folds)
    folds = []
    for number in np.unique(fold_of_sample):
        is_held_out = fold_of_sample == number
        folds.append(Fold(str(number), samples.where(~is_held_out), samples.where(is_held_out)))
    return folds
