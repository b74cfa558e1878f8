"""What the panels of the report and of the gene page both need to know, or to say."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import polars as pl

from ...design.column_names import is_technical_name
from ...design.level_order import CONTROL
from ...errors import ComiError
from ..plots.labels import follow_up_label, group_names, grouping_variable
from ..query import Row
from ..words import capital, counted, left_out, series, uncapitalised
from .context import PageContext
from .methods import COX_P, GSEA, TESTS, adjustment, cox_sentence, curves_sentence, guard_sentences
from .parts import FDR, Panel
from .pictures import add_figure
from .tables import add_table

FEW_EVENTS = 20
_FEW_SAMPLES = 10
_MOST_COLUMNS_TRIED = 50
_PLURALS = {"tumor": "tumors", "normal": "normals"}


def with_groups(context: PageContext) -> PageContext:
    """The context with two groups to compare: those that the settings name; else tumors and
    normals; or, in an experiment, those of its one column that has a control."""
    if {"group_by", "target", "control"} & context.settings.keys():
        return context
    if not context.is_experiment:
        if not context.cohort_row["tumors"]:
            raise ComiError("there are no tumors to compare with")
        if not context.cohort_row["normals"]:
            raise ComiError("there are no normal samples to compare with")
        return context
    columns = [
        name for name in context.columns if "state" not in name and not is_technical_name(name)
    ]
    candidates = [name for name in columns[:_MOST_COLUMNS_TRIED] if _has_control(context, name)]
    if len(candidates) != 1:
        raise ComiError(
            "it is not clear which groups to compare. Name them with the settings group_by and "
            f"target. The columns are: {series(columns, 20) or 'none'}."
        )
    return context.with_settings(group_by=candidates[0])


def _has_control(context: PageContext, column: str) -> bool:
    """Whether a column makes two groups, of which one is named like a control."""
    # Covariates and pairs have no say in what the groups are.
    trial = context.without_settings("paired", "split").with_settings(
        group_by=column, adjust_for=[]
    )
    with suppress(ComiError):
        control, _ = group_names(trial.analysis("compared_samples"), context.cohort)
        level = control[len(column) + 1 :]
        return bool(CONTROL.fullmatch(level)) or level == "false"
    return False


def compared_groups(context: PageContext) -> tuple[str, str]:
    """The names of the control group and of the target group, as a sentence has them."""
    control, target = group_names(context.analysis("differential_expression"), context.cohort)
    return _PLURALS.get(control, control), _PLURALS.get(target, target)


def describe_comparison(panel: Panel, context: PageContext, tests: pl.DataFrame) -> tuple[str, str]:
    """Add the methods and caveats of rows of `differential_expression`, and return the names of the
    control and of the target."""
    first = tests.row(0, named=True)
    analysis = context.analysis("differential_expression")
    control, target = compared_groups(context)
    method = TESTS[first["test"]]
    if analysis.is_paired:
        method += ", in pairs"
    panel.methods.append(
        f"In {context.cohort}, expression in {target} was compared with that in {control} by "
        f"{method}{adjustment(first)}."
    )
    panel.methods += guard_sentences(tests)
    if "(low is up to" in first["comparison"]:
        split = context.settings.get("split", "median")
        cut = {"median": "its median", "quartile": "its outer quartiles"}.get(split, split)
        variable = capital(grouping_variable(analysis))
        panel.methods.append(f"{variable} was cut into low and high at {cut}.")
    sizes = tests.select("n_control", "n_target").max().row(0)
    for name, size in zip((control, target), sizes, strict=True):
        if size is not None and size < _FEW_SAMPLES and size < max(sizes) / 2:
            group = name if name in _PLURALS.values() else f"samples of {name}"
            panel.caveats.append(f"The comparison rests on only {size} {group}.")
    add_confounders(panel, "The groups", first)
    if first["n_dropped"]:
        panel.caveats.append(f"The comparison leaves out {counted(first['n_dropped'], 'sample')}.")
    return control, target


def add_confounders(panel: Panel, groups: str, test: Row) -> None:
    """Add a caveat that names a row's `confounded_by`, if it has any."""
    if test["confounded_by"]:
        columns = series((name.replace("_", " ") for name in test["confounded_by"].split(", ")), 3)
        panel.caveats.append(f"{groups} also differ in {columns}, which is not allowed for.")


def coding_first(context: PageContext, rows: pl.DataFrame) -> pl.DataFrame:
    """The rows with protein-coding genes first, since a reader knows those best."""
    source = context.source("genes", where="gene_type <> 'protein_coding'")
    non_coding = context.cached_rows(f"SELECT gene FROM {source}")["gene"]
    return rows.sort(pl.col("gene").is_in(non_coding.implode()), maintain_order=True)


def leading_genes(hits: pl.DataFrame, effect: str) -> tuple[list[str], list[str]]:
    """The first three genes whose `effect` is positive, and the first three negative ones."""
    positive = hits.filter(pl.col(effect) > 0)["gene"].head(3).to_list()
    negative = hits.filter(pl.col(effect) < 0)["gene"].head(3).to_list()
    return positive, negative


def add_mirror_caveats(panel: Panel, genes: Iterable[str], explained: dict[str, str]) -> None:
    """Add a caveat for each of the genes whose values a column, such as sex, explains."""
    for gene in genes:
        if gene in explained:
            panel.caveats.append(f"{gene} may only mirror {explained[gene]}.")


