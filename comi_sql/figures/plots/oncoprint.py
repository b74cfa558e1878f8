"""The oncoprint: genes by tumors, coloured by mutation and copy number."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import to_rgba_array
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ..query import Connection, fetch
from ..words import counted, short
from . import palette, style
from .alterations import tumors_only, values_if_measured
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label
from .tracks import Track, draw_legend, draw_strip, fetch_tracks, legend_height


class _MutationType(NamedTuple):
    """`pattern` is searched for in a mutation's `effect`."""

    name: str
    colour: str
    pattern: str


# Of a gene's several mutations in a tumor, the first type here is drawn.
_MUTATION_TYPES = (
    _MutationType("Truncating", palette.BLACK, "nonsense|frame.?shift|splice|stop|start|truncat"),
    _MutationType("In frame", palette.ORANGE, "in.?frame"),
    _MutationType("Missense", palette.GREEN, "missense"),
    _MutationType("Other mutation", palette.PURPLE, ""),
)
# A tumor's genotype is an index of _MUTATION_TYPES, or one of these.
_WILD_TYPE = len(_MUTATION_TYPES)
_NOT_SEQUENCED = -1
_WILD_TYPE_COLOUR = "#DDDDDD"
_NOT_SEQUENCED_COLOUR = "#FFFFFF"
# In thresholded copy number, as from GISTIC.
_AMPLIFICATION = 2
_DEEP_DELETION = -2

_MOST_GENES = 100
_ROW_INCHES = 0.16


@figure_kind(cohort=one("cohort"), gene=several("genes"), option_types={"tracks": "VARCHAR[]"})
def oncoprint(
    con: Connection,
    cohort: str,
    genes: Sequence[str] | None = None,
    *,
    rows: int = 15,
    tracks: Sequence[str] = (),
    **options: Any,
) -> Drawing:
    """The sequenced tumors' alterations in `genes`, or in the `rows` that are most often mutant.

    Copy number is drawn where it is thresholded. The options are those of `mutation_counts`.
    """
    analysis = AnalysisQueries(con, "mutation_counts", options)
    counts = analysis.rows("mutation_counts", cohort)
    check_count("rows", rows, _MOST_GENES)
    if genes is None:
        genes = counts.sort("mutated", "gene", descending=[True, False])["gene"][:rows].to_list()
    else:
        genes = name_list("genes", genes)
    check_count("The number of genes", len(genes), _MOST_GENES)
    sequenced = analysis.rows("sample_values", cohort, ["state"], assay="mutation")
    samples = tumors_only(sequenced)["sample"].to_list()
    by_gene = [_fetch_gene(analysis, cohort, gene, samples) for gene in genes]
    names, genotypes, copies = (np.array(column) for column in zip(*by_gene, strict=True))

    # The most often altered gene is at the top, and each gene breaks the ties of those above it.
    is_altered = _is_altered(genotypes, copies)
    gene_order = np.argsort(-is_altered.sum(axis=1), kind="stable")
    tumor_order = np.lexsort([*genotypes[gene_order][::-1], *~is_altered[gene_order][::-1]])
    return partial(
        _draw_oncoprint,
        names[gene_order].tolist(),
        genotypes[gene_order][:, tumor_order],
        copies[gene_order][:, tumor_order],
        fetch_tracks(analysis, cohort, [samples[index] for index in tumor_order], tracks),
        f"Alterations in {cohort_label(analysis, cohort)}",
    )


def _fetch_gene(
    analysis: AnalysisQueries, cohort: str, gene: str, samples: list[str]
) -> tuple[str, list[int], list[float]]:
    """A gene's name, and each sample's genotype and thresholded copy number."""
    mutant = values_if_measured(analysis, cohort, "mutation", gene)
    copies = values_if_measured(analysis, cohort, "copy_number", gene)
    copies_by_sample = {}
    if copies is not None and analysis.assay_row(cohort, "copy_number:")["unit"] == "steps":
        copies_by_sample = dict(copies.select("sample", "value").rows())
    if mutant is None:
        name = analysis.find_gene(cohort, gene)
        genotypes = dict.fromkeys(samples, _WILD_TYPE)
    else:
        name = mutant["variable"][0].partition(":")[2]
        genotypes = dict.fromkeys(mutant["sample"], _WILD_TYPE)
        query = "FROM mutations WHERE cohort = ? AND gene = ? AND NOT is_silent"
        mutations = fetch(analysis.con, query, cohort, name)
        for genotype in reversed(range(len(_MUTATION_TYPES))):
            is_of_type = pl.col("effect").str.contains(f"(?i){_MUTATION_TYPES[genotype].pattern}")
            genotypes |= dict.fromkeys(mutations.filter(is_of_type)["sample"], genotype)
    return (
        name,
        [genotypes.get(sample, _NOT_SEQUENCED) for sample in samples],
        [copies_by_sample.get(sample, 0) for sample in samples],
    )


