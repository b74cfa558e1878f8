"""GSEA's running score, and a dot plot of gene sets."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from ...design import rules
from ...errors import ComiError
from . import palette, style
from .query import Analysis, Connection, check_count, names, table_rows
from .words import capital, counted, decimal, short, stated

_FDR = 0.05
_TESTED_AGAINST = {
    "patients": "p allows for the variation among patients",
    "genes": "p is only against random genes",
}


def _with_ranking(con: Connection, ranking: Any, options: dict[str, Any]) -> dict[str, Any]:
    return options if ranking is None else options | {"ranking": table_rows(con, ranking)}


def _source(analysis: Analysis, cohort: str) -> str:
    """What ranked the genes."""
    if variable := analysis.options.get("variable"):
        return f"By correlation with {short(variable)}"
    is_grouped = {"group_by", "target", "control"} & analysis.options.keys()
    if {"ranking", "genes"} & analysis.options.keys() and not is_grouped:
        return "Of your own genes"
    grouped = Analysis(analysis.con, analysis.macro, {"group_by": "state"} | analysis.options)
    control, target = grouped.groups(cohort)
    return f"{capital(short(target))} against {short(control)}"


@style.styled
def gsea(
    con: Connection,
    cohort: str,
    gene_set: str,
    ranking: Any = None,
    *,
    ax: Axes | None = None,
    **options: Any,
) -> Figure:
    """One set's running score along a ranking, over a tick for each of its genes.

    The options are those of `gsea`, whose groups or `variable` rank the genes. Your own `ranking`
    is a query, or a frame, of gene and score.
    """
    analysis = Analysis(con, "gsea", _with_ranking(con, ranking, options))
    curve = analysis.rows("gsea_curve", cohort, gene_set_name=gene_set).sort("rank")
    tests = analysis.rows("gsea", cohort)
    running = curve["running_score"].to_numpy()
    peak, span = abs(running).argmax(), np.ptp(np.r_[0, running])
    colour, floor = palette.HIGH if running[peak] > 0 else palette.LOW, min(running.min(), 0)

    figure, ax = style.panel(ax, 3.9, 3.1)
    ax.axhline(0, color=palette.GREY, linewidth=0.6)
    ax.plot(curve["rank"], running, color=colour, gid="running")
    ax.vlines(peak + 1, 0, running[peak], palette.INK, ":", linewidth=0.6)
    hits = curve.filter("in_set")["rank"]
    ax.vlines(
        hits, floor - 0.2 * span, floor - 0.08 * span, palette.BLACK, linewidth=0.3, gid="hits"
    )
    scores, reach = curve["score"].to_numpy()[np.newaxis], curve["score"].abs().quantile(0.99)
    extent = (0.5, len(curve) + 0.5, floor - 0.28 * span, floor - 0.2 * span)
    limits = Normalize(-(reach or 1), reach or 1)
    ax.imshow(scores, palette.Z_SCORES, limits, aspect="auto", extent=extent)
    ax.set_xlim(-0.01 * len(curve), 1.01 * len(curve))
    ax.set_ylim(extent[2], floor + 1.05 * span)
    ax.set_yticks([tick for tick in ax.get_yticks() if floor - 1e-9 <= tick <= floor + 1.05 * span])
    ax.set(xlabel="Rank, from the highest score down", ylabel="Running enrichment score")

    notes = [f"{counted(len(hits), 'gene')}: not tested, by min_size or max_size"]
    for own in tests.filter(pl.col("gene_set").str.to_lowercase() == gene_set.lower()).to_dicts():
        gene_set, count = own["gene_set"], len(tests.filter(collection=own["collection"]))
        p = "p < 10⁻³⁰" if own["p_value"] <= 1e-30 else stated("p", own["p_value"])
        q = f"{stated('q', own['q_value'])} ({counted(count, 'set')})"
        notes = [
            f"NES {decimal(own['nes'])}; {p}; {q}",
            f"{len(own['leading_edge']):,} of {counted(own['size'], 'gene')} lead",
            f"{_source(analysis, cohort)}; {_TESTED_AGAINST[own['tested_against']]}",
        ]
    style.heading(ax, f"{short(gene_set, 70)} in {analysis.place(short(cohort))}", *notes)
    return figure


@style.styled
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
) -> Figure:
    """The `rows` sets with the smallest p: by the `method` 'gsea' or 'enrichment', with that
    macro's options. A list of `genes` goes to `enrichment`, and a `ranking` to `gsea`."""
    check_count("rows", rows, 100)
    method = rules.one_of("gsea", "enrichment").check(
        "method", method or ("gsea" if genes is None else "enrichment")
    )
    options |= {} if genes is None else {"genes": names("genes", genes)}
    analysis = Analysis(con, method, _with_ranking(con, ranking, options))
    tests = analysis.rows(method, cohort)
    if method == "gsea":
        label = "Normalised enrichment score"
        tests = tests.with_columns(x="nes", count=pl.col("leading_edge").list.len())
    else:
        label = "Overlap, over that by chance"
        tests = tests.with_columns(
            gene_set=pl.concat_str("gene_set", "direction", separator=": ", ignore_nulls=True)
        )
        tests = tests.with_columns(x=pl.col("overlap") / pl.col("expected"), count="overlap")
    top = (
        tests.filter(pl.col("count") > 0).sort("p_value", -pl.col("x").abs(), "gene_set").head(rows)
    )
    if top.is_empty():
        raise ComiError("No gene set has any of these genes.")
    top = top.sort("x", descending=True, maintain_order=True)

    figure, ax = style.panel(ax, style.PAGE, max(1.3 + 0.18 * len(top), 2.6))
    strength, most = -np.log10(top["q_value"].to_numpy()), top["count"].to_numpy().max()
    shades = Normalize(-np.log10(_FDR), max(strength.max(), 2))
    dots = ax.scatter(
        top["x"],
        range(len(top)),
        8 + 90 * top["count"].to_numpy() / most,
        strength,
        cmap=palette.STRENGTH,
        norm=shades,
        edgecolors=palette.INK,
        linewidths=0.4,
        gid="sets",
    )
    ax.axvline(method == "enrichment", color=palette.GREY, linewidth=0.6, linestyle="--", zorder=0)
    style.name_rows(ax, [style.fitted(name, 230, 6.5) for name in top["gene_set"]], size=6.5)
    ax.set_xlabel(label)
    ax.margins(x=0.1)
    key = figure.colorbar(dots, ax.inset_axes((1.05, 0.55, 0.04, 0.4)), extend="min")
    key.set_label("\N{MINUS SIGN}log₁₀ q")
    for count in sorted({max(most // 4, 1), most}):
        ax.scatter(
            [], [], 8 + 90 * count / most, "none", edgecolors=palette.INK, label=f"{count:,}"
        )
    ax.legend(loc="upper left", bbox_to_anchor=(1.02, 0.45), title="Genes", labelspacing=1)
    style.heading(
        ax,
        f"Gene sets in {analysis.place(short(cohort))}",
        f"The smallest p of {counted(len(tests), 'set')}; white is q of {_FDR} or more",
        f"{_source(analysis, cohort)}; {_TESTED_AGAINST[top['tested_against'][0]]}",
        width=200,
    )
    return figure
