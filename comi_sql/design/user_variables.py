"""The rows that a user gives as the argument `variables`, matched to a cohort's samples."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Floats, Labels, labels_of
from . import parameters, rules
from .cohort_errors import UnknownError
from .request import CohortRequest


def user_variable(request: CohortRequest, name: str) -> tuple[Labels, Floats | None]:
    """Each sample's value of one field as text, and also as a number if all are numbers."""
    kind = id_field(request)
    cells = request[parameters.VARIABLES][name]
    rows_of_sample = request.cached(_rows_of_samples)
    values = []
    for identifier, rows in zip(request.cohort.samples[kind], rows_of_sample, strict=True):
        distinct = {_checked_cell(name, cells[row]) for row in rows} - {None}
        if len(distinct) > 1:
            raise ComiError(
                f"variables gives {kind} {identifier!r} several values of {name!r}: "
                f"{choices('', sorted(map(rules.as_text, distinct)))}. Keep one row for each."
            )
        values.append(distinct.pop() if distinct else None)
    labels = labels_of([None if value is None else rules.as_text(value) for value in values])
    is_numeric = all(type(value) in (int, float) for value in values if value is not None)
    return labels, np.array(values, float) if is_numeric else None


def id_field(request: CohortRequest) -> str:
    """The field that says whose a row is: 'sample' if the rows have that, and else 'patient'."""
    return "sample" if "sample" in request[parameters.VARIABLES] else "patient"


def _rows_of_samples(request: CohortRequest) -> list[list[int]]:
    """For each sample, the rows that have its id, and those with only its patient's id."""
    fields = request[parameters.VARIABLES]
    cohort = request.cohort
    rows_of_sample: list[list[int]] = [[] for _ in cohort.samples["sample"]]
    unmatched = list(range(len(fields[id_field(request)])))
    if "cohort" in fields:
        unmatched = [row for row in unmatched if _as_id(fields["cohort"][row]) == cohort.name]
    for kind in ("sample", "patient"):
        if kind not in fields:
            continue
        ids = {row: _as_id(fields[kind][row]) for row in unmatched if fields[kind][row] is not None}
        if "cohort" not in fields and request.is_among_many:
            request.study.refuse_shared(kind, ids.values(), "with a field 'cohort' in variables")
        # An id's letter case counts only where the cohort has that very spelling.
        by_id = defaultdict(list)
        by_lower_case_id = defaultdict(list)
        for sample, identifier in enumerate(cohort.samples[kind]):
            by_id[identifier].append(sample)
            by_lower_case_id[identifier.lower()].append(sample)
        for row, written in ids.items():
            identifier = written if written in by_id else written.removeprefix(f"{cohort.name}/")
            for sample in by_id.get(identifier) or by_lower_case_id[identifier.lower()]:
                rows_of_sample[sample].append(row)
        unmatched = [row for row in unmatched if row not in ids]
    if not any(rows_of_sample):
        kind = id_field(request)
        raise UnknownError(
            f"No row of variables is of a {kind} in cohort {cohort.name!r}. The first is of "
            f"{fields[kind][0]!r}, and the cohort's ids are like {cohort.samples[kind][0]!r}."
        )
    return rows_of_sample


def _as_id(value: object) -> str:
    return rules.as_text(value).strip()


def _checked_cell(name: str, value: Any) -> Any:
    """A field's value, or None if it is blank or NaN."""
    if isinstance(value, list | dict) or value in (math.inf, -math.inf):
        raise rules.broken(f"The field {name!r} of variables", "text or a finite number", value)
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float) and math.isnan(value):
        return None
    return value
