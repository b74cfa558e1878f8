"""Kaplan-Meier curves with intervals, censor marks, numbers at risk and their test."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...errors import ComiError
from . import palette, style
from .bimodality import on_scale
from .query import Analysis, Connection, Row, endpoint_name
from .words import counted, decimal, scale_name, short, stated, unit_name

_SPLITS = {
    "median": "Split at the median",
    "quartile": "Split at the outer quartiles",
    "best": "Best split, with p corrected for the search",
}
_ROW = 9  # Points between the rows of numbers at risk.


@dataclass(frozen=True)
class _Curve:
    name: str
    colour: str
    steps: pl.DataFrame
    dashes: str = "-"


def kaplan_meier(
    con: Connection,
    cohort: str,
    gene: str,
    *,
    split: str = "median",
    scale: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """Survival by a gene's 'median', 'quartile' or 'best' split, or by its 'mode'.

    The options, p and q are those of `survival_scan`, or for modes of `bimodal_survival`.
    `scale` picks one of the scales that confirm the gene; else the log scale goes first.
    """
    analysis = survival_analysis(con, split, options)
    if scale is not None and split != "mode":
        raise ComiError("scale applies only with split='mode'.")
    (gene,) = analysis.genes(cohort, [gene])
    return draw_kaplan_meier(analysis, survival_tests(analysis, cohort), gene, scale, ax)


def survival_analysis(con: Connection, split: str, options: dict[str, Any]) -> Analysis:
    if split == "mode":
        return Analysis(con, "bimodal_survival", options)
    if split not in _SPLITS:
        raise ComiError(f"split must be 'median', 'quartile', 'best' or 'mode', not {split!r}.")
    return Analysis(con, "survival_scan", options | {"split": split})


def survival_tests(analysis: Analysis, cohort: str) -> pl.DataFrame:
    return analysis.rows("bimodal_survival" if _by_mode(analysis) else "survival_scan", cohort)


def _by_mode(analysis: Analysis) -> bool:
    return analysis.macro == "bimodal_survival"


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
    if _by_mode(analysis):
        test = on_scale(own, scale)
        scale, modes = test["use_log"], len(test["mode_sizes"])
        steps = analysis.rows("kaplan_meier", test["cohort"], gene, split="mode", use_log=scale)
        colours = {f"mode {mode}": palette.mode(mode, modes) for mode in range(1, modes + 1)}
        notes = [f"Modes on the {scale_name(test['use_log'])}; {test['n_set_aside']:,} set aside"]
        if test["explained_by"]:
            notes.append(f"The modes follow {short(test['explained_by'])}")
    else:
        test = analysis.scored("survival_scan", own, gene).to_dicts()[0]
        steps = analysis.rows("kaplan_meier", test["cohort"], gene)
        colours = {"wild type": palette.LOW, "mutant": palette.HIGH}
        notes = []
        if analysis.facts(test["cohort"])["unit"] != "mutant":
            colours = {"low": palette.LOW, "high": palette.HIGH}
            notes = [_split_note(analysis, test)]

    curves = [
        _Curve(name.capitalize(), colour, steps.filter(stratum=name))
        for name, colour in colours.items()
        if name in steps["stratum"]
    ]
    figure, ax = _draw_curves(analysis, curves, ax)
    result = _result(analysis, test, tests["p_value"].count())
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


def _result(analysis: Analysis, test: Row, tests: int) -> list[str]:
    if test["p_value"] is None:
        return [f"Not tested: {test['status'].replace('_', ' ')}"]
    if test["q_value"] is None:
        return [f"Log-rank {stated('p', test['p_value'])}; no q, as the scan skips this gene"]
    numbers = f"{stated('p', test['p_value'])}, {stated('q', test['q_value'])}"
    if test.get("test") != "cox":
        return [f"Log-rank {numbers} ({counted(tests, 'test')})"]
    ratio, lower, upper = (decimal(test[key]) for key in ("hazard_ratio", "hr_lower", "hr_upper"))
    return [
        f"Cox {numbers} ({counted(tests, 'test')})",
        f"Hazard ratio {ratio} ({lower} to {upper}) in {counted(test['n'], 'patient')}, "
        f"{analysis.adjustment()}; the curves are unadjusted",
    ]


def cluster_survival(
    con: Connection, cohort: str, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """Survival by a signature's clusters. The options and tests are `cluster_survival`'s."""
    analysis = Analysis(con, "cluster_survival", options)
    steps, tests = (analysis.rows(name, cohort) for name in ("cluster_curves", "cluster_survival"))
    return draw_cluster_survival(analysis, steps, tests, ax)


@style.styled
def draw_cluster_survival(
    analysis: Analysis, steps: pl.DataFrame, tests: pl.DataFrame, ax: Axes | None = None
) -> Figure:
    """From a cohort's rows of `cluster_curves` and `cluster_survival`."""
    if steps.is_empty():
        raise ComiError("No clustered tumor has follow-up, so there is no curve to draw.")
    curves = [
        _Curve(f"Cluster {n}", palette.category(n), steps.filter(cluster=n), palette.dashes(n))
        for n in steps["cluster"].unique().sort()
    ]
    figure, ax = _draw_curves(analysis, curves, ax)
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


