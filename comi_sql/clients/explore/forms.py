"""Forms, from the parameters' declarations, and what was typed into them."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from ...catalog import Analysis
from ...design.parameters import PARAMETERS
from ...engine.catalog import public_analyses
from ...errors import ComiError, choices
from ...figures.settings import is_list, parse_options
from ...figures.words import header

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
    """One input of a form.

    `text` is what was typed, and `default` what is shown while it is empty. `completes` is what is
    offered as one types: 'genes', 'columns', 'cohorts' or nothing.
    """

    name: str
    label: str
    help: str
    text: str
    default: str
    options: Sequence[str]
    completes: str
    is_required: bool

    @property
    def is_in_view(self) -> bool:
        """Whether the field is shown at once, rather than under the further settings."""
        return self.is_required or bool(self.text) or self.name in _IN_VIEW


def analyses() -> dict[str, Analysis]:
    return dict(sorted(public_analyses().items()))


def analysis(name: str) -> Analysis:
    if name not in analyses():
        raise ComiError(f"There is no analysis {name!r}. They are: {choices(name, analyses())}.")
    return analyses()[name]


def defaults_of(analysis: Analysis) -> dict[str, str]:
    """The fields of an analysis's form, each with its default as SQL, or '' if it is required."""
    defaults = {name: sql for name, sql in analysis.signature.items() if name not in _UNTYPED}
    if "gene_set_name" in defaults:  # It has a default only because it follows one that has.
        defaults["gene_set_name"] = ""
    if "subset" in defaults:
        defaults["only"] = "NULL"
    return defaults


def fields(defaults: dict[str, str], pairs: Pairs, cohorts: Sequence[str]) -> list[Field]:
    """A form's fields, filled in with the names and texts of `pairs`."""
    typed = dict(pairs)
    return [_field(name, sql, typed.get(name, ""), cohorts) for name, sql in defaults.items()]


def _field(name: str, default_sql: str, text: str, cohorts: Sequence[str]) -> Field:
    parameter = PARAMETERS.get(name)
    completes = _COMPLETES.get(name, "")
    options = []
    if name == "cohort_name":
        options = list(cohorts)
    elif "cohort" in name:
        completes = "cohorts"
    elif parameter and parameter.rule.kind == "BOOLEAN":
        options = ["true", "false"]
    help_text = _HELP.get(name) or (_without_sql(parameter.help) if parameter else "")
    if is_list(name):
        help_text += " Put commas between several."
    is_constant = default_sql != "NULL" and "(" not in default_sql
    return Field(
        name=name,
        label=_label(name),
        help=help_text,
        text=text,
        default=default_sql.strip("'") if is_constant else "",
        options=options,
        completes=completes,
        is_required=not default_sql,
    )


def _label(name: str) -> str:
    return _LABELS.get(name) or header(name)


def _without_sql(help: str) -> str:
    """A parameter's help for a form, with no quotes and with Empty for NULL."""
    return re.sub(r"[`']", "", help.replace("'s ", "\u2019s ")).replace("NULL", "Empty")


def values_of(defaults: dict[str, str], pairs: Pairs) -> dict[str, Any]:
    """Parse what was typed into a form's fields. An empty field is left to its default."""
    if unknown := [name for name, _ in pairs if name not in defaults]:
        raise ComiError(
            f"There is no field {unknown[0]!r}. They are: {choices(unknown[0], defaults)}."
        )
    filled = []
    for name, text in pairs:
        for value in text.split("|") if name in ("target", "control") else [text]:
            if value.strip():
                filled.append((name, value if name == "cohort_name" else value.strip()))
    values = parse_options(filled)
    required = [name for name, sql in defaults.items() if not sql]
    if missing := [name for name in required if values.get(name) in (None, [])]:
        raise ComiError(f"Fill in {_label(missing[0]).lower()}.")
    return values
