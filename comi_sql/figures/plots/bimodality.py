"""A gene's density with its peaks, thresholds and samples, before and after stratification."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...design.variables import mode_names
from ...errors import ComiError, listed
from ..query import ANALYSED_STATES, Connection, Row
from ..words import counted, expression_label, is_logged, scale_name, short
from . import palette, style
from .analysis import AnalysisQueries
from .kinds import Drawing, figure_kind, one
from .labels import cohort_label, sample_noun

_WHY_NOT_BIMODAL = {
    "not_confirmed": "its peaks did not outlast stratification",
    "within_noise": "one mode could give its peaks by chance",
    "small_cluster": "one mode is too small",
    "mixture_failed": "no mixture fits",
    "unimodal": "one peak",
    "not_expressed": "barely expressed",
    "too_few_samples": "too few values",
}
_VALUE_ON_SCALE = {
    "none": pl.col("value"),
    "log2": pl.col("value").log(2),
    "log10": pl.col("value").log10(),
    "log2p1": pl.col("log2_value"),
}


@dataclass(frozen=True)
class DensityPanel:
    """One density. `curve` has rows of `density`, and `tumors` each tumor's x and mode."""

    curve: pl.DataFrame
    tumors: pl.DataFrame
    n_modes: int
    threshold_up: float
    threshold_down: float
    x_label: str
    title: str
    notes: tuple[str, str]


