"""From the samples of a linear model to its design: its subjects, its batches and its terms."""

from collections.abc import Sequence

import numpy as np

from ..errors import listed
from ..numerics.arrays import Flags, Floats, Ints, Labels
from .batches import named_batches, unnamed_batches
from .column_names import is_batch_name, is_technical_name
from .columns import is_nested
from .covariates import Covariates, listed_covariates
from .designs import Design
from .request import CohortRequest
from .subjects import Units, independent_units, pairs_of
from .survey import surveyed_genes
from .terms import Question, arranged, is_complete
from .variables import Variable


def grouped(
    request: CohortRequest, variable: str, names: Sequence[str], sides: list[Flags]
) -> Design:
    """A subject counts once in each group. Paired, it must be in all, and its samples stand
    together in the groups' order."""
    covariates = known_covariates(request, variable)
    has_covariates = is_complete(request, covariates)
    members = [eligible(request, side & has_covariates) for side in sides]
    groups = np.full(len(has_covariates), np.nan)
    for group, (name, places) in enumerate(zip(names, members, strict=True)):
        if not len(places):
            raise request.lacks(
                f"no sample whose {variable} is {name!r} and that has {listed(covariates)}."
            )
        groups[places] = group
    dropped = sum(len(eligible(request, side)) for side in sides) - sum(map(len, members))
    units = independent_units(request, np.sort(np.concatenate(members)), groups, covariates)
    places, pairs = units.sample_index, None
    if request["paired"]:
        pairs = pairs_of(request, places)
        places = _in_whole_pairs(request, places, pairs, groups)
    covariates = _without_split_batches(request, units)
    if not request["paired"]:
        covariates |= _further_batches(request, variable, units)
    tested = (groups == np.arange(1, len(sides))[:, np.newaxis]).astype(float)
    places, terms, adjusted_for = arranged(request, variable, tested, places, covariates, pairs)
    question = Question(variable, names, terms, adjusted_for, dropped, units.subjects, covariates)
    universe = request["universe"] or "coding"
    return Design(request, universe, places, groups[places], model=question, repeats=units.repeats)


def trend(request: CohortRequest, variable: Variable, side: Flags, always: Covariates) -> Design:
    """A model whose last term is a number, in the samples of `side`. It is adjusted for `always`
    beside any other covariates."""
    covariates = known_covariates(request, variable.name) | always
    places = eligible(request, side & is_complete(request, covariates))
    dropped = len(eligible(request, side)) - len(places)
    too_few = request.lacks(f"too few samples that differ in {variable.name} for a correlation.")
    if len(places) < 3 or np.ptp(variable.values[places]) == 0:
        raise too_few
    units = independent_units(request, places, variable.modelled, covariates, is_of_groups=False)
    if len(units.sample_index) < 3:
        raise too_few
    covariates = units.covariates | _further_batches(request, variable.name, units)
    tested = units.tested[np.newaxis]
    places, terms, adjusted_for = arranged(
        request, variable.name, tested, units.sample_index, covariates
    )
    question = Question(variable.name, (), terms, adjusted_for, dropped, units.subjects)
    universe = request["universe"] or "expressed"
    return Design(request, universe, places, model=question, repeats=units.repeats)


def known_covariates(request: CohortRequest, variable: str) -> Covariates:
    """Those that are listed, and the batches that are known by name. A question about one batch
    column is not adjusted for the others."""
    covariates = listed_covariates(request, variable)
    if is_technical_name(variable) and not request["batch"]:
        return covariates
    return dict(sorted((covariates | named_batches(request, [variable, *covariates])).items()))


def eligible(request: CohortRequest, side: Flags) -> Ints:
    """An experiment's samples on this side; else each patient's first tumor, or first sample."""
    places = np.flatnonzero(side)
    if request.cohort.is_experiment:
        return places
    places = places[np.argsort(~is_tumor(request)[places], kind="stable")]
    return np.sort(places[np.unique(request.cohort.patient_numbers[places], return_index=True)[1]])


def is_tumor(request: CohortRequest) -> Flags:
    """Whether each of the cohort's samples is a tumor, or a repeat of one."""
    states, originals = request.states, request.cohort.samples["original_state"]
    flags: Flags = (states == "tumor") | ((states == "repeat") & (originals == "tumor"))
    return flags


def _in_whole_pairs(request: CohortRequest, places: Ints, pairs: Floats, groups: Floats) -> Ints:
    count = len(np.unique(groups[places]))
    numbers = pairs[places].astype(int)
    places = places[np.bincount(numbers)[numbers] == count]
    if len(places) < 2 * count:
        raise request.lacks(
            "fewer than 2 patients with a sample in each group, so it cannot be paired."
        )
    return np.asarray(places[np.argsort(groups[places], kind="stable")])


def _without_split_batches(request: CohortRequest, units: Units) -> Covariates:
    """The covariates, less any lanes or plates of which each group has several of its own. Those
    would have become subjects, had their samples been alike."""
    groups = units.tested[units.sample_index]
    asked = " ".join([*(request["adjust_for"] or ()), *(request["batch"] or ())]).lower()
    kept: Covariates = {}
    for name, covariate in units.covariates.items():
        if isinstance(covariate, Labels) and not is_batch_name(name) and name not in asked:
            levels = covariate.codes[units.sample_index]
            counts = [len(np.unique(levels[groups == group])) for group in np.unique(groups)]
            if min(counts) > 1 and is_nested(levels, groups):
                continue
        kept[name] = covariate
    return kept


def _further_batches(request: CohortRequest, variable: str, units: Units) -> Covariates:
    if is_technical_name(variable):
        return {}
    genes = units.averaged(surveyed_genes(request)) if units.repeats else None
    in_model = [variable, *units.covariates, *units.subjects]
    tested, model = units.tested_rows(), units.model_rows()
    return dict(unnamed_batches(request, units.sample_index, tested, model, in_model, genes))
