"""What a family of tests found, in words."""

import polars as pl

from ..plots.words import counted, stated
from .parts import Section
from .results import series

FDR = 0.05


def ranked(tests: pl.DataFrame) -> pl.DataFrame:
    """The tests that could be made, from the smallest p."""
    return tests.drop_nulls("p_value").sort("p_value", pl.col("^(gene|use_log)$"))


def judge(section: Section, topic: str, tests: pl.DataFrame, claim: str) -> None:
    """Add the finding of a scan. `claim` says what a significant gene is, as in 'linked to age'."""
    tested = ranked(tests)
    if tested.is_empty():
        reasons = series(status.replace("_", " ") for status in tests["status"].sort())
        section.lack(topic, f"No gene could be tested ({reasons}).")
        return
    genes = tested.filter(pl.col("q_value") < FDR)["gene"].unique(maintain_order=True)
    among = counted(tested["gene"].n_unique(), "gene")
    if len(genes):
        text = (
            f"{len(genes):,} of {among} {'is' if len(genes) == 1 else 'are'} {claim} at a false "
            f"discovery rate of {FDR:.0%}: {series(genes)}."
        )
        if "explained_by" in tested:
            text += _mirrors(tested.filter(pl.col("q_value") < FDR).drop_nulls("explained_by"))
    else:
        best, nominal = tested.to_dicts()[0], len(tested.filter(pl.col("p_value") < FDR))
        text = (
            f"Nothing survives correction: of {among}, none is {claim} at a false discovery "
            f"rate of {FDR:.0%}. The best is {best['gene']} ({stated('p', best['p_value'])}, "
            f"{stated('q', best['q_value'])})."
        )
        if nominal:
            text += (
                f" p is under {FDR} in {nominal:,} of {counted(len(tested), 'test')}, where "
                f"chance alone gives about {FDR * len(tested):,.0f}."
            )
    section.find(topic, text, len(genes))


def _mirrors(explained: pl.DataFrame) -> str:
    if explained.is_empty():
        return ""
    genes, columns = series(explained["gene"]), series(explained["explained_by"])
    return f" The modes of {genes} follow {columns}, which may be the real cause."


def survival_caption(test: dict[str, float], groups: str) -> str:
    verdict = "" if test["q_value"] < FDR else " The difference does not survive correction."
    return f"Survival by {groups}, with 95% intervals. Ticks are censored patients.{verdict}"
