"""What a scan says of its design: what it compares and adjusts for, and what may confound it."""

from typing import Any

import numpy as np

from comi_sql.catalog import INTEGER, TEXT
from comi_sql.design.columns import confounders_of
from comi_sql.design.designs import Design
from comi_sql.design.follow_up import FollowUp, batch_strata, martingale_residuals
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, cox_design
from comi_sql.design.variables import find_variable

from .core.declare import Columns, design_udf, struct
from .differential.fitting import test_of

_ABOUT = dict.fromkeys(("variable", "comparison", "test", "adjusted_for", "averaged_by"), TEXT)


@design_udf(struct(**_ABOUT, n_dropped=INTEGER))
def describe_design(design: Design) -> dict[str, Any]:
    """A design's question, in words."""
    question: LinearModelSpec = design.model
    words = " against ".join(question.levels[::-1])
    if set(question.levels) == {"low", "high"}:
        numbers = find_variable(design.request, design.request["group_by"]).numbers
        if numbers is not None:
            lows = numbers[design.sample_index[design.targets == question.levels.index("low")]]
            words += f" (low is up to {lows.max():.4g})"
    return {
        "variable": question.variable,
        "comparison": f"{question.variable}: {words}",
        "test": test_of(design),
        "adjusted_for": question.adjusted_for_text,
        "averaged_by": ", ".join(question.averaged_by) or None,
        "n_dropped": question.n_dropped,
    }


@design_udf(TEXT)
def confounded_by(design: Design) -> str | None:
    """Of a linear model's design: the columns that go with its groups or its variable."""
    question: LinearModelSpec = design.model
    rows = question.matrix.values[-question.matrix.n_tested :]
    rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
    in_model = [*question.adjusted_for, *question.averaged_by]
    names = confounders_of(design.request, question.variable, rows, design.sample_index, in_model)
    return ", ".join(names) or None


@design_udf(struct(adjusted_for=TEXT, confounded_by=TEXT))
def describe_survival_design(design: Design) -> dict[str, str | None]:
    """Of a survival scan's design: what it allows for, and what else goes with the follow-up."""
    request, places = design.request, design.sample_index
    if isinstance(design.model, FollowUp):
        adjusted_for = ", ".join(request.cached(batch_strata).names) or None
    else:
        adjusted_for = design.model.adjusted_for_text
    excess = martingale_residuals(request, places)[np.newaxis]
    names = confounders_of(request, "", excess, places, (adjusted_for or "").split(", "))
    return {"adjusted_for": adjusted_for, "confounded_by": ", ".join(names) or None}


def survival_terms(request: CohortRequest) -> Columns:
    model: CoxModelSpec = request.cached(cox_design).model
    return {"covariates": [model.covariate_names], "strata": [model.stratified_by]}
