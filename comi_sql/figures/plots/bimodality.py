"""A gene's density with its peaks, thresholds and samples, before and after stratification."""

from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, StrMethodFormatter

from ...design.variables import mode_names
from ...errors import ComiError, listed
from . import palette, style
from .query import ANALYSED, Analysis, Connection, Row, noun
from .words import counted, expression_label, is_amount, scale_name, short

_STATUSES = {
    "not_confirmed": "its peaks did not outlast stratification",
    "within_noise": "one mode could give its peaks by chance",
    "small_cluster": "one mode is too small",
    "mixture_failed": "no mixture fits",
    "unimodal": "one peak",
    "not_expressed": "barely expressed",
    "too_few_samples": "too few values",
}
_SCALED = {
    "none": pl.col("value"),
    "log2": pl.col("value").log(2),
    "log10": pl.col("value").log10(),
    "log2p1": pl.col("log2_value"),
}


@style.styled
def density(
    con: Connection,
    cohort: str,
    gene: str,
    *,
    scale: str | None = None,
    stage: str | None = None,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """A gene's density in the tumors. The options are those of `bimodality`.

    `stage` is 'before' or 'after' stratification, or 'both', which a confirmed gene gets unless
    `ax` is given. `scale` picks one of those screened; else a confirmed one, the log scale first.
    """
    analysis = Analysis(con, "bimodality", options)
    (gene,) = analysis.genes(cohort, [gene])
    fit = on_scale(
        analysis.scored("bimodality", analysis.rows("bimodality", cohort, gene=gene), gene), scale
    )
    is_confirmed = fit["status"] == "confirmed"
    stage = stage or ("both" if is_confirmed and ax is None else "before")
    if stage not in ("before", "after", "both"):
        raise ComiError(f"stage must be 'before', 'after' or 'both', not {stage!r}.")
    if stage == "both" and ax is not None:
        raise ComiError("One ax holds one panel: give stage='before' or stage='after'.")
    if stage != "before" and not is_confirmed:
        raise ComiError(
            f"{gene!r} has no modes to show after stratification: its status is {fit['status']}."
        )

    facts, scale = analysis.facts(cohort), fit["use_log"]
    tumors = _tumors(analysis, fit, facts)
    stages = {"before": (analysis.rows("density", cohort, gene, use_log=scale), tumors)}
    if stage != "before":
        kept = tumors.drop_nulls("mode")
        patients = [f"{cohort}/{patient}" for patient in kept["patient"]]
        curve = analysis.rows("density", cohort, gene, use_log=scale, subset=patients)
        stages["after"] = curve, kept

    if stage == "both":
        figure = style.canvas(style.PAGE, 3.0)
        axes = dict(zip(stages, figure.subplots(1, 2, sharex=True), strict=True))
    else:
        figure, ax = style.panel(ax)
        axes = {stage: ax}
    for name, own in axes.items():
        curve, samples = stages[name]
        _draw_samples(own, samples, len(fit["mode_sizes"] or ()))
        _draw_curve(own, curve, analysis)
        own.set_xlabel(expression_label(analysis.facts(cohort), scale))
        style.legend_below(own, 2)
        title = f"{short(gene)} in {analysis.place(short(cohort))}"
        style.heading(own, title, *_notes(fit, name, noun(con, cohort)))
    return figure


def on_scale(rows: pl.DataFrame, scale: str | None) -> Row:
    """One of a gene's rows. As in `biomarkers`, the log scale goes first if both confirm it."""
    found = sorted(rows.to_dicts(), key=lambda r: (r.get("status") != "confirmed", r["use_log"]))
    for row in found:
        if scale in (None, row["use_log"]):
            return row
    raise ComiError(
        f"scale must be one of {listed(row['use_log'] for row in found)} for this gene, "
        f"not {scale!r}. use_log says which scales are screened."
    )


def clearest(confirmed: pl.DataFrame) -> pl.DataFrame:
    """By falling bimodality index. Setting many tumors aside inflates it: such genes go last."""
    loses_many = pl.col("n_set_aside") > pl.col("n") / 10
    return confirmed.sort(loses_many, -pl.col("bimodality_index"), "gene", "use_log")


def first_genes(ranked: pl.DataFrame, count: int) -> list[Row]:
    """The first row of each of the first genes, which may have a row for each scale."""
    return ranked.unique("gene", keep="first", maintain_order=True).head(count).to_dicts()


def _tumors(analysis: Analysis, fit: Row, facts: Row) -> pl.DataFrame:
    """The tumors under the curve: each one's place on the scale, and its mode."""
    cohort, gene, scale = fit["cohort"], fit["gene"], fit["use_log"]
    floor = analysis.setting("min_expression")
    tumors = analysis.feature(cohort, gene).filter(pl.col("state").is_in(ANALYSED))
    if floor is not None and scale != "log2p1" and facts["unit"] != "log2" and is_amount(facts):
        tumors = tumors.filter(pl.col("value") >= float(floor))
    tumors = tumors.unique("patient", keep="first", maintain_order=True)
    tumors = tumors.select("sample", "patient", x=_SCALED[scale])
    if fit["status"] == "unimodal":
        return tumors.with_columns(mode=pl.lit(None, pl.Int32))
    modes = analysis.rows("strata", cohort, gene=gene).filter(use_log=scale)
    return tumors.join(modes["sample", "mode"], "sample", "left", maintain_order="left")


def _notes(fit: Row, stage: str, each: str) -> tuple[str, str]:
    scale = scale_name(fit["use_log"])
    if stage == "after":
        tumors = counted(sum(fit["mode_sizes"]), each)
        return (
            f"After stratification: {tumors}, {counted(fit['peaks_after'], 'peak')}",
            f"{fit['n_set_aside']:,} set aside",
        )
    if fit["status"] != "confirmed":
        reason = _STATUSES.get(fit["status"], fit["status"])
        return counted(fit["n"], each), f"Not bimodal on the {scale}: {reason}"
    return (
        f"Before stratification: {counted(fit['n'], each)}, {counted(fit['peaks'], 'peak')}",
        f"Bimodality index {fit['bimodality_index']:.2f} on the {scale}",
    )


def _draw_curve(ax: Axes, curve: pl.DataFrame, analysis: Analysis) -> None:
    curve = curve.sort("x")
    up, down = (float(analysis.setting(name)) for name in ("threshold_up", "threshold_down"))
    ax.fill_between(curve["x"], curve["height"], color=palette.FAINT, linewidth=0)
    ax.plot(curve["x"], curve["height"], color=palette.BLACK, gid="density")
    peaks = curve.filter("is_peak")
    ax.plot(peaks["x"], peaks["height"], "o", color=palette.BLACK, label="Peak", gid="peaks")
    ax.errorbar(
        peaks["x"],
        peaks["height"] - up / 2,
        up / 2,
        fmt="none",
        color=palette.INK,
        linewidth=0.7,
        capsize=2,
        capthick=0.7,
        label=f"Least rise over valleys, {up:g}",
    )
    label = f"Least peak height, {down:g}"
    ax.axhline(down, color=palette.INK, linewidth=0.7, linestyle="--", label=label, gid="floor")
    ax.set(ylim=(-0.2, 1.05), yticks=np.linspace(0, 1, 6), ylabel="Density, scaled from 0 to 1")
    ax.spines["left"].set_bounds(0, 1)
    ax.margins(x=0.01)
    ticks = 5 if curve["use_log"][0] == "none" else 8  # Linear values are long numbers.
    ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10]))
    ax.xaxis.set_major_formatter(StrMethodFormatter("{x:,.10g}"))


def _draw_samples(ax: Axes, tumors: pl.DataFrame, modes: int) -> None:
    for mode in [*range(1, modes + 1), None]:
        own = tumors.filter(pl.col("mode").eq_missing(mode))
        name = "Set aside" if modes else "Tumors"
        name = f"{mode_names(modes)[mode - 1].capitalize()} mode" if mode else name
        if len(own):
            ax.scatter(
                own["x"],
                -0.1 + 0.07 * style.jitter(len(own)),
                s=style.dot_size(len(tumors)),
                color=palette.mode(mode, modes) if mode else palette.GREY,
                linewidths=0,
                label=f"{name} (n = {len(own):,})",
                gid=name,
                rasterized=len(tumors) > 500,
            )
