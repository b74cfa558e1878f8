"""Bimodal genes, and whether their modes differ in survival."""

import polars as pl

from ..plots.bimodality import clearest, density, first_genes
from ..plots.survival import draw_kaplan_meier
from ..plots.words import counted
from .parts import Section, picture
from .results import Results, series
from .verdicts import FDR, judge, ranked, survival_caption

_TOPIC = "Bimodal genes"


def describe(results: Results) -> Section:
    section, noun = Section(_TOPIC), results.noun
    count = results.cohort["patients" if results.is_experiment else "tumors"]
    least = results.analysis("bimodality").setting("min_sample_size")
    if count < least:
        return section.lack(
            _TOPIC, f"Not screened: that takes {least} {noun}s, and the cohort has {count}."
        )
    genes = clearest(results.rows("bimodal_genes"))
    if genes.is_empty():
        section.find(_TOPIC, f"No gene is bimodal in the {noun}s.", False)
        return section

    _conclude(section, genes)
    section.tables.append(
        results.table(
            "Confirmed bimodal genes",
            "bimodal_genes",
            # results.duckdb has a column for each mode where the views have a list.
            "gene, use_log, bimodality_index, COLUMNS('mode_sizes|mode_means'), n_set_aside, "
            "explained_by",
            "n_set_aside > n / 10, bimodality_index DESC, gene, use_log",
            note="One row for each scale that confirms a gene: 'none' is linear, and 'log2p1' "
            "is the log scale. Setting samples aside inflates the index, so genes that lose over "
            "a tenth of them come last.",
        )
    )
    has_survival = results.endpoint and len(results.rows("bimodal_survival")) > 0
    tests = _test_modes(section, results) if has_survival else pl.DataFrame()
    if tests.is_empty() or results.depth.is_full:
        for row in first_genes(genes, results.depth.genes if tests.is_empty() else 1):
            _add_density(section, results, row["gene"], row["use_log"], "both")
    if tests.is_empty():
        return section

    analysis = results.analysis("bimodal_survival")
    for test in first_genes(tests, results.depth.genes):
        gene, scale = test["gene"], test["use_log"]
        _add_density(section, results, gene, scale, "before")
        section.pictures.append(
            picture(
                draw_kaplan_meier(analysis, tests, gene, scale),
                survival_caption(test, f"the modes of {gene}"),
                *("kaplan-meier", "split=mode", f"scale={scale}"),
                cohort=results.name,
                gene=gene,
            )
        )
    return section


def _conclude(section: Section, genes: pl.DataFrame) -> None:
    count = genes["gene"].n_unique()
    text = f"{counted(count, 'gene')} {'is' if count == 1 else 'are'} bimodal"
    explained = genes.drop_nulls("explained_by")
    others = genes.join(explained, "gene", "anti", maintain_order="left")["gene"]
    examples = series(others.unique(maintain_order=True).head(3))
    text += f", such as {examples}." if examples else "."
    if len(explained):
        columns = explained.group_by("explained_by").agg(pl.col("gene").n_unique())
        columns = columns.sort("gene", "explained_by", descending=[True, False])
        follow = series(f"{name} ({number:,})" for name, number in columns.rows())
        text += f" In {explained['gene'].n_unique():,}, the modes follow a known column: {follow}."
        section.caveats.append(
            f"Modes that follow {series(columns['explained_by'])} may tell nothing that "
            "the clinical data do not. See explained_by."
        )
    section.find(_TOPIC, text, True)


def _test_modes(section: Section, results: Results) -> pl.DataFrame:
    tests = results.rows("bimodal_survival")
    judge(section, "Survival by mode", tests, "prognostic by mode")
    section.tables.append(
        results.table(
            "Survival by mode",
            "bimodal_survival",
            "gene, use_log, p_value, q_value, hazard_ratio, explained_by, "
            "COLUMNS('mode_sizes|median_months'), n_set_aside, p_all_samples, few_events",
            "p_value, gene, use_log",
            note="The hazard ratio is the highest mode's against the lowest's. p_all_samples "
            "gives every set-aside tumor to its nearest mode. A median of n/a was not reached.",
        )
    )
    found = ranked(tests).filter(pl.col("q_value") < FDR)
    if len(weak := found.filter(pl.col("p_all_samples") >= FDR)):
        section.caveats.append(
            f"The survival difference between the modes of {series(weak['gene'])} is lost when no "
            "tumor is set aside."
        )
    return ranked(tests)


def _add_density(section: Section, results: Results, gene: str, scale: str, stage: str) -> None:
    when = ", before and after stratification" if stage == "both" else ""
    section.pictures.append(
        picture(
            density(results.con, results.name, gene, scale=scale, stage=stage),
            f"The density of {gene} in the {results.noun}s{when}. Each dot is one of them.",
            *("density", f"scale={scale}", f"stage={stage}"),
            cohort=results.name,
            gene=gene,
        )
    )
