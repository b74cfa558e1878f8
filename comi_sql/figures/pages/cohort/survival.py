"""Every gene against survival, the test of those hits elsewhere, and a signature."""

import polars as pl

from ....errors import ComiError
from ...plots.words import counted, decimal, estimate, series, stated
from ..methods import POOLING
from ..parts import FDR, Panel
from ..question import Question
from ..shared import (
    FEW_EVENTS,
    add_mirrors,
    coding_first,
    describe_survival,
    draw_survival,
    need_survival,
)
from .modes import confounded


def genes(panel: Panel, question: Question) -> None:
    if question.is_experiment and not question.facts["endpoints"]:
        return
    need_survival(question)
    fits = question.rows("cox_scan").drop_nulls("p_value").sort("p_value", "gene")
    if fits.is_empty():
        raise ComiError("there are too few events for any gene to be tested")
    endpoint = describe_survival(panel, question, fits.sort("n", "gene").row(-1, named=True))
    panel.add(
        question.table(
            "Survival by gene",
            "gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value",
            question.source("cox_scan", where="p_value IS NOT NULL"),
            "p_value, gene",
            f"Hazard ratios are per {fits['per'][0]}. Above 1, high values are worse.",
            role=f"survival:{endpoint}",
        )
    )
    question.draw(panel, "forest", "cox_scan", "The hazard ratios with the smallest p.")
    hits, among = fits.filter(pl.col("q_value") < FDR), counted(len(fits), "gene")
    if hits.is_empty():
        best = fits.row(0, named=True)
        panel.find(f"None of {among} clearly goes with {endpoint}.", "none")
        panel.paragraphs.append(
            f"The smallest p is {best['gene']}'s ({stated('p', best['p_value'])}). p is under "
            f"{FDR} for {(fits['p_value'] < FDR).sum():,} genes, where chance gives about "
            f"{FDR * len(fits):,.0f}."
        )
        return
    explained = confounded(question)
    plain = coding_first(question, hits.filter(~pl.col("gene").is_in(list(explained))))
    count = f"{len(hits):,} of {among} {'goes' if len(hits) == 1 else 'go'}"
    panel.find(f"{count} with {endpoint}. {_sides(plain if len(plain) else hits)}", "corrected")
    add_mirrors(panel, hits["gene"], explained)
    if question.is_full:
        for gene in plain["gene"].head(1):
            draw_survival(panel, question, gene)
        _add_replication(panel, question)


def _sides(hits: pl.DataFrame) -> str:
    sides = (("Worse", pl.col("hazard_ratio") > 1), ("Better", pl.col("hazard_ratio") < 1))
    named = ((word, hits.filter(side)["gene"].head(3)) for word, side in sides)
    return " ".join(f"{word} when high: {', '.join(own)}." for word, own in named if len(own))


def _add_replication(panel: Panel, question: Question) -> None:
    others = [question.of(name) for name in question.cohorts if name != question.cohort]
    if not (tests := [own.cohort for own in others if own.endpoint == question.endpoint]):
        return
    columns = (
        "gene, hazard_ratio, test_hazard_ratio, test_hr_lower, test_hr_upper, test_q_value, status"
    )
    try:
        source, note = question.source("replication", tests), "Hazard ratios are per SD."
        table = question.table("The hits elsewhere", columns, source, "test_p_value, gene", note)
    except ComiError as error:
        panel.paragraphs.append(f"The hits were not tested in the other cohorts. {error}")
        return
    hits, where = panel.add(table), series(tests) + " together" * (len(tests) > 1)
    panel.methods += ["Hits were tested for the same direction in the other cohorts.", POOLING]
    if len(again := hits.filter(status="replicated")["gene"]):
        panel.find(
            f"{len(again):,} of them do so in {where} too: {series(again, 3)}.", "replicated"
        )
    else:
        tested = hits["test_q_value"].count()
        panel.find(f"None of them holds in {where}, where {tested:,} could be tested.", "none")


def signature(panel: Panel, question: Question) -> None:
    if not question.endpoint or not question.is_full:
        return
    if (question.rows("cox_scan")["events"].drop_nulls() < FEW_EVENTS).all():
        raise ComiError(f"that takes {FEW_EVENTS} events")
    question = question.amended(group_by=None, target=None, control=None, split=None)
    measures = panel.add(
        question.table(
            "The signature in held-out patients",
            "measure, value, lower, upper, p_value, n",
            question.source("signature_validation", method="lasso"),
            "measure",
            "Genes and weights were chosen again without each fifth of the patients, who were then "
            "scored. signature_fit gives the signature of all patients.",
        )
    )
    c = measures.filter(measure="concordance").row(0, named=True)
    if c["lower"] is None:
        raise ComiError("too few patients could be scored")
    panel.find(
        "A score of several genes puts two held-out patients in the right order with a chance of "
        f"{estimate(c['value'], c['lower'], c['upper'])}, where guessing gives {decimal(0.5)}.",
        "described" if c["lower"] > 0.5 else "none",
        False,
    )
    panel.methods.append(
        "A risk score was fitted by lasso Cox regression [lasso], and assessed by nested "
        "cross-validation."
    )
