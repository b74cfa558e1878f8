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
    independent_cohorts,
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
    plain = hits.filter(~pl.col("gene").is_in(list(explained)))
    leading = coding_first(question, plain if len(plain) else hits)
    worse, better = (leading.filter(side * pl.col("beta") > 0)["gene"].head(3) for side in (1, -1))
    sides = (("Worse", worse), ("Better", better))
    named = " ".join(f"{word} when high: {', '.join(some)}." for word, some in sides if len(some))
    count = f"{len(hits):,} of {among} {'goes' if len(hits) == 1 else 'go'}"
    panel.find(f"{count} with {endpoint}. {named}", "corrected")
    add_mirrors(panel, [*worse, *better], explained)
    if 0 < len(plain) < len(hits):
        mirrors = [gene for gene in hits["gene"] if gene in explained]
        causes = series((explained[gene] for gene in mirrors), 2)
        panel.paragraphs.append(f"Among the others, {series(mirrors, 3)} may only mirror {causes}.")
    if question.is_full:
        draw_survival(panel, question, leading["gene"][0])
        _add_replication(panel, question)


def _add_replication(panel: Panel, question: Question) -> None:
    others = independent_cohorts(question)
    if not (tests := [other.cohort for other in others if other.endpoint == question.endpoint]):
        return
    columns = (
        "gene, hazard_ratio, test_hazard_ratio, test_hr_lower, test_hr_upper, test_q_value, "
        "status, tested_in"
    )
    try:
        source, note = question.source("replication", tests), "Hazard ratios are per SD."
        table = question.table("The hits elsewhere", columns, source, "test_p_value, gene", note)
    except ComiError as error:
        panel.paragraphs.append(f"The hits were not tested in the other cohorts. {error}")
        return
    tested = panel.add(table).drop_nulls("test_q_value")
    if tested.is_empty():
        panel.find(f"None of them could be tested in {series(tests)}.", "absent")
        return
    panel.methods.append(
        f"The hits of {question.cohort} were tested for the same direction in {series(tests, 40)}."
    )
    if set(tested["tested_in"]) - set(tests):
        panel.methods.append(POOLING)
    again = tested.filter(status="replicated")
    for (where,), found in again.group_by("tested_in", maintain_order=True):
        count = f"{len(found):,} of them {'does' if len(found) == 1 else 'do'} so"
        where = where if where in tests else f"{series(where.split(', '))} together"
        panel.find(f"{count} in {where} too: {series(found['gene'], 3)}.", "replicated")
    if again.is_empty():
        places = tested["tested_in"].str.split(", ").explode().sort()
        text = f"None of them holds in {series(places)}, where {len(tested):,} could be tested."
        panel.find(text, "none")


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
            question.source("signature_validation"),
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
        "validated" if c["lower"] > 0.5 else "none",
        is_main=c["lower"] > 0.5,
    )
    panel.methods.append(
        "A risk score was fitted by lasso Cox regression [lasso], and assessed by nested "
        "cross-validation."
    )
