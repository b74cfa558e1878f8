"""A gene's expression by its copy number and its mutations."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...errors import ComiError
from ..query import ANALYSED_STATES, Connection, Row
from ..words import CORRELATIONS, adjusted, counted, decimal, short, stated, variable_label
from . import palette, style
from .analysis import AnalysisQueries
from .kinds import Drawing, figure_kind, one
from .labels import cohort_label

_COPY_NUMBERS = {-2: "Deep\ndeletion", -1: "Loss", 0: "Neutral", 1: "Gain", 2: "Ampli-\nfication"}
_GENOTYPES = {0: "Wild type", 1: "Mutant"}
# In the order of drawing. The genotype is '' where nothing is known of the gene's mutations.
_GENOTYPE_COLOURS = {
    "": palette.GREY,
    "not sequenced": palette.LIGHT,
    "wild type": palette.LOW,
    "mutant": palette.HIGH,
}


def tumors_only(values: pl.DataFrame) -> pl.DataFrame:
    return values.filter(pl.col("state").is_in(ANALYSED_STATES))


def values_if_measured(
    analysis: AnalysisQueries, cohort: str, assay: str, gene: str
) -> pl.DataFrame | None:
    """A gene's values in an assay, or None if the assay lacks the gene or the cohort the assay."""
    try:
        return analysis.gene_values(cohort, gene, assay)
    except ComiError:
        return None


@figure_kind(cohort=one("cohort"), gene=one("gene"))
def alterations(
    con: Connection, cohort: str, gene: str, *, ax: Axes | None = None, **options: Any
) -> Drawing:
    """A gene's expression by its own copy number, with its mutants marked; or, without copy number,
    by its mutations. The options are those of `correlation_points`."""
    analysis = AnalysisQueries(con, "correlation_points", {"method": "spearman"} | options)
    gene = analysis.find_gene(cohort, gene)
    points = tumors_only(analysis.gene_values(cohort, gene)).select("sample", y="number")
    mutant = values_if_measured(analysis, cohort, "mutation", gene)
    copies = values_if_measured(analysis, cohort, "copy_number", gene)
    alteration = mutant if copies is None else copies
    if alteration is None:
        raise ComiError(
            f"Cohort {cohort!r} has neither the copy number of {gene!r} nor a mutation in it."
        )
    variable = alteration["variable"][0]
    points = points.join(alteration.select("sample", x="value"), "sample", maintain_order="left")
    genotypes = {} if mutant is None else dict(mutant.select("sample", "text").rows())
    unknown = "not sequenced" if genotypes else ""
    points = points.with_columns(
        pl.Series("genotype", [genotypes.get(s, unknown) for s in points["sample"]], pl.String)
    )

    x_assay = analysis.assay_row(cohort, variable)
    y_assay = analysis.assay_row(cohort)
    level_names = None
    if x_assay["unit"] in ("steps", "mutant"):
        level_names = _GENOTYPES if copies is None else _COPY_NUMBERS
    test = analysis.rows("correlation_points", cohort, variable, f"{y_assay['assay']}:{gene}")
    return partial(
        _draw_alterations,
        points,
        level_names,
        x_label=variable_label(x_assay, variable, is_gene=True),
        y_label=variable_label(y_assay, gene, is_gene=True),
        title=f"{short(gene)} in {cohort_label(analysis, cohort)}",
        notes=_notes(test.row(0, named=True), points, mutant),
        ax=ax,
    )


def _notes(test: Row, points: pl.DataFrame, mutant: pl.DataFrame | None) -> list[str]:
    """The correlation, and how many mutants have no point."""
    notes = []
    if test["r"] is not None:
        rho = f"{CORRELATIONS[test['method']]} = {decimal(test['r'])}"
        notes.append(f"{rho}; {stated('p', test['p_value'])}; {adjusted(test['adjusted_for'])}")
    n_mutants = 0 if mutant is None else len(tumors_only(mutant).filter(text="mutant"))
    if n_undrawn := n_mutants - len(points.filter(genotype="mutant")):
        mutants = counted(n_mutants, "mutant")
        notes.append(f"Not drawn, for lack of a value: {n_undrawn:,} of {mutants}")
    return notes


def _draw_alterations(
    points: pl.DataFrame,
    level_names: dict[int, str] | None,
    *,
    x_label: str,
    y_label: str,
    title: str,
    notes: list[str],
    ax: Axes | None,
) -> Figure:
    """Draw points with x, y and genotype. With `level_names`, each level of x gets its median."""
    figure, ax = style.panel(ax, 3.9, 3.4)
    x = points["x"].to_numpy()
    y = points["y"].to_numpy()
    if level_names:
        levels = np.unique(x)
        medians = [np.median(y[x == level]) for level in levels]
        ax.hlines(medians, levels - 0.36, levels + 0.36, palette.BLACK, gid="medians")
        labels = [f"{level_names[int(level)]}\nn = {(x == level).sum():,}" for level in levels]
        ax.set_xticks(levels, labels)
        x = x + 0.28 * style.jitter(len(x))
    for genotype, colour in _GENOTYPE_COLOURS.items():
        mask = points["genotype"].eq_missing(genotype).to_numpy()
        if mask.any():
            ax.scatter(
                x[mask],
                y[mask],
                style.dot_size(len(x)) * (2 if genotype == "mutant" else 1),
                colour,
                linewidths=0,
                alpha=0.8,
                label=f"{genotype.capitalize()} ({mask.sum():,})" if genotype else None,
                gid=genotype,
                rasterized=len(x) > style.MOST_VECTOR_DOTS,
            )
    if (points["genotype"] != "").any():
        ax.legend(loc="best", markerscale=1.5)
    ax.set(xlabel=x_label, ylabel=y_label)
    style.heading(ax, title, *notes)
    return figure
