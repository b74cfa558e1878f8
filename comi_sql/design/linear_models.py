"""From the samples of a linear model to its design: its subjects, its batches and its matrix."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ..errors import listed
from ..numerics.arrays import Flags, Floats, Ints, Labels
from . import parameters
from .batches import named_batches, unnamed_batches
from .blocked_matrix import BlockedMatrix, build_blocked_matrix
from .column_names import is_batch_name, is_technical_name
from .columns import is_nested
from .covariates import Covariates, has_all_covariates, listed_covariates
from .designs import Design
from .request import CohortRequest
from .subjects import Units, independent_units, pairs_of
from .survey import surveyed_genes
from .variables import Variable


class LinearModelSpec(NamedTuple):
    """All that a linear fit needs but the gene.

    `variable` is what is tested, and `levels` names its groups, if it makes any. `n_dropped` counts
    the samples that lack a covariate. `averaged_by` names the columns of subjects whose repeats
    count as one sample. `covariate_values` has the covariates of all of the cohort's samples.
    """

    variable: str
    levels: Sequence[str]
    matrix: BlockedMatrix
    adjusted_for: Sequence[str]
    n_dropped: int
    averaged_by: Sequence[str] = ()
    covariate_values: Covariates = {}  # noqa: RUF012 (It is never changed.)

    @property
    def adjusted_for_text(self) -> str | None:
        """The covariates, as the column `adjusted_for` lists them."""
        return ", ".join(self.adjusted_for) or None


def build_group_design(
    request: CohortRequest, variable: str, levels: Sequence[str], group_masks: list[Flags]
) -> Design:
    """The design that compares groups, each of which has a name in `levels` and a mask of samples.

    The first group is the reference. A subject counts once in each group. In a paired design it
    must be in all groups, and its samples are adjacent, in the groups' order.
    """
    covariates = known_covariates(request, variable)
    is_complete = has_all_covariates(request, covariates)
    members = [_eligible_samples(request, mask & is_complete) for mask in group_masks]
    group_of_sample = np.full(len(is_complete), np.nan)
    for group, (level, group_members) in enumerate(zip(levels, members, strict=True)):
        if not len(group_members):
            raise request.lacks(
                f"no sample whose {variable} is {level!r} and that has {listed(covariates)}."
            )
        group_of_sample[group_members] = group
    complete_cases = np.sort(np.concatenate(members))
    n_eligible = sum(len(_eligible_samples(request, mask)) for mask in group_masks)

    units = independent_units(request, complete_cases, group_of_sample, covariates)
    sample_index = units.sample_index
    covariates = _without_nested_batches(request, units)
    pairs = None
    if request[parameters.PAIRED]:
        pairs = pairs_of(request, sample_index)
        sample_index = _in_complete_pairs(request, sample_index, pairs, group_of_sample)
    else:
        covariates |= _detected_batches(request, variable, units)

    indicators = (group_of_sample == np.arange(1, len(levels))[:, np.newaxis]).astype(float)
    sample_index, matrix, adjusted_for = build_blocked_matrix(
        request, variable, indicators, sample_index, covariates, pairs
    )
    n_dropped = n_eligible - len(complete_cases)
    model = LinearModelSpec(
        variable, levels, matrix, adjusted_for, n_dropped, units.subjects, covariates
    )
    universe = request[parameters.UNIVERSE] or "coding"
    targets = group_of_sample[sample_index]
    return Design(request, universe, sample_index, targets, model=model, repeats=units.repeats)


def build_trend_design(
    request: CohortRequest, variable: Variable, mask: Flags, extra_covariates: Covariates
) -> Design:
    """The design that tests a slope with a number, in the samples of `mask`."""
    covariates = known_covariates(request, variable.name) | extra_covariates
    complete_cases = _eligible_samples(request, mask & has_all_covariates(request, covariates))
    n_dropped = len(_eligible_samples(request, mask)) - len(complete_cases)
    too_few = request.lacks(f"too few samples that differ in {variable.name} for a correlation.")
    if len(complete_cases) < 3 or np.ptp(variable.values[complete_cases]) == 0:
        raise too_few
    units = independent_units(
        request, complete_cases, variable.modelled, covariates, is_of_groups=False
    )
    if len(units.sample_index) < 3:
        raise too_few
    covariates = units.covariates | _detected_batches(request, variable.name, units)
    sample_index, matrix, adjusted_for = build_blocked_matrix(
        request, variable.name, units.tested[np.newaxis], units.sample_index, covariates
    )
    model = LinearModelSpec(variable.name, (), matrix, adjusted_for, n_dropped, units.subjects)
    universe = request[parameters.UNIVERSE] or "expressed"
    return Design(request, universe, sample_index, model=model, repeats=units.repeats)


def known_covariates(request: CohortRequest, variable: str) -> Covariates:
    """The covariates of `adjust_for`, and the batches that are known by name. Where the tested
    `variable` is itself a batch column, it is not adjusted for the others by default."""
    covariates = listed_covariates(request, variable)
    if is_technical_name(variable) and not request[parameters.BATCH]:
        return covariates
    batches = named_batches(request, [variable, *covariates])
    return dict(sorted((covariates | batches).items()))


def is_tumor(request: CohortRequest) -> Flags:
    """Whether each of the cohort's samples is a tumor, or a repeat of one."""
    states = request.states
    was_tumor = request.cohort.samples["original_state"] == "tumor"
    mask: Flags = (states == "tumor") | ((states == "repeat") & was_tumor)
    return mask