def _draw_curves(analysis: Analysis, curves: list[_Curve], ax: Axes | None) -> tuple[Figure, Axes]:
    is_crowded = len(curves) > 4
    figure, ax = style.panel(ax, style.COLUMN + 1.5 * is_crowded, 3.2 + len(curves) * _ROW / 72)
    for curve in curves:
        steps = curve.steps.sort("months")
        # The curve starts at 1 even where an event at time zero lowers its first step.
        months = np.r_[0, steps["months"].to_numpy()]
        survival, lower, upper = (
            np.r_[1, steps[name].to_numpy()] for name in ("survival", "lower", "upper")
        )
        events = counted(int(steps["events"].sum()), "event")
        ax.step(
            months,
            survival,
            where="post",
            color=curve.colour,
            linestyle=curve.dashes,
            label=f"{curve.name} ({events})",
            gid=curve.name,
        )
        ax.fill_between(
            np.c_[months[:-1], months[1:]].ravel(),
            lower[:-1].repeat(2),
            upper[:-1].repeat(2),
            color=curve.colour,
            alpha=0.15 if len(curves) < 3 else 0.09,
            linewidth=0,
            gid=f"{curve.name} interval",
        )
        censored = steps.filter(pl.col("censored") > 0)
        ax.plot(
            censored["months"],
            censored["survival"],
            "|",
            color=curve.colour,
            markersize=4,
            markeredgewidth=0.6,
            gid=f"{curve.name} censored",
        )
    last = max(curve.steps["months"].to_numpy().max() for curve in curves) or 1
    ticks = _month_ticks(last)
    ax.set(xlim=(-0.03 * last, 1.03 * last), xticks=ticks, ylim=(0, 1.03))
    horizon = analysis.setting("horizon")
    ax.set_xlabel("Months" if horizon is None else f"Months, censored at {float(horizon):g}")
    ax.set_ylabel(f"{short(endpoint_name(analysis.setting('endpoint')), 28)} probability")
    if is_crowded:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    else:
        ax.legend(loc="best")
    _list_at_risk(ax, curves, ticks)
    return figure, ax


def _month_ticks(last: float) -> list[float]:
    """In months or whole years."""
    steps = [step for step in (1, 2, 3, 6, 12, 24, 36, 48, 60, 120) if 2 <= last / step < 7]
    ticks = np.arange(7) * steps[0] if steps else MaxNLocator(5).tick_values(0, last)
    return [float(tick) for tick in ticks if 0 <= tick <= last]


def _list_at_risk(ax: Axes, curves: list[_Curve], ticks: list[float]) -> None:
    def write(text: str, months: float, row: int, shift: float = 0, **look: Any) -> None:
        ax.annotate(
            text,
            (months, 0),
            (shift, -34 - _ROW * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            va="center",
            size=style.TYPE - 0.5,
            annotation_clip=False,
            **look,
        )

    write("Number at risk", 0, 0, -8, ha="left", weight="bold")
    for row, curve in enumerate(curves, 1):
        write(curve.name, 0, row, -13, ha="right", color=curve.colour)
        for tick in ticks:
            later = curve.steps.filter(pl.col("months") >= tick)["at_risk"].to_numpy()
            write(f"{later.max(initial=0):,}", tick, row, ha="center", gid=f"{curve.name} at risk")