def independent_cohorts(context: PageContext) -> list[PageContext]:
    """The page's other cohorts of the same disease, less any that share a sample with this one."""

    def public_ids(cohort: PageContext) -> set[str]:
        ids = cohort.cached_rows(f"SELECT sample FROM {cohort.source('samples')}")["sample"]
        return {name for name in ids.str.head(15) if name.startswith(("TCGA-", "GSM"))}

    same_disease = context.by_disease(context.cohorts).get(context.cohort_row["disease"], [])
    others = [context.for_cohort(name) for name in same_disease if name != context.cohort]
    return [other for other in others if not public_ids(other) & public_ids(context)]


def cohorts_to_pool(context: PageContext) -> dict[str, list[str]]:
    """The cohorts whose survival can be pooled, by their disease. If several have follow-up and yet
    none can be pooled, an error says why."""
    cohorts = context.cohorts_with_endpoint
    if len(cohorts) < 2:
        return {}
    if by_disease := context.by_disease(cohorts):
        return by_disease
    if unknown := [name for name in cohorts if not context.for_cohort(name).cohort_row["disease"]]:
        raise ComiError(
            f"the disease of {series(unknown)} is not known. Only cohorts of one disease are put "
            "together. Name it with comi-sql import STUDY --cohort NAME --disease DISEASE."
        )
    raise ComiError("no two cohorts are of one disease")


def require_follow_up(context: PageContext) -> None:
    endpoints = context.cohort_row["endpoints"]
    if not endpoints:
        raise ComiError("there is no follow-up")
    if not context.endpoint:
        raise ComiError(
            f"the follow-up is only for {series(endpoints)}. Choose with the setting endpoint."
        )


def describe_survival(panel: Panel, context: PageContext, fit: Row) -> str:
    """Add the methods and caveats of a row of `cox_scan`, and return the endpoint in words."""
    panel.methods += [cox_sentence(context), COX_P]
    if fit["events"] < FEW_EVENTS:
        noun = "death" if context.endpoint == "OS" else "event"
        panel.caveats.append(f"Survival rests on only {counted(fit['events'], noun)}.")
    if not fit["adjusted_for"]:
        panel.caveats.append("Survival is not adjusted for age, stage or anything else.")
    if fit["n_dropped"] > fit["n"] / 10 or fit["events_dropped"] > fit["events"] / 10:
        panel.caveats.append(f"Survival has {left_out(fit)}.")
    return uncapitalised(follow_up_label(context.analysis("cox_scan"), context.cohort))


def add_gene_sets(panel: Panel, context: PageContext, at_top: str, at_bottom: str) -> None:
    """Add a GSEA of the context's groups or variable. `at_top` and `at_bottom` are the words that
    introduce the sets at each end of the ranking."""
    if context.cached_rows("FROM gene_sets LIMIT 1").is_empty():
        raise ComiError("the study has no gene sets. comi-sql annotate adds some.")
    sets = add_table(
        panel,
        context,
        "Gene sets",
        columns="gene_set, collection, size, nes, p_value, q_value",
        source=context.source("gsea"),
        order="p_value, abs(nes) DESC, gene_set, collection",
    )
    hits = sets.filter(pl.col("q_value") < FDR)
    examples = []
    for words, is_at_end in ((at_top, pl.col("nes") > 0), (at_bottom, pl.col("nes") < 0)):
        if names := [_quoted_set(name) for name in hits.filter(is_at_end)["gene_set"].head(2)]:
            examples.append(f"{words}: {series(names)}.")
    if examples:
        count = f"{len(hits):,} of {counted(len(sets), 'gene set')}"
        verb = "stands" if len(hits) == 1 else "stand"
        panel.add_finding(f"{count} {verb} out. {' '.join(examples)}", "corrected")
    else:
        panel.add_finding("No gene set stands out.", "none", is_main=False)
    panel.methods.append(GSEA)
    if context.is_detailed:
        add_figure(panel, context, "set-dots", "gsea", "The gene sets with the smallest p.")


def _quoted_set(name: str) -> str:
    words = re.sub("^HALLMARK_", "", name).replace("_", " ")
    return f"“{words}”"


def add_kaplan_meier(
    panel: Panel, context: PageContext, gene: str, scale: str | None = None
) -> None:
    """Add a gene's survival curves and their methods; with a `scale`, by the gene's modes on it."""
    options: dict[str, Any] = {"split": "mode", "scale": scale} if scale else {}
    by = f"the levels of {gene}" if scale else gene
    caption = f"Survival by {by}, with 95% intervals. Ticks are censored patients."
    picture = add_figure(
        panel, context, "kaplan-meier", "survival_summary", caption, genes=[gene], options=options
    )
    if picture:
        split = (context.options("survival_summary") | options).get("split", "median")
        test = context.cached_rows(picture.sql).row(0, named=True)
        panel.methods.append(curves_sentence(split, test))


def add_density(panel: Panel, context: PageContext, gene: str, scale: str | None = None) -> None:
    caption = f"The values of {gene} in the {context.sample_noun}s. Each dot is one of them."
    options = {"scale": scale} if scale else {}
    options["stage"] = "before"
    add_figure(panel, context, "density", "density", caption, genes=[gene], options=options)
