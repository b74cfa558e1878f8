"""Choosing a signature's genes, and fitting their weights."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.designs import Design, design
from comi_sql.design.follow_up import outcomes
from comi_sql.design.parameters import group, parameter
from comi_sql.design.survival_model import model_of
from comi_sql.design.terms import Question, terms_of
from comi_sql.design.variables import find_variable
from comi_sql.errors import ComiError

from .. import lasso
from ..comi import scores_of
from ..core.arrays import Floats
from ..core.declare import DOUBLE
from ..core.scan import Genes, scan_udf
from ..cox import model, scan_cox
from ..lasso.likelihoods import Cox, Logistic
from ..signatures import USUAL_SIZE, check_once, found, given_signature, z_scores
from .folds import Side, everyone, test_cohorts, trials

group(
    "lasso",
    parameter(
        "l1_ratio",
        1,
        rules.between(0.01, 1),
        "1 is the lasso. Less is the elastic net, which keeps more genes that move together.",
    ),
    parameter(
        "penalty",
        None,
        rules.or_null(rules.POSITIVE),
        "The lasso's penalty, which is glmnet's lambda. NULL chooses it by cross-validation.",
    ),
    parameter(
        "candidates",
        5000,
        rules.whole(1, 100_000),
        "Among how many of the most variable genes the lasso chooses, unless you give `genes`.",
    ),
)

# The ridge penalty of a risk score whose genes were chosen one by one, on z-scores, per patient.
_RIDGE = 0.1
_MOST_GENES, INNER_FOLDS, _LEAST_EVENTS = 500, 10, 5


class Signature(NamedTuple):
    """The weights are NaN if the training samples have no outcome to fit them to."""

    genes: list[str]
    weights: Floats
    path: lasso.Path | None = None


def method_of(choice: Choice) -> str:
    method: str = rules.one_of("lasso", "cox", "comi").check("method", choice["method"])
    if method == "cox" and choice["group_by"] is not None:
        raise ComiError("method 'cox' is for survival. For two groups it is 'lasso' or 'comi'.")
    if method != "lasso" and (choice["penalty"] or choice["l1_ratio"] < 1):
        raise ComiError("penalty and l1_ratio need method := 'lasso'.")
    if choice["size"] and (choice["penalty"] or (method != "lasso" and choice["genes"])):
        raise ComiError("With a penalty, or your own genes and no lasso, size has no part.")
    return method


@design
def training(choice: Choice) -> list[Design]:
    """The samples on which genes are ranked; none if they are given. The lasso's candidates are
    ranked once, since their variance knows nothing of the outcome."""
    method, sides = method_of(choice), {"all": everyone(choice)}
    choice.made(test_cohorts)
    if "test_cohort" in choice:
        sides = {fold.part: fold.train for folds in choice.made(trials) for fold in folds}
    if given_signature(choice):
        return []
    if method == "lasso":
        side = _enough(everyone(choice))
        return [Design(side.choice, choice["universe"] or "coding", np.sort(side.places))]
    rules.whole(1, _MOST_GENES).check("size", choice["size"] or USUAL_SIZE)
    return [(_contrast if method == "comi" else _model)(*pair) for pair in sides.items()]


def _contrast(part: str, side: Side) -> Design:
    choice, targets = side.choice, side.targets
    if targets.all() or not targets.any():
        lack = "no states" if choice.cohort.is_experiment else "too few normals"
        raise choice.lacks(f"{lack} to choose genes by CoMI. Use method := 'lasso', or give genes.")
    question = Question("state", ("normal", "tumor"), terms_of([targets], 1), (), 0)
    return Design(choice, choice["universe"] or "coding", side.places, targets, part, question)


def _model(part: str, side: Side) -> Design:
    places = side.places[~np.isnan(side.outcomes.months)]
    if len(places) < 2:
        raise side.choice.lacks("fewer than 2 tumors with follow-up to choose genes by.")
    own = model_of(side.choice, places)
    return Design(own.choice, own.universe, own.places, part=part, settings=own.settings)


def _enough(side: Side) -> Side:
    if not side.is_of_groups:
        side.choice.made(outcomes)
    side = side.followed()
    events = side.outcomes.events.sum()
    if min(events, len(side.places) - events if side.is_of_groups else events) < _LEAST_EVENTS:
        what = "samples in a group" if side.is_of_groups else "events"
        raise side.choice.lacks(f"fewer than {_LEAST_EVENTS} {what} to fit the lasso to.")
    return side


@scan_udf(DOUBLE)
def scan_strength(genes: Genes) -> Any:
    """What genes are ranked by: their variance, CoMI, or the size of Wald's statistic."""
    choice = genes.design.choice
    if choice["method"] == "lasso":
        logs = genes.log2()
        if np.isnan(logs).any():
            return np.ma.masked_invalid(logs).var(axis=1).filled(np.nan)
        return logs.var(axis=1)
    if choice["method"] == "comi":
        return scores_of(genes, choice.assay.facts["mean_sd"] or np.nan)["comi"]
    fits = scan_cox(genes)
    return abs(fits["beta"] / fits["se"])


