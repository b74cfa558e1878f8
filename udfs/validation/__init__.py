"""UDFs that fit a signature, and test it on patients whom it has not seen.

SQL first ranks the genes in each training set (`ranking`), and hands the UDFs here those rankings.
`folds` says who trains and who tests, `fitting` fits the weights, `scoring` scores the test
samples, and `measures` compares the scores with their outcomes.
"""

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
from ..signatures.given import given_signature, missing_names, names_in_cohort
from ..signatures.parameters import GENES
from .fitting import Signature, Trainer, candidate_genes, fitting_method
from .folds import SampleSet, eligible_samples, test_requests
from .measures import Measure, measures_of
from .parameters import FOLDS, PENALTY, PRESPECIFIED
from .scoring import ScoredCohort, score_test_cohorts

# For each training set, its genes from the strongest down.
Rankings = list[dict[str, Any]] | None
_RANKINGS = pa.list_(struct(training_set=TEXT, genes=TEXTS))

# A signature that has lost more of its genes, or of its weight, is another signature.
_MAX_SHARE_LOST = 0.5
# With a score for fewer of the patients who have an outcome, the status is 'patients_missing'.
_MIN_SHARE_SCORED = 0.8

_WEIGHT_ROW = struct(
    gene=TEXT, weight=DOUBLE, penalty=DOUBLE, outcome=TEXT, status=TEXT, assay=TEXT, method=TEXT
)
_PATH_ROW = struct(
    penalty=DOUBLE, n_genes=INTEGER, deviance=DOUBLE, se=DOUBLE, is_chosen=BOOLEAN, status=TEXT
)
_MEASURE_ROW = struct(
    tested_on=TEXT,
    measure=TEXT,
    value=DOUBLE,
    p_value=DOUBLE,
    n=INTEGER,
    n_genes=INTEGER,
    missing_genes=TEXTS,
    status=TEXT,
    lower=DOUBLE,
    upper=DOUBLE,
    se=DOUBLE,
    events=INTEGER,
    outcome=TEXT,
    genes=TEXTS,
    weights=DOUBLES,
    method=TEXT,
    n_dropped=INTEGER,
    events_dropped=INTEGER,
    adjusted_for=TEXT,
)
_SCORE_ROW = struct(
    tested_on=TEXT, fold=INTEGER, sample=TEXT, patient=TEXT, score=DOUBLE, z=DOUBLE, risk_group=TEXT
)


@table_udf(_WEIGHT_ROW, rankings=_RANKINGS)
def signature_fit(request: CohortRequest, rankings: Rankings) -> Columns:
    """A row for each gene of the signature that all samples give, from the greatest weight down."""
    genes, weights, path = _fit_to_all_samples(request, rankings)
    if np.isnan(weights).any():
        raise request.lacks("no event to fit a signature's weights to.")
    of_signature = {
        "penalty": request[PENALTY] if path is None else path.penalties[path.chosen],
        "outcome": _outcome_name(eligible_samples(request)),
        "status": _fit_status(request, path),
        "method": fitting_method(request),
        "assay": request.assay.name,
    }
    order = np.argsort(-abs(weights), kind="stable")
    return {
        "gene": [genes[index] for index in order],
        "weight": weights[order],
        **{name: [value] * len(genes) for name, value in of_signature.items()},
    }


@table_udf(_PATH_ROW, rankings=_RANKINGS)
def signature_path(request: CohortRequest, rankings: Rankings) -> Columns:
    """A row for each penalty of the lasso's cross-validation."""
    path = _fit_to_all_samples(request, rankings, lasso.SHOWN_PENALTIES).path
    if path is None:
        raise ComiError("Only the lasso has a path, and only if no penalty is given.")
    n_penalties = len(path.penalties)
    return {
        "penalty": path.penalties,
        "n_genes": path.n_genes,
        "deviance": path.deviances,
        "se": path.standard_errors,
        "is_chosen": np.arange(n_penalties) == path.chosen,
        "status": [_fit_status(request, path)] * n_penalties,
    }


