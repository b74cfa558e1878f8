"""The methods of a page as one paragraph, with the works that it cites."""

import re
from collections.abc import Iterable
from importlib import metadata
from typing import NamedTuple

from ..plots.words import series
from .parts import Panel
from .question import Question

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
    "limma": "linear models of log2 values with moderated variances [limma]",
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
    return (
        f"{analysis.follow_up(question.cohort)} was related to each gene's log2 value by Cox "
        f"regression with Efron's ties [cox], {analysis.adjustment()}. Kaplan-Meier curves were "
        "compared by the log-rank test."
    )


def methods_of(question: Question, panels: Iterable[Panel]) -> Methods:
    """Only what the panels ran."""
    units = {question.of(name).facts["unit"] for name in question.cohorts}
    sentences = [
        f"{series(question.cohorts, 40)} {'were' if len(question.cohorts) > 1 else 'was'} analysed "
        f"with comi-sql {metadata.version('comi-sql')}."
    ]
    if question.subset or {"subset", "samples"} & question.settings.keys():
        sentences.append("The analyses were limited to a subset of the samples.")
    if units & {"counts", "fpkm", "tpm", "fpkm-uq"}:
        sentences.append("Sequencing depth was equalised by the median of ratios [scaling].")
    if question.settings.get("universe") != "all":
        sentences.append("Only expressed genes were tested.")
    sentences += dict.fromkeys(sentence for panel in panels for sentence in panel.methods)
    sentences.append(
        "P values were corrected for the false discovery rate [fdr] over all tests of each "
        "analysis, and called significant at q < 0.05."
    )
    pattern = rf"\[({'|'.join(_WORKS)})\]"
    keys = list(dict.fromkeys(re.findall(pattern, text := " ".join(sentences))))
    paragraph = re.sub(pattern, lambda match: f"[{keys.index(match[1]) + 1}]", text)
    return Methods(paragraph, [_WORKS[key] for key in keys])
