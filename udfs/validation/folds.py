"""Who trains a signature, and who tests it."""

import hashlib
from typing import NamedTuple

import numpy as np

from comi_sql.design import rules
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
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Flags, Floats, Ints, Labels

from ..signatures import check_unseen, given_signature

TEST_COHORT = parameter(
    "test_cohort",
    None,
    rules.Rule("VARCHAR", rules.or_null(rules.list_of(rules.TEXT, "cohorts")).check),
    "The cohort, or list of cohorts, on which a signature is tested; or `all_cohorts()` for all "
    "others. NULL, or the signature's own cohort, is cross-validation.",
)
FOLDS = parameter("folds", 5, rules.whole(2, 20), "How many folds of cross-validation, up to 20.")
PRESPECIFIED = parameter(
    "prespecified",
    False,
    rules.FLAG,
    "Your word that `genes` and `weights` were fixed without this cohort's outcomes. Only then "
    "can it give a verdict on them.",
)


class Side(NamedTuple):
    """Samples that train a signature or test it: two groups, or else tumors and normals."""

    request: CohortRequest
    sample_index: Ints

    @property
    def is_of_groups(self) -> bool:
        return self.request["group_by"] is not None

    @property
    def targets(self) -> Floats:
        """1 for the target group, or for a tumor."""
        if self.is_of_groups:
            return (
                self.request.cached(comparison_design)
                .group_of_sample[self.sample_index]
                .astype(float)
            )
        return np.asarray(self.request.states[self.sample_index] != "normal", float)

    @property
    def outcomes(self) -> Outcomes:
        """NaN for a sample that has none. Targets count as having an event before any control."""
        if self.is_of_groups:
            return Outcomes(1 - self.targets, self.targets)
        if has_follow_up(self.request):
            return Outcomes(
                *(column[self.sample_index] for column in self.request.cached(outcomes))
            )
        return Outcomes(*np.full((2, len(self.sample_index)), np.nan))

    @property
    def batches(self) -> Covariates:
        """Genes are centred within these, so that no signature can predict by a batch."""
        if self.is_of_groups:
            return dict(self.request.cached(comparison_design).model.covariate_values)
        if not has_follow_up(self.request):
            return dict(named_batches(self.request, ()))
        names, codes = self.request.cached(batch_strata)
        return {", ".join(names): Labels(codes, ())} if names else {}

    def where(self, is_kept: Flags | Ints) -> "Side":
        return Side(self.request, self.sample_index[is_kept])

    def followed(self) -> "Side":
        """Those that have an outcome, in the Cox model's order."""
        months, events = self.outcomes
        return self.where(np.lexsort((events, -months))[: np.count_nonzero(months >= 0)])

    def dealt(self, count: int) -> Ints:
        """Each sample's fold. Patients are dealt whole, evenly by event and by having a control."""
        patients = self.request.cohort.samples["patient"][self.sample_index]
        ids, own = np.unique(patients, return_inverse=True)
        has_control, events = np.bincount(own, 1 - self.targets) > 0, np.full(len(ids), 2.0)
        np.fmin.at(events, own, self.outcomes.events)
        seed = self.request["seed"]
        lots = [hashlib.md5(f"{seed}{p}".encode(), usedforsecurity=False).hexdigest() for p in ids]
        places = np.argsort(np.lexsort((np.array(lots), events, has_control)))
        return np.asarray((places + 1) % count)[own]


class Fold(NamedTuple):
    """`part` names those who train it, whom folds of different test cohorts share."""

    part: str
    train: Side
    test: Side


def everyone(request: CohortRequest) -> Side:
    """Covariates are for the test of a signature, and have no part in its fit."""
    request = request.with_arguments(
        adjust_for=None, batch=[] if request["adjust_for"] == [] else request["batch"]
    )
    if request["group_by"] is not None:
        return Side(request, request.cached(comparison_design).sample_index)
    return Side(request, request.sample_index("tumor", "normal"))


def test_cohorts(request: CohortRequest) -> list[CohortRequest]:
    """Those that are named, which for cross-validation has the choice's own."""
    names = request["test_cohort"] or request["test_cohorts"] or [request.cohort.name]
    tests = requests_of_test_cohorts(request, names, must_be_followed=request["group_by"] is None)
    if request["group_by"] is None and request.cohort.endpoints:
        request.cached(outcomes)
    for own in tests:
        with required_cohort(own):
            own.is_chosen  # noqa: B018 (A cohort may lack the assay, or all of the subset.)
        if own.cohort is not request.cohort:
            check_independent([request, own])
    if request["test_adjust_for"] is not None and all(t.cohort is request.cohort for t in tests):
        raise ComiError("test_adjust_for needs another test_cohort. Here, give adjust_for.")
    return [test if test.cohort is request.cohort else with_test_covariates(test) for test in tests]


def trials(request: CohortRequest) -> list[list[Fold]]:
    """For each test cohort, its folds. Another cohort has one, and so have given weights."""
    home, given, found = everyone(request), given_signature(request), []
    for own in request.cached(test_cohorts):
        is_home, name = own.cohort is request.cohort, own.cohort.name
        is_unseen = given and (name not in given.cohorts if given.cohorts else not is_home)
        if given and not is_unseen and not request["prespecified"]:
            raise ComiError(
                f"Genes that were chosen on {name!r} always look good in {name!r}, and "
                "cross-validation cannot undo that. Give another test_cohort, or a method in place "
                "of genes. If they were fixed without its outcomes, give prespecified := true."
            )
        if given:
            check_unseen(given, own)
        if is_home and not (given and given.weights):
            dealt = home.dealt(request["folds"])
            sides = ((str(k), dealt == k) for k in np.unique(dealt))
            found.append([Fold(k, home.where(~is_in), home.where(is_in)) for k, is_in in sides])
        else:
            with required_cohort(own):
                found.append([Fold("all", home, everyone(own))])
    return found