def defining_gene(choice: Choice) -> str | None:
    """The gene whose own values make the groups."""
    if choice["group_by"] is None:
        return None
    variable = find_variable(choice, choice["group_by"])
    return variable.feature if variable.assay is choice.assay else None


def candidates(choice: Choice, ranked: Sequence[str], tests: Sequence[Choice]) -> list[str]:
    """The user's own genes or the first of the ranked, among those that every test cohort has."""
    count = choice["candidates"] if method_of(choice) == "lasso" else choice["size"] or USUAL_SIZE
    if given := given_signature(choice):
        check_once(own := found(choice, given.names))
        ranked, count = [gene for gene in own if gene], len(own)
    elif not ranked:
        raise choice.lacks("too few events, or too few expressed genes, to choose a signature by.")
    defining = defining_gene(choice)
    genes = [gene for gene in ranked if gene != defining]
    for test in (own for own in tests if own.cohort is not choice.cohort):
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

    def __init__(self, choice: Choice, genes: list[str]) -> None:
        self.choice, self.genes = choice, genes
        self.is_lasso = method_of(choice) == "lasso"
        places, kind = np.arange(len(choice.is_chosen)), np.float32 if self.is_lasso else float
        z = z_scores(choice, genes, places, everyone(choice).batches)
        self._z = np.nan_to_num(z, copy=False).astype(kind)

    def fit(self, side: Side, folds: int = INNER_FOLDS, least_steps: int = 0) -> Signature:
        if self.is_lasso:
            return self._lasso(_enough(side), folds, least_steps)
        if side.is_of_groups:
            return Signature(self.genes, self.classifier(side))
        side = side.followed()
        z, (months, events) = self._z[:, side.places].T, side.outcomes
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
        return np.asarray(regression.fit(self._z[:, side.places].T, side.targets).coef_[0])

    def _lasso(self, side: Side, folds: int, least_steps: int) -> Signature:
        z, l1_ratio, path = self._z.take(side.places, axis=1), self.choice["l1_ratio"], None
        if not np.ptp(z, axis=1).any():
            raise self.choice.lacks("no gene among these that varies.")
        likelihood = Logistic(side.targets) if side.is_of_groups else Cox(*side.outcomes)
        if penalty := self.choice["penalty"]:
            weights = lasso.at_penalty(z, likelihood, l1_ratio, penalty)
        else:
            dealt = np.unique(side.dealt(folds), return_inverse=True)[1]
            path = lasso.cross_validated(
                z, likelihood, l1_ratio, dealt, least_steps, self.choice["size"]
            )
            weights = path.weights
        kept = np.flatnonzero(weights)
        return Signature([self.genes[place] for place in kept], weights[kept], path)
