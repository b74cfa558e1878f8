"""ROC curves: how well a gene or a variable tells two groups apart."""

import numpy as np

from comi_sql.catalog import (
    DOUBLE,
    Analysis,
    Column,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters
from comi_sql.design.designs import Design
from comi_sql.design.linear_designs import design_and_variable, two_group_design
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Floats, Labels, Records, midranks

from .core.declare import Columns
from .core.rows import Scan, Table
from .core.scan import Genes
from .design_summaries import confounded_by, describe_design
from .differential.fitting import CONSTANT, OK, STATUSES, TOO_FEW_SAMPLES, fit, remove_covariates
from .ranks import SMALL_GROUP, is_zero_inflated, rank_model_p, rank_sum_p, roc_areas
from .ranks.auc import auc_interval, unequal_variance_p


def scan_auc(genes: Genes) -> Columns:
    """Each gene's area under the ROC curve, with its interval and test."""
    design = genes.design
    if not design.model.matrix.is_unadjusted:
        return _adjusted_auc(genes.log2(), design)[1]
    areas = roc_areas(genes.scaled, design.sample_index, design.targets)
    return _auc_columns(areas, rank_sum_p(areas))


def variable_auc(design: Design, values: Floats) -> tuple[Floats, Columns]:
    """One variable's values less the covariates' effects, and the row of its area and test."""
    if design.model.matrix.is_unadjusted:
        areas = _areas_of_rows(midranks(values)[np.newaxis], design)
        return values, _auc_columns(areas, rank_sum_p(areas))
    adjusted, row = _adjusted_auc(values[np.newaxis], design)
    # Rounded as they were for the area, so that values that tie do so in their last bits too.
    return adjusted[0].astype(np.float32).astype(float), row


def _adjusted_auc(values: Floats, design: Design) -> tuple[Floats, Columns]:
    """Rows by the design's samples less the covariates' effects, and the areas and tests of those.

    The effects are only estimates. An area's variance grows for that by as much as the variance of
    the groups' difference does.
    """
    matrix = design.model.matrix
    adjusted = remove_covariates(values, matrix)
    areas = _areas_of_rows(adjusted, design)
    is_known = ~np.isnan(values)
    n_control = areas["n_control"] = is_known[:, design.targets == 0].sum(axis=1)
    n_target = areas["n_target"] = is_known[:, design.targets == 1].sum(axis=1)

    fits = fit(values, matrix).records
    with np.errstate(divide="ignore", invalid="ignore"):
        variance_ratio = fits["unscaled_variance"] / (1 / n_control + 1 / n_target)
        inflation = variance_ratio * (n_control + n_target - 2) / fits["df"]
    is_constant = fits["variance"] + fits["explained"] == 0
    p = np.where(is_constant, np.nan, rank_model_p(values, matrix))

    # Adjusting breaks up the ties at zero, but a small group's ranks stay far from normal.
    doubtful = np.flatnonzero((p < 1e-3) & (np.minimum(n_control, n_target) < SMALL_GROUP))
    if len(doubtful):
        unadjusted = _areas_of_rows(values[doubtful], design)
        larger_p = np.maximum(p[doubtful], rank_sum_p(unadjusted))
        p[doubtful] = np.where(is_zero_inflated(unadjusted), larger_p, p[doubtful])
    return adjusted, _auc_columns(areas, p, inflation)


def _areas_of_rows(values: Floats, design: Design) -> Records:
    return roc_areas(values.astype(np.float32), np.arange(values.shape[1]), design.targets)


def _auc_columns(areas: Records, rank_p: Floats, inflation: Floats | float = 1.0) -> Columns:
    n_control = areas["n_control"]
    n_target = areas["n_target"]
    n = n_control + n_target
    has_too_few = (np.minimum(n_control, n_target) < 2) | np.isnan(areas["auc"])
    is_constant = (areas["ties"] == n**3 - n) | np.isnan(rank_p)
    status = np.select([has_too_few, is_constant], [TOO_FEW_SAMPLES, CONSTANT], OK)

    auc = np.where(status == OK, areas["auc"], np.nan)
    lower, upper = auc_interval(auc, areas, inflation)
    p_model = np.where(status == OK, rank_p, np.nan)
    p_value = unequal_variance_p(p_model, areas)
    return {
        "auc": auc,
        # The interval holds a half wherever the test cannot rule that out.
        "lower": np.where(p_value >= 0.05, np.minimum(lower, 0.5), lower),
        "upper": np.where(p_value >= 0.05, np.maximum(upper, 0.5), upper),
        "p_value": p_value,
        "p_model": p_model,
        "n_control": n_control,
        "n_target": n_target,
        "status": Labels(status.astype(float), STATUSES),
    }


def roc_points(request: CohortRequest) -> Columns:
    """A ROC curve's points, from calling no sample a target to calling them all targets."""
    design, variable = design_and_variable(request, two_group_design)
    values, area = variable_auc(design, design.values_of(variable))
    if area.pop("status").codes[0] != OK:
        raise request.lacks(f"too few samples that differ in {variable.name} for a curve.")
    is_known = ~np.isnan(values)
    thresholds = np.r_[np.inf, np.unique(values[is_known])[::-1]]
    controls = np.sort(values[is_known & (design.targets == 0)])
    targets = np.sort(values[is_known & (design.targets == 1)])
    n_points = len(thresholds)
    return {name: np.repeat(column, n_points) for name, column in area.items()} | {
        "variable": [variable.name] * n_points,
        "threshold": np.r_[np.nan, thresholds[1:]],
        "sensitivity": 1 - np.searchsorted(targets, thresholds) / len(targets),
        "specificity": np.searchsorted(controls, thresholds) / len(controls),
        "adjusted_for": [design.model.adjusted_for_text] * n_points,
    }


_AUC = Column(
    "auc",
    DOUBLE,
    "The chance that a target has a higher value than a control. Under 0.5, the targets are lower.",
)

declare(
    Analysis(
        name="roc_scan",
        topic="groups",
        question="Which genes tell two groups apart?",
        description="One row per gene: the area under its ROC curve with its interval, and the "
        "rank-sum test. It is adjusted for any batches and for adjust_for.",
        example="FROM roc_scan({cohort}) ORDER BY abs(auc - 0.5) DESC LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.TWO_GROUPS,
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            _AUC,
            columns.AUC_LOWER,
            columns.AUC_UPPER,
            columns.P_VALUE,
            columns.Q_VALUE,
            columns.N_CONTROL,
            columns.N_TARGET,
            columns.STATUS,
            columns.COMPARISON,
            columns.ADJUSTED_FOR,
            columns.CONFOUNDED_BY,
            columns.N_DROPPED,
            columns.P_MODEL,
            columns.AVERAGED_BY,
        ],
        rows=Scan(scan_auc, two_group_design, summaries=[describe_design, confounded_by]),
        has_view=True,
        methods="Each gene's area under the ROC curve was computed, and its ranks were compared "
        "between the groups. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)

declare(
    Analysis(
        name="roc_curve",
        topic="groups",
        description="One row per point of a variable's ROC curve, each with the area and test that "
        "roc_scan gives.",
        example="FROM roc_curve({cohort}, {gene}) ORDER BY sensitivity + specificity DESC LIMIT 3",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            *parameters.TWO_GROUPS,
            parameters.ADJUST_FOR,
            *parameters.SAMPLE_CHOICE,
        ],
        columns=[
            columns.COHORT,
            columns.VARIABLE,
            Column(
                "threshold",
                DOUBLE,
                "From this value on, a sample is called a target. A gene's is its log2_value, less "
                "the effects of any covariates. NULL at the first point, where none is called.",
            ),
            Column("sensitivity", DOUBLE, "The share of the targets that reach the threshold."),
            Column(
                "specificity", DOUBLE, "The share of the controls that are under the threshold."
            ),
            _AUC,
            columns.AUC_LOWER,
            columns.AUC_UPPER,
            columns.P_VALUE,
            columns.P_MODEL,
            columns.N_CONTROL,
            columns.N_TARGET,
            columns.ADJUSTED_FOR,
        ],
        rows=Table(roc_points),
        figure=StandardFigure("roc"),
        methods="The variable's area under the ROC curve was computed, and its ranks were compared "
        "between the groups.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)
