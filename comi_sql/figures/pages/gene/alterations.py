"""A gene's mutations and copy number."""

import numpy as np

from ....errors import ComiError
from ....sqltext import constant
from ...words import counted, decimal, stated
from ..cohort.alterations import add_alterations
from ..context import PageContext
from ..methods import MUTANTS, adjustment, copy_number_sentence
from ..parts import Panel
from ..tables import add_table
from .rows import gene_filter, trust_of

_FEW_TUMORS = 5


def mutations_and_copy_number(panel: Panel, context: PageContext) -> None:
    context = context.without_settings("assay", "universe")
    has_mutations = "mutation" in context.assays and _add_mutations(panel, context)
    has_copy_number = "copy_number" in context.assays and _add_copy_number(panel, context)
    if has_mutations or has_copy_number:
        caption = f"{context.gene} by its own copy number and mutations."
        add_alterations(panel, context, context.gene, caption)


def _add_mutations(panel: Panel, context: PageContext) -> bool:
    """Add the gene's mutations, and return whether it has any."""
    gene = context.gene
    panel.methods.append(MUTANTS)
    try:
        mutations = context.with_settings(assay="mutation").analysis("cox_scan")
        where = f"gene = {constant(mutations.find_gene(context.cohort, gene))}"
    except ComiError:
        text = f"No sequenced tumor has a mutation in {gene}."
        panel.add_finding(text, "described", is_main=False)
        return False
    source = context.source("mutation_counts", where=where)
    counts = add_table(panel, context, "Mutants", "gene, mutated, sequenced, share", source)
    for _, mutated, sequenced, share in counts.rows():
        text = f"{gene} is mutant in {mutated:,} of {counted(sequenced, 'sequenced tumor')}."
        panel.add_finding(text, "described", is_main=(share or 0) >= 0.05)
    add_table(
        panel,
        context,
        "Its mutations",
        columns="protein_change, effect, count(DISTINCT sample) AS samples",
        source=f"{context.source('mutations', where=f'{where} AND NOT is_silent')}\nGROUP BY ALL",
        order="samples DESC, protein_change, effect",
        note="In all of the cohort's samples.",
    )
    return True


def _add_copy_number(panel: Panel, context: PageContext) -> bool:
    """Add the correlation of the gene's RNA and copy number, and return whether there is one."""
    where = f"{gene_filter(context)} AND r IS NOT NULL"
    tests = add_table(
        panel,
        context,
        "Against its copy number",
        columns="gene, feature, r, lower, upper, p_value, q_value, n, adjusted_for",
        source=context.source("cis_scan", "copy_number", where=where),
        order="feature",
    )
    if tests.is_empty():
        return False
    test = tests.row(0, named=True)
    trust = trust_of(test)
    if trust == "none":
        verb = "does not clearly change"
    elif test["r"] > 0:
        verb = "rises"
    else:
        verb = "falls"
    numbers = f"correlation {decimal(test['r'])}{adjustment(test)}, {stated('p', test['p_value'])}"
    panel.add_finding(f"The RNA of {context.gene} {verb} with its copy number ({numbers}).", trust)
    panel.methods.append(copy_number_sentence(context, test))
    if trust != "none":
        _add_amplified(panel, context, f"copy_number:{test['feature']}")
    return True


def _add_amplified(panel: Panel, context: PageContext, variable: str) -> None:
    """Say how much higher the gene's RNA is where it is amplified, if that is twofold or more."""
    points = context.rows("correlation_points", variable, f"expression:{context.gene}")
    copies = points["x"].to_numpy()
    log2_rna = points["y"].to_numpy()
    if context.analysis("sample_values").assay_row(context.cohort, variable)["unit"] == "steps":
        is_amplified = copies >= 2
        tumors = "amplified tumors"
    else:
        is_amplified = copies >= np.quantile(copies, 0.95)
        tumors = "tumors with most copies"
    n_amplified = is_amplified.sum()
    if _FEW_TUMORS <= n_amplified <= len(copies) - _FEW_TUMORS:
        ratio = 2 ** (np.median(log2_rna[is_amplified]) - np.median(log2_rna[~is_amplified]))
        if ratio >= 2:
            text = f"In the {n_amplified:,} {tumors}, its median is {ratio:,.0f} times the rest's."
            panel.add_finding(text, "described")
