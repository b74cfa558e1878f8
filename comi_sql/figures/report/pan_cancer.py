"""Bimodal genes across the cohorts."""

import polars as pl

from ..plots.pan_cancer import draw_bimodal_counts, draw_recurrence
from ..plots.words import counted, stated
from .parts import Section, picture
from .results import Results, series
from .verdicts import FDR

_TOPIC = "Recurrent bimodal genes"


def describe(results: Results) -> Section:
    section, counts = Section("Bimodal genes"), results.rows("bimodal_counts")
    if len(counts) < 2:
        return section.lack(_TOPIC, "Fewer than two cohorts have enough samples to be screened.")
    figure = draw_bimodal_counts(results.analysis("bimodal_counts"), counts)
    caption = "Each cohort's bimodal genes, and how many of them are prognostic."
    section.pictures.append(picture(figure, caption, "bimodal-counts"))
    columns = "cohort, tumors, screened, bimodal, prognostic_p05, prognostic_p01, prognostic_q05"
    section.tables.append(results.table("By cohort", "bimodal_counts", columns, "cohort"))

    genes = results.rows("bimodal_recurrence")
    recurrent = genes.filter("recurrent").sort("n_cohorts", "gene", descending=[True, False])
    if recurrent.is_empty():
        section.find(_TOPIC, "No gene is bimodal in more than one cohort.", False)
        return section
    text = f"Bimodal in two cohorts or more: {series(recurrent['gene'])}."
    figure = draw_recurrence(results.analysis("bimodal_recurrence"), genes)
    caption = "The genes that are bimodal in most cohorts."
    section.pictures.append(picture(figure, caption, "recurrence"))
    section.tables.append(
        results.table(
            _TOPIC,
            "bimodal_recurrence",
            "gene, chromosome, n_cohorts, n_screened, cohorts",
            "n_cohorts DESC, gene",
            where="recurrent",
        )
    )
    section.find(_TOPIC, text + _add_chromosomes(section, results), True)
    return section


def _add_chromosomes(section: Section, results: Results) -> str:
    tests = results.rows("chromosome_bias")
    if tests.is_empty():
        return ""
    columns = "chromosome, screened, recurrent, expected, p_value, q_value"
    section.tables.append(
        results.table("By chromosome", "chromosome_bias", columns, "p_value, chromosome")
    )
    crowded = tests.filter(pl.col("q_value") < FDR).sort("p_value", "chromosome")
    if crowded.is_empty():
        return " No chromosome has more of them than chance gives, after correction."
    places = series(
        f"{row['chromosome']} ({counted(row['recurrent'], 'gene')}, {stated('q', row['q_value'])})"
        for row in crowded.to_dicts()
    )
    sex = " Modes on Y are most likely the patients' sex." if "Y" in crowded["chromosome"] else ""
    return f" They crowd on chromosome {places}.{sex}"
