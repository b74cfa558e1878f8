"""What a scan says of its design: what it compares and adjusts for, and what may confound it."""

import numpy as np

from comi_sql.catalog import INTEGER, TEXT
from comi_sql.design import parameters
from comi_sql.design.columns import confounders_of
from comi_sql.design.designs import Design
from comi_sql.design.follow_up import FollowUp, batch_strata, martingale_residuals
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.request import CohortRequest
from comi_sql.design.survival_model import CoxModelSpec, cox_design
from comi_sql.design.variables import find_variable

from .core.declare import Columns, design_udf, struct
from .differential.design_fits import chosen_test


@design_udf(
    struct(
        variable=TEXT,
        comparison=TEXT,
        test=TEXT,
        adjusted_for=TEXT,
        averaged_by=TEXT,
        n_dropped=INTEGER,
    )
)
def describe_design(design: Design) -> Columns:
    """What a linear model compares and adjusts for, in words."""
    model: LinearModelSpec = design.model
    groups = " against ".join(model.levels[::-1])
    if set(model.levels) == {"low", "high"}:
        numbers = find_variable(design.request, design.request[parameters.GROUP_BY]).numbers
        if numbers is not None:
            lows = numbers[design.sample_index[design.targets == model.levels.index("low")]]
            groups += f" (low is up to {lows.max():.4g})"
    return {
        "variable": model.variable,
        "comparison": f"{model.variable}: {groups}",
        "test": chosen_test(design),
        "adjusted_for": model.adjusted_for_text,
        "averaged_by": ", ".join(model.averaged_by) or None,
        "n_dropped": model.n_dropped,
    }


@design_udf(TEXT)
def confounded_by(design: Design) -> str | None:
    """The columns outside a linear model that go with its groups or its variable."""
    model: LinearModelSpec = design.model
    tested = model.matrix.values[-model.matrix.n_tested :]
    tested = tested / np.linalg.norm(tested, axis=1, keepdims=True)
    in_model = [*model.adjusted_for, *model.averaged_by]
    names = confounders_of(design.request, model.variable, tested, design.sample_index, in_model)
    return ", ".join(names) or None


@design_udf(struct(adjusted_for=TEXT, confounded_by=TEXT))
def describe_survival_design(design: Design) -> Columns:
    """What a survival scan adjusts for, and the other columns that go with the follow-up."""
    request = design.request
    if isinstance(design.model, FollowUp):
        adjusted_for = ", ".join(request.cached(batch_strata).names) or None
    else:
        adjusted_for = design.model.adjusted_for_text
    residuals = martingale_residuals(request, design.sample_index)[np.newaxis]
    in_model = (adjusted_for or "").split(", ")
    names = confounders_of(request, "", residuals, design.sample_index, in_model)
    return {"adjusted_for": adjusted_for, "confounded_by": ", ".join(names) or None}


def survival_terms(request: CohortRequest) -> Columns:
    """One row, with the list of a Cox model's covariates and that of its strata."""
    model: CoxModelSpec = request.cached(cox_design).model
    return {"covariates": [model.covariate_names], "strata": [model.stratified_by]}
