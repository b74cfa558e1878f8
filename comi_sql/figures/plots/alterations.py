"""Mutations and copy number: an oncoprint, and a gene's expression by its own alterations."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ...errors import ComiError
from . import palette, style
from .query import ANALYSED, Analysis, Connection, check_count, fetch, names
from .tracks import draw_legend, draw_strip, legend_height, tracks_of
from .words import CORRELATIONS, adjusted, counted, decimal, short, stated, variable_label

_MOST_GENES = 100
_ROW = 0.16  # Inches.
# Of a gene's several mutations in a tumor, the first kind is drawn.
_KINDS = {
    "Truncating": (palette.BLACK, "nonsense|frame.?shift|splice|stop|start|truncat"),
    "In frame": (palette.ORANGE, "in.?frame"),
    "Missense": (palette.GREEN, "missense"),
    "Other mutation": (palette.PURPLE, ""),
}
_STEPS = {-2: "Deep\ndeletion", -1: "Loss", 0: "Neutral", 1: "Gain", 2: "Ampli-\nfication"}
_UNALTERED, _NOT_SEQUENCED = "#DDDDDD", "#FFFFFF"


@style.styled
def oncoprint(
    con: Connection,
    cohort: str,
    genes: Sequence[str] | None = None,
    *,
    rows: int = 15,
    tracks: Sequence[str] = (),
    **options: Any,
) -> Figure:
    """The sequenced tumors' alterations in `genes`, or in the `rows` that are most often mutant.

    Copy number is drawn where it is thresholded. The options are those of `mutation_counts`.
    """
    analysis = Analysis(con, "mutation_counts", options)
    counts = analysis.rows("mutation_counts", cohort).sort(
        "mutated", "gene", descending=[True, False]
    )
    check_count("rows", rows, _MOST_GENES)
    genes = counts["gene"].head(rows).to_list() if genes is None else names("genes", genes)
    check_count("The number of genes", len(genes), _MOST_GENES)
    sequenced = analysis.rows("sample_values", cohort, ["state"], assay="mutation")
    samples = _tumors(sequenced)["sample"].to_list()
    found = [_alterations(analysis, cohort, gene, samples) for gene in genes]
    labels, kinds, steps = (np.array(own) for own in zip(*found, strict=True))
    is_altered = (kinds >= 0) & (kinds < len(_KINDS)) | (abs(steps) == 2)
    top = np.argsort(-is_altered.sum(axis=1), kind="stable")
    order = np.lexsort([*kinds[top][::-1], *~is_altered[top][::-1]])
    labels, is_altered = labels[top], is_altered[top]
    kinds, steps = (own[top][:, order] for own in (kinds, steps))
    shown = tracks_of(analysis, cohort, [samples[place] for place in order], tracks)

    heights = [*[_ROW] * len(shown), max(_ROW * len(genes), legend_height(shown))]
    figure = style.canvas(style.PAGE, sum(heights) + 1.1)
    figure.set_layout_engine("constrained", h_pad=0.02, hspace=0)
    grid = figure.add_gridspec(
        len(heights), 2, height_ratios=heights, width_ratios=[6, 0.01 + bool(shown)]
    )
    *strips, main = axes = [figure.add_subplot(grid[row, 0]) for row in range(len(heights))]
    for strip, track in zip(strips, shown, strict=True):
        draw_strip(strip, track.name, track.colours)
    draw_legend(figure.add_subplot(grid[:, 1]), shown)
    _draw_cells(main, kinds, steps)
    shares = is_altered.sum(axis=1) / np.maximum((kinds >= 0).sum(axis=1), 1)
    style.name_rows(
        main, [f"{short(n)}  {min(x, 1):.0%}" for n, x in zip(labels, shares, strict=True)]
    )
    style.heading(
        axes[0],
        f"Alterations in {analysis.place(short(cohort))}",
        f"{counted(len(samples), 'sequenced tumor')}, of which "
        f"{is_altered.any(axis=0).mean():.0%} have one of these",
        width=380,
    )
    return figure


def _tumors(values: pl.DataFrame) -> pl.DataFrame:
    return values.filter(pl.col("state").is_in(ANALYSED))


def _own(analysis: Analysis, cohort: str, assay: str, gene: str) -> pl.DataFrame | None:
    """A gene's values in an assay that may lack it, or that the cohort may lack."""
    try:
        return analysis.feature(cohort, gene, assay)
    except ComiError:
        return None


def _alterations(
    analysis: Analysis, cohort: str, gene: str, samples: list[str]
) -> tuple[str, np.ndarray, np.ndarray]:
    """The gene's name; each tumor's kind of mutation, after which comes wild type, or -1 if it was
    not sequenced; and its step of copy number."""
    mutant, copies = (_own(analysis, cohort, assay, gene) for assay in ("mutation", "copy_number"))
    if copies is not None and analysis.facts(cohort, "copy_number:")["unit"] != "steps":
        copies = None
    kinds, steps = dict.fromkeys(samples, len(_KINDS)), {}
    if mutant is None:
        (name,) = analysis.genes(cohort, [gene])
    else:
        name = mutant["variable"][0].partition(":")[2]
        kinds = dict.fromkeys(mutant["sample"], len(_KINDS))
        query = "FROM mutations WHERE cohort = ? AND gene = ? AND NOT is_silent"
        listed = fetch(analysis.con, query, cohort, name)
        for kind, (_, words) in reversed(list(enumerate(_KINDS.values()))):
            kinds |= dict.fromkeys(
                listed.filter(pl.col("effect").str.contains(f"(?i){words}"))["sample"], kind
            )
    if copies is not None:
        steps = dict(copies.select("sample", "value").rows())
    return (
        name,
        np.array([kinds.get(s, -1) for s in samples]),
        np.array([steps.get(s, 0) for s in samples]),
    )


