"""The rows that a user gives as `variables`, matched to a cohort's samples."""

import math
from collections import defaultdict
from typing import Any

import numpy as np

from ..errors import ComiError, choices
from ..numerics.arrays import Floats, Labels, labels_of
from . import rules
from .cohort_errors import UnknownError
from .request import CohortRequest


def user_variable(request: CohortRequest, name: str) -> tuple[Labels, Floats | None]:
    """Each sample's value as text, and as a number if all are numbers."""
    kind, given, values = key_of(request), request["variables"][name], []
    for own, rows in zip(request.cohort.samples[kind], request.cached(_own_rows), strict=True):
        found = {_cell(name, given[row]) for row in rows} - {None}
        if len(found) > 1:
            raise ComiError(
                f"variables gives {kind} {own!r} several values of {name!r}: "
                f"{choices('', sorted(map(rules.as_text, found)))}. Keep one row for each."
            )
        values.append(found.pop() if found else None)
    labels = labels_of([None if value is None else rules.as_text(value) for value in values])
    is_numeric = all(type(value) in (int, float) for value in values if value is not None)
    return labels, np.array(values, float) if is_numeric else None


def key_of(request: CohortRequest) -> str:
    return "sample" if "sample" in request["variables"] else "patient"


def _own_rows(request: CohortRequest) -> list[list[int]]:
    """For each sample, its rows of `variables`: those of its id, and those with no sample's id that
    have its patient's. An id's letter case counts only where the cohort has that spelling."""
    fields, cohort = request["variables"], request.cohort
    found: list[list[int]] = [[] for _ in cohort.samples["sample"]]
    rows = range(len(fields[key_of(request)]))
    left = [i for i in rows if "cohort" not in fields or _id(fields["cohort"][i]) == cohort.name]
    for kind in (kind for kind in ("sample", "patient") if kind in fields):
        ids = {row: _id(fields[kind][row]) for row in left if fields[kind][row] is not None}
        if "cohort" not in fields and request.is_among_many:
            request.study.refuse_shared(kind, ids.values(), "with a field 'cohort' in variables")
        exact, loose = defaultdict(list), defaultdict(list)
        for place, own in enumerate(cohort.samples[kind]):
            exact[own].append(place)
            loose[own.lower()].append(place)
        for row, given in ids.items():
            own = given if given in exact else given.removeprefix(f"{cohort.name}/")
            for place in exact.get(own) or loose[own.lower()]:
                found[place].append(row)
        left = [row for row in left if row not in ids]
    if not any(found):
        kind = key_of(request)
        raise UnknownError(
            f"No row of variables is of a {kind} in cohort {cohort.name!r}. The first is of "
            f"{fields[kind][0]!r}, and the cohort's ids are like {cohort.samples[kind][0]!r}."
        )
    return found


def _id(value: object) -> str:
    return rules.as_text(value).strip()


def _cell(name: str, value: Any) -> Any:
    if isinstance(value, list | dict) or value in (math.inf, -math.inf):
        raise rules.broken(f"The field {name!r} of variables", "text or a finite number", value)
    if isinstance(value, str):
        return value.strip() or None
    return None if value != value else value
