"""A signature that the user gives, and its genes' names in a cohort."""

import math
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from comi_sql.design import rules
from comi_sql.design.across import check_independent
from comi_sql.design.cohort_errors import InsufficientDataError, UnknownError
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import column_names, find_variable
from comi_sql.errors import ComiError

from .parameters import GENES, WEIGHTS


class GivenSignature(NamedTuple):
    """The user's genes as they were written, with any weights.

    `cohorts` are those on which the signature's table says that it was fitted.
    """

    names: list[str]
    weights: list[float] | None
    cohorts: set[str]

    @property
    def weights_or_ones(self) -> list[float]:
        return [1.0] * len(self.names) if self.weights is None else self.weights


def given_signature(request: CohortRequest) -> GivenSignature | None:
    """The signature in the arguments `genes` and `weights`. None if a method is to choose it."""
    genes = request[GENES]
    weights = request[WEIGHTS]
    if genes is None:
        if weights is not None:
            raise ComiError("weights needs genes.")
        return None
    if isinstance(genes[0], dict):
        if weights is not None:
            raise ComiError("The rows of genes have their weights already, so leave out weights.")
        given = _from_table(genes, request.assay.name)
    else:
        given = GivenSignature(genes, weights, set())
    weights = given.weights_or_ones
    if len(weights) != len(given.names) or not all(map(math.isfinite, weights)):
        raise ComiError("weights must be a list with one number for each of genes.")
    return given


def _from_table(rows: list[dict[str, Any]], assay_name: str) -> GivenSignature:
    other_assays = {str(row.get("assay") or assay_name) for row in rows} - {assay_name}
    if other_assays:
        other = min(other_assays)
        raise ComiError(f"This signature is of {other}. Give assay := {other!r}.")
    return GivenSignature(
        names=[row["gene"] for row in rows],
        weights=[rules.as_number(row["weight"]) for row in rows],
        cohorts={rules.as_text(row["cohort"]) for row in rows if row.get("cohort")},
    )


def names_in_cohort(request: CohortRequest, names: Sequence[str | None]) -> list[str | None]:
    """The cohort's name for each gene or other variable, or None where it has no values of it.

    A clinical column's name begins with 'column:'.
    """
    result = request.assay.genes.measured(names)
    columns = column_names(request)
    for index, name in enumerate(names):
        if not name:
            continue
        may_be_other_variable = name.lower() in columns or (":" in name and not result[index])
        if not may_be_other_variable:
            continue
        try:
            variable = find_variable(request, name, gene_first=True)
        except UnknownError:
            continue
        if variable.assay is request.assay:
            result[index] = variable.feature
        elif variable.assay:
            result[index] = variable.name
        else:
            result[index] = f"column:{variable.name}"
    return result


def missing_names(names: Sequence[str], cohort_names: Sequence[str | None]) -> list[str]:
    """The names for which `names_in_cohort` gave None."""
    return [name for name, gene in zip(names, cohort_names, strict=True) if not gene]


def check_no_repeats(genes: Sequence[str | None]) -> None:
    if repeated := [gene for gene, count in Counter(genes).items() if gene and count > 1]:
        raise ComiError(f"genes lists {repeated[0]!r} twice.")


def check_unseen(given: GivenSignature, test: CohortRequest) -> None:
    """Refuse a test cohort that shares patients with another on which the signature was fitted."""
    other_cohorts = test.study.snapshot.cohorts.keys() - {test.cohort.name}
    for name in sorted(given.cohorts & other_cohorts):
        with suppress(InsufficientDataError):
            check_independent([test.study.request(test.arguments_key, name), test])
