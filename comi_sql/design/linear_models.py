"""From the samples of a linear model to its design: its subjects, its batches and its terms."""

from collections.abc import Sequence

import numpy as np

from ..errors import listed
from ..udfs.core.arrays import Flags, Floats, Ints, Labels
from .batches import named_batches, unnamed_batches
from .choice import Choice
from .column_names import is_batch_name, is_technical_name
from .columns import is_nested
from .covariates import Covariates, listed_covariates
from .designs import Design
from .subjects import Units, independent_units, pairs_of
from .survey import surveyed_genes
from .terms import Question, arranged, is_complete
from .variables import Variable


def grouped(choice: Choice, variable: str, names: Sequence[str], sides: list[Flags]) -> Design:
    """A subject counts once in each group. Paired, it must be in all, and its samples stand
    together in the groups' order."""
    covariates = known_covariates(choice, variable)
    has_covariates = is_complete(choice, covariates)
    members = [eligible(choice, side & has_covariates) for side in sides]
    groups = np.full(len(has_covariates), np.nan)
    for group, (name, places) in enumerate(zip(names, members, strict=True)):
        if not len(places):
            raise choice.lacks(
                f"no sample whose {variable} is {name!r} and that has {listed(covariates)}."
            )
        groups[places] = group
    dropped = sum(len(eligible(choice, side)) for side in sides) - sum(map(len, members))
    units = independent_units(choice, np.sort(np.concatenate(members)), groups, covariates)
    places, pairs = units.places, None
    if choice["paired"]:
        pairs = pairs_of(choice, places)
        places = _in_whole_pairs(choice, places, pairs, groups)
    covariates = _without_split_batches(choice, units)
    if not choice["paired"]:
        covariates |= _further_batches(choice, variable, units)
    tested = (groups == np.arange(1, len(sides))[:, np.newaxis]).astype(float)
    places, terms, adjusted_for = arranged(choice, variable, tested, places, covariates, pairs)
    question = Question(variable, names, terms, adjusted_for, dropped, units.subjects, covariates)
    universe = choice["universe"] or "coding"
    return Design(
        choice, universe, places, groups[places], settings=question, repeats=units.repeats
    )


def trend(choice: Choice, variable: Variable, side: Flags, always: Covariates) -> Design:
    """A model whose last term is a number, in the samples of `side`. It is adjusted for `always`
    beside any other covariates."""
    covariates = known_covariates(choice, variable.name) | always
    places = eligible(choice, side & is_complete(choice, covariates))
    dropped = len(eligible(choice, side)) - len(places)
    too_few = choice.lacks(f"too few samples that differ in {variable.name} for a correlation.")
    if len(places) < 3 or np.ptp(variable.values[places]) == 0:
        raise too_few
    units = independent_units(choice, places, variable.modelled, covariates, is_of_groups=False)
    if len(units.places) < 3:
        raise too_few
    covariates = units.covariates | _further_batches(choice, variable.name, units)
    tested = units.tested[np.newaxis]
    places, terms, adjusted_for = arranged(choice, variable.name, tested, units.places, covariates)
    question = Question(variable.name, (), terms, adjusted_for, dropped, units.subjects)
    universe = choice["universe"] or "expressed"
    return Design(choice, universe, places, settings=question, repeats=units.repeats)


def known_covariates(choice: Choice, variable: str) -> Covariates:
    """Those that are listed, and the batches that are known by name. A question about one batch
    column is not adjusted for the others."""
    covariates = listed_covariates(choice, variable)
    if is_technical_name(variable) and not choice["batch"]:
        return covariates
    return dict(sorted((covariates | named_batches(choice, [variable, *covariates])).items()))


def eligible(choice: Choice, side: Flags) -> Ints:
    """An experiment's samples on this side; else each patient's first tumor, or first sample."""
    places = np.flatnonzero(side)
    if choice.cohort.is_experiment:
        return places
    places = places[np.argsort(~is_tumor(choice)[places], kind="stable")]
    return np.sort(places[np.unique(choice.cohort.patient_numbers[places], return_index=True)[1]])


def is_tumor(choice: Choice) -> Flags:
    """Whether each of the cohort's samples is a tumor, or a repeat of one."""
    states, originals = choice.states, choice.cohort.samples["original_state"]
    flags: Flags = (states == "tumor") | ((states == "repeat") & (originals == "tumor"))
    return flags


def _in_whole_pairs(choice: Choice, places: Ints, pairs: Floats, groups: Floats) -> Ints:
    count = len(np.unique(groups[places]))
    numbers = pairs[places].astype(int)
    places = places[np.bincount(numbers)[numbers] == count]
    if len(places) < 2 * count:
        raise choice.lacks(
            "fewer than 2 patients with a sample in each group, so it cannot be paired."
        )
    return np.asarray(places[np.argsort(groups[places], kind="stable")])


def _without_split_batches(choice: Choice, units: Units) -> Covariates:
    """The covariates, less any lanes or plates of which each group has several of its own. Those
    would have become subjects, had their samples been alike."""
    groups = units.tested[units.places]
    asked = " ".join([*(choice["adjust_for"] or ()), *(choice["batch"] or ())]).lower()
    kept: Covariates = {}
    for name, covariate in units.covariates.items():
        if isinstance(covariate, Labels) and not is_batch_name(name) and name not in asked:
            levels = covariate.codes[units.places]
            counts = [len(np.unique(levels[groups == group])) for group in np.unique(groups)]
            if min(counts) > 1 and is_nested(levels, groups):
                continue
        kept[name] = covariate
    return kept


def _further_batches(choice: Choice, variable: str, units: Units) -> Covariates:
    if is_technical_name(variable):
        return {}
    genes = units.averaged(surveyed_genes(choice)) if units.repeats else None
    in_model = [variable, *units.covariates, *units.subjects]
    tested, model = units.tested_rows(), units.model_rows()
    return dict(unnamed_batches(choice, units.places, tested, model, in_model, genes))
