"""The UDFs that name the other columns which go with what a scan tests."""

import numpy as np

from comi_sql.design.columns import confounders_of
from comi_sql.design.designs import find_design
from comi_sql.design.follow_up import FollowUp, batch_strata, martingale_residuals
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, cox_design

from .core.declare import TEXT, TEXTS, Columns, scalar_udf, struct, table_udf


@scalar_udf(TEXT, design=TEXT)
def confounded_by(design: str) -> str | None:
    """Of a linear model's design: the columns that go with its groups or its variable."""
    found = find_design(design)
    question: LinearModelSpec = found.model
    rows = question.matrix.values[-question.matrix.n_tested :]
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    in_model = [*question.adjusted_for, *question.averaged_by]
    names = confounders_of(found.request, question.variable, rows, found.sample_index, in_model)
    return ", ".join(names) or None


@scalar_udf(struct(adjusted_for=TEXT, confounded_by=TEXT), design=TEXT)
def about_survival(design: str) -> dict[str, str | None]:
    """Of a survival scan's design: what it allows for, and what else goes with the follow-up."""
    found = find_design(design)
    request, places = found.request, found.sample_index
    if isinstance(found.model, FollowUp):
        adjusted_for = ", ".join(request.cached(batch_strata).names) or None
    else:
        adjusted_for = found.model.adjusted_for_text
    excess = martingale_residuals(request, places)[np.newaxis]
    names = confounders_of(request, "", excess, places, (adjusted_for or "").split(", "))
    return {"adjusted_for": adjusted_for, "confounded_by": ", ".join(names) or None}


@table_udf(struct(covariates=TEXTS, strata=TEXTS))
def survival_terms(request: CohortRequest) -> Columns:
    model: CoxModelSpec = request.cached(cox_design).model
    return {"covariates": [model.covariate_names], "strata": [model.stratified_by]}
