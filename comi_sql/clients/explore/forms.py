"""Forms, from the parameters' declarations, and what was typed into them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...catalog import Analysis
from ...design.parameters import PARAMETERS
from ...engine.catalog import public_analyses
from ...errors import ComiError, choices
from ...figures.pages.parts import header
from ...figures.settings import is_list, parsed

Pairs = Sequence[tuple[str, str]]

GENE_FIELDS = (
    "adjust_for",
    "only",
    "endpoint",
    "horizon",
    "stratify_by",
    "group_by",
    "target",
    "control",
    "paired",
    "split",
    "assay",
    "batch",
    "subject",
)
_IN_VIEW = (
    "adjust_for",
    "only",
    "variable",
    "group_by",
    "target",
    "control",
    "endpoint",
    "test_cohort",
)
# Rows cannot be typed into a form.
_UNTYPED = ("variables", "ranking")
_LABELS = {
    "cohort_name": "Cohort",
    "cohort_names": "Cohorts",
    "gene_name": "Gene",
    "gene_set_name": "Gene set",
    "only": "Only patients with",
    "horizon": "Months of follow-up",
}
_HELP = {
    "only": "A column and its values, as in stage=I,II.",
    "reference": "The level that a category's others are set against, as in stage=I.",
    "target": "The value that is set against the control. Put | between several.",
    "control": "What the target is set against; else all the rest. Put | between several.",
    "adjust_for": "Columns, such as age or stage, or genes. Any batch is adjusted for as well.",
    "genes": "Your own genes.",
    "subset": "The ids of the patients who count.",
}
_COMPLETES = {
    **dict.fromkeys(("gene_name", "variable", "genes", "names"), "genes"),
    **dict.fromkeys(("group_by", "adjust_for", "stratify_by", "batch", "subject"), "columns"),
}


class Field(NamedTuple):
    """`completes` is what is offered as one types: 'genes', 'columns', 'cohorts' or nothing."""

    name: str
    label: str
    help: str
    text: str
    usual: str
    options: Sequence[str]
    completes: str
    is_required: bool

    @property
    def is_in_view(self) -> bool:
        return self.is_required or bool(self.text) or self.name in _IN_VIEW


def analyses() -> dict[str, Analysis]:
    return dict(sorted(public_analyses().items()))


def analysis(name: str) -> Analysis:
    if name not in analyses():
        raise ComiError(f"There is no analysis {name!r}. They are: {choices(name, analyses())}.")
    return analyses()[name]


def names_of(item: Analysis) -> dict[str, str]:
    """Each field, with its default as SQL or '' if it is required."""
    own = {name: usual for name, usual in item.signature.items() if name not in _UNTYPED}
    if "gene_set_name" in own:  # It has a default only because it follows one that has.
        own["gene_set_name"] = ""
    return own | ({"only": "NULL"} if "subset" in own else {})


def fields(defaults: dict[str, str], pairs: Pairs, cohorts: Sequence[str]) -> list[Field]:
    found = []
    for name, usual in defaults.items():
        declared, completes = PARAMETERS.get(name), _COMPLETES.get(name, "")
        options = ["true", "false"] if declared and declared.rule.kind == "BOOLEAN" else []
        if name == "cohort_name":
            options = list(cohorts)
        elif "cohort" in name:
            options, completes = [], "cohorts"
        words = _HELP.get(name) or (_plain(declared.help) if declared else "")
        if is_list(name):
            words += " Put commas between several."
        text = dict(pairs).get(name, "")
        shown = "" if usual == "NULL" or "(" in usual else usual.strip("'")
        found.append(Field(name, _label(name), words, text, shown, options, completes, not usual))
    return found


def _label(name: str) -> str:
    return _LABELS.get(name) or header(name)


def _plain(help: str) -> str:
    """Without the marks of SQL."""
    return re.sub(r"[`']", "", help.replace("'s ", "\u2019s ")).replace("NULL", "Empty")


def values_of(defaults: dict[str, str], pairs: Pairs) -> dict[str, Any]:
    """An empty field has its default."""
    if unknown := [name for name, _ in pairs if name not in defaults]:
        raise ComiError(
            f"There is no field {unknown[0]!r}. They are: {choices(unknown[0], defaults)}."
        )
    filled = [
        (name, own.strip() if name != "cohort_name" else own)
        for name, text in pairs
        for own in (text.split("|") if name in ("target", "control") else [text])
        if own.strip()
    ]
    values = parsed(filled)
    if missing := [name for name, usual in defaults.items() if not usual and not values.get(name)]:
        raise ComiError(f"Fill in {_label(missing[0]).lower()}.")
    return values
