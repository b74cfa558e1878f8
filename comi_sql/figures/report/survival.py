"""Every gene against survival."""

import polars as pl

from ..plots.cox import draw_forest
from ..plots.query import endpoint_name
from ..plots.survival import draw_kaplan_meier
from ..plots.words import counted
from .parts import Section, picture
from .results import Results, series
from .verdicts import judge, ranked, survival_caption

_TOPIC = "Survival"
_FEW_EVENTS = 20


def describe(results: Results) -> Section:
    section, endpoints = Section(_TOPIC), results.cohort["endpoints"]
    if not endpoints:
        return section.lack(_TOPIC, "There is no survival data, so no prognosis was tested.")
    if not (endpoint := results.endpoint):
        return section.lack(
            _TOPIC,
            "There is no overall survival, which is what this report tests. For "
            f"{series(endpoints)}, give the SQL macros an endpoint.",
        )
    follow_up = results.rows("survival").filter(endpoint=endpoint)
    deaths, noun = int(follow_up["event"].sum()), "death" if endpoint == "OS" else "event"
    known = f"{counted(len(follow_up), 'patient')} and {counted(deaths, noun)}"
    if len(follow_up) < 2 or not deaths:
        return section.lack(_TOPIC, f"With {known}, no prognosis could be tested.")

    section.paragraphs.append(f"{endpoint_name(endpoint)} is known for {known}.")
    if deaths < _FEW_EVENTS:
        section.caveats.append(f"Every survival result rests on {counted(deaths, noun)}.")
    section.caveats.append(
        "No survival test is adjusted for age, stage or subtype, which a gene may only mirror. "
        "cox_scan and bimodal_survival take adjust_for."
    )
    _add_cox(section, results)
    _add_splits(section, results)
    return section


def _add_cox(section: Section, results: Results) -> None:
    scan = results.rows("cox_scan")
    judge(section, "Survival by expression", scan, "prognostic in a Cox model")
    if skipped := len(scan.filter(pl.col("status") == "not_expressed")):
        section.paragraphs.append(
            f"The scans skip {counted(skipped, 'gene')} that few {results.noun}s express."
        )
    if not scan["p_value"].count():
        return
    caption = "Hazard ratios of the genes with the smallest p, with 95% intervals."
    figure = draw_forest(results.analysis("cox_scan"), scan)
    section.pictures.append(picture(figure, caption, "forest", cohort=results.name))
    section.tables.append(
        results.table(
            "Cox models",
            "cox_scan",
            "gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value, n, events",
            "p_value, gene",
            where="p_value IS NOT NULL",
            note="Hazard ratios are per doubling of expression.",
        )
    )


def _add_splits(section: Section, results: Results) -> None:
    scan = results.rows("survival_scan")
    judge(section, "Survival by median split", scan, "prognostic when split at the median")
    if not scan["p_value"].count():
        return
    for test in ranked(scan).head(results.depth.genes).to_dicts():
        gene = test["gene"]
        figure = draw_kaplan_meier(results.analysis("survival_scan"), scan, gene)
        caption = survival_caption(test, f"{gene} above and up to its median")
        section.pictures.append(
            picture(figure, caption, "kaplan-meier", cohort=results.name, gene=gene)
        )
    section.tables.append(
        results.table(
            "Median splits",
            "survival_scan",
            "gene, worse, hazard_ratio, cutoff, chi2, p_value, q_value, n, events, few_events",
            "p_value, gene",
            where="p_value IS NOT NULL",
            note="worse is the side with more events than expected.",
        )
    )
