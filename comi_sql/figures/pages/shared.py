"""What the panels of the report and of the gene page both need to know, or to say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import polars as pl

from ...design.column_names import is_technical_name
from ...design.level_order import CONTROL
from ...errors import ComiError
from ..plots.query import Row
from ..plots.words import capital, counted, left_out, series, uncapitalised
from .methods import COX_P, GSEA, TESTS, adjustment, cox_sentence, curves_sentence, guard_sentences
from .parts import FDR, Panel
from .question import Question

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
        f"In {question.cohort}, expression in {target} was compared with that in {control} by "
        f"{TESTS[about['test']]}{', in pairs' * analysis.is_paired}{adjustment(about)}."
    )
    panel.methods += guard_sentences(tests)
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


def add_mirrors(panel: Panel, named: Iterable[str], explained: dict[str, str]) -> None:
    """Those of the genes that a finding names which a column explains."""
    mirrors = [gene for gene in named if gene in explained]
    panel.caveats += [f"{gene} may only mirror {explained[gene]}." for gene in mirrors]


def independent_cohorts(question: Question) -> list[Question]:
    """The page's other cohorts of the same disease, less any that share a sample with this one."""

    def public_ids(each: Question) -> set[str]:
        ids = each.small(f"SELECT sample FROM {each.source('samples')}")["sample"].str.head(15)
        return {name for name in ids if name.startswith(("TCGA-", "GSM"))}

    return [
        other for other in question.same_disease if not public_ids(other) & public_ids(question)
    ]


def need_one_disease(question: Question, cohorts: list[str]) -> dict[str, list[str]]:
    """The cohorts that can be put together, by their disease."""
    if by_disease := question.by_disease(cohorts):
        return by_disease
    if unknown := [name for name in cohorts if not question.of(name).facts["disease"]]:
        raise ComiError(
            f"the disease of {series(unknown)} is not known. Only cohorts of one disease are put "
            "together. Name it with comi-sql import STUDY --cohort NAME --disease DISEASE."
        )
    raise ComiError("no two cohorts are of one disease")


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
    panel.methods += [cox_sentence(question), COX_P]
    if fit["events"] < FEW_EVENTS:
        panel.caveats.append(f"Survival rests on only {counted(fit['events'], noun)}.")
    if not fit["adjusted_for"]:
        panel.caveats.append("Survival is not adjusted for age, stage or anything else.")
    if fit["n_dropped"] > fit["n"] / 10 or fit["events_dropped"] > fit["events"] / 10:
        panel.caveats.append(f"Survival has {left_out(fit)}.")
    return uncapitalised(analysis.follow_up(question.cohort))


def add_gene_sets(panel: Panel, question: Question, sides: tuple[str, str]) -> None:
    """GSEA of the question's groups or variable. `sides` words the sets at the top of the ranking,
    and those at its bottom."""
    if question.small("FROM gene_sets LIMIT 1").is_empty():
        raise ComiError("the study has no gene sets. comi-sql annotate adds some.")
    sets = panel.add(
        question.table(
            "Gene sets",
            "gene_set, collection, size, nes, p_value, q_value",
            question.source("gsea"),
            "p_value, abs(nes) DESC, gene_set, collection",
        )
    )
    found, parts = sets.filter(pl.col("q_value") < FDR), []
    for words, own in zip(sides, (pl.col("nes") > 0, pl.col("nes") < 0), strict=True):
        if names := [f"“{_set_name(name)}”" for name in found.filter(own)["gene_set"].head(2)]:
            parts.append(f"{words}: {series(names)}.")
    if parts:
        count = f"{len(found):,} of {counted(len(sets), 'gene set')}"
        panel.find(f"{count} stand{'s' * (len(found) == 1)} out. {' '.join(parts)}", "corrected")
    else:
        panel.find("No gene set stands out.", "none", False)
    panel.methods.append(GSEA)
    if question.is_full:
        caption = "The gene sets with the smallest p."
        question.draw(panel, "set-dots", "gsea", caption)


def _set_name(name: str) -> str:
    return re.sub("^HALLMARK_", "", name).replace("_", " ")


def draw_survival(panel: Panel, question: Question, gene: str, scale: str | None = None) -> None:
    """With a `scale`, by the gene's modes on it."""
    more: dict[str, Any] = {"split": "mode", "scale": scale} if scale else {}
    by = f"the levels of {gene}" if scale else gene
    caption, drawn = (
        f"Survival by {by}, with 95% intervals. Ticks are censored patients.",
        len(panel.pictures),
    )
    question.draw(panel, "kaplan-meier", "survival_summary", caption, gene, genes=[gene], **more)
    for picture in panel.pictures[drawn:]:
        split = (question.options("survival_summary") | more).get("split", "median")
        panel.methods.append(curves_sentence(split, question.small(picture.sql).row(0, named=True)))


def draw_density(panel: Panel, question: Question, gene: str, **more: Any) -> None:
    caption = f"The values of {gene} in the {question.noun}s. Each dot is one of them."
    question.draw(panel, "density", "density", caption, gene, genes=[gene], **more, stage="before")