def _eligible_samples(request: CohortRequest, mask: Flags) -> Ints:
    """Of the samples in `mask`, each patient's first tumor, or else first sample. In an experiment,
    all of them are eligible."""
    sample_index = np.flatnonzero(mask)
    if request.cohort.is_experiment:
        return sample_index
    tumors_first = sample_index[np.argsort(~is_tumor(request)[sample_index], kind="stable")]
    patients = request.cohort.patient_numbers[tumors_first]
    return np.sort(tumors_first[np.unique(patients, return_index=True)[1]])


def _in_complete_pairs(
    request: CohortRequest, sample_index: Ints, pairs: Floats, group_of_sample: Floats
) -> Ints:
    """The samples whose subject has one in every group, sorted by group."""
    n_groups = len(np.unique(group_of_sample[sample_index]))
    pair_of_sample = pairs[sample_index].astype(int)
    paired = sample_index[np.bincount(pair_of_sample)[pair_of_sample] == n_groups]
    if len(paired) < 2 * n_groups:
        raise request.lacks(
            "fewer than 2 patients with a sample in each group, so it cannot be paired."
        )
    return np.asarray(paired[np.argsort(group_of_sample[paired], kind="stable")])


def _without_nested_batches(request: CohortRequest, units: Units) -> Covariates:
    """The covariates, less any lanes or plates that are nested in the groups, with several in each.
    Those would have become subjects, had their samples been alike."""
    groups = units.tested[units.sample_index]
    written = [*(request[parameters.ADJUST_FOR] or ()), *(request[parameters.BATCH] or ())]
    requested = " ".join(written).lower()
    kept: Covariates = {}
    for name, covariate in units.covariates.items():
        if isinstance(covariate, Labels) and not is_batch_name(name) and name not in requested:
            levels = covariate.codes[units.sample_index]
            n_levels = [len(np.unique(levels[groups == group])) for group in np.unique(groups)]
            if min(n_levels) > 1 and is_nested(levels, groups):
                continue
        kept[name] = covariate
    return kept


def _detected_batches(request: CohortRequest, variable: str, units: Units) -> Covariates:
    """The columns that are batches by how they move the genes, whatever their names."""
    if is_technical_name(variable):
        return {}
    genes = units.averaged(surveyed_genes(request)) if units.repeats else None
    in_model = [variable, *units.covariates, *units.subjects]
    batches = unnamed_batches(
        request, units.sample_index, units.tested_rows(), units.model_rows(), in_model, genes
    )
    return dict(batches)
