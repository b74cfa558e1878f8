"""Kaplan-Meier figures, with their test, hazard ratios and medians."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .bimodality import on_scale
from .curves import Curve, draw_curves
from .query import Analysis, Connection, Row, defaults
from .words import (
    capital,
    cause_name,
    counted,
    decimal,
    estimate,
    left_out,
    level_name,
    scale_name,
    short,
    stated,
    unit_name,
)

_SPLITS = {
    "median": "Split at the median",
    "quartile": "Split at the outer quartiles",
    "best": "Best split, with p and the ratio corrected for the search",
}
_SIDES = {
    "low": palette.LOW,
    "high": palette.HIGH,
    "wild type": palette.LOW,
    "mutant": palette.HIGH,
}


def kaplan_meier(
    con: Connection,
    cohort: str,
    gene: str,
    *,
    split: str | float = "median",
    scale: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Survival by any variable: a category's levels, or a number that is cut at its 'median',
    its outer 'quartile's, the 'best' place or a number, or into a gene's 'mode's.

    The options are those of `survival_summary`. A gene's p and q are those of `survival_scan`, or
    for modes of `bimodal_survival`. `scale` picks one of the scales that confirm the gene; else the
    log scale goes first.
    """
    if scale is not None and split != "mode":
        raise ComiError("scale applies only with split='mode'.")
    if isinstance(split, str):
        survival_analysis(con, split, {})
    if split != "mode":
        own = {name: value for name, value in options.items() if name != "universe"}
        analysis = Analysis(con, "survival_summary", own | {"split": split})
        groups = analysis.rows("survival_summary", cohort, gene)
        is_scanned = split in _SPLITS and options.keys() <= defaults("survival_scan").keys()
        if not (is_scanned and groups["assay"][0] and set(groups["stratum"]) <= _SIDES.keys()):
            return _by_variable(analysis, groups, gene, ax)
    analysis = survival_analysis(con, str(split), options)
    (gene,) = analysis.genes(cohort, [gene.removeprefix("gene:")])
    return draw_kaplan_meier(analysis, analysis.rows(analysis.macro, cohort), gene, scale, ax)


@style.styled
def _by_variable(analysis: Analysis, groups: pl.DataFrame, given: str, ax: Axes | None) -> Figure:
    about, split = groups.row(0, named=True), analysis.setting("split")
    steps = analysis.rows("kaplan_meier", about["cohort"], given)
    figure, ax = draw_groups(analysis, steps, groups, ax)
    test, notes = "Log-rank" if about["test"] == "logrank" else "Cox", beside(groups)
    result = "Not tested" if about["p_value"] is None else f"{test} {stated('p', about['p_value'])}"
    if about["test"] == "cox":
        notes.append(left_out(about))
    notes.append(_model_note(about))
    if split == "best" and about["test"] == "cox":
        result = "No p or interval, as an adjusted one cannot allow for the search"
    elif set(groups["stratum"]) == {"low", "high"}:
        notes.append(_SPLITS.get(split, f"Split at {split}"))
    title = f"{short(about['variable'], 40)} in {analysis.place(short(about['cohort']))}"
    style.heading(ax, title if about["assay"] else capital(title), result, *notes)
    return figure


def draw_groups(
    analysis: Analysis, steps: pl.DataFrame, groups: pl.DataFrame, ax: Axes | None
) -> tuple[Figure, Axes]:
    """From rows of `kaplan_meier` and `survival_summary`. Of three to eight groups, the numbers are
    in the legend."""
    rows, curves = groups.to_dicts(), []
    is_plain = all(row["stratum"] in _SIDES or row["use_log"] for row in rows)
    colours = palette.groups(groups["stratum"].to_list())
    for number, (row, colour) in enumerate(zip(rows, colours, strict=True), 1):
        name, notes = row["stratum"], []
        if row["use_log"] and name not in _SIDES:
            colour = palette.category(number - 1)
        if 2 < len(rows) <= 8:
            ratio = "Reference" if name == row["reference"] else f"HR {_ratio(row)}"
            notes = [f"Median {_median(row)}", ratio]
        label = capital(name) if is_plain else short(level_name(row["variable"], name), 20)
        own = steps.filter(stratum=name)
        curves.append(Curve(label, _SIDES.get(name, colour), own, palette.dashes(number), notes))
    return draw_curves(analysis, rows[0]["cohort"], curves, ax)


def beside(groups: pl.DataFrame) -> list[str]:
    """Two groups' hazard ratio and medians, from their rows of `survival_summary`."""
    if len(rows := groups.to_dicts()) != 2:
        return []
    base, other = sorted(rows, key=lambda row: row["stratum"] != row["reference"])
    names = [short(row["stratum"]) for row in (other, base)]
    return [
        f"Hazard ratio {_ratio(other)}, {names[0]} against {names[1]}",
        f"Median {_median(other)} against {_median(base)}"
        if groups["median_months"].count()
        else "Neither median is reached",
    ]


def _ratio(row: Row) -> str:
    if row["hazard_ratio"] is None:
        return "not estimable"
    return estimate(row["hazard_ratio"], row["hr_lower"], row["hr_upper"])


