"""Dividing the tumors that have follow-up by one variable: its levels, a cut, or its modes."""

import numpy as np

from comi_sql.design import parameters
from comi_sql.design.cohort_errors import InsufficientDataError
from comi_sql.design.follow_up import followed_sample_index, survival_design
from comi_sql.design.level_order import natural_order
from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import Variable, is_category, merge_spellings, unused_split
from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Ints, Labels

from ..bimodality import modes_of
from ..core.declare import Columns
from .lists import MAX_GROUPS
from .logrank import logrank_of_splits

# Each group's name and the indices of its samples, from the lowest group up.
Groups = dict[str, Ints]


def groups_by_scale(request: CohortRequest, variable: Variable) -> dict[str | None, Groups]:
    """A variable's groups: with split := 'mode' on each confirmed scale, and else under None."""
    followed = followed_sample_index(request)
    has_text_levels = (
        _is_category(request, variable) and not variable.is_mutation and variable.labels is not None
    )
    result: dict[str | None, Groups] = {}
    for scale, (codes, names) in _labels_by_scale(request, variable, followed).items():
        codes = codes[followed]
        present = np.unique(codes[codes >= 0]).astype(int).tolist()
        if len(present) > MAX_GROUPS:
            raise ComiError(
                f"{variable.name!r} has {len(present)} levels, and the limit is {MAX_GROUPS}."
            )
        if has_text_levels:
            present.sort(key=lambda code: natural_order(names[code]))
        if present:
            result[scale] = {names[code]: followed[codes == code] for code in present}
    if not result:
        if request[parameters.SPLIT] == "mode":
            why = "it is not a confirmed bimodal gene with follow-up. See its status in bimodality."
        else:
            why = "fewer than 2 tumors have both a value and follow-up."
        raise InsufficientDataError(f"There is no curve for {variable.name!r}: {why}")
    return result


def best_cut_test(request: CohortRequest, variable: Variable) -> Columns:
    """The one row that `survival_scan` would give a variable with split := 'best'."""
    design = request.cached(survival_design)
    return logrank_of_splits(variable.values[np.newaxis, design.sample_index], design.model, "best")


def _is_split_given(request: CohortRequest) -> bool:
    return request[parameters.SPLIT] not in (None, "median")


def _is_category(request: CohortRequest, variable: Variable) -> bool:
    return is_category(variable, request[parameters.GENE_NAME], is_split=_is_split_given(request))


def _labels_by_scale(
    request: CohortRequest, variable: Variable, followed: Ints
) -> dict[str | None, Labels]:
    """The group of each of the cohort's samples. A cut is placed among the `followed` ones."""
    split = request[parameters.SPLIT]
    if split == "mode":
        return dict(modes_of(request, variable).items())
    if np.count_nonzero(variable.is_known[followed]) < 2:
        return {}
    if _is_category(request, variable):
        if _is_split_given(request):
            raise unused_split(request)
        if variable.is_mutation or variable.labels is None:
            return {None: variable.cut(split, followed)}
        return {None: merge_spellings(variable.labels)}

    if split == "best":
        labels = variable.cut(best_cut_test(request, variable)["cutoff"][0], followed)
    else:
        labels = variable.cut(split, followed)
    # A gene that a rule cuts may have a single group, as it may in the scan.
    is_as_in_scan = variable.assay and isinstance(split, str | None)
    if not is_as_in_scan and not {0, 1} <= set(labels.codes[followed].tolist()):
        advice = "Give split another number"
        if variable.labels:
            advice += f", or ask for 'factor({variable.name})'"
        raise request.lacks(f"tumors on only one side of the cut in {variable.name!r}. {advice}.")
    return {None: labels}
