"""Tables of samples: which are compared, their values, and one variable in each group."""

import numpy as np

from comi_sql.catalog import (
    DOUBLE,
    DOUBLES,
    INTEGER,
    TEXT,
    TEXTS,
    Analysis,
    Column,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters, rules
from comi_sql.design.groups import comparison_design
from comi_sql.design.linear_designs import design_and_variable, many_group_design
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.parameters import REQUIRED, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variables
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Ints, Labels

from .core.declare import Columns
from .core.rows import Table
from .differential.design_fits import chosen_test
from .differential.scans import tested_gene
from .ranks import rank_model_p
from .roc import variable_auc

NAMES = parameter("names", REQUIRED, rules.list_of(rules.TEXT, "variables"), "A list of variables.")

SAMPLE_FIELDS = {"sample": TEXT, "patient": TEXT, "state": TEXT}

_MOST_VALUES = 20_000_000
_STATISTICS = ("mean", "min", "q1", "median", "q3", "max")


def samples_at(request: CohortRequest, sample_index: Ints) -> Columns:
    """The columns of `SAMPLE_FIELDS`, with a row for each item of `sample_index`."""
    samples = request.cohort.samples | {"state": request.states}
    codes = sample_index.astype(float)
    return {name: Labels(codes, samples[name].tolist()) for name in SAMPLE_FIELDS}


def compared_samples(request: CohortRequest) -> Columns:
    """A row for each sample of the design, and then for each repeat that is averaged into one."""
    design = request.cached(comparison_design)
    sample_index = counted_as = design.sample_index
    if design.repeats:
        members, starts = design.repeats
        firsts = np.repeat(design.repeats.firsts, np.diff(starts, append=len(members)))
        is_repeat = (members != firsts) & (design.group_of_sample[firsts] >= 0)
        sample_index = np.r_[sample_index, members[is_repeat]]
        counted_as = np.r_[counted_as, firsts[is_repeat]]
    groups = design.group_of_sample[counted_as].astype(float)
    return samples_at(request, sample_index) | {
        "side": Labels(groups, ("control", "target")),
        "label": Labels(groups, design.model.levels),
        "counted_as": samples_at(request, counted_as)["sample"],
    }


def sample_values(request: CohortRequest) -> Columns:
    """A row for each variable and chosen sample."""
    sample_index = np.flatnonzero(request.is_chosen)
    names = list(dict.fromkeys(request[NAMES]))
    if len(sample_index) * len(names) > _MOST_VALUES:
        raise ComiError(
            f"sample_values gives up to {_MOST_VALUES:,} rows. For more, use the view expression."
        )
    variables = find_variables(request, names)
    missing = np.full(len(request.is_chosen), np.nan)
    numbers = [missing if variable.numbers is None else variable.numbers for variable in variables]
    logs = [variable.modelled if variable.assay else missing for variable in variables]
    texts: list[str] = []
    text_codes = []
    for variable in variables:
        if variable.labels:
            text_codes.append(variable.labels.codes + len(texts))
            texts += variable.labels.names
        else:
            text_codes.append(missing)

    def stacked(by_variable: list[Floats]) -> Floats:
        return np.array(by_variable)[:, sample_index].ravel()

    variable_codes = np.repeat(np.arange(len(variables), dtype=float), len(sample_index))
    return samples_at(request, np.tile(sample_index, len(variables))) | {
        "variable": Labels(variable_codes, [variable.name for variable in variables]),
        "value": stacked(numbers),
        "log2_value": stacked(logs),
        "text": Labels(stacked(text_codes), texts),
    }


def group_summary(request: CohortRequest) -> Columns:
    """A row for each group, with the variable's values in it and the tests of all the groups."""
    design, variable = design_and_variable(request, many_group_design)
    model: LinearModelSpec = design.model
    values = design.values_of(variable)
    n_groups = len(model.levels)
    masks = [(design.targets == group) & ~np.isnan(values) for group in range(n_groups)]
    statistics = np.array([_statistics(values[mask]) for mask in masks])

    if n_groups == 2 and model.matrix.is_unadjusted:
        rank_p_value = variable_auc(design, values)[1]["p_value"]
    else:
        rank_p_value = rank_model_p(values[np.newaxis], model.matrix)
    if variable.assay:
        stored = variable.assay.values.stored_gene(variable.feature)
        p_value = tested_gene(design, stored)["p_value"]
        test = chosen_test(design)
    else:
        p_value = rank_p_value
        test = "ranks"

    sample_ids = request.cohort.samples["sample"][design.sample_index]
    return dict(zip(_STATISTICS, statistics.T, strict=True)) | {
        "variable": [variable.name] * n_groups,
        "group": list(model.levels),
        "n": [mask.sum() for mask in masks],
        "p_value": np.repeat(p_value, n_groups),
        "rank_p_value": np.repeat(rank_p_value, n_groups),
        "test": [test] * n_groups,
        "adjusted_for": [model.adjusted_for_text] * n_groups,
        "samples": [sample_ids[mask].tolist() for mask in masks],
        "values": [values[mask].tolist() for mask in masks],
        "averaged_by": [", ".join(model.averaged_by) or None] * n_groups,
    }


def _statistics(values: Floats) -> Floats:
    """The `_STATISTICS` of one group's values."""
    if not len(values):
        return np.full(len(_STATISTICS), np.nan)
    return np.array([values.mean(), *np.quantile(values, np.linspace(0, 1, 5))])


declare(
    Analysis(
        name="compared_samples",
        topic="groups",
        description="One row per sample of a comparison, with its side. Every analysis of two "
        "groups uses these.",
        example="SELECT side, label, count(*) FROM compared_samples({cohort}) GROUP BY ALL ORDER "
        "BY ALL",
        parameters=[
            parameters.COHORT_NAME,
            *parameters.TWO_GROUPS,
            parameters.PAIRED,
            *parameters.SAMPLE_CHOICE,
            parameters.ADJUST_FOR,
        ],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            Column("side", TEXT, "The sample's group: 'control' or 'target'."),
            Column("label", TEXT, "The side's values of group_by, or 'other' for all the rest."),
            Column(
                "counted_as",
                TEXT,
                "The sample that stands for this one: itself, or the first of its subject's "
                "repeats.",
            ),
        ],
        rows=Table(compared_samples),
    )
)