@figure_kind(cohort=one("cohort"), gene=one("gene"))
def density(
    con: Connection,
    cohort: str,
    gene: str,
    *,
    scale: str | None = None,
    stage: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """A gene's density in the tumors. The options are those of `bimodality`.

    `stage` is 'before' or 'after' stratification, or 'both', which a confirmed gene gets unless
    `ax` is given. `scale` picks one of those screened; else a confirmed one, the log scale first.
    """
    analysis = AnalysisQueries(con, "bimodality", options)
    fit = fetch_fit(analysis, cohort, gene, scale)
    is_confirmed = fit["status"] == "confirmed"
    stage = stage or ("both" if is_confirmed and ax is None else "before")
    if stage not in ("before", "after", "both"):
        raise ComiError(f"stage must be 'before', 'after' or 'both', not {stage!r}.")
    if stage == "both" and ax is not None:
        raise ComiError("One ax holds one panel: give stage='before' or stage='after'.")
    if stage != "before" and not is_confirmed:
        raise ComiError(
            f"{fit['gene']!r} has no modes to show after stratification: its status is "
            f"{fit['status']}."
        )
    before = fetch_density(analysis, fit)
    if stage == "before":
        return partial(draw_density, before, ax)
    after = _fetch_stratified(analysis, fit, before)
    if stage == "after":
        return partial(draw_density, after, ax)
    return partial(_draw_side_by_side, before, after)


def row_on_scale(rows: pl.DataFrame, scale: str | None) -> Row:
    """A gene's row for a scale. With no scale, it is one that confirms the gene if any does, and as
    in `biomarkers` the log scale goes first."""
    by_preference = sorted(
        rows.to_dicts(), key=lambda row: (row.get("status") != "confirmed", row["use_log"])
    )
    for row in by_preference:
        if scale in (None, row["use_log"]):
            return row
    raise ComiError(
        f"scale must be one of {listed(row['use_log'] for row in by_preference)} for this gene, "
        f"not {scale!r}. use_log says which scales are screened."
    )


def clearest_first(confirmed: pl.DataFrame) -> pl.DataFrame:
    """Bimodal genes by falling bimodality index. Setting many tumors aside inflates the index, so
    the genes that lose over a tenth go last."""
    loses_many = pl.col("n_set_aside") > pl.col("n") / 10
    return confirmed.sort(loses_many, -pl.col("bimodality_index"), "gene", "use_log")


def fetch_fit(analysis: AnalysisQueries, cohort: str, gene: str, scale: str | None) -> Row:
    """A gene's row of `bimodality`, on the scale that `row_on_scale` picks."""
    gene = analysis.find_gene(cohort, gene)
    rows = analysis.gene_rows(analysis.rows("bimodality", cohort, gene=gene), gene)
    return row_on_scale(rows, scale)


def fetch_density(analysis: AnalysisQueries, fit: Row) -> DensityPanel:
    """The density of all tumors before stratification, for a row of `bimodality`."""
    cohort = fit["cohort"]
    noun = sample_noun(analysis, cohort)
    scale = scale_name(fit["use_log"])
    if fit["status"] == "confirmed":
        notes = (
            f"Before stratification: {counted(fit['n'], noun)}, {counted(fit['peaks'], 'peak')}",
            f"Bimodality index {fit['bimodality_index']:.2f} on the {scale}",
        )
    else:
        reason = _WHY_NOT_BIMODAL.get(fit["status"], fit["status"])
        notes = (counted(fit["n"], noun), f"Not bimodal on the {scale}: {reason}")
    return DensityPanel(
        tumors=_fetch_tumors(analysis, fit),
        curve=analysis.rows("density", cohort, fit["gene"], use_log=fit["use_log"]),
        n_modes=len(fit["mode_sizes"] or ()),
        threshold_up=float(analysis.setting("threshold_up")),
        threshold_down=float(analysis.setting("threshold_down")),
        x_label=expression_label(analysis.assay_row(cohort), fit["use_log"]),
        title=f"{short(fit['gene'])} in {cohort_label(analysis, cohort)}",
        notes=notes,
    )


def _fetch_stratified(analysis: AnalysisQueries, fit: Row, before: DensityPanel) -> DensityPanel:
    """The density of only the tumors that stratification assigns to a mode."""
    cohort = fit["cohort"]
    tumors = before.tumors.drop_nulls("mode")
    patients = [f"{cohort}/{patient}" for patient in tumors["patient"]]
    curve = analysis.rows("density", cohort, fit["gene"], use_log=fit["use_log"], subset=patients)
    kept = counted(sum(fit["mode_sizes"]), sample_noun(analysis, cohort))
    notes = (
        f"After stratification: {kept}, {counted(fit['peaks_after'], 'peak')}",
        f"{fit['n_set_aside']:,} set aside",
    )
    return replace(before, curve=curve, tumors=tumors, notes=notes)


def _fetch_tumors(analysis: AnalysisQueries, fit: Row) -> pl.DataFrame:
    """The tumors under the curve, each with its value on the scale as x, and with its mode."""
    cohort = fit["cohort"]
    scale = fit["use_log"]
    assay = analysis.assay_row(cohort)
    floor = analysis.setting("min_expression")
    tumors = analysis.gene_values(cohort, fit["gene"])
    tumors = tumors.filter(pl.col("state").is_in(ANALYSED_STATES))
    if floor is not None and scale != "log2p1" and assay["unit"] != "log2" and is_logged(assay):
        tumors = tumors.filter(pl.col("value") >= float(floor))
    tumors = tumors.unique("patient", keep="first", maintain_order=True)
    tumors = tumors.select("sample", "patient", x=_VALUE_ON_SCALE[scale])
    if fit["status"] == "unimodal":
        return tumors.with_columns(mode=pl.lit(None, pl.Int32))
    modes = analysis.rows("strata", cohort, gene=fit["gene"]).filter(use_log=scale)
    return tumors.join(modes["sample", "mode"], "sample", "left", maintain_order="left")


def _draw_side_by_side(before: DensityPanel, after: DensityPanel) -> Figure:
    figure = style.canvas(style.PAGE_WIDTH, 3.0)
    left, right = figure.subplots(1, 2, sharex=True)
    draw_density(before, left)
    draw_density(after, right)
    return figure


def draw_density(panel: DensityPanel, ax: Axes | None) -> Figure:
    figure, ax = style.panel(ax)
    _draw_tumors(ax, panel.tumors, panel.n_modes)
    _draw_curve(ax, panel)
    ax.set_xlabel(panel.x_label)
    style.legend_below(ax, 2)
    style.heading(ax, panel.title, *panel.notes)
    return figure


def _draw_curve(ax: Axes, panel: DensityPanel) -> None:
    curve = panel.curve.sort("x")
    ax.fill_between(curve["x"], curve["height"], color=palette.FAINT, linewidth=0)
    ax.plot(curve["x"], curve["height"], color=palette.BLACK, gid="density")
    peaks = curve.filter("is_peak")
    ax.plot(peaks["x"], peaks["height"], "o", color=palette.BLACK, label="Peak", gid="peaks")
    ax.errorbar(
        peaks["x"],
        peaks["height"] - panel.threshold_up / 2,
        panel.threshold_up / 2,
        fmt="none",
        color=palette.INK,
        linewidth=0.7,
        capsize=2,
        capthick=0.7,
        label=f"Least rise over valleys, {panel.threshold_up:g}",
    )
    ax.axhline(
        panel.threshold_down,
        color=palette.INK,
        linewidth=0.7,
        linestyle="--",
        label=f"Least peak height, {panel.threshold_down:g}",
        gid="floor",
    )
    ax.set(ylim=(-0.2, 1.05), yticks=np.linspace(0, 1, 6), ylabel="Density, scaled from 0 to 1")
    ax.spines["left"].set_bounds(0, 1)
    ax.margins(x=0.01)
    n_ticks = 5 if curve["use_log"][0] == "none" else 8  # Linear values are long numbers.
    ax.xaxis.set_major_locator(MaxNLocator(n_ticks, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _draw_tumors(ax: Axes, tumors: pl.DataFrame, n_modes: int) -> None:
    """Draw a strip of dots under the curve, coloured by mode."""
    for mode in [*range(1, n_modes + 1), None]:
        members = tumors.filter(pl.col("mode").eq_missing(mode))
        if members.is_empty():
            continue
        if mode:
            name = f"{mode_names(n_modes)[mode - 1].capitalize()} mode"
            colour = palette.mode(mode, n_modes)
        else:
            name = "Set aside" if n_modes else "Tumors"
            colour = palette.GREY
        ax.scatter(
            members["x"],
            -0.1 + 0.07 * style.jitter(len(members)),
            s=style.dot_size(len(tumors)),
            color=colour,
            linewidths=0,
            label=f"{name} (n = {len(members):,})",
            gid=name,
            rasterized=len(tumors) > style.MOST_VECTOR_DOTS,
        )
