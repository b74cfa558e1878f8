"""UDFs that show who is compared, and one variable in each group."""

from typing import Any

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
from comi_sql.numerics.arrays import Floats, Labels

from .core.declare import Columns, struct
from .core.rows import Table
from .differential import tested_gene
from .differential.fitting import test_of
from .ranks import rank_model_p
from .roc import area_of

NAMES = parameter("names", REQUIRED, rules.list_of(rules.TEXT, "variables"), "A list of variables.")

_MOST_VALUES = 20_000_000
SAMPLE = dict.fromkeys(("sample", "patient", "state"), TEXT)
_FIGURES = ("mean", "min", "q1", "median", "q3", "max")


def compared_samples(request: CohortRequest) -> Columns:
    design = request.cached(comparison_design)
    places, firsts = design.sample_index, design.sample_index
    if design.repeats:
        members, starts = design.repeats
        stand_ins = np.repeat(design.repeats.firsts, np.diff(starts, append=len(members)))
        is_further = (members != stand_ins) & (design.group_of_sample[stand_ins] >= 0)
        places, firsts = np.r_[places, members[is_further]], np.r_[firsts, stand_ins[is_further]]
    sides = design.group_of_sample[firsts].astype(float)
    return samples_at(request, places) | {
        "side": Labels(sides, ("control", "target")),
        "label": Labels(sides, design.model.levels),
        "counted_as": samples_at(request, firsts)["sample"],
    }


def samples_at(request: CohortRequest, places: Any) -> Columns:
    columns = request.cohort.samples | {"state": request.states}
    return {name: Labels(places * 1.0, columns[name].tolist()) for name in SAMPLE}


def sample_values(request: CohortRequest) -> Columns:
    places, names = np.flatnonzero(request.is_chosen), list(dict.fromkeys(request["names"]))
    if len(places) * len(names) > _MOST_VALUES:
        raise ComiError(
            f"sample_values gives up to {_MOST_VALUES:,} rows. For more, use the view expression."
        )
    variables, nothing = find_variables(request, names), np.full(len(request.is_chosen), np.nan)
    words: list[str] = []
    codes = []
    for own in variables:
        codes.append(own.labels.codes + len(words) if own.labels else nothing)
        words += own.labels.names if own.labels else ()

    def concatenated(columns: list[Floats]) -> Floats:
        return np.array(columns)[:, places].ravel()

    which = np.repeat(np.arange(len(variables), dtype=float), len(places))
    return samples_at(request, np.tile(places, len(variables))) | {
        "variable": Labels(which, [own.name for own in variables]),
        "value": concatenated(
            [nothing if own.numbers is None else own.numbers for own in variables]
        ),
        "log2_value": concatenated([own.modelled if own.assay else nothing for own in variables]),
        "text": Labels(concatenated(codes), words),
    }


_GROUP = struct(
    variable=TEXT,
    group=TEXT,
    n=INTEGER,
    **dict.fromkeys(_FIGURES, DOUBLE),
    p_value=DOUBLE,
    rank_p_value=DOUBLE,
    test=TEXT,
    adjusted_for=TEXT,
    samples=TEXTS,
    values=DOUBLES,
    averaged_by=TEXT,
)


def group_summary(request: CohortRequest) -> Columns:
    """A row for each group, all with the same tests."""
    own, variable = design_and_variable(request, many_group_design)
    question: LinearModelSpec = own.model
    x, count = own.values_of(variable), len(question.levels)
    members = [(own.targets == code) & ~np.isnan(x) for code in range(count)]
    figures = [
        (x[m].mean(), *np.quantile(x[m], np.linspace(0, 1, 5))) if m.any() else [np.nan] * 6
        for m in members
    ]
    if count == 2 and question.matrix.is_unadjusted:
        rank_p = area_of(own, x)[1]["p_value"]
    else:
        rank_p = rank_model_p(x[np.newaxis], question.matrix)
    p, test = rank_p, "ranks"
    if variable.assay:
        p, test = (
            tested_gene(own, variable.assay.values.stored_gene(variable.feature))["p_value"],
            test_of(own),
        )
    return dict(zip(_FIGURES, np.array(figures).T, strict=True)) | {
        "variable": [variable.name] * count,
        "group": list(question.levels),
        "n": [m.sum() for m in members],
        "p_value": np.repeat(p, count),
        "rank_p_value": np.repeat(rank_p, count),
        "test": [test] * count,
        "adjusted_for": [question.adjusted_for_text] * count,
        "samples": [
            request.cohort.samples["sample"][own.sample_index[m]].tolist() for m in members
        ],
        "values": [x[m].tolist() for m in members],
        "averaged_by": [", ".join(question.averaged_by) or None] * count,
    }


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
            Column("side", TEXT, "'control' or 'target'."),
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
            Column("min", DOUBLE, "The least value."),
            Column("q1", DOUBLE, "The lower quartile."),
            Column("median", DOUBLE, "The median."),
            Column("q3", DOUBLE, "The upper quartile."),
            Column("max", DOUBLE, "The greatest value."),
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
                "Their values. Of a subject's repeats, the first sample has their mean.",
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