def _draw_cells(ax: Axes, kinds: np.ndarray, steps: np.ndarray) -> None:
    """A cell has the colour of its copy number, and a band across it for its mutation."""
    colours = to_rgba_array(
        [*(colour for colour, _ in _KINDS.values()), _UNALTERED, _NOT_SEQUENCED]
    )
    ground = colours[np.where(kinds < 0, -1, len(_KINDS))]
    ground[steps == 2], ground[steps == -2] = to_rgba_array([palette.HIGH, palette.LOW])
    is_mutant = (kinds >= 0) & (kinds < len(_KINDS))
    band, gap = np.where(is_mutant[..., None], colours[kinds], ground), np.ones_like(ground)
    stripes = np.stack([gap, *[ground] * 3, *[band] * 4, *[ground] * 3, gap], axis=1)
    extent = (-0.5, kinds.shape[1] - 0.5, len(kinds) - 0.5, -0.5)
    ax.imshow(
        stripes.reshape(-1, *ground.shape[1:]),
        aspect="auto",
        interpolation="none",
        extent=extent,
        gid="cells",
    )
    ax.set_xticks([])
    ax.spines[:].set_visible(False)
    key = [
        (name, colour) for kind, (name, (colour, _)) in enumerate(_KINDS.items()) if kind in kinds
    ]
    key += [("Amplification", palette.HIGH)] * (2 in steps) + [("Deep deletion", palette.LOW)] * (
        -2 in steps
    )
    key += [("Not sequenced", _NOT_SEQUENCED)] * (-1 in kinds)
    patches = [Patch(fc=colour, ec=palette.GREY, lw=0.3, label=name) for name, colour in key]
    ax.legend(
        handles=patches, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=7, handlelength=0.8
    )


@style.styled
def alterations(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Figure:
    """A gene's expression by its own copy number, with its mutants marked; or, without copy number,
    by its mutations. The options are those of `correlation_points`."""
    analysis = Analysis(con, "correlation_points", {"method": "spearman"} | options)
    (gene,) = analysis.genes(cohort, [gene])
    points = _tumors(analysis.feature(cohort, gene)).select("sample", y="number")
    mutant, copies = (_own(analysis, cohort, assay, gene) for assay in ("mutation", "copy_number"))
    if (along := mutant if copies is None else copies) is None:
        raise ComiError(
            f"Cohort {cohort!r} has neither the copy number of {gene!r} nor a mutation in it."
        )
    variable = along["variable"][0]
    points = points.join(along.select("sample", x="value"), "sample", maintain_order="left")
    known = {} if mutant is None else dict(mutant.select("sample", "text").rows())
    genotypes = np.array([known.get(s, "not sequenced" if known else "") for s in points["sample"]])

    figure, ax = style.panel(ax, 3.9, 3.4)
    x, y, facts = points["x"].to_numpy(), points["y"].to_numpy(), analysis.facts(cohort, variable)
    if facts["unit"] in ("steps", "mutant"):
        levels, words = (
            np.unique(x),
            _STEPS if copies is not None else {0: "Wild type", 1: "Mutant"},
        )
        ax.hlines(
            [np.median(y[x == own]) for own in levels],
            levels - 0.36,
            levels + 0.36,
            palette.BLACK,
            gid="medians",
        )
        ax.set_xticks(levels, [f"{words[int(own)]}\nn = {(x == own).sum():,}" for own in levels])
        x = x + 0.28 * style.jitter(len(x))
    for name, colour in (
        ("", palette.GREY),
        ("not sequenced", palette.LIGHT),
        ("wild type", palette.LOW),
        ("mutant", palette.HIGH),
    ):
        if (own := genotypes == name).any():
            label = f"{name.capitalize()} ({own.sum():,})" if name else None
            size = style.dot_size(len(x)) * (1 + (name == "mutant"))
            ax.scatter(
                x[own],
                y[own],
                size,
                colour,
                linewidths=0,
                alpha=0.8,
                label=label,
                gid=name,
                rasterized=len(x) > 500,
            )
    if known:
        ax.legend(loc="best", markerscale=1.5)
    ax.set_xlabel(variable_label(facts, variable, True))
    ax.set_ylabel(variable_label(analysis.facts(cohort), gene, True))
    own_name = f"{analysis.facts(cohort)['assay']}:{gene}"
    test = analysis.rows("correlation_points", cohort, variable, own_name).row(0, named=True)
    notes = []
    if test["r"] is not None:
        rho = f"{CORRELATIONS[test['method']]} = {decimal(test['r'])}"
        notes = [f"{rho}; {stated('p', test['p_value'])}; {adjusted(test['adjusted_for'])}"]
    mutants = 0 if mutant is None else len(_tumors(mutant).filter(text="mutant"))
    if undrawn := mutants - int((genotypes == "mutant").sum()):
        notes.append(f"Not drawn, for lack of a value: {undrawn:,} of {counted(mutants, 'mutant')}")
    style.heading(ax, f"{short(gene)} in {analysis.place(short(cohort))}", *notes)
    return figure