def _is_mutant(genotypes: np.ndarray) -> np.ndarray:
    return np.isin(genotypes, (_NOT_SEQUENCED, _WILD_TYPE), invert=True)


def _is_altered(genotypes: np.ndarray, copies: np.ndarray) -> np.ndarray:
    return np.asarray(_is_mutant(genotypes) | np.isin(copies, (_AMPLIFICATION, _DEEP_DELETION)))


def _draw_oncoprint(
    genes: list[str], genotypes: np.ndarray, copies: np.ndarray, tracks: list[Track], title: str
) -> Figure:
    """Draw the matrices `genotypes` and `copies`, of genes by tumors, under the tracks."""
    heights = [_ROW_INCHES for _ in tracks]
    heights.append(max(_ROW_INCHES * len(genes), legend_height(tracks)))
    figure = style.canvas(style.PAGE_WIDTH, sum(heights) + 1.1)
    figure.set_layout_engine("constrained", h_pad=0.02, hspace=0)
    legend_width = 1.01 if tracks else 0.01
    grid = figure.add_gridspec(
        len(heights), 2, height_ratios=heights, width_ratios=[6, legend_width]
    )
    axes = [figure.add_subplot(grid[row, 0]) for row in range(len(heights))]
    *strips, main = axes
    for strip, track in zip(strips, tracks, strict=True):
        draw_strip(strip, track.name, track.colours)
    draw_legend(figure.add_subplot(grid[:, 1]), tracks)
    _draw_cells(main, genotypes, copies)
    _draw_key(main, genotypes, copies)

    is_altered = _is_altered(genotypes, copies)
    n_sequenced = (genotypes != _NOT_SEQUENCED).sum(axis=1)
    shares = np.minimum(is_altered.sum(axis=1) / np.maximum(n_sequenced, 1), 1)
    style.name_rows(
        main, [f"{short(gene)}  {share:.0%}" for gene, share in zip(genes, shares, strict=True)]
    )
    style.heading(
        axes[0],
        title,
        f"{counted(genotypes.shape[1], 'sequenced tumor')}, of which "
        f"{is_altered.any(axis=0).mean():.0%} have one of these",
        width=380,
    )
    return figure


def _draw_cells(ax: Axes, genotypes: np.ndarray, copies: np.ndarray) -> None:
    """Give each cell the colour of its copy number, and a band across it for its mutation."""
    type_colours = [mutation_type.colour for mutation_type in _MUTATION_TYPES]
    colours = to_rgba_array([*type_colours, _WILD_TYPE_COLOUR, _NOT_SEQUENCED_COLOUR])
    ground = colours[np.where(genotypes == _NOT_SEQUENCED, _NOT_SEQUENCED, _WILD_TYPE)]
    ground[copies == _AMPLIFICATION] = to_rgba_array(palette.HIGH)
    ground[copies == _DEEP_DELETION] = to_rgba_array(palette.LOW)
    band = np.where(_is_mutant(genotypes)[..., None], colours[genotypes], ground)
    gap = np.ones_like(ground)
    stripes = np.stack([gap, *[ground] * 3, *[band] * 4, *[ground] * 3, gap], axis=1)
    n_genes, n_tumors = genotypes.shape
    ax.imshow(
        stripes.reshape(-1, *ground.shape[1:]),
        aspect="auto",
        interpolation="none",
        extent=(-0.5, n_tumors - 0.5, n_genes - 0.5, -0.5),
        gid="cells",
    )
    ax.set_xticks([])
    ax.spines[:].set_visible(False)


def _draw_key(ax: Axes, genotypes: np.ndarray, copies: np.ndarray) -> None:
    """Explain the colours that occur, under the cells."""
    key = {
        mutation_type.name: mutation_type.colour
        for genotype, mutation_type in enumerate(_MUTATION_TYPES)
        if genotype in genotypes
    }
    if _AMPLIFICATION in copies:
        key["Amplification"] = palette.HIGH
    if _DEEP_DELETION in copies:
        key["Deep deletion"] = palette.LOW
    if _NOT_SEQUENCED in genotypes:
        key["Not sequenced"] = _NOT_SEQUENCED_COLOUR
    patches = [Patch(fc=key[name], ec=palette.GREY, lw=0.3, label=name) for name in key]
    ax.legend(
        handles=patches, loc="upper center", bbox_to_anchor=(0.5, 0), ncols=7, handlelength=0.8
    )
