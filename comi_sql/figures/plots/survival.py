"""Kaplan-Meier figures, with their test, hazard ratios and medians."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes

from ...errors import ComiError
from ..calls import defaults_of
from ..query import Connection, Row
from ..words import (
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
from . import palette
from .analysis import AnalysisQueries
from .bimodality import row_on_scale
from .curves import Curve, SurvivalPanel, draw_survival
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, endpoint_label

# The splits that `survival_scan` tests.
_SCAN_SPLITS = {
    "median": "Split at the median",
    "quartile": "Split at the outer quartiles",
    "best": "Best split, with p and the ratio corrected for the search",
}
# The strata into which a gene is split, where it is not by its modes.
_GENE_STRATA_COLOURS = {
    "low": palette.LOW,
    "high": palette.HIGH,
    "wild type": palette.LOW,
    "mutant": palette.HIGH,
}


@figure_kind(cohort=one("cohort"), gene=one("gene"))
def kaplan_meier(
    con: Connection,
    cohort: str,
    gene: str,
    *,
    split: str | float = "median",
    scale: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """Survival by any variable: a category's levels, or a number that is cut at its 'median',
    its outer 'quartile's, the 'best' place or a number, or into a gene's 'mode's.

    The options are those of `survival_summary`. A gene's p and q are those of `survival_scan`, or
    for modes of `bimodal_survival`. `scale` picks one of the scales that confirm the gene; else the
    log scale goes first.
    """
    if scale is not None and split != "mode":
        raise ComiError("scale applies only with split='mode'.")
    if isinstance(split, str):
        _check_split(split)
    if split != "mode":
        summary_options = {name: value for name, value in options.items() if name != "universe"}
        analysis = AnalysisQueries(con, "survival_summary", summary_options | {"split": split})
        groups = analysis.rows("survival_summary", cohort, gene)
        is_gene = groups["assay"][0] and set(groups["stratum"]) <= _GENE_STRATA_COLOURS.keys()
        has_scan = split in _SCAN_SPLITS and options.keys() <= defaults_of("survival_scan").keys()
        if not (is_gene and has_scan):
            return partial(draw_survival, _fetch_by_variable(analysis, groups, gene), ax)
    scan = scan_for_split(con, str(split), options)
    gene = scan.find_gene(cohort, gene.removeprefix("gene:"))
    panel = fetch_by_gene(scan, scan.rows(scan.macro, cohort), gene, scale)
    return partial(draw_survival, panel, ax)


def _check_split(split: str) -> None:
    if split != "mode" and split not in _SCAN_SPLITS:
        raise ComiError(f"split must be 'median', 'quartile', 'best' or 'mode', not {split!r}.")


def scan_for_split(con: Connection, split: str, options: dict[str, Any]) -> AnalysisQueries:
    """The analysis that tests every gene for survival with this split."""
    _check_split(split)
    if split == "mode":
        return AnalysisQueries(con, "bimodal_survival", options)
    return AnalysisQueries(con, "survival_scan", options | {"split": split})


def _fetch_by_variable(
    analysis: AnalysisQueries, groups: pl.DataFrame, variable: str
) -> SurvivalPanel:
    """The curves of a variable that no scan tests, with the test in its rows of
    `survival_summary`."""
    test = groups.row(0, named=True)
    split = analysis.setting("split")
    result = "Not tested"
    if test["p_value"] is not None:
        method = "Log-rank" if test["test"] == "logrank" else "Cox"
        result = f"{method} {stated('p', test['p_value'])}"
    notes = [hazard_ratio_note(groups), medians_note(groups)]
    if test["test"] == "cox":
        notes.append(left_out(test))
    notes.append(_adjustment_note(test))
    if split == "best" and test["test"] == "cox":
        result = "No p or interval, as an adjusted one cannot allow for the search"
    elif set(groups["stratum"]) == {"low", "high"}:
        notes.append(_SCAN_SPLITS.get(split, f"Split at {split}"))
    cohort = test["cohort"]
    title = f"{short(test['variable'], 40)} in {cohort_label(analysis, cohort)}"
    if not test["assay"]:
        title = capital(title)
    curves = curves_of(analysis.rows("kaplan_meier", cohort, variable), groups)
    return survival_panel(analysis, cohort, curves, title, [result, *notes])


def fetch_by_gene(
    scan: AnalysisQueries, tests: pl.DataFrame, gene: str, scale: str | None
) -> SurvivalPanel:
    """A gene's curves, with its test from `tests`, which has all of a cohort's rows of `scan`."""
    gene_tests = tests.filter(gene=gene)
    if gene_tests.is_empty():
        raise ComiError(
            f"{gene!r} is not a confirmed bimodal gene, so it has no modes to compare. "
            "See its status in bimodality, or split it at the median."
        )
    if scan.macro == "bimodal_survival":
        test = row_on_scale(gene_tests, scale)
        split_options = {"split": "mode", "use_log": test["use_log"]}
        split_notes = _modes_notes(test)
    else:
        test = scan.gene_rows(gene_tests, gene).row(0, named=True)
        split_options = {}
        unit = scan.assay_row(test["cohort"])["unit"]
        split_notes = [] if unit == "mutant" else [_cutoff_note(test, scan.setting("split"), unit)]
    cohort = test["cohort"]
    steps = scan.rows("kaplan_meier", cohort, gene, gene=None, **split_options)
    groups = scan.rows("survival_summary", cohort, gene, gene=None, **split_options)

    notes = _test_notes(test, tests["p_value"].count())
    if test.get("test") != "cox":  # The notes of a Cox test have its adjusted ratio.
        notes.append(hazard_ratio_note(groups))
    notes += [medians_note(groups), *split_notes, _adjustment_note(test)]
    title = f"{short(gene, 40)} in {cohort_label(scan, cohort)}"
    return survival_panel(scan, cohort, curves_of(steps, groups), title, notes)


def survival_panel(
    analysis: AnalysisQueries, cohort: str, curves: list[Curve], title: str, notes: Sequence[str]
) -> SurvivalPanel:
    """A panel of these curves, with the endpoint and the horizon that the analysis has."""
    horizon = analysis.setting("horizon")
    endpoint = short(endpoint_label(analysis, cohort), 28)
    return SurvivalPanel(
        curves, endpoint, None if horizon is None else float(horizon), title, notes
    )


def curves_of(steps: pl.DataFrame, groups: pl.DataFrame) -> list[Curve]:
    """A curve for each row of `survival_summary`, from the `steps` of `kaplan_meier`. Three to
    eight groups have their medians and hazard ratios in the legend."""
    rows = groups.to_dicts()
    is_gene = all(row["stratum"] in _GENE_STRATA_COLOURS or row["use_log"] for row in rows)
    colours = palette.groups(groups["stratum"].to_list())
    curves = []
    for number, (row, colour) in enumerate(zip(rows, colours, strict=True), 1):
        stratum = row["stratum"]
        if stratum in _GENE_STRATA_COLOURS:
            colour = _GENE_STRATA_COLOURS[stratum]
        elif row["use_log"]:  # A mode between the lowest and the highest.
            colour = palette.category(number - 1)
        notes = []
        if 2 < len(rows) <= 8:
            ratio = "Reference" if stratum == row["reference"] else f"HR {_ratio_text(row)}"
            notes = [f"Median {_median_text(row)}", ratio]
        name = capital(stratum) if is_gene else short(level_name(row["variable"], stratum), 20)
        dashes = palette.dashes(number)
        curves.append(Curve(name, colour, steps.filter(stratum=stratum), dashes, notes))
    return curves


def hazard_ratio_note(groups: pl.DataFrame) -> str:
    """The hazard ratio between two rows of `survival_summary`; '' for any other number of rows."""
    if len(groups) != 2:
        return ""
    reference, other = _reference_first(groups)
    names = f"{short(other['stratum'])} against {short(reference['stratum'])}"
    return f"Hazard ratio {_ratio_text(other)}, {names}"


def medians_note(groups: pl.DataFrame) -> str:
    """The median survival of two rows of `survival_summary`; '' for any other number of rows."""
    if len(groups) != 2:
        return ""
    if not groups["median_months"].count():
        return "Neither median is reached"
    reference, other = _reference_first(groups)
    return f"Median {_median_text(other)} against {_median_text(reference)}"


def _reference_first(groups: pl.DataFrame) -> list[Row]:
    return sorted(groups.to_dicts(), key=lambda row: row["stratum"] != row["reference"])


def _ratio_text(row: Row) -> str:
    if row["hazard_ratio"] is None:
        return "not estimable"
    return estimate(row["hazard_ratio"], row["hr_lower"], row["hr_upper"])


def _median_text(row: Row) -> str:
    return "not reached" if row["median_months"] is None else f"{row['median_months']:.1f} months"


def _modes_notes(test: Row) -> list[str]:
    notes = [f"Modes on the {scale_name(test['use_log'])}; {test['n_set_aside']:,} set aside"]
    if test["explained_by"]:
        notes.append(f"The modes follow {short(cause_name(test['explained_by']), 40)}")
    return notes


def _cutoff_note(test: Row, split: str, unit: str) -> str:
    """Where a row of `survival_scan` splits its gene, in the unit that was imported."""
    if test["cutoff"] is None:
        return _SCAN_SPLITS[split]
    cutoffs = sorted({test["cutoff_low"], test["cutoff"]})
    if unit == "log2":
        cutoffs = np.log2(cutoffs).tolist()
    return f"{_SCAN_SPLITS[split]}: {' and '.join(map(decimal, cutoffs))} ({unit_name(unit)})"


def _adjustment_note(test: Row) -> str:
    if not test["adjusted_for"]:
        return ""
    return f"The test is adjusted for {test['adjusted_for']}, and the curves are not"


def _test_notes(test: Row, n_tests: int) -> list[str]:
    """The p and q in a gene's row of a scan, and the hazard ratio if the test is a Cox model's."""
    if test["p_value"] is None:
        return [f"Not tested: {test['status'].replace('_', ' ')}"]
    if test["q_value"] is None:
        return [f"Log-rank {stated('p', test['p_value'])}; no q, as the scan skips this gene"]
    numbers = f"{stated('p', test['p_value'])}, {stated('q', test['q_value'])}"
    if test.get("test") != "cox":
        return [f"Log-rank {numbers} ({counted(n_tests, 'test')})"]
    ratio = estimate(test["hazard_ratio"], test["hr_lower"], test["hr_upper"])
    return [
        f"Cox {numbers} ({counted(n_tests, 'test')})",
        f"Hazard ratio {ratio} in {counted(test['n'], 'patient')}",
    ]


@figure_kind(cohort=one("cohort"), gene=several("genes"))
def cluster_survival(
    con: Connection, cohort: str, *, ax: Axes | None = None, **options: Any
) -> Drawing:
    """Survival by a signature's clusters. The options and tests are `cluster_survival`'s."""
    analysis = AnalysisQueries(con, "cluster_survival", options)
    steps = analysis.rows("cluster_curves", cohort)
    tests = analysis.rows("cluster_survival", cohort)
    if steps.is_empty():
        raise ComiError("No clustered tumor has follow-up, so there is no curve to draw.")
    curves = [
        Curve(f"Cluster {n}", palette.category(n), steps.filter(cluster=n), palette.dashes(n))
        for n in steps["cluster"].unique().sort()
    ]
    (overall,) = tests.filter(comparison="all").to_dicts()
    if overall["p_value"] is None:
        notes = [f"Not tested: {overall['status'].replace('_', ' ')}"]
    else:
        notes = [f"Log-rank {stated('p', overall['p_value'])} across all clusters"]
    pairs = tests.filter(pl.col("comparison") != "all").drop_nulls("p_value")
    if len(pairs) > 1:
        best = pairs.sort("p_value", "comparison").row(0, named=True)
        notes.append(f"Best pair, {best['comparison']}: Holm's {stated('p', best['p_adjusted'])}")
    cohort = overall["cohort"]
    title = f"Signature clusters in {cohort_label(analysis, cohort)}"
    return partial(draw_survival, survival_panel(analysis, cohort, curves, title, notes), ax)
