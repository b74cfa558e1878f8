"""UDFs for how well a gene or a variable tells two groups apart."""

import numpy as np

from comi_sql.catalog import (
    DOUBLE,
    INTEGER,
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
from .differential.fitting import CONSTANT, OK, STATUSES, TOO_FEW_SAMPLES, adjusted, fit
from .ranks import FEW, is_piled, rank_model_p, rank_sum_p, roc_areas
from .ranks.auc import auc_interval, unequal_spread_p

_AREA = dict.fromkeys(("auc", "lower", "upper", "p_value", "p_model"), DOUBLE)
_AREA |= {"n_control": INTEGER, "n_target": INTEGER}
_POINT = dict.fromkeys(("threshold", "sensitivity", "specificity"), DOUBLE)


def scan_area(genes: Genes) -> Columns:
    """A gene's area under the ROC curve, with its interval and test."""
    own, terms = genes.design, genes.design.model.matrix
    if terms.is_unadjusted:
        return _columns(
            found := roc_areas(genes.scaled, own.sample_index, own.targets), rank_sum_p(found)
        )
    return _adjusted(genes.log2(), own)[1]


def area_of(own: Design, values: Floats) -> tuple[Floats, Columns]:
    """Of one variable in the design's samples: its values, adjusted, and its row."""
    if own.model.matrix.is_unadjusted:
        found = _areas(midranks(values)[np.newaxis], own)
        return values, _columns(found, rank_sum_p(found))
    shown, columns = _adjusted(values[np.newaxis], own)
    # Rounded as they were for the area, so that values that tie do so in their last bits too.
    return shown[0].astype(np.float32).astype(float), columns


def _adjusted(values: Floats, own: Design) -> tuple[Floats, Columns]:
    """The covariates' effects are only estimates. The area's variance grows for that as the
    variance of the groups' difference does."""
    terms, shown = own.model.matrix, adjusted(values, own.model.matrix)
    found, fits = _areas(shown, own), fit(values, terms).records
    n0, n1 = (~np.isnan(values[:, own.targets == side]) for side in (0, 1))
    n0, n1 = found["n_control"], found["n_target"] = n0.sum(axis=1), n1.sum(axis=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        inflation = fits["spread"] / (1 / n0 + 1 / n1) * (n0 + n1 - 2) / fits["df"]
    is_flat = fits["variance"] + fits["explained"] == 0
    p = np.where(is_flat, np.nan, rank_model_p(values, terms))
    if len(small := np.flatnonzero((p < 1e-3) & (np.minimum(n0, n1) < FEW))):
        # Adjusting breaks up a pile of ties, but a small group's ranks stay far from normal.
        plain = _areas(values[small], own)
        p[small] = np.where(is_piled(plain), np.maximum(p[small], rank_sum_p(plain)), p[small])
    return shown, _columns(found, p, inflation)


def _areas(values: Floats, own: Design) -> Records:
    return roc_areas(values.astype(np.float32), np.arange(len(own.sample_index)), own.targets)


def _columns(found: Records, p: Floats, inflation: Floats | float = 1.0) -> Columns:
    n0, n1 = found["n_control"], found["n_target"]
    is_flat = (found["ties"] == (n0 + n1) ** 3 - n0 - n1) | np.isnan(p)
    status = np.select(
        [(np.minimum(n0, n1) < 2) | np.isnan(found["auc"]), is_flat],
        [TOO_FEW_SAMPLES, CONSTANT],
        OK,
    )
    auc = np.where(status == OK, found["auc"], np.nan)
    lower, upper = auc_interval(auc, found, inflation)
    p_model = np.where(status == OK, p, np.nan)
    p_value = unequal_spread_p(p_model, found)
    # The interval holds a half wherever the test cannot rule that out.
    lower = np.where(p_value >= 0.05, np.minimum(lower, 0.5), lower)
    upper = np.where(p_value >= 0.05, np.maximum(upper, 0.5), upper)
    return {
        "auc": auc,
        "lower": lower,
        "upper": upper,
        "p_value": p_value,
        "p_model": p_model,
        "n_control": n0,
        "n_target": n1,
        "status": Labels(status * 1.0, STATUSES),
    }


def roc_points(request: CohortRequest) -> Columns:
    """From the point at which no sample is called a target, to that at which all are."""
    own, variable = design_and_variable(request, two_group_design)
    x, area = area_of(own, own.values_of(variable))
    if area["status"].codes[0] != OK:
        raise request.lacks(f"too few samples that differ in {variable.name} for a curve.")
    thresholds = np.r_[np.inf, np.unique(x[~np.isnan(x)])[::-1]]
    controls, targets = (np.sort(x[(own.targets == side) & ~np.isnan(x)]) for side in (0, 1))
    count = len(thresholds)
    return {name: np.repeat(area[name], count) for name in _AREA} | {
        "variable": [variable.name] * count,
        "threshold": np.r_[np.nan, thresholds[1:]],
        "sensitivity": 1 - np.searchsorted(targets, thresholds) / len(targets),
        "specificity": np.searchsorted(controls, thresholds) / len(controls),
        "adjusted_for": [own.model.adjusted_for_text] * count,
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
        rows=Scan(scan_area, two_group_design, summaries=[describe_design, confounded_by]),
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
            columns.SPECIFICITY,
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
