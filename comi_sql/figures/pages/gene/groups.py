"""A gene between groups, and its own low and high levels."""

import re

import polars as pl

from ....errors import ComiError
from ...plots.words import counted, is_amount, level_name
from ..cohort.modes import LEVELS_NOTE, MODE_COLUMNS, confounded
from ..methods import adjustment, guard_sentences, modes_sentence
from ..parts import Panel
from ..question import Question
from ..shared import (
    add_confounders,
    describe_comparison,
    draw_density,
    with_groups,
)
from .rows import is_gene, measured, tested, verdict

_CLASSES = re.compile(r"^stage$|^(\w+_)?subtype$")


def difference(panel: Panel, question: Question) -> None:
    question, gene, scan = with_groups(question), question.gene, "differential_expression"
    row, columns = (
        tested(question, scan),
        "gene, log2_fc, lower, upper, p_value, q_value, n_target, n_control",
    )
    question.rows("group_summary", gene)  # It refuses the gene that makes the groups.
    control, target = describe_comparison(
        panel, question, question.rows(scan).drop_nulls("p_value")
    )
    panel.add(
        question.table("Difference", columns, question.source(scan, where=is_gene(question)), "")
    )
    (p, trust), size = verdict(row), abs(row["log2_fc"])
    size = (
        f"{2**size:,.1f} times "
        if is_amount(question.analysis(scan).facts(question.cohort)) and size >= 0.1
        else ""
    )
    text = f"is {size}{'higher' if row['log2_fc'] > 0 else 'lower'} in {target} than in {control}"
    if trust == "none":
        text = f"does not clearly differ between {target} and {control}"
    panel.find(f"{measured(question)} {text} ({p}).", trust)
    question.draw(panel, "box", "group_summary", f"{gene} in each sample.", gene, genes=[gene])


def classes(panel: Panel, question: Question) -> None:
    names = [name for name in question.columns if _CLASSES.match(name)][:3]
    asked, gene = question.settings.get("adjust_for"), question.gene
    for name in (name for name in names if name != question.settings.get("group_by")):
        others = asked and [
            own for own in ([asked] if isinstance(asked, str) else asked) if own.lower() != name
        ]
        own = question.amended(
            group_by=name,
            adjust_for=others or None,
            target=None,
            control=None,
            paired=None,
            split=None,
            test=None,
        )
        words = name.replace("_", " ")
        try:
            row = tested(own, "group_scan")
        except ComiError as error:
            panel.paragraphs.append(f"It was not compared by {words}: {error}")
            continue
        p, trust = verdict(row)
        text = f"differs by {words}: highest in {row['highest']}, lowest in {row['lowest']}"
        if trust == "none":
            text = f"does not clearly differ by {words}"
        panel.find(f"{measured(question)} {text} ({p}).", trust)
        panel.methods.append(
            f"In {question.cohort}, the groups by {words} were compared by the moderated F test "
            f"[limma]{adjustment(row)}."
        )
        panel.methods += guard_sentences(own.rows("group_scan").drop_nulls("p_value"))
        columns = '"group", n, q1, median, q3, p_value'
        groups = panel.add(own.table(f"By {words}", columns, own.source("group_summary", gene), ""))
        if trust != "none":
            add_confounders(panel, f"The groups by {words}", row)
            named = groups.filter(pl.col("group").is_in((row["highest"], row["lowest"])))
            for group, n in named.filter(pl.col("n") < 10)["group", "n"].rows():
                panel.caveats.append(f"{level_name(name, group)} has only {counted(n, 'sample')}.")
        own.draw(
            panel, "box", "group_summary", f"{gene} by {words}.", gene, genes=[gene], group_by=name
        )


def levels(panel: Panel, question: Question) -> None:
    gene, noun = question.gene, question.noun
    question.rows("bimodal_genes")
    source = question.source("bimodal_genes", where=is_gene(question))
    rows = panel.add(question.table("Its levels", MODE_COLUMNS, source, "use_log", LEVELS_NOTE))
    panel.methods.append(modes_sentence(question))
    if rows.is_empty():
        least = float(question.analysis("bimodality").setting("min_cluster_size"))
        text = f"No two levels of {gene} were confirmed that each hold {least:.0%} of the {noun}s."
        panel.find(
            f"{text} A smaller group, such as of amplified tumors, is not sought.", "none", False
        )
    else:
        sizes, cause = rows["mode_sizes"][0], rows["driven_by"].drop_nulls().head(1)
        text = f"{gene} splits the {noun}s into {len(sizes)} levels; "
        text += f"{sizes[-1]:,} of {sizes.sum():,} are high."
        text += "".join(f" They follow its own {own.replace('_', ' ')}." for own in cause)
        if column := confounded(question).get(gene):
            text += f" They mirror {column}."
        panel.find(text, "described")
    draw_density(panel, question, gene)
