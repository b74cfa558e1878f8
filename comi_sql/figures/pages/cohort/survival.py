"""Every gene against survival, the test of those hits in other cohorts, and a risk signature."""

import polars as pl

from ....errors import ComiError
from ...words import counted, decimal, estimate, series, stated
from ..context import PageContext
from ..methods import POOLING
from ..parts import FDR, Panel
from ..pictures import add_figure
from ..shared import (
    FEW_EVENTS,
    add_kaplan_meier,
    add_mirror_caveats,
    coding_first,
    describe_survival,
    independent_cohorts,
    leading_genes,
    require_follow_up,
)
from ..tables import add_table
from .modes import explained_modes


def prognostic_genes(panel: Panel, context: PageContext) -> None:
    if context.is_experiment and not context.cohort_row["endpoints"]:
        return
    require_follow_up(context)
    fits = context.rows("cox_scan").drop_nulls("p_value").sort("p_value", "gene")
    if fits.is_empty():
        raise ComiError("there are too few events for any gene to be tested")
    most_complete = fits.sort("n", "gene").row(-1, named=True)
    endpoint = describe_survival(panel, context, most_complete)
    add_table(
        panel,
        context,
        "Survival by gene",
        columns="gene, hazard_ratio, hr_lower, hr_upper, p_value, q_value",
        source=context.source("cox_scan", where="p_value IS NOT NULL"),
        order="p_value, gene",
        note=f"Hazard ratios are per {fits['per'][0]}. Above 1, high values are worse.",
        role=f"survival:{endpoint}",
    )
    add_figure(panel, context, "forest", "cox_scan", "The hazard ratios with the smallest p.")
    hits = fits.filter(pl.col("q_value") < FDR)
    tested = counted(len(fits), "gene")
    if hits.is_empty():
        best = fits.row(0, named=True)
        panel.add_finding(f"None of {tested} clearly goes with {endpoint}.", "none")
        panel.paragraphs.append(
            f"The smallest p is {best['gene']}'s ({stated('p', best['p_value'])}). p is under "
            f"{FDR} for {(fits['p_value'] < FDR).sum():,} genes, where chance gives about "
            f"{FDR * len(fits):,.0f}."
        )
        return

    explained = explained_modes(context)
    unexplained = hits.filter(~pl.col("gene").is_in(list(explained)))
    leading = coding_first(context, unexplained if len(unexplained) else hits)
    worse, better = leading_genes(leading, "beta")
    text = f"{len(hits):,} of {tested} {'goes' if len(hits) == 1 else 'go'} with {endpoint}."
    if worse:
        text += f" Worse when high: {', '.join(worse)}."
    if better:
        text += f" Better when high: {', '.join(better)}."
    panel.add_finding(text, "corrected")
    add_mirror_caveats(panel, worse + better, explained)
    if 0 < len(unexplained) < len(hits):
        mirrors = [gene for gene in hits["gene"] if gene in explained]
        causes = series((explained[gene] for gene in mirrors), 2)
        panel.paragraphs.append(f"Among the others, {series(mirrors, 3)} may only mirror {causes}.")
    if context.is_detailed:
        add_kaplan_meier(panel, context, leading["gene"][0])
        _add_replication(panel, context)


def _add_replication(panel: Panel, context: PageContext) -> None:
    """Test the hits in the independent cohorts that have the same disease and endpoint."""
    others = independent_cohorts(context)
    test_cohorts = [other.cohort for other in others if other.endpoint == context.endpoint]
    if not test_cohorts:
        return
    try:
        hits = add_table(
            panel,
            context,
            "The hits elsewhere",
            columns="gene, hazard_ratio, test_hazard_ratio, test_hr_lower, test_hr_upper, "
            "test_q_value, status, tested_in",
            source=context.source("replication", test_cohorts),
            order="test_p_value, gene",
            note="Hazard ratios are per SD.",
        )
    except ComiError as error:
        panel.paragraphs.append(f"The hits were not tested in the other cohorts. {error}")
        return
    tested = hits.drop_nulls("test_q_value")
    if tested.is_empty():
        panel.add_finding(f"None of them could be tested in {series(test_cohorts)}.", "absent")
        return
    panel.methods.append(
        f"The hits of {context.cohort} were tested for the same direction in "
        f"{series(test_cohorts, 40)}."
    )
    if set(tested["tested_in"]) - set(test_cohorts):  # Some gene was tested in several together.
        panel.methods.append(POOLING)
    replicated = tested.filter(status="replicated")
    for (tested_in,), genes in replicated.group_by("tested_in", maintain_order=True):
        count = f"{len(genes):,} of them {'does' if len(genes) == 1 else 'do'} so"
        if tested_in not in test_cohorts:
            tested_in = f"{series(tested_in.split(', '))} together"
        panel.add_finding(f"{count} in {tested_in} too: {series(genes['gene'], 3)}.", "replicated")
    if replicated.is_empty():
        cohorts = tested["tested_in"].str.split(", ").explode().sort()
        text = f"None of them holds in {series(cohorts)}, where {len(tested):,} could be tested."
        panel.add_finding(text, "none")


def risk_signature(panel: Panel, context: PageContext) -> None:
    if not context.endpoint or not context.is_detailed:
        return
    if (context.rows("cox_scan")["events"].drop_nulls() < FEW_EVENTS).all():
        raise ComiError(f"that takes {FEW_EVENTS} events")
    context = context.without_settings("group_by", "target", "control", "split")
    measures = add_table(
        panel,
        context,
        "The signature in held-out patients",
        columns="measure, value, lower, upper, p_value, n",
        source=context.source("signature_validation"),
        order="measure",
        note="Genes and weights were chosen again without each fifth of the patients, who were "
        "then scored. signature_fit gives the signature of all patients.",
    )
    concordance, lower, upper = measures.filter(measure="concordance")[
        "value", "lower", "upper"
    ].row(0)
    if lower is None:
        raise ComiError("too few patients could be scored")
    beats_chance = lower > 0.5
    panel.add_finding(
        "A score of several genes puts two held-out patients in the right order with a chance of "
        f"{estimate(concordance, lower, upper)}, where guessing gives {decimal(0.5)}.",
        "validated" if beats_chance else "none",
        is_main=beats_chance,
    )
    panel.methods.append(
        "A risk score was fitted by lasso Cox regression [lasso], and assessed by nested "
        "cross-validation."
    )
