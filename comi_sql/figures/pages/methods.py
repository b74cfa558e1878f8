"""The methods of a page as one paragraph, with the works that it cites."""

import re
from collections.abc import Iterable
from importlib import metadata
from typing import Any, NamedTuple

import polars as pl

from ...udfs.bimodality.options import least_evidence
from ..plots.labels import cox_adjustment, follow_up_label
from ..query import Row
from ..words import scale_name, series, uncapitalised
from .context import PageContext
from .parts import Panel

# A sentence cites one as [its key].
_WORKS = {
    "comi": ("Huang et al., BMC Bioinformatics 2022", "10.1186/s12859-022-04682-2"),
    "bimodal": ("Justino et al., Genet. Mol. Biol. 2021", "10.1590/1678-4685-GMB-2021-0109"),
    "scaling": ("Anders and Huber, Genome Biology 2010", "10.1186/gb-2010-11-10-r106"),
    "limma": ("Smyth, Stat. Appl. Genet. Mol. Biol. 2004", "10.2202/1544-6115.1027"),
    "voom": ("Law et al., Genome Biology 2014", "10.1186/gb-2014-15-2-r29"),
    "counts": ("Love et al., Genome Biology 2014", "10.1186/s13059-014-0550-8"),
    "cox": ("Cox, J. R. Stat. Soc. B 1972", "10.1111/j.2517-6161.1972.tb00899.x"),
    "pooling": ("Viechtbauer, J. Educ. Behav. Stat. 2005", "10.3102/10769986030003261"),
    "lasso": ("Simon et al., J. Stat. Softw. 2011", "10.18637/jss.v039.i05"),
    "gsea": ("Subramanian et al., PNAS 2005", "10.1073/pnas.0506580102"),
    "cells": ("Becht et al., Genome Biology 2016", "10.1186/s13059-016-1070-5"),
    "fdr": (
        "Benjamini and Hochberg, J. R. Stat. Soc. B 1995",
        "10.1111/j.2517-6161.1995.tb02031.x",
    ),
}
TESTS = {
    "limma": "linear models with moderated variances [limma]",
    "voom": "linear models with moderated variances [limma] and voom's weights [voom]",
    "negative_binomial": "negative binomial models [counts], taking the larger of their p and that "
    "of voom [voom]",
}
GSEA = (
    "Gene sets were tested by GSEA [gsea], and by each sample's mean z-score of the set's genes in "
    "the same model as the genes. The larger of the two p was taken."
)
UNEVEN_GROUPS = (
    "Between groups of uneven size, p was no smaller than that of a sandwich variance nor, for a "
    "small group, than that of a permutation test."
)
COX_P = "A Cox model's p was the larger of Wald's and the likelihood ratio's."
MUTANTS = "A gene counted as mutant in a sequenced tumor with a mutation that changes its protein."
SURVIVAL_TESTS = {"logrank": "the log-rank test", "cox": "Cox regression [cox]"}
_SPLITS = {
    "median": "at its median",
    "quartile": "at its outer quartiles",
    "best": "at its best cut",
    "mode": "between its modes",
}
POOLING = (
    "Hazard ratios per standard deviation were pooled over cohorts of one disease by random "
    "effects (REML) [pooling]."
)


class Methods(NamedTuple):
    """A paragraph that cites by number, and each cited work with its DOI."""

    paragraph: str
    works: list[tuple[str, str]]

    @property
    def text(self) -> str:
        works = (f"{n}. {work}. doi:{doi}" for n, (work, doi) in enumerate(self.works, 1))
        return "\n".join([self.paragraph, "", *works, ""])


def modes_sentence(context: PageContext) -> str:
    analysis = context.analysis("bimodality")
    query = f"SELECT DISTINCT use_log FROM {context.call('bimodality')}"
    scales = context.cached_rows(query)["use_log"]
    screened = series(f"the {scale_name(scale)}" for scale in scales.sort())
    text = (
        f"In {context.cohort}, a gene was called bimodal if its density on {screened} had two "
        "peaks or more that a Gaussian mixture confirmed [bimodal]"
    )
    if least_evidence(analysis.setting("min_evidence"), analysis.setting("use_log")):
        text += ", and that fitted far better than any one mode"
    return f"{text}."


def cox_sentence(context: PageContext, subject: str = "each gene") -> str:
    analysis = context.analysis("cox_scan")
    endpoint = uncapitalised(follow_up_label(analysis, context.cohort))
    return (
        f"In {context.cohort}, {endpoint} was related to {subject} by "
        f"Cox regression with Efron's ties [cox], {cox_adjustment(analysis, context.cohort)}."
    )


