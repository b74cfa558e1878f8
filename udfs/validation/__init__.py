"""UDFs that fit a signature, and test it on patients whom it has not seen."""

import math
from typing import Any

import numpy as np
import pyarrow as pa

from comi_sql.catalog import BOOLEAN, DOUBLE, DOUBLES, INTEGER, TEXT, TEXTS
from comi_sql.design.cohort_errors import UnknownError
from comi_sql.design.follow_up import endpoint_of
from comi_sql.design.groups import comparison_design
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError, listed

from .. import lasso
from ..core.declare import Columns, struct, table_udf
from ..signatures import found, given_signature
from .fitting import Signature, Trainer, candidates, method_of
from .folds import Side, everyone, test_cohorts
from .measures import Measure, measures_of
from .scoring import Trial, tried

Ranked = list[dict[str, Any]] | None
_RANKED = pa.list_(struct(part=TEXT, genes=TEXTS))
# A signature that has lost more of its genes, or of its weight, is another signature.
_MOST_LOST = 0.5

_MEASURE = struct(
    tested_on=TEXT,
    measure=TEXT,
    value=DOUBLE,
    p_value=DOUBLE,
    n=INTEGER,
    n_genes=INTEGER,
    missing_genes=TEXTS,
    status=TEXT,
    **dict.fromkeys(("lower", "upper", "se"), DOUBLE),
    events=INTEGER,
    outcome=TEXT,
    genes=TEXTS,
    weights=DOUBLES,
    method=TEXT,
    n_dropped=INTEGER,
    events_dropped=INTEGER,
    adjusted_for=TEXT,
)


@table_udf(
    struct(
        gene=TEXT, weight=DOUBLE, penalty=DOUBLE, outcome=TEXT, status=TEXT, assay=TEXT, method=TEXT
    ),
    ranked=_RANKED,
)
def signature_fit(request: CohortRequest, ranked: Ranked) -> Columns:
    side, (genes, weights, path) = _fitted(request, ranked)
    if np.isnan(weights).any():
        raise request.lacks("no event to fit a signature's weights to.")
    same = {
        "penalty": request["penalty"] if path is None else path.penalties[path.chosen],
        "outcome": _outcome(side),
        "status": _usefulness(request, path),
        "method": method_of(request),
        "assay": request.assay.name,
    }
    order = np.argsort(-abs(weights), kind="stable")
    own = {"gene": [genes[place] for place in order], "weight": weights[order]}
    return own | {name: [value] * len(genes) for name, value in same.items()}


@table_udf(
    struct(
        penalty=DOUBLE, n_genes=INTEGER, deviance=DOUBLE, se=DOUBLE, is_chosen=BOOLEAN, status=TEXT
    ),
    ranked=_RANKED,
)
def signature_path(request: CohortRequest, ranked: Ranked) -> Columns:
    if not (path := _fitted(request, ranked, lasso.SHOWN)[1].path):
        raise ComiError("Only the lasso has a path, and only if no penalty is given.")
    return {
        "penalty": path.penalties,
        "n_genes": path.sizes,
        "deviance": path.deviances,
        "se": path.errors,
        "is_chosen": np.arange(len(path.sizes)) == path.chosen,
        "status": [_usefulness(request, path)] * len(path.sizes),
    }


def _usefulness(request: CohortRequest, path: lasso.Path | None) -> str:
    """Only the lasso's cross-validation gives a verdict, and it cannot undo a choice of genes that
    has seen this cohort's outcomes."""
    if request["prespecified"] and not request["genes"]:
        raise ComiError("prespecified is for genes that you name beforehand, so it needs genes.")
    if path is None or (request["genes"] and not request["prespecified"]):
        return "not_assessed"
    return "ok" if path.is_useful else "no_better_than_none"


def _fitted(request: CohortRequest, ranked: Ranked, least_steps: int = 0) -> tuple[Side, Signature]:
    if given := given_signature(request):
        pairs = zip(given.names, found(request, given.names), strict=True)
        if missing := [name for name, gene in pairs if not gene]:
            raise UnknownError(f"Cohort {request.cohort.name!r} has no gene {listed(missing, 40)}.")
    genes = candidates(
        request, next(iter(_by_part(ranked).values()), ()), request.cached(test_cohorts)
    )
    side = everyone(request)
    return side, Trainer(request, genes).fit(side, request["folds"], least_steps)


