"""A signature in unseen patients: risk groups, ROC by time, and the lasso's choice."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from . import palette, style
from .grids import panels
from .query import Analysis, Connection, Row, check_count, table_rows
from .survival import beside, draw_groups
from .words import counted, estimate, short, stated

_SIGNATURE = "signature_validation"
_METHODS = {name: words for name, (words, *_) in palette.METHODS.items()} | {"lasso": "the lasso"}
_VERDICTS = {"ok": "", "not_assessed": ", of genes that may have been chosen on these patients"}


class _Tested:
    """One test cohort's measures by name, and an analysis that has its scores as variables."""

    def __init__(self, analysis: Analysis, measures: pl.DataFrame, scores: pl.DataFrame) -> None:
        self.measures: dict[str, Row] = {row["measure"]: row for row in measures.to_dicts()}
        about = measures.row(0, named=True)
        if "concordance" not in self.measures or self.measures["concordance"]["value"] is None:
            raise ComiError(f"Cohort {about['tested_on']!r} gives no test of survival to draw.")
        self.cohort, own = about["tested_on"], scores.filter(tested_on=about["tested_on"])
        kept = {n: analysis.options[n] for n in ("endpoint", "horizon") if n in analysis.options}
        rows = own.select("sample", signature="z", risk="risk_group")
        self.analysis = Analysis(analysis.con, "kaplan_meier", kept | {"variables": rows})
        self.title = f"Signature in {analysis.place(short(self.cohort))}"
        self.source = f"{counted(about['n_genes'], 'gene')}, from {short(about['cohort'])}"
        if own["fold"][0] is not None:
            self.source = f"About {counted(about['n_genes'], 'gene')}, cross-validated"
        elif about["cohort"] == self.cohort:
            self.source = f"{counted(about['n_genes'], 'gene')}, fixed beforehand"
        if about["method"] in _METHODS:
            self.source += f"; chosen by {_METHODS[about['method']]}"
        if about["missing_genes"]:
            self.source += f"; {len(about['missing_genes']):,} more are missing"

    def estimate(self, measure: str) -> str:
        own = self.measures[measure]
        if own["value"] is None:
            return "not estimable"
        return estimate(own["value"], own["lower"], own["upper"])


def _tested(con: Connection, cohort: str, signature: Any, options: dict[str, Any]) -> list[_Tested]:
    own = {} if signature is None else {"genes": table_rows(con, signature)}
    analysis = Analysis(con, _SIGNATURE, options | own)
    measures, scores = (analysis.rows(name, cohort) for name in (_SIGNATURE, "validation_scores"))
    return [_Tested(analysis, part, scores) for part in measures.partition_by("tested_on")]


def _axes(count: int, ax: Axes | None, height: float) -> list[Axes | None]:
    if count > 1 and ax is not None:
        raise ComiError("One ax takes one test_cohort.")
    return [ax] if count == 1 else [*panels(count, height=height)[1]]


@style.styled
def risk_groups(
    con: Connection, cohort: str, *, signature: Any = None, ax: Axes | None = None, **options: Any
) -> Figure:
    """Survival above and below a signature's median score, in each test cohort.

    `signature` is a query, or a frame, of gene and weight. Options as `signature_validation`.
    """
    tests = _tested(con, cohort, signature, options)
    for own, panel in zip(tests, _axes(len(tests), ax, 3.7), strict=True):
        steps, groups = (
            own.analysis.rows(name, own.cohort, "risk")
            for name in ("kaplan_meier", "survival_summary")
        )
        figure, drawn = draw_groups(own.analysis, steps, groups, panel)
        p = own.measures["logrank"]["p_value"]
        style.heading(
            drawn,
            own.title,
            own.source,
            f"C {own.estimate('concordance')}"
            + ("" if p is None else f"; log-rank {stated('p', p)}"),
            f"Hazard ratio {own.estimate('hazard_ratio_high_vs_low')}, high against low",
            *beside(groups)[1:],
        )
    return figure