def _median(row: Row) -> str:
    return "not reached" if row["median_months"] is None else f"{row['median_months']:.1f} months"


def survival_analysis(con: Connection, split: str, options: dict[str, Any]) -> Analysis:
    if split == "mode":
        return Analysis(con, "bimodal_survival", options)
    if split not in _SPLITS:
        raise ComiError(f"split must be 'median', 'quartile', 'best' or 'mode', not {split!r}.")
    return Analysis(con, "survival_scan", options | {"split": split})


@style.styled
def draw_kaplan_meier(
    analysis: Analysis,
    tests: pl.DataFrame,
    gene: str,
    scale: str | None = None,
    ax: Axes | None = None,
) -> Figure:
    """From all of a cohort's rows of `survival_scan` or `bimodal_survival`."""
    own = tests.filter(gene=gene)
    if own.is_empty():
        raise ComiError(
            f"{gene!r} is not a confirmed bimodal gene, so it has no modes to compare. "
            "See its status in bimodality, or split it at the median."
        )
    if analysis.macro == "bimodal_survival":
        test = on_scale(own, scale)
        asked = {"split": "mode", "use_log": test["use_log"]}
        notes = [f"Modes on the {scale_name(test['use_log'])}; {test['n_set_aside']:,} set aside"]
        if test["explained_by"]:
            notes.append(f"The modes follow {short(cause_name(test['explained_by']), 40)}")
    else:
        test, asked = analysis.scored("survival_scan", own, gene).to_dicts()[0], {}
        is_cut = analysis.facts(test["cohort"])["unit"] != "mutant"
        notes = [_split_note(analysis, test)] if is_cut else []

    steps, groups = (
        analysis.rows(macro, test["cohort"], gene, gene=None, **asked)
        for macro in ("kaplan_meier", "survival_summary")
    )
    figure, ax = draw_groups(analysis, steps, groups, ax)
    result = _result(test, tests["p_value"].count())
    notes.append(_model_note(test))
    result += beside(groups)[test.get("test") == "cox" :]
    title = f"{short(gene, 40)} in {analysis.place(short(test['cohort']))}"
    style.heading(ax, title, *result, *notes)
    return figure


def _split_note(analysis: Analysis, test: Row) -> str:
    note = _SPLITS[analysis.setting("split")]
    if test["cutoff"] is None:
        return note
    cuts = sorted({test["cutoff_low"], test["cutoff"]})
    unit = analysis.facts(test["cohort"])["unit"]
    if unit == "log2":
        cuts = np.log2(cuts).tolist()
    return f"{note}: {' and '.join(map(decimal, cuts))} ({unit_name(unit)})"


def _model_note(test: Row) -> str:
    if not test["adjusted_for"]:
        return ""
    return f"The test is adjusted for {test['adjusted_for']}, and the curves are not"


def _result(test: Row, tests: int) -> list[str]:
    if test["p_value"] is None:
        return [f"Not tested: {test['status'].replace('_', ' ')}"]
    if test["q_value"] is None:
        return [f"Log-rank {stated('p', test['p_value'])}; no q, as the scan skips this gene"]
    numbers = f"{stated('p', test['p_value'])}, {stated('q', test['q_value'])}"
    if test.get("test") != "cox":
        return [f"Log-rank {numbers} ({counted(tests, 'test')})"]
    ratio = estimate(test["hazard_ratio"], test["hr_lower"], test["hr_upper"])
    return [
        f"Cox {numbers} ({counted(tests, 'test')})",
        f"Hazard ratio {ratio} in {counted(test['n'], 'patient')}",
    ]


@style.styled
def cluster_survival(
    con: Connection, cohort: str, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """Survival by a signature's clusters. The options and tests are `cluster_survival`'s."""
    analysis = Analysis(con, "cluster_survival", options)
    steps, tests = (analysis.rows(name, cohort) for name in ("cluster_curves", "cluster_survival"))
    if steps.is_empty():
        raise ComiError("No clustered tumor has follow-up, so there is no curve to draw.")
    curves = [
        Curve(f"Cluster {n}", palette.category(n), steps.filter(cluster=n), palette.dashes(n))
        for n in steps["cluster"].unique().sort()
    ]
    figure, ax = draw_curves(analysis, steps["cohort"][0], curves, ax)
    (overall,) = tests.filter(comparison="all").to_dicts()
    notes = [f"Not tested: {overall['status'].replace('_', ' ')}"]
    if overall["p_value"] is not None:
        notes = [f"Log-rank {stated('p', overall['p_value'])} across all clusters"]
    pairs = tests.filter(pl.col("comparison") != "all").drop_nulls("p_value")
    if len(pairs) > 1:
        best = pairs.sort("p_value", "comparison").to_dicts()[0]
        notes.append(f"Best pair, {best['comparison']}: Holm's {stated('p', best['p_adjusted'])}")
    title = f"Signature clusters in {analysis.place(short(overall['cohort']))}"
    style.heading(ax, title, *notes)
    return figure