@table_udf(_MEASURE, ranked=_RANKED)
def signature_validation(request: CohortRequest, ranked: Ranked) -> Columns:
    rows, given = [], given_signature(request)
    for trial, test in zip(
        tried(request, _by_part(ranked)), request.cached(test_cohorts), strict=True
    ):
        own = trial.signatures[0]
        is_shown = not trial.is_crossed and not np.isnan(own.weights).any()
        about = {
            "tested_on": test.cohort.name,
            "n_genes": trial.size,
            "missing_genes": trial.missing,
            "outcome": _outcome(trial.test),
            "method": "given" if given and given.weights else method_of(request),
            "adjusted_for": ", ".join(trial.test.batches) or None,
            "genes": own.genes if is_shown else [],
            "weights": own.weights.tolist() if is_shown else [],
        }
        for measure in measures_of(test, trial):
            shown = Measure(measure.measure) if trial.lost > _MOST_LOST else measure
            status = {"status": _status(trial, measure)}
            rows.append(about | shown._asdict() | status | _dropped(trial, shown))
    return {name: [row[name] for row in rows] for name in _MEASURE.names}


def _dropped(trial: Trial, measure: Measure) -> dict[str, float]:
    """The patients with an outcome whom a measure leaves out, for lack of a gene or a covariate."""
    months, events = trial.test.outcomes
    if measure.n is None or measure.measure == "tumor_normal_auc":
        return {"n_dropped": math.nan, "events_dropped": math.nan}
    return {
        "n_dropped": int(np.count_nonzero(months >= 0)) - measure.n,
        "events_dropped": np.nansum(events) - measure.events,
    }


def _status(trial: Trial, measure: Measure) -> str:
    if trial.lost > _MOST_LOST:
        return "too_many_genes_missing"
    if not math.isnan(measure.value):
        followed = np.count_nonzero(trial.test.outcomes.months >= 0)
        is_part = len(trial.with_outcome().folds) < 0.8 * followed
        return "genes_missing" if trial.missing else "patients_missing" if is_part else "ok"
    is_followed = (trial.test.outcomes.months >= 0).any() and not np.isnan(
        trial.signatures[0].weights
    ).any()
    return "too_few_values" if is_followed else "needs_survival"


@table_udf(
    struct(
        tested_on=TEXT,
        fold=INTEGER,
        sample=TEXT,
        patient=TEXT,
        score=DOUBLE,
        z=DOUBLE,
        risk_group=TEXT,
    ),
    ranked=_RANKED,
)
def validation_scores(request: CohortRequest, ranked: Ranked) -> Columns:
    parts = []
    for trial in (own.with_outcome() for own in tried(request, _by_part(ranked))):
        cohort, places = trial.test.request.cohort, trial.test.sample_index
        if trial.lost > _MOST_LOST:
            raise ComiError(
                f"Cohort {cohort.name!r} lacks most of the signature: {listed(trial.missing)}."
            )
        own: Columns = {name: cohort.samples[name][places] for name in ("sample", "patient")}
        own |= {"tested_on": np.full(len(places), cohort.name), "score": trial.scores}
        own |= {"fold": np.where(trial.is_crossed, trial.folds + 1, np.nan)}
        own |= {"z": trial.standardised(trial.scores)}
        parts.append(own | {"risk_group": np.where(trial.is_high, "high", "low")})
    return {name: np.concatenate([own[name] for own in parts]).tolist() for name in parts[0]}


def _by_part(ranked: Ranked) -> dict[str, list[str]]:
    return {own["part"]: own["genes"] for own in ranked or () if own["genes"]}


def _outcome(side: Side) -> str | None:
    if side.is_of_groups:
        question = side.request.cached(comparison_design).model
        return "{}: {} against {}".format(question.variable, *question.levels[::-1])
    return endpoint_of(side.request) if side.request.cohort.endpoints else None
