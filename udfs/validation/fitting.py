"""Choosing a signature's genes, and fitting their weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from comi_sql.catalog import DOUBLE
from comi_sql.design import rules
from comi_sql.design.blocked_matrix import centred_matrix
from comi_sql.design.designs import Design, design
from comi_sql.design.follow_up import outcomes
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.parameters import Parameter, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import build_cox_design
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats

from .. import lasso
from ..comi import scores_of
from ..core.scan import Genes, scan_udf
from ..cox import model, scan_cox
from ..lasso.likelihoods import Cox, Logistic
from ..signatures import USUAL_SIZE, check_once, found, given_signature, z_scores
from .folds import Side, everyone, test_cohorts, trials

L1_RATIO = parameter(
    "l1_ratio",
    1,
    rules.between(0.01, 1),
    "1 is the lasso. Less is the elastic net, which keeps more genes that move together.",
)
PENALTY = parameter(
    "penalty",
    None,
    rules.or_null(rules.POSITIVE),
    "The lasso's penalty, which is glmnet's lambda. NULL chooses it by cross-validation.",
)
CANDIDATES = parameter(
    "candidates",
    5000,
    rules.whole(1, 100_000),
    "Among how many of the most variable genes the lasso chooses, unless you give `genes`.",
)
LASSO_OPTIONS: tuple[Parameter[Any], ...] = (L1_RATIO, PENALTY, CANDIDATES)

# The ridge penalty of a risk score whose genes were chosen one by one, on z-scores, per patient.
_RIDGE = 0.1
_MOST_GENES, INNER_FOLDS, _LEAST_EVENTS = 500, 10, 5


class Signature(NamedTuple):
    """The weights are NaN if the training samples have no outcome to fit them to."""

    genes: list[str]
    weights: Floats
    path: lasso.Path | None = None


def method_of(request: CohortRequest) -> str:
    method: str = rules.one_of("lasso", "cox", "comi").check("method", request["method"])
    if method == "cox" and request["group_by"] is not None:
        raise ComiError("method 'cox' is for survival. For two groups it is 'lasso' or 'comi'.")
    if method != "lasso" and (request["penalty"] or request["l1_ratio"] < 1):
        raise ComiError("penalty and l1_ratio need method := 'lasso'.")
    if request["size"] and (request["penalty"] or (method != "lasso" and request["genes"])):
        raise ComiError("With a penalty, or your own genes and no lasso, size has no part.")
    return method


@design
def training_designs(request: CohortRequest) -> list[Design]:
    """The samples on which genes are ranked; none if they are given. The lasso's candidates are
    ranked once, since their variance knows nothing of the outcome."""
    method, sides = method_of(request), {"all": everyone(request)}
    request.cached(test_cohorts)
    if "test_cohort" in request:
        sides = {fold.part: fold.train for folds in request.cached(trials) for fold in folds}
    if given_signature(request):
        return []
    if method == "lasso":
        side = _enough(everyone(request))
        return [Design(side.request, request["universe"] or "coding", np.sort(side.sample_index))]
    rules.whole(1, _MOST_GENES).check("size", request["size"] or USUAL_SIZE)
    return [(_contrast if method == "comi" else _model)(*pair) for pair in sides.items()]


def _contrast(part: str, side: Side) -> Design:
    request, targets = side.request, side.targets
    if targets.all() or not targets.any():
        lack = "no states" if request.cohort.is_experiment else "too few normals"
        raise request.lacks(
            f"{lack} to choose genes by CoMI. Use method := 'lasso', or give genes."
        )
    question = LinearModelSpec("state", ("normal", "tumor"), centred_matrix([targets], 1), (), 0)
    return Design(
        request, request["universe"] or "coding", side.sample_index, targets, part, question
    )


def _model(part: str, side: Side) -> Design:
    places = side.sample_index[~np.isnan(side.outcomes.months)]
    if len(places) < 2:
        raise side.request.lacks("fewer than 2 tumors with follow-up to choose genes by.")
    own = build_cox_design(side.request, places)
    return Design(own.request, own.universe, own.sample_index, variant=part, model=own.model)


def _enough(side: Side) -> Side:
    if not side.is_of_groups:
        side.request.cached(outcomes)
    side = side.followed()
    events = side.outcomes.events.sum()
    if (
        min(events, len(side.sample_index) - events if side.is_of_groups else events)
        < _LEAST_EVENTS
    ):
        what = "samples in a group" if side.is_of_groups else "events"
        raise side.request.lacks(f"fewer than {_LEAST_EVENTS} {what} to fit the lasso to.")
    return side


@scan_udf(DOUBLE)
def scan_strength(genes: Genes) -> Any:
    """What genes are ranked by: their variance, CoMI, or the size of Wald's statistic."""
    request = genes.design.request
    if request["method"] == "lasso":
        logs = genes.log2()
        if np.isnan(logs).any():
            return np.ma.masked_invalid(logs).var(axis=1).filled(np.nan)
        return logs.var(axis=1)
    if request["method"] == "comi":
        return scores_of(genes, request.assay.facts["mean_sd"] or np.nan)["comi"]
    fits = scan_cox(genes)
    return abs(fits["beta"] / fits["se"])


