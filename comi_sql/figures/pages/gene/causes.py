"""A gene's own mutations and copy number."""

import numpy as np

from ....errors import ComiError
from ....sqltext import constant
from ...plots.words import counted, decimal
from ..cohort.alterations import MUTANTS, copies_method, draw_alterations
from ..methods import adjustment
from ..parts import Panel
from ..question import Question
from .rows import is_gene, verdict

_FEW_TUMORS = 5


def alterations(panel: Panel, question: Question) -> None:
    gene, question, names = question.gene, question.amended(assay=None, universe=None), []
    if "mutation" in question.assays:
        panel.methods.append(MUTANTS)
        names += _mutations(panel, question)
    if "copy_number" in question.assays:
        source = question.source(
            "cis_scan", "copy_number", where=f"{is_gene(question)} AND r IS NOT NULL"
        )
        columns = "gene, feature, r, lower, upper, p_value, q_value, n, adjusted_for"
        for row in (
            panel.add(question.table("Against its copy number", columns, source, "feature"))
            .head(1)
            .to_dicts()
        ):
            (p, trust), way = verdict(row), "rises" if row["r"] > 0 else "falls"
            way = "does not clearly change" if trust == "none" else way
            panel.find(
                f"The RNA of {gene} {way} with its copy number "
                f"(correlation {decimal(row['r'])}{adjustment(row)}, {p}).",
                trust,
            )
            panel.methods.append(copies_method(row | {"cohort": question.cohort}))
            names.append(f"copy_number:{row['feature']}")
            if trust != "none":
                _add_amplified(panel, question, names[-1])
    if names:
        caption = f"{gene} by its own copy number and mutations."
        draw_alterations(panel, question, gene, names[-1], caption)


def _add_amplified(panel: Panel, question: Question, copies: str) -> None:
    points = question.rows("correlation_points", copies, f"expression:{question.gene}")
    x, y = points["x"].to_numpy(), points["y"].to_numpy()
    if question.analysis("sample_values").facts(question.cohort, copies)["unit"] == "steps":
        is_amplified, who = x >= 2, "amplified tumors"
    else:
        is_amplified, who = x >= np.quantile(x, 0.95), "tumors with most copies"
    if _FEW_TUMORS <= is_amplified.sum() <= len(x) - _FEW_TUMORS:
        ratio = 2 ** (np.median(y[is_amplified]) - np.median(y[~is_amplified]))
        if ratio >= 2:
            text = (
                f"In the {is_amplified.sum():,} {who}, its median is {ratio:,.0f} times the rest's."
            )
            panel.find(text, "described")


def _mutations(panel: Panel, question: Question) -> list[str]:
    """Returns the variable, if the gene has any."""
    gene, cohort = question.gene, question.cohort
    try:
        (name,) = question.amended(assay="mutation").analysis("cox_scan").genes(cohort, [gene])
    except ComiError:
        panel.find(f"No sequenced tumor has a mutation in {gene}.", "described", False)
        return []
    where = f"gene = {constant(name)}"
    source = question.source("mutation_counts", where=where)
    for _, mutated, sequenced, share in panel.add(
        question.table("Mutants", "gene, mutated, sequenced, share", source, "")
    ).rows():
        panel.find(
            f"{gene} is mutant in {mutated:,} of {counted(sequenced, 'sequenced tumor')}.",
            "described",
            (share or 0) >= 0.05,
        )
    source = f"{question.source('mutations', where=f'{where} AND NOT is_silent')}\nGROUP BY ALL"
    columns, note = (
        "protein_change, effect, count(DISTINCT sample) AS samples",
        "In all of the cohort's samples.",
    )
    panel.add(
        question.table(
            "Its mutations", columns, source, "samples DESC, protein_change, effect", note
        )
    )
    return [f"mutation:{name}"]