@style.styled
def time_roc(
    con: Connection,
    cohort: str,
    gene: str | None = None,
    *,
    signature: Any = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """The ROC curves of a gene or another number at several times, with the options of `time_roc`.
    Without `gene`, they are those of a signature in each test cohort, as in `risk_groups`."""
    if gene is not None:
        if signature is not None:
            raise ComiError("Give a gene or a signature, but not both.")
        analysis = Analysis(con, "time_roc", options)
        points = analysis.rows("time_roc", cohort, gene)
        title = f"{short(points['variable'][0], 40)} in {analysis.place(short(cohort))}"
        return _draw_roc(points, title, analysis.endpoint(cohort), ax)
    tests = _tested(con, cohort, signature, options)
    for own, panel in zip(tests, _axes(len(tests), ax, 4.2), strict=True):
        points = own.analysis.rows("time_roc", own.cohort, "signature", times=options.get("times"))
        # In cross-validation, the intervals are wider than those of a plain variable.
        rows = [own.measures[f"auc_at_{months:g}_months"] for months in points["months"]]
        points = points.with_columns(pl.Series(n, [r[n] for r in rows]) for n in ("lower", "upper"))
        note = f"{own.analysis.endpoint(own.cohort)}; {own.source[0].lower()}{own.source[1:]}"
        figure = _draw_roc(points, own.title, note, panel)
    return figure


def _draw_roc(points: pl.DataFrame, title: str, note: str, ax: Axes | None) -> Figure:
    curves = points.sort("months", "sensitivity", -pl.col("specificity")).partition_by("months")
    check_count("The number of times", len(curves), len(palette.POINTS))
    figure, ax = style.panel(ax, style.COLUMN, 3.7 + 0.14 * len(curves))
    for curve, colour in zip(curves, palette.POINTS, strict=False):
        own = curve.row(0, named=True)
        area = estimate(own["auc"], own["lower"], own["upper"])
        label = f"{own['months']:g} months: {area}, {counted(own['n_target'], 'event')}"
        x, y = 1 - curve["specificity"], curve["sensitivity"]
        ax.plot(x, y, color=colour, label=label, gid=f"{own['months']:g} months")
    style.roc_axes(ax)
    style.heading(ax, title, note, "AUC with its 95% CI, for an event by each time")
    return figure


@style.styled
def lasso_path(con: Connection, cohort: str, *, ax: Axes | None = None, **options: Any) -> Figure:
    """The held-out deviance at each penalty, with the one that is chosen. Options as
    `signature_path`."""
    analysis = Analysis(con, "signature_path", options)
    path = analysis.rows("signature_path", cohort).sort("penalty", descending=True)
    (chosen,), (figure, ax) = path.filter("is_chosen").to_dicts(), style.panel(ax, 3.9, 3.1)
    x, y, errors = np.log10(path["penalty"].to_numpy()), path["deviance"], path["se"]
    ax.fill_between(x, y - errors, y + errors, color=palette.FAINT, linewidth=0)
    ax.plot(x, y, ".", color=palette.HIGH, markersize=2.5, gid="deviance")
    ax.axhline(y[0], color=palette.GREY, linewidth=0.6, linestyle="--")
    ax.axvline(np.log10(chosen["penalty"]), color=palette.INK, linewidth=0.7, gid="chosen")
    ticks = np.unique(np.linspace(0, len(x) - 1, 6).round().astype(int)).tolist()
    ax.set_xticks(x[ticks], [f"{path['penalty'][k]:.2g}\n{path['n_genes'][k]}" for k in ticks])
    ax.invert_xaxis()
    ax.set(xlabel="Penalty, and genes with a weight", ylabel="Held-out deviance per sample, ± 1 SE")
    verdict = _VERDICTS.get(chosen["status"], ", not clearly better than none")
    style.heading(
        ax,
        f"The lasso in {analysis.place(short(cohort))}",
        f"{analysis.setting('folds')}-fold cross-validation chooses "
        f"{counted(chosen['n_genes'], 'gene')}{verdict}",
        "The dashed line is for no gene",
    )
    return figure
