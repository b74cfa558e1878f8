"""GSEA's running score, and a dot plot of gene sets."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ...design import rules
from ...errors import ComiError
from ..query import Connection, table_rows
from ..words import capital, counted, decimal, short, stated
from . import palette, style
from .analysis import AnalysisQueries
from .checks import check_count, name_list
from .kinds import Drawing, figure_kind, one, several
from .labels import cohort_label, group_names

_FDR = 0.05
_TESTED_AGAINST = {
    "patients": "p allows for the variation among patients",
    "genes": "p is only against random genes",
}


def _with_ranking(con: Connection, ranking: Any, options: dict[str, Any]) -> dict[str, Any]:
    return options if ranking is None else options | {"ranking": table_rows(con, ranking)}


def _ranking_note(analysis: AnalysisQueries, cohort: str, tested_against: str) -> str:
    """What ranked the genes, and against which null the sets were tested."""
    given = analysis.options.keys()
    if variable := analysis.options.get("variable"):
        ranking = f"By correlation with {short(variable)}"
    elif {"ranking", "genes"} & given and not {"group_by", "target", "control"} & given:
        ranking = "Of your own genes"
    else:
        grouped = AnalysisQueries(
            analysis.con, analysis.macro, {"group_by": "state"} | analysis.options
        )
        control, target = group_names(grouped, cohort)
        ranking = f"{capital(short(target))} against {short(control)}"
    return f"{ranking}; {_TESTED_AGAINST[tested_against]}"


@figure_kind(cohort=one("cohort"), gene_set=one("gene_set"), option_types={"ranking": "VARCHAR"})
def gsea(
    con: Connection,
    cohort: str,
    gene_set: str,
    ranking: Any = None,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """One set's running score along a ranking, over a tick for each of its genes.

    The options are those of `gsea`, whose groups or `variable` rank the genes. Your own `ranking`
    is a query, or a frame, of gene and score.
    """
    analysis = AnalysisQueries(con, "gsea", _with_ranking(con, ranking, options))
    curve = analysis.rows("gsea_curve", cohort, gene_set_name=gene_set).sort("rank")
    tests = analysis.rows("gsea", cohort)
    matching = tests.filter(pl.col("gene_set").str.to_lowercase() == gene_set.lower())
    if matching.is_empty():
        n_members = len(curve.filter("in_set"))
        notes = [f"{counted(n_members, 'gene')}: not tested, by min_size or max_size"]
    else:
        test = matching.row(-1, named=True)
        gene_set = test["gene_set"]
        n_sets = len(tests.filter(collection=test["collection"]))
        p = "p < 10⁻³⁰" if test["p_value"] <= 1e-30 else stated("p", test["p_value"])
        q = f"{stated('q', test['q_value'])} ({counted(n_sets, 'set')})"
        notes = [
            f"NES {decimal(test['nes'])}; {p}; {q}",
            f"{len(test['leading_edge']):,} of {counted(test['size'], 'gene')} lead",
            _ranking_note(analysis, cohort, test["tested_against"]),
        ]
    title = f"{short(gene_set, 70)} in {cohort_label(analysis, cohort)}"
    return partial(_draw_running_score, curve, title, notes, ax)


def _draw_running_score(
    curve: pl.DataFrame, title: str, notes: list[str], ax: Axes | None
) -> Figure:
    """Draw rows of `gsea_curve`: the score, then the set's genes, then the ranking as colours."""
    running = curve["running_score"].to_numpy()
    peak = abs(running).argmax()
    span = np.ptp(np.r_[0, running])
    bottom = min(running.min(), 0)
    top = bottom + 1.05 * span

    figure, ax = style.panel(ax, 3.9, 3.1)
    ax.axhline(0, color=palette.GREY, linewidth=0.6)
    colour = palette.HIGH if running[peak] > 0 else palette.LOW
    ax.plot(curve["rank"], running, color=colour, gid="running")
    ax.vlines(peak + 1, 0, running[peak], palette.INK, ":", linewidth=0.6)
    members = curve.filter("in_set")["rank"]
    ax.vlines(
        members, bottom - 0.2 * span, bottom - 0.08 * span, palette.BLACK, linewidth=0.3, gid="hits"
    )
    colour_limit = curve["score"].abs().quantile(0.99) or 1
    ax.imshow(
        curve["score"].to_numpy()[np.newaxis],
        palette.Z_SCORES,
        Normalize(-colour_limit, colour_limit),
        aspect="auto",
        extent=(0.5, len(curve) + 0.5, bottom - 0.28 * span, bottom - 0.2 * span),
    )
    ax.set_xlim(-0.01 * len(curve), 1.01 * len(curve))
    ax.set_ylim(bottom - 0.28 * span, top)
    ax.set_yticks([tick for tick in ax.get_yticks() if bottom - 1e-9 <= tick <= top])
    ax.set(xlabel="Rank, from the highest score down", ylabel="Running enrichment score")
    style.heading(ax, title, *notes)
    return figure