def curves_sentence(split: Any, test: Row) -> str:
    """How a gene's Kaplan-Meier curves were made, from a split and a row of `survival_summary`."""
    where = _SPLITS.get(split, f"at {split}")
    return (
        f"In {test['cohort']}, Kaplan-Meier curves split a gene {where}, and the sides were "
        f"compared by {SURVIVAL_TESTS[test['test']]}{adjustment(test)}."
    )


def copy_number_sentence(context: PageContext, test: Row) -> str:
    """How RNA was related to copy number, from a row of `cis_scan`."""
    return (
        f"In {context.cohort}, RNA was correlated with its gene's copy number by Spearman's "
        f"method{adjustment(test)}."
    )


def guard_sentences(tests: pl.DataFrame) -> list[str]:
    """The safeguards that a linear model's rows show were used: averaging a subject's repeats, and
    a larger p between uneven groups."""
    first = tests.row(0, named=True)
    sentences = []
    if first["averaged_by"]:
        sentences.append(
            f"In {first['cohort']}, each {first['averaged_by']}'s samples were averaged."
        )
    if first["test"] != "negative_binomial" and (tests["p_value"] > tests["p_model"]).any():
        sentences.append(UNEVEN_GROUPS)
    return sentences


def adjustment(row: Row) -> str:
    """The end of a sentence that names a row's covariates; '' if it has none."""
    return f", adjusted for {row['adjusted_for']}" if row["adjusted_for"] else ""


def methods_of(context: PageContext, panels: Iterable[Panel]) -> Methods:
    """The methods paragraph of a page, which describes only what its panels ran."""
    sentences = [
        f"{series(context.cohorts, 40)} {'were' if len(context.cohorts) > 1 else 'was'} analysed "
        f"with comi-sql {metadata.version('comi-sql')}."
    ]
    if context.subset or {"subset", "samples"} & context.settings.keys():
        sizes = series(
            f"{context.for_cohort(name).describe_samples()} in {name}" for name in context.cohorts
        )
        sentences.append(f"The analyses took {context.subset_words}: {sizes}.")
    if (assay := str(context.settings.get("assay", "expression")).lower()) != "expression":
        sentences.append(f"Unless RNA is named, a gene here is a feature of the assay {assay}.")
    else:
        if scaled := [name for name in context.cohorts if _is_scaled(context.for_cohort(name))]:
            sentences.append(
                f"Sequencing depth in {series(scaled, 40)} was equalised by the median of ratios "
                "[scaling]."
            )
        which = "All" if context.settings.get("universe") == "all" else "Only expressed"
        sentences.append(f"{which} genes were tested, and models took their log2 values.")
    sentences += _merged([text for panel in panels for text in panel.methods], context.cohorts)
    sentences.append(
        "P values were corrected for the false discovery rate [fdr] over all tests of each "
        "analysis, and called significant at q < 0.05."
    )
    return _with_numbered_citations(" ".join(sentences))


def _with_numbered_citations(text: str) -> Methods:
    """A text with each [key] of a work replaced by a number, in the order of first mention."""
    pattern = rf"\[({'|'.join(_WORKS)})\]"
    keys = list(dict.fromkeys(re.findall(pattern, text)))
    paragraph = re.sub(pattern, lambda match: f"[{keys.index(match[1]) + 1}]", text)
    return Methods(paragraph, [_WORKS[key] for key in keys])


def _is_scaled(context: PageContext) -> bool:
    """Whether the import normalised the cohort's sequencing depth."""
    return bool(context.cached_rows(f"FROM {context.call('_depth_scaling')}")["is_scaled"][0])


def _merged(sentences: list[str], cohorts: list[str]) -> list[str]:
    """The sentences, each once. Those that differ only in their "In COHORT, " become one."""
    cohorts_by_rest: dict[str, list[str]] = {}
    for sentence in sentences:
        starts = (name for name in cohorts if sentence.startswith(f"In {name}, "))
        if cohort := max(starts, key=len, default=""):
            cohorts_by_rest.setdefault(sentence.removeprefix(f"In {cohort}, "), []).append(cohort)
        else:
            cohorts_by_rest[sentence] = []
    return [
        f"In {series(names, 40)}, {rest}" if names else rest
        for rest, names in cohorts_by_rest.items()
    ]
