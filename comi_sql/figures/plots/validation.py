"""A signature in unseen patients: risk groups, time-dependent ROC, and the lasso's choice."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import Connection, Row, table_rows
from ..words import counted, estimate, short, stated
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count
from .curves import draw_survival
from .grids import draw_grid
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, endpoint_label
from .survival import curves_of, medians_note, survival_panel

_METHOD_NAMES = {name: method.label for name, method in palette.METHODS.items()}
_METHOD_NAMES["lasso"] = "the lasso"
_LASSO_VERDICTS = {
    "ok": "",
    "not_assessed": ", of genes that may have been chosen on these patients",
}

_Panel = TypeVar("_Panel")


@dataclass(frozen=True)
class _Validation:
    """A signature in one test cohort.

    `measures` has its rows of `signature_validation` by their measure. `analysis` has each
    patient's score as the variable 'signature', and risk group as 'risk'.
    """

    cohort: str
    measures: dict[str, Row]
    analysis: AnalysisQueries
    title: str
    origin: str

    def estimate(self, measure: str) -> str:
        row = self.measures[measure]
        if row["value"] is None:
            return "not estimable"
        return estimate(row["value"], row["lower"], row["upper"])


@dataclass(frozen=True)
class _TimeRocPanel:
    """`points` has rows of `time_roc`."""

    points: pl.DataFrame
    title: str
    note: str


def _fetch_validations(
    con: Connection, cohort: str, signature: Any, options: dict[str, Any], ax: Axes | None
) -> list[_Validation]:
    """The signature's validation in each test cohort, of which one `ax` can hold only one."""
    if signature is not None:
        options = options | {"genes": table_rows(con, signature)}
    analysis = AnalysisQueries(con, "signature_validation", options)
    measures = analysis.rows("signature_validation", cohort)
    scores = analysis.rows("validation_scores", cohort)
    validations = [
        _validation(analysis, rows, scores) for rows in measures.partition_by("tested_on")
    ]
    if len(validations) > 1 and ax is not None:
        raise ComiError("One ax takes one test_cohort.")
    return validations


def _validation(analysis: AnalysisQueries, rows: pl.DataFrame, scores: pl.DataFrame) -> _Validation:
    """One test cohort's validation, from its rows of `signature_validation`."""
    measures = {row["measure"]: row for row in rows.to_dicts()}
    cohort = rows["tested_on"][0]
    if "concordance" not in measures or measures["concordance"]["value"] is None:
        raise ComiError(f"Cohort {cohort!r} gives no test of survival to draw.")
    scores = scores.filter(tested_on=cohort)
    options = {name: analysis.options.get(name) for name in ("endpoint", "horizon")}
    options["variables"] = scores.select("sample", signature="z", risk="risk_group")
    return _Validation(
        cohort,
        measures,
        AnalysisQueries(analysis.con, "kaplan_meier", options),
        title=f"Signature in {cohort_label(analysis, cohort)}",
        origin=_origin(rows.row(0, named=True), is_cross_validated=scores["fold"][0] is not None),
    )


def _origin(row: Row, is_cross_validated: bool) -> str:
    """Where the signature of a row of `signature_validation` comes from, in words."""
    genes = counted(row["n_genes"], "gene")
    if is_cross_validated:
        origin = f"About {genes}, cross-validated"
    elif row["cohort"] == row["tested_on"]:
        origin = f"{genes}, fixed beforehand"
    else:
        origin = f"{genes}, from {short(row['cohort'])}"
    if row["method"] in _METHOD_NAMES:
        origin += f"; chosen by {_METHOD_NAMES[row['method']]}"
    if row["missing_genes"]:
        origin += f"; {len(row['missing_genes']):,} more are missing"
    return origin


def _one_or_grid(
    draw: Callable[[_Panel, Axes | None], Figure],
    contents: list[_Panel],
    ax: Axes | None,
    row_height: float,
) -> Drawing:
    if len(contents) == 1:
        return partial(draw, contents[0], ax)
    return partial(draw_grid, draw, contents, None, row_height)


@figure_kind(cohort=one("cohort"), gene=several("genes"), option_types={"signature": "VARCHAR"})
def risk_groups(
    con: Connection, cohort: str, *, signature: Any = None, ax: Axes | None = None, **options: Any
) -> Drawing:
    """Survival above and below a signature's median score, in each test cohort.

    `signature` is a query, or a frame, of gene and weight. Options as `signature_validation`.
    """
    panels = []
    for test in _fetch_validations(con, cohort, signature, options, ax):
        steps = test.analysis.rows("kaplan_meier", test.cohort, "risk")
        groups = test.analysis.rows("survival_summary", test.cohort, "risk")
        result = f"C {test.estimate('concordance')}"
        if (p := test.measures["logrank"]["p_value"]) is not None:
            result += f"; log-rank {stated('p', p)}"
        notes = [
            test.origin,
            result,
            f"Hazard ratio {test.estimate('hazard_ratio_high_vs_low')}, high against low",
            medians_note(groups),
        ]
        curves = curves_of(steps, groups)
        panels.append(survival_panel(test.analysis, test.cohort, curves, test.title, notes))
    return _one_or_grid(draw_survival, panels, ax, 3.7)