@figure_kind(cohort=one("cohort"), gene=several("genes"), option_types={"ranking": "VARCHAR"})
def set_dots(
    con: Connection,
    cohort: str,
    genes: Sequence[str] | None = None,
    *,
    ranking: Any = None,
    method: str | None = None,
    rows: int = 15,
    ax: Axes | None = None,
    **options: Any,
) -> Drawing:
    """The `rows` sets with the smallest p: by the `method` 'gsea' or 'enrichment', with that
    macro's options. A list of `genes` goes to `enrichment`, and a `ranking` to `gsea`."""
    check_count("rows", rows, 100)
    method = method or ("gsea" if genes is None else "enrichment")
    method = rules.one_of("gsea", "enrichment").check("method", method)
    if genes is not None:
        options["genes"] = name_list("genes", genes)
    analysis = AnalysisQueries(con, method, _with_ranking(con, ranking, options))
    tests = analysis.rows(method, cohort)
    if method == "gsea":
        x_label = "Normalised enrichment score"
        x_by_chance = 0
        tests = tests.with_columns(x="nes", count=pl.col("leading_edge").list.len())
    else:
        x_label = "Overlap, over that by chance"
        x_by_chance = 1
        tests = tests.with_columns(
            gene_set=pl.concat_str("gene_set", "direction", separator=": ", ignore_nulls=True),
            x=pl.col("overlap") / pl.col("expected"),
            count="overlap",
        )
    top = tests.filter(pl.col("count") > 0).sort("p_value", -pl.col("x").abs(), "gene_set")
    if top.is_empty():
        raise ComiError("No gene set has any of these genes.")
    top = top.head(rows).sort("x", descending=True, maintain_order=True)
    title = f"Gene sets in {cohort_label(analysis, cohort)}"
    notes = [
        f"The smallest p of {counted(len(tests), 'set')}; white is q of {_FDR} or more",
        _ranking_note(analysis, cohort, top["tested_against"][0]),
    ]
    return partial(_draw_set_dots, top, x_label, x_by_chance, title, notes, ax)


def _draw_set_dots(
    sets: pl.DataFrame,
    x_label: str,
    x_by_chance: float,
    title: str,
    notes: list[str],
    ax: Axes | None,
) -> Figure:
    """Draw a dot for each set at its `x`, sized by its `count` of genes and coloured by its q."""
    figure, ax = style.panel(ax, style.PAGE_WIDTH, max(1.3 + 0.18 * len(sets), 2.6))
    minus_log_q = -np.log10(sets["q_value"].to_numpy())
    counts = sets["count"].to_numpy()
    largest = counts.max()
    dots = ax.scatter(
        sets["x"],
        range(len(sets)),
        8 + 90 * counts / largest,
        minus_log_q,
        cmap=palette.STRENGTH,
        norm=Normalize(-np.log10(_FDR), max(minus_log_q.max(), 2)),
        edgecolors=palette.INK,
        linewidths=0.4,
        gid="sets",
    )
    ax.axvline(x_by_chance, color=palette.GREY, linewidth=0.6, linestyle="--", zorder=0)
    style.name_rows(ax, [style.cut_to_width(name, 230, 6.5) for name in sets["gene_set"]], size=6.5)
    ax.set_xlabel(x_label)
    ax.margins(x=0.1)
    bar = figure.colorbar(dots, ax.inset_axes((1.05, 0.55, 0.04, 0.4)), extend="min")
    bar.set_label("\N{MINUS SIGN}log₁₀ q")
    for count in sorted({max(largest // 4, 1), largest}):
        size = 8 + 90 * count / largest
        ax.scatter([], [], size, "none", edgecolors=palette.INK, label=f"{count:,}")
    ax.legend(loc="upper left", bbox_to_anchor=(1.02, 0.45), title="Genes", labelspacing=1)
    style.heading(ax, title, *notes, width=200)
    return figure
