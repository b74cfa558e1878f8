"""The methods of a page as one paragraph, with the works that it cites."""

import re
from collections.abc import Iterable
from importlib import metadata
from typing import NamedTuple

from ..plots.query import Row
from ..plots.words import series
from .parts import Panel
from .question import Question, size_of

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
MODES = (
    "A gene was called bimodal if its density had two peaks or more that a Gaussian mixture "
    "confirmed [bimodal]."
)
GSEA = "Gene sets were tested by pre-ranked GSEA against random sets of genes [gsea]."
POOLING = (
    "Hazard ratios per standard deviation were pooled over cohorts by random effects (REML) "
    "[pooling]."
)


class Methods(NamedTuple):
    paragraph: str
    works: list[tuple[str, str]]

    @property
    def text(self) -> str:
        works = (f"{n}. {work}. doi:{doi}" for n, (work, doi) in enumerate(self.works, 1))
        return "\n".join([self.paragraph, "", *works, ""])


def cox_sentence(question: Question) -> str:
    analysis = question.analysis("cox_scan")
    test = "the log-rank test" if analysis.adjustment() == "unadjusted" else "the same Cox model"
    split = question.options("kaplan_meier").get("split", "median")
    cut = {"quartile": "outer quartiles", "best": "best cut", "mode": "modes"}.get(split, split)
    return (
        f"{analysis.follow_up(question.cohort)} was related to each gene by Cox regression with "
        f"Efron's ties [cox], {analysis.adjustment()}. For Kaplan-Meier curves, a gene was split "
        f"at {'its ' * isinstance(cut, str)}{cut}, and the sides were compared by {test}."
    )


def adjustment(row: Row) -> str:
    """The end of a sentence, from a row of a scan."""
    return f", adjusted for {row['adjusted_for']}" if row["adjusted_for"] else ""


def methods_of(question: Question, panels: Iterable[Panel]) -> Methods:
    """Only what the panels ran."""
    units = {question.of(name).facts["unit"] for name in question.cohorts}
    sentences = [
        f"{series(question.cohorts, 40)} {'were' if len(question.cohorts) > 1 else 'was'} analysed "
        f"with comi-sql {metadata.version('comi-sql')}."
    ]
    if question.subset or {"subset", "samples"} & question.settings.keys():
        sizes = series(
            f"{size_of(question.of(name), False)} in {name}" for name in question.cohorts
        )
        sentences.append(f"The analyses took {question.subset_words}: {sizes}.")
    if (assay := str(question.settings.get("assay", "expression")).lower()) != "expression":
        sentences.append(f"Unless RNA is named, a gene here is a feature of the assay {assay}.")
    else:
        if units & {"counts", "fpkm", "tpm", "fpkm-uq"}:
            sentences.append("Sequencing depth was equalised by the median of ratios [scaling].")
        which = "All" if question.settings.get("universe") == "all" else "Only expressed"
        sentences.append(f"{which} genes were tested, on the log2 scale.")
    sentences += dict.fromkeys(sentence for panel in panels for sentence in panel.methods)
    sentences.append(
        "P values were corrected for the false discovery rate [fdr] over all tests of each "
        "analysis, and called significant at q < 0.05."
    )
    pattern = rf"\[({'|'.join(_WORKS)})\]"
    keys = list(dict.fromkeys(re.findall(pattern, text := " ".join(sentences))))
    paragraph = re.sub(pattern, lambda match: f"[{keys.index(match[1]) + 1}]", text)
    return Methods(paragraph, [_WORKS[key] for key in keys])
