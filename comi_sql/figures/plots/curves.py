"""Survival curves with their intervals, censor marks and numbers at risk."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from . import style
from .query import Analysis
from .words import counted, short

_ROW = 9  # Points between the rows of numbers at risk.


@dataclass(frozen=True)
class Curve:
    """`notes` are further lines of the legend."""

    name: str
    colour: str
    steps: pl.DataFrame
    dashes: str = "-"
    notes: Sequence[str] = ()


def draw_curves(
    analysis: Analysis, cohort: str, curves: list[Curve], ax: Axes | None
) -> tuple[Figure, Axes]:
    is_crowded = len(curves) > 4 or any(curve.notes for curve in curves)
    figure, ax = style.panel(ax, style.COLUMN + 1.7 * is_crowded, 3.2 + len(curves) * _ROW / 72)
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
            label="\n".join([f"{curve.name} ({events})", *curve.notes]),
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
    ax.set_ylabel(f"{short(analysis.endpoint(cohort), 28)} probability")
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


def _list_at_risk(ax: Axes, curves: list[Curve], ticks: list[float]) -> None:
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
