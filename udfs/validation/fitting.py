"""Choosing a signature's genes, and fitting their weights."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from comi_sql.design import parameters, rules
from comi_sql.design.follow_up import outcomes
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats

from .. import lasso
from ..cox import model
from ..lasso.likelihoods import Cox, Logistic
from ..signatures.given import check_no_repeats, given_signature, names_in_cohort
from ..signatures.parameters import DEFAULT_SIZE, GENES, METHOD, SIZE
from ..signatures.standardising import z_scores
from .folds import SampleSet, eligible_samples
from .parameters import CANDIDATES, L1_RATIO, PENALTY

# The ridge penalty of a risk score whose genes were chosen one by one, on z-scores, per patient.
_RIDGE = 0.1
# The folds that choose the lasso's penalty inside a validation.
_INNER_FOLDS = 10
_MIN_EVENTS = 5


class Signature(NamedTuple):
    """Genes with their weights per SD, and the lasso's path if cross-validation chose them."""

    genes: list[str]
    weights: Floats
    path: lasso.Path | None = None

    @property
    def has_weights(self) -> bool:
        """False if the training samples had no outcome to fit them to. They are then NaN."""
        return not np.isnan(self.weights).any()


def fitting_method(request: CohortRequest) -> str:
    """The argument `method`, once it is checked against the others."""
    method = rules.one_of("lasso", "cox", "comi").check("method", request[METHOD])
    if method == "cox" and request[parameters.GROUP_BY] is not None:
        raise ComiError("method 'cox' is for survival. For two groups it is 'lasso' or 'comi'.")
    names_a_group = request[parameters.TARGET] or request[parameters.CONTROL]
    if names_a_group and request[parameters.GROUP_BY] is None:
        raise ComiError("target and control need group_by. Without it, a signature is of survival.")
    if method != "lasso" and (request[PENALTY] or request[L1_RATIO] < 1):
        raise ComiError("penalty and l1_ratio need method := 'lasso'.")
    if request[SIZE] and (request[PENALTY] or (method != "lasso" and request[GENES])):
        raise ComiError("With a penalty, or your own genes and no lasso, size has no part.")
    return method


def lasso_samples(samples: SampleSet) -> SampleSet:
    """The samples that have an outcome. It is an error if they are too few for the lasso."""
    if not samples.is_of_groups:
        samples.request.cached(outcomes)  # This refuses a cohort with no follow-up.
    samples = samples.with_outcome()
    count = samples.outcomes.events.sum()
    counted = "events"
    if samples.is_of_groups:
        count = min(count, len(samples.sample_index) - count)
        counted = "samples in a group"
    if count < _MIN_EVENTS:
        raise samples.request.lacks(f"fewer than {_MIN_EVENTS} {counted} to fit the lasso to.")
    return samples


def grouping_gene(request: CohortRequest) -> str | None:
    """The gene whose values make the groups, if `group_by` names one of this assay."""
    group_by = request[parameters.GROUP_BY]
    if group_by is None:
        return None
    variable = find_variable(request, group_by)
    return variable.feature if variable.assay is request.assay else None


def candidate_genes(
    request: CohortRequest, ranking: Sequence[str], tests: Sequence[CohortRequest]
) -> list[str]:
    """The user's genes or the top of the ranking, among those that every test cohort has."""
    if fitting_method(request) == "lasso":
        max_genes = request[CANDIDATES]
    else:
        max_genes = request[SIZE] or DEFAULT_SIZE
    if given := given_signature(request):
        given_genes = names_in_cohort(request, given.names)
        check_no_repeats(given_genes)
        ranking = [gene for gene in given_genes if gene]
        max_genes = len(ranking)
    elif not ranking:
        raise request.lacks("too few events, or too few expressed genes, to choose a signature by.")

    excluded = grouping_gene(request)
    genes = [gene for gene in ranking if gene != excluded]
    for test in tests:
        if test.cohort is not request.cohort:
            genes = _also_in_cohort(test, genes)
    if not genes:
        raise ComiError(
            "No gene of the signature is in every cohort. If one has only ids, import it with "
            "--genes."
        )
    return sorted(genes[:max_genes])


def _also_in_cohort(test: CohortRequest, genes: list[str]) -> list[str]:
    """The genes that a test cohort has. Of two that it has under one name, the first stays."""
    by_test_name: dict[str, str] = {}
    for gene, test_name in zip(genes, names_in_cohort(test, genes), strict=True):
        if test_name:
            by_test_name.setdefault(test_name, gene)
    return list(by_test_name.values())


class Trainer:
    """Fits signatures of some candidate genes on any of a cohort's samples."""

    def __init__(self, request: CohortRequest, genes: list[str]) -> None:
        self._request = request
        self._genes = genes
        self._is_lasso = fitting_method(request) == "lasso"
        all_samples = np.arange(len(request.is_chosen))
        z = z_scores(request, genes, all_samples, eligible_samples(request).batches)
        self._z = np.nan_to_num(z, copy=False).astype(np.float32 if self._is_lasso else float)

    def fit(
        self, training: SampleSet, n_folds: int = _INNER_FOLDS, min_penalties: int = 0
    ) -> Signature:
        """Fit the outcome by the lasso, or else with a ridge weight for every candidate."""
        if self._is_lasso:
            return self._fit_lasso(lasso_samples(training), n_folds, min_penalties)
        if training.is_of_groups:
            return self.fit_classifier(training)
        return self._fit_ridge_cox(training.with_outcome())

    def fit_classifier(self, training: SampleSet) -> Signature:
        """The ridge logistic regression of the samples' `targets`, if both groups are there."""
        from sklearn.linear_model import LogisticRegression

        if len(set(training.targets)) < 2:
            return self._without_weights()
        regression = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
        regression.fit(self._z[:, training.sample_index].T, training.targets)
        return Signature(self._genes, np.asarray(regression.coef_[0]))

    def _fit_ridge_cox(self, training: SampleSet) -> Signature:
        z = self._z[:, training.sample_index].T
        months, events = training.outcomes
        if not events.any() or not np.ptp(z, axis=0).any():
            return self._without_weights()
        follow_up = np.column_stack([months, events, np.zeros(len(months))])
        return Signature(self._genes, np.nan_to_num(model.fit(follow_up, z, _RIDGE).beta))

    def _fit_lasso(self, training: SampleSet, n_folds: int, min_penalties: int) -> Signature:
        z = self._z.take(training.sample_index, axis=1)
        if not np.ptp(z, axis=1).any():
            raise self._request.lacks("no gene among these that varies.")
        likelihood = (
            Logistic(training.targets) if training.is_of_groups else Cox(*training.outcomes)
        )
        l1_ratio = self._request[L1_RATIO]
        if penalty := self._request[PENALTY]:
            path = None
            weights = lasso.at_penalty(z, likelihood, l1_ratio, penalty)
        else:
            # Numbered again, since with few patients a fold may be empty.
            folds = np.unique(training.assign_folds(n_folds), return_inverse=True)[1]
            max_genes = self._request[SIZE]
            path = lasso.cross_validated(z, likelihood, l1_ratio, folds, min_penalties, max_genes)
            weights = path.weights
        selected = np.flatnonzero(weights)
        return Signature([self._genes[index] for index in selected], weights[selected], path)

    def _without_weights(self) -> Signature:
        return Signature(self._genes, np.full(len(self._genes), np.nan))
