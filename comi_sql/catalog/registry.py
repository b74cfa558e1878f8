"""The declared entries, each checked as it is declared."""

import re
from collections import Counter
from typing import Any, TypeVar, get_args

from ..design.parameters import PARAMETERS, Parameter
from ..errors import listed
from ..sqltext import constant
from .entries import Analysis, Entry, Function, Null, TableEntry, Topic

Declared = TypeVar("Declared", bound=Entry)

ENTRIES: dict[str, Entry] = {}
# For each analysis, the query of its rows, or None where sql/ has it.
ROW_QUERIES: dict[str, str | None] = {}

# A column that states a finding: a p, a q, or the end of an interval.
FINDING_COLUMN = re.compile(r"\w*[pq]_value|\w*lower")
_TESTED_AGAINST = {"group_by", "variable", "endpoint"}
_SAMPLING_NULLS = ("confounded_batch", "repeated_subjects")


def declare(entry: Declared) -> Declared:
    """Add an entry to the catalogue. A clash or a gap in it is an error now, on loading."""
    if entry.name.lower() in map(str.lower, ENTRIES):
        raise ValueError(f"{entry.name} is declared twice.")
    if faults := _faults(entry):
        raise ValueError(f"The declaration of {entry.name} {' and '.join(faults)}.")
    if isinstance(entry, Analysis):
        ROW_QUERIES[entry.name] = entry.rows.prepare(entry)
    ENTRIES[entry.name] = entry
    return entry


def declare_default(
    parameter: Parameter[Any], topic: Topic, description: str, example: str
) -> None:
    """Declare the function by which a signature names a parameter's default."""
    name = parameter.named_default.removesuffix("()")
    body = constant(parameter.default)
    declare(Function(name=name, topic=topic, description=description, example=example, body=body))


def _faults(entry: Entry) -> list[str]:
    faults = []
    if entry.topic not in get_args(Topic):
        faults.append(f"needs one of the topics {listed(get_args(Topic), 20)}")
    if entry.is_public and entry.name not in entry.example:
        faults.append("needs an example that calls it")
    if isinstance(entry, TableEntry):
        counts = Counter(column.name for column in entry.columns)
        if repeated := [name for name, count in counts.items() if count > 1]:
            faults.append(f"lists the column {listed(repeated)} twice")
    if isinstance(entry, Analysis):
        faults += _analysis_faults(entry)
    return faults


def _analysis_faults(analysis: Analysis) -> list[str]:
    faults = []
    if unknown := [name for name in analysis.signature if name not in PARAMETERS]:
        faults.append(f"has {listed(unknown)}, which parameter() did not make")
    is_required = [not default for default in analysis.signature.values()]
    if is_required != sorted(is_required, reverse=True):
        faults.append("must list its required parameters first")
    if analysis.has_view and sum(is_required) > 1:
        faults.append("can have no view, since it has a required argument besides the cohort")
    if unknown := [null for null in analysis.nulls if null not in get_args(Null)]:
        faults.append(f"has the null {listed(unknown)}, where there are {listed(get_args(Null))}")
    findings = [name for name in analysis.meanings if FINDING_COLUMN.fullmatch(name)]
    if findings and analysis.is_public:
        if not analysis.nulls:
            faults.append(
                f"gives {listed(findings)}, so it needs nulls, of {listed(get_args(Null))}"
            )
        if not analysis.methods:
            faults.append(f"gives {listed(findings)}, so it needs a methods sentence")
    if "p_value" in findings and analysis.is_public:
        faults += _sampling_faults(analysis)
    return faults


def _sampling_faults(analysis: Analysis) -> list[str]:
    """A test against groups, a variable or follow-up must allow for batches and for repeats."""
    if not _TESTED_AGAINST & analysis.signature.keys():
        return []
    faults = []
    if not {"batch", "subject"} <= analysis.signature.keys():
        faults.append("tests among samples, so it needs the parameters SAMPLING or ADJUST_FOR")
    if missing := [null for null in _SAMPLING_NULLS if null not in analysis.nulls]:
        faults.append(f"tests among samples, so it needs the nulls {listed(missing)}")
    return faults