@figure_kind(cohort=one("cohort"), gene=one("gene"), option_types={"signature": "VARCHAR"})
def time_roc(
    con: Connection,
    cohort: str,
    gene: str | None = None,
    *,
    signature: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The ROC curves of a gene or another number at several times, with the options of `time_roc`.
    Without `gene`, they are those of a signature in each test cohort, as in `risk_groups`."""
    if gene is not None:
        if signature is not None:
            raise ComiError("Give a gene or a signature, but not both.")
        analysis = AnalysisQueries(con, "time_roc", options)
        points = analysis.rows("time_roc", cohort, gene)
        title = f"{short(points['variable'][0], 40)} in {cohort_label(analysis, cohort)}"
        panel = _TimeRocPanel(points, title, endpoint_label(analysis, cohort))
        return partial(_draw_time_roc, panel, ax)
    panels = []
    for test in _fetch_validations(con, cohort, signature, options, ax):
        points = test.analysis.rows(
            "time_roc", test.cohort, "signature", times=options.get("times")
        )
        # In cross-validation, the intervals are wider than those of a plain variable.
        areas = [test.measures[f"auc_at_{months:g}_months"] for months in points["months"]]
        points = points.with_columns(
            pl.Series(end, [area[end] for area in areas]) for end in ("lower", "upper")
        )
        endpoint = endpoint_label(test.analysis, test.cohort)
        note = f"{endpoint}; {test.origin[0].lower()}{test.origin[1:]}"
        panels.append(_TimeRocPanel(points, test.title, note))
    return _one_or_grid(_draw_time_roc, panels, ax, 4.2)


def _draw_time_roc(panel: _TimeRocPanel, ax: Axes | None) -> Figure:
    points = panel.points.sort("months", "sensitivity", -pl.col("specificity"))
    curves = points.partition_by("months")
    check_count("The number of times", len(curves), len(palette.POINTS))
    figure, ax = style.panel(ax, style.COLUMN_WIDTH, 3.7 + 0.14 * len(curves))
    for curve, colour in zip(curves, palette.POINTS, strict=False):
        row = curve.row(0, named=True)
        time = f"{row['months']:g} months"
        area = estimate(row["auc"], row["lower"], row["upper"])
        label = f"{time}: {area}, {counted(row['n_target'], 'event')}"
        ax.plot(1 - curve["specificity"], curve["sensitivity"], color=colour, label=label, gid=time)
    style.finish_roc_axes(ax)
    style.heading(ax, panel.title, panel.note, "AUC with its 95% CI, for an event by each time")
    return figure


@figure_kind(cohort=one("cohort"), gene=several("genes"))
def lasso_path(con: Connection, cohort: str, *, ax: Axes | None = None, **options: Any) -> Drawing:
    """The held-out deviance at each penalty, with the one that is chosen. Options as
    `signature_path`."""
    analysis = AnalysisQueries(con, "signature_path", options)
    path = analysis.rows("signature_path", cohort).sort("penalty", descending=True)
    title = f"The lasso in {cohort_label(analysis, cohort)}"
    return partial(_draw_lasso_path, path, analysis.setting("folds"), title, ax)


def _draw_lasso_path(path: pl.DataFrame, n_folds: int, title: str, ax: Axes | None) -> Figure:
    (chosen,) = path.filter("is_chosen").to_dicts()
    figure, ax = style.panel(ax, 3.9, 3.1)
    x = np.log10(path["penalty"].to_numpy())
    deviance = path["deviance"]
    se = path["se"]
    ax.fill_between(x, deviance - se, deviance + se, color=palette.FAINT, linewidth=0)
    ax.plot(x, deviance, ".", color=palette.HIGH, markersize=2.5, gid="deviance")
    ax.axhline(deviance[0], color=palette.GREY, linewidth=0.6, linestyle="--")
    ax.axvline(np.log10(chosen["penalty"]), color=palette.INK, linewidth=0.7, gid="chosen")
    ticks = np.unique(np.linspace(0, len(x) - 1, 6).round().astype(int)).tolist()
    ax.set_xticks(x[ticks], [f"{path['penalty'][k]:.2g}\n{path['n_genes'][k]}" for k in ticks])
    ax.invert_xaxis()
    ax.set(xlabel="Penalty, and genes with a weight", ylabel="Held-out deviance per sample, ± 1 SE")
    genes = counted(chosen["n_genes"], "gene")
    verdict = _LASSO_VERDICTS.get(chosen["status"], ", not clearly better than none")
    choice = f"{n_folds}-fold cross-validation chooses {genes}{verdict}"
    style.heading(ax, title, choice, "The dashed line is for no gene")
    return figure
