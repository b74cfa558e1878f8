"""What the panels of the report and of the gene page both need to know, or to say."""

import re
from contextlib import suppress
from typing import Any

import polars as pl

from ...design.column_names import is_technical_name
from ...design.groups import CONTROL
from ...errors import ComiError
from ..plots.query import Row
from ..plots.words import capital, counted, series
from .methods import GSEA, TESTS, adjustment, cox_sentence
from .parts import FDR, Panel
from .question import Question, Sql

_FEW_SAMPLES, FEW_EVENTS = 10, 20
_GROUPS = ("group_by", "target", "control")


def with_groups(question: Question) -> Question:
    """An experiment that names none is compared by its one column that has a control."""
    if any(name in question.settings for name in _GROUPS):
        return question
    if not question.is_experiment:
        if not question.facts["normals"] or not question.facts["tumors"]:
            missing = "normal samples" if question.facts["tumors"] else "tumors"
            raise ComiError(f"there are no {missing} to compare with")
        return question
    found, columns = (
        [],
        [c for c in question.columns if "state" not in c and not is_technical_name(c)],
    )
    for name in columns[:50]:
        with suppress(ComiError):  # Covariates and pairs have no say in what the groups are.
            own = question.amended(group_by=name, adjust_for=[], paired=None, split=None)
            control = own.analysis("compared_samples").groups(question.cohort)[0][len(name) + 1 :]
            found += [name] * bool(CONTROL.fullmatch(control) or control == "false")
    if len(found) != 1:
        raise ComiError(
            "it is not clear which groups to compare. Name them with the settings group_by and "
            f"target. The columns are: {series(columns, 20) or 'none'}."
        )
    return question.amended(group_by=found[0])


def describe_comparison(panel: Panel, question: Question, tests: pl.DataFrame) -> tuple[str, str]:
    """Add its methods and caveats, from rows of `differential_expression`. Returns the names of the
    control and of the target."""
    about, analysis = tests.row(0, named=True), question.analysis("differential_expression")
    plural = {"tumor": "tumors", "normal": "normals"}
    control, target = (plural.get(name, name) for name in analysis.groups(question.cohort))
    panel.methods.append(
        f"Expression in {target} was compared with that in {control} by {TESTS[about['test']]}"
        f"{', in pairs' * analysis.is_paired}{adjustment(about)}."
    )
    if "(low is up to" in about["comparison"]:
        split = question.settings.get("split", "median")
        cut = {"median": "its median", "quartile": "its outer quartiles"}.get(split, split)
        panel.methods.append(f"{capital(analysis.group_by)} was cut into low and high at {cut}.")
    sizes = tests.select("n_control", "n_target").max().row(0)
    for name, size in zip((control, target), sizes, strict=True):
        if size is not None and size < _FEW_SAMPLES and size < max(sizes) / 2:
            who = name if name in plural.values() else f"samples of {name}"
            panel.caveats.append(f"The comparison rests on only {size} {who}.")
    add_confounders(panel, "The groups", about)
    if about["n_dropped"]:
        panel.caveats.append(f"The comparison leaves out {counted(about['n_dropped'], 'sample')}.")
    return control, target


def add_confounders(panel: Panel, groups: str, about: Row) -> None:
    if about["confounded_by"]:
        columns = series((name.replace("_", " ") for name in about["confounded_by"].split(", ")), 3)
        panel.caveats.append(f"{groups} also differ in {columns}, which is not allowed for.")


def coding_first(question: Question, rows: pl.DataFrame) -> pl.DataFrame:
    """For the genes that a sentence names, since a reader knows those best."""
    source = question.source("genes", where="gene_type <> 'protein_coding'")
    others = question.small(f"SELECT gene FROM {source}")
    return rows.sort(pl.col("gene").is_in(others["gene"].implode()), maintain_order=True)


def add_mirrors(panel: Panel, genes: pl.Series, explained: dict[str, str]) -> None:
    """Those of the genes that a column explains."""
    mirrors = [gene for gene in genes.unique(maintain_order=True) if gene in explained]
    panel.caveats += [f"{gene} may only mirror {explained[gene]}." for gene in mirrors[:2]]
    panel.caveats += [f"So may {len(mirrors) - 2:,} more."] * (len(mirrors) > 2)


def need_survival(question: Question) -> None:
    if not (endpoints := question.facts["endpoints"]):
        raise ComiError("there is no follow-up")
    if not question.endpoint:
        raise ComiError(
            f"the follow-up is only for {series(endpoints)}. Choose with the setting endpoint."
        )


def describe_survival(panel: Panel, question: Question, fit: Row) -> str:
    """Add its methods and caveats, from a row of `cox_scan`. Returns the endpoint, in words."""
    analysis, noun = (
        question.analysis("cox_scan"),
        "death" if question.endpoint == "OS" else "event",
    )
    panel.methods.append(cox_sentence(question))
    if fit["events"] < FEW_EVENTS:
        panel.caveats.append(f"Survival rests on only {counted(fit['events'], noun)}.")
    if analysis.adjustment() == "unadjusted":
        panel.caveats.append("Survival is not adjusted for age, stage or anything else.")
    if fit["n_dropped"] > fit["n"] / 10:
        panel.caveats.append(f"Survival leaves out {fit['n_dropped']:,} patients who lack a value.")
    name = analysis.follow_up(question.cohort)
    return name if name.isupper() else name[0].lower() + name[1:]


def add_gene_sets(panel: Panel, question: Question, ranking: str, sides: tuple[str, str]) -> None:
    """GSEA on a query of gene and score. `sides` words the sets at its top and at its bottom."""
    if question.small("FROM gene_sets LIMIT 1").is_empty():
        raise ComiError("the study has no gene sets. comi-sql annotate adds some.")
    rows = Sql(f"ARRAY(SELECT t FROM ({ranking}) AS t)")
    sets = panel.add(
        question.table(
            "Gene sets",
            "gene_set, collection, size, nes, p_value, q_value",
            question.source("gsea", rows),
            "p_value, abs(nes) DESC, gene_set, collection",
            "These p are against random sets of genes, not against other patients, so they rank "
            "the sets rather than prove them.",
        )
    )
    found, parts = sets.filter(pl.col("q_value") < FDR), []
    for words, own in zip(sides, (pl.col("nes") > 0, pl.col("nes") < 0), strict=True):
        if names := [f"“{_set_name(name)}”" for name in found.filter(own)["gene_set"].head(2)]:
            parts.append(f"{words}: {series(names)}.")
    panel.find(
        " ".join(parts) or "No gene set stands out.", "described" if parts else "none", False
    )
    panel.methods.append(GSEA)
    if question.is_full:
        caption = "The gene sets with the smallest p."
        question.draw(panel, "set-dots", "gsea", caption, rows, ranking=ranking)


def _set_name(name: str) -> str:
    return re.sub("^HALLMARK_", "", name).replace("_", " ")


def draw_survival(panel: Panel, question: Question, gene: str) -> None:
    caption = f"Survival by {gene}, with 95% intervals. Ticks are censored patients."
    question.draw(panel, "kaplan-meier", "survival_summary", caption, gene, genes=[gene])


def draw_density(panel: Panel, question: Question, gene: str, **more: Any) -> None:
    caption = f"The values of {gene} in the {question.noun}s. Each dot is one of them."
    question.draw(panel, "density", "density", caption, gene, genes=[gene], **more, stage="before")