def defining_gene(request: CohortRequest) -> str | None:
    """The gene whose own values make the groups."""
    if request["group_by"] is None:
        return None
    variable = find_variable(request, request["group_by"])
    return variable.feature if variable.assay is request.assay else None


def candidates(
    request: CohortRequest, ranked: Sequence[str], tests: Sequence[CohortRequest]
) -> list[str]:
    """The user's own genes or the first of the ranked, among those that every test cohort has."""
    count = (
        request["candidates"] if method_of(request) == "lasso" else request["size"] or USUAL_SIZE
    )
    if given := given_signature(request):
        check_once(own := found(request, given.names))
        ranked, count = [gene for gene in own if gene], len(own)
    elif not ranked:
        raise request.lacks("too few events, or too few expressed genes, to choose a signature by.")
    defining = defining_gene(request)
    genes = [gene for gene in ranked if gene != defining]
    for test in (own for own in tests if own.cohort is not request.cohort):
        # Of two genes that the test cohort has under one name, the first stays.
        twins = dict(zip(found(test, genes)[::-1], genes[::-1], strict=True))
        kept = {gene for twin, gene in twins.items() if twin}
        genes = [gene for gene in genes if gene in kept]
    if not genes:
        raise ComiError(
            "No gene of the signature is in every cohort. If one has only ids, import it with "
            "--genes."
        )
    return sorted(genes[:count])


class Trainer:
    """Fits signatures of some genes on any of a cohort's samples."""

    def __init__(self, request: CohortRequest, genes: list[str]) -> None:
        self.request, self.genes = request, genes
        self.is_lasso = method_of(request) == "lasso"
        places, kind = np.arange(len(request.is_chosen)), np.float32 if self.is_lasso else float
        z = z_scores(request, genes, places, everyone(request).batches)
        self._z = np.nan_to_num(z, copy=False).astype(kind)

    def fit(self, side: Side, folds: int = INNER_FOLDS, least_steps: int = 0) -> Signature:
        if self.is_lasso:
            return self._lasso(_enough(side), folds, least_steps)
        if side.is_of_groups:
            return Signature(self.genes, self.classifier(side))
        side = side.followed()
        z, (months, events) = self._z[:, side.sample_index].T, side.outcomes
        if not events.any() or not np.ptp(z, axis=0).any():
            return Signature(self.genes, np.full(len(self.genes), np.nan))
        patients = np.column_stack([months, events, np.zeros(len(z))])
        return Signature(self.genes, np.nan_to_num(model.fit(patients, z, _RIDGE).terms["beta"]))

    def classifier(self, side: Side) -> Floats:
        """The weights of a ridge logistic regression; NaN unless both groups are there."""
        from sklearn.linear_model import LogisticRegression

        if len(set(side.targets)) < 2:
            return np.full(len(self.genes), np.nan)
        regression = LogisticRegression(class_weight="balanced", solver="newton-cholesky")
        return np.asarray(regression.fit(self._z[:, side.sample_index].T, side.targets).coef_[0])

    def _lasso(self, side: Side, folds: int, least_steps: int) -> Signature:
        z, l1_ratio, path = self._z.take(side.sample_index, axis=1), self.request["l1_ratio"], None
        if not np.ptp(z, axis=1).any():
            raise self.request.lacks("no gene among these that varies.")
        likelihood = Logistic(side.targets) if side.is_of_groups else Cox(*side.outcomes)
        if penalty := self.request["penalty"]:
            weights = lasso.at_penalty(z, likelihood, l1_ratio, penalty)
        else:
            dealt = np.unique(side.dealt(folds), return_inverse=True)[1]
            path = lasso.cross_validated(
                z, likelihood, l1_ratio, dealt, least_steps, self.request["size"]
            )
            weights = path.weights
        kept = np.flatnonzero(weights)
        return Signature([self.genes[place] for place in kept], weights[kept], path)