@table_udf(_MEASURE_ROW, rankings=_RANKINGS)
def signature_validation(request: CohortRequest, rankings: Rankings) -> Columns:
    """A row for each test cohort and measure."""
    given = given_signature(request)
    scored_cohorts = score_test_cohorts(request, _by_training_set(rankings))
    rows = []
    for scored, test_request in zip(scored_cohorts, request.cached(test_requests), strict=True):
        signature = scored.signatures[0]
        has_one_signature = not scored.is_cross_validated and signature.has_weights
        of_cohort = {
            "tested_on": test_request.cohort.name,
            "n_genes": scored.n_genes,
            "missing_genes": scored.missing_genes,
            "outcome": _outcome_name(scored.samples),
            "method": "given" if given and given.weights else fitting_method(request),
            "adjusted_for": ", ".join(scored.samples.batches) or None,
            "genes": signature.genes if has_one_signature else [],
            "weights": signature.weights.tolist() if has_one_signature else [],
        }
        for measure in measures_of(test_request, scored):
            status = _measure_status(scored, measure)
            if scored.share_lost > _MAX_SHARE_LOST:
                measure = Measure(measure.measure)
            dropped = _count_dropped(scored, measure)
            rows.append({**of_cohort, **measure._asdict(), **dropped, "status": status})
    return {name: [row[name] for row in rows] for name in _MEASURE_ROW.names}


@table_udf(_SCORE_ROW, rankings=_RANKINGS)
def validation_scores(request: CohortRequest, rankings: Rankings) -> Columns:
    """A row for each test sample that has both a score and an outcome."""
    tables: list[Columns] = []
    for scored_cohort in score_test_cohorts(request, _by_training_set(rankings)):
        scored = scored_cohort.with_outcome()
        cohort = scored.samples.request.cohort
        sample_index = scored.samples.sample_index
        if scored.share_lost > _MAX_SHARE_LOST:
            missing = listed(scored.missing_genes)
            raise ComiError(f"Cohort {cohort.name!r} lacks most of the signature: {missing}.")
        tables.append(
            {
                "tested_on": np.full(len(sample_index), cohort.name),
                "fold": np.where(scored.is_cross_validated, scored.folds + 1, np.nan),
                "sample": cohort.samples["sample"][sample_index],
                "patient": cohort.samples["patient"][sample_index],
                "score": scored.scores,
                "z": scored.standardised(scored.scores),
                "risk_group": np.where(scored.is_high_risk, "high", "low"),
            }
        )
    return {name: np.concatenate([table[name] for table in tables]).tolist() for name in tables[0]}


def _by_training_set(rankings: Rankings) -> dict[str, list[str]]:
    return {row["training_set"]: row["genes"] for row in rankings or () if row["genes"]}


def _fit_to_all_samples(
    request: CohortRequest, rankings: Rankings, min_penalties: int = 0
) -> Signature:
    if given := given_signature(request):
        missing = missing_names(given.names, names_in_cohort(request, given.names))
        if missing:
            raise UnknownError(f"Cohort {request.cohort.name!r} has no gene {listed(missing, 40)}.")
    ranking = next(iter(_by_training_set(rankings).values()), ())
    genes = candidate_genes(request, ranking, request.cached(test_requests))
    samples = eligible_samples(request)
    return Trainer(request, genes).fit(samples, request[FOLDS], min_penalties)


def _fit_status(request: CohortRequest, path: lasso.Path | None) -> str:
    """Whether the signature helped in the lasso's cross-validation.

    That gives no verdict on the user's genes, whose choice may have seen this cohort's outcomes,
    unless they are prespecified.
    """
    if request[PRESPECIFIED] and not request[GENES]:
        raise ComiError("prespecified is for genes that you name beforehand, so it needs genes.")
    if path is None or (request[GENES] and not request[PRESPECIFIED]):
        return "not_assessed"
    return "ok" if path.is_useful else "no_better_than_none"


def _measure_status(scored: ScoredCohort, measure: Measure) -> str:
    if scored.share_lost > _MAX_SHARE_LOST:
        return "too_many_genes_missing"
    n_with_outcome = scored.samples.n_with_outcome
    if math.isnan(measure.value):
        if n_with_outcome and scored.signatures[0].has_weights:
            return "too_few_values"
        return "needs_survival"
    if scored.missing_genes:
        return "genes_missing"
    if len(scored.with_outcome().scores) < _MIN_SHARE_SCORED * n_with_outcome:
        return "patients_missing"
    return "ok"


def _count_dropped(scored: ScoredCohort, measure: Measure) -> dict[str, float]:
    """The patients with an outcome whom a measure leaves out, for lack of a gene or a covariate."""
    if measure.n is None or measure.measure == "tumor_normal_auc":
        return {"n_dropped": math.nan, "events_dropped": math.nan}
    return {
        "n_dropped": scored.samples.n_with_outcome - measure.n,
        "events_dropped": np.nansum(scored.samples.outcomes.events) - measure.events,
    }


def _outcome_name(samples: SampleSet) -> str | None:
    """The two groups in words, or the endpoint. None in a cohort that has neither."""
    request = samples.request
    if samples.is_of_groups:
        spec = request.cached(comparison_design).model
        control, target = spec.levels
        return f"{spec.variable}: {target} against {control}"
    return endpoint_of(request) if request.cohort.endpoints else None
