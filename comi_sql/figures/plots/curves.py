"""Drawing Kaplan-Meier curves, with their intervals, censor marks and numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ..words import counted
from . import style

_AT_RISK_ROW_POINTS = 9


@dataclass(frozen=True)
class Curve:
    """One group's curve. `steps` has rows of `kaplan_meier`, and `notes` lines for the legend."""

    name: str
    colour: str
    steps: pl.DataFrame
    dashes: str = "-"
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SurvivalPanel:
    """The curves of one panel with its words. `horizon` is the month of any censoring."""

    curves: list[Curve]
    endpoint: str
    horizon: float | None
    title: str
    notes: Sequence[str]


def draw_survival(panel: SurvivalPanel, ax: Axes | None) -> Figure:
    curves = panel.curves
    is_crowded = len(curves) > 4 or any(curve.notes for curve in curves)
    width = style.COLUMN_WIDTH + (1.7 if is_crowded else 0)
    figure, ax = style.panel(ax, width, 3.2 + len(curves) * _AT_RISK_ROW_POINTS / 72)
    for curve in curves:
        _draw_curve(ax, curve, interval_alpha=0.15 if len(curves) < 3 else 0.09)
    last_month = max(curve.steps["months"].to_numpy().max() for curve in curves) or 1
    ticks = _month_ticks(last_month)
    ax.set(xlim=(-0.03 * last_month, 1.03 * last_month), xticks=ticks, ylim=(0, 1.03))
    ax.set_xlabel("Months" if panel.horizon is None else f"Months, censored at {panel.horizon:g}")
    ax.set_ylabel(f"{panel.endpoint} probability")
    if is_crowded:
        ax.legend(loc="upper left", bbox_to_anchor=(1, 1))
    else:
        ax.legend(loc="best")
    _write_numbers_at_risk(ax, curves, ticks)
    style.heading(ax, panel.title, *panel.notes)
    return figure


def _draw_curve(ax: Axes, curve: Curve, interval_alpha: float) -> None:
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
        label="\n".join([f"{curve.name} ({events})", *curve.notes]),
        gid=curve.name,
    )
    ax.fill_between(
        np.c_[months[:-1], months[1:]].ravel(),
        lower[:-1].repeat(2),
        upper[:-1].repeat(2),
        color=curve.colour,
        alpha=interval_alpha,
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


def _month_ticks(last_month: float) -> list[float]:
    """Up to seven ticks from 0, a round number of months or of years apart."""
    steps = [step for step in (1, 2, 3, 6, 12, 24, 36, 48, 60, 120) if 2 <= last_month / step < 7]
    ticks = np.arange(7) * steps[0] if steps else MaxNLocator(5).tick_values(0, last_month)
    return [float(tick) for tick in ticks if 0 <= tick <= last_month]


def _write_numbers_at_risk(ax: Axes, curves: list[Curve], ticks: list[float]) -> None:
    def write(text: str, months: float, row: int, shift: float = 0, **text_style: Any) -> None:
        ax.annotate(
            text,
            (months, 0),
            (shift, -34 - _AT_RISK_ROW_POINTS * row),
            xycoords=("data", "axes fraction"),
            textcoords="offset points",
            va="center",
            size=style.FONT_SIZE - 0.5,
            annotation_clip=False,
            **text_style,
        )

    write("Number at risk", 0, 0, -8, ha="left", weight="bold")
    for row, curve in enumerate(curves, 1):
        write(curve.name, 0, row, -13, ha="right", color=curve.colour)
        for tick in ticks:
            later = curve.steps.filter(pl.col("months") >= tick)["at_risk"].to_numpy()
            write(f"{later.max(initial=0):,}", tick, row, ha="center", gid=f"{curve.name} at risk")