declare(
    Analysis(
        name="group_summary",
        topic="groups",
        question="How does one gene differ between groups?",
        description="One row per group: a gene's log2 values, or any other number, in it, and a "
        "test of all the groups. A gene's p is that of group_scan or differential_expression, and "
        "is not corrected.",
        example="FROM group_summary({cohort}, {gene}, 'state')",
        parameters=[
            parameters.COHORT_NAME,
            parameters.VARIABLE,
            *parameters.TWO_GROUPS,
            parameters.ADJUST_FOR,
            parameters.LEVELS,
            parameters.PAIRED,
            parameters.TEST,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.VARIABLE,
            Column("group", TEXT, "The group's value of group_by."),
            Column("n", INTEGER, "The group's samples that have a value."),
            Column(
                "mean", DOUBLE, "The group's mean. This and the other figures are not adjusted."
            ),
            Column("min", DOUBLE, "The group's least value."),
            Column("q1", DOUBLE, "The group's lower quartile."),
            Column("median", DOUBLE, "The group's median."),
            Column("q3", DOUBLE, "The group's upper quartile."),
            Column("max", DOUBLE, "The group's greatest value."),
            Column("p_value", DOUBLE, "For a gene, the moderated test's p; else rank_p_value."),
            Column(
                "rank_p_value",
                DOUBLE,
                "The p of the rank-sum test, or of Kruskal and Wallis's for more groups. With "
                "covariates or pairs, that of the ranks' linear model.",
            ),
            columns.TEST,
            columns.ADJUSTED_FOR,
            Column("samples", TEXTS, "The group's samples."),
            Column(
                "values",
                DOUBLES,
                "The variable's value in each of samples. Of a subject's repeats, the first sample "
                "has their mean.",
            ),
            columns.AVERAGED_BY,
        ],
        rows=Table(group_summary),
        figure=StandardFigure("box"),
        methods="The variable was compared among the groups, by a moderated test for a gene and by "
        "a rank test otherwise. The p was not corrected for other variables.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects", "unequal_spread"],
    )
)

declare(
    Analysis(
        name="sample_values",
        topic="data",
        description="One row per sample, of any state, and variable: what box plots and scatter "
        "plots draw.",
        example="FROM sample_values({cohort}, [{gene}, 'state']) ORDER BY sample LIMIT 6",
        parameters=[parameters.COHORT_NAME, NAMES, *parameters.SAMPLE_CHOICE],
        columns=[
            columns.COHORT,
            columns.SAMPLE,
            columns.PATIENT,
            columns.STATE,
            columns.VARIABLE,
            Column("value", DOUBLE, "The variable as a number. A gene's is on the linear scale."),
            Column("log2_value", DOUBLE, "A gene's log2 value. NULL for a column."),
            Column("text", TEXT, "A column's value as text. NULL for a gene."),
        ],
        rows=Table(sample_values),
        figure=StandardFigure("gene-heatmap"),
    )
)
