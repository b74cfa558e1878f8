"""UDFs that show who is compared, and one variable in each group."""

from typing import Any

import numpy as np

from comi_sql.design import rules
from comi_sql.design.designs import find_design
from comi_sql.design.groups import comparison_design
from comi_sql.design.linear_designs import design_and_variable, many_group_design
from comi_sql.design.linear_models import LinearModelSpec
from comi_sql.design.parameters import REQUIRED, parameter
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import find_variable, find_variables
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Floats, Labels

from .core.declare import (
    DOUBLE,
    DOUBLES,
    INTEGER,
    TEXT,
    TEXTS,
    Columns,
    scalar_udf,
    struct,
    table_udf,
)
from .differential import tested_gene
from .differential.fitting import test_of
from .ranks import rank_model_p
from .roc import area_of

NAMES = parameter("names", REQUIRED, rules.list_of(rules.TEXT, "variables"), "A list of variables.")

_MOST_VALUES = 20_000_000
SAMPLE = dict.fromkeys(("sample", "patient", "state"), TEXT)
_ABOUT = dict.fromkeys(("variable", "comparison", "test", "adjusted_for", "averaged_by"), TEXT)
_FIGURES = ("mean", "min", "q1", "median", "q3", "max")


@table_udf(struct(**SAMPLE, side=TEXT, label=TEXT, counted_as=TEXT))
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


@scalar_udf(struct(**_ABOUT, n_dropped=INTEGER), design=TEXT)
def about(design: str) -> dict[str, Any]:
    """A design's question, in words."""
    own = find_design(design)
    question: LinearModelSpec = own.model
    words = " against ".join(question.levels[::-1])
    if set(question.levels) == {"low", "high"}:
        numbers = find_variable(own.request, own.request["group_by"]).numbers
        if numbers is not None:
            lows = numbers[own.sample_index[own.targets == question.levels.index("low")]]
            words += f" (low is up to {lows.max():.4g})"
    return {
        "variable": question.variable,
        "comparison": f"{question.variable}: {words}",
        "test": test_of(own),
        "adjusted_for": question.adjusted_for_text,
        "averaged_by": ", ".join(question.averaged_by) or None,
        "n_dropped": question.n_dropped,
    }


@table_udf(struct(**SAMPLE, variable=TEXT, value=DOUBLE, log2_value=DOUBLE, text=TEXT))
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

    def joined(columns: list[Floats]) -> Floats:
        return np.array(columns)[:, places].ravel()

    which = np.repeat(np.arange(len(variables), dtype=float), len(places))
    return samples_at(request, np.tile(places, len(variables))) | {
        "variable": Labels(which, [own.name for own in variables]),
        "value": joined([nothing if own.numbers is None else own.numbers for own in variables]),
        "log2_value": joined([own.modelled if own.assay else nothing for own in variables]),
        "text": Labels(joined(codes), words),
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


@table_udf(_GROUP)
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
