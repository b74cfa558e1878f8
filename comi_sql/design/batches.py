"""Batches: the technical columns that every model allows for without being asked.

A column is a batch by its name, or because it goes with what is tested and moves the genes as a
batch does. Where it may as well be biology, the user is asked.
"""

import re
from collections.abc import Container

import numpy as np

from ..numerics.arrays import Block, Floats, Ints, Labels
from .cohort_errors import UnclearError
from .column_names import is_batch_name, is_technical_name, is_trait_name
from .columns import column_of, explaining_names, strength_of
from .request import CohortRequest
from .survey import Partition, surveyed_genes
from .variables import column_names, find_column

Batches = dict[str, Labels]

# In so few samples, any imbalance beyond what chance gives counts, and else a significant one.
_FEW_SAMPLES, _IMBALANCE_P = 40, 0.05
# Of `Shift`: the least that is one at all, and how many times larger than that along the main axes
# it is where a column may be a batch, and where it surely is.
_LEAST_SHIFT, _MAY_BE_BATCH, _IS_BATCH = 1.5, 1.3, 2.0
_LEAST_MEAN_F, _LEAST_SHARE_MOVED = 1.2, 0.2
# Levels that are more alike than the subtypes of a cancer are.
_STRONG_CORRELATION = 0.2
_FLAGS = {"0", "1", "true", "false", "y", "n"}


def are_batches_ignored(request: CohortRequest) -> bool:
    return request["batch"] == [] or (request["adjust_for"] == [] and not request["batch"])


def named_batches(request: CohortRequest, in_model: Container[str]) -> Batches:
    """Those of `batch`, and the columns whose names are technical, less any that are `in_model`."""
    if are_batches_ignored(request):
        return {}
    given = {find_column(request, name).name for name in request["batch"] or ()}
    batches = {}
    for name in sorted(given | set(filter(is_technical_name, column_names(request)))):
        codes, levels = column_of(request, name).levels
        # With a level for nearly every sample, a column is an id.
        most_levels = len(codes) - 1 if is_batch_name(name) else len(codes) // 2
        if name not in in_model and (name in given or len(levels) <= most_levels):
            batches[name] = _with_unknown(Labels(codes, levels))
    return batches


def unnamed_batches(
    request: CohortRequest,
    places: Ints,
    tested: Floats,
    model: Floats,
    in_model: Container[str],
    genes: Block | None = None,
) -> Batches:
    """The other columns that are batches among the samples at `places`.

    `tested` has the rows of what is tested, and `model` those of all terms. `genes` stand in for
    the surveyed genes, if repeats have been averaged.
    """
    batches: Batches = {}
    at_places: Block | None = None
    for name in [] if are_batches_ignored(request) else explaining_names(request):
        if name in in_model or is_trait_name(name):
            continue
        labels = column_of(request, name).levels
        if not _goes_with(tested, labels, places):
            continue
        labels = _with_unknown(labels)
        levels = np.unique(labels.codes[places], return_inverse=True)[1]
        if 2 * (levels.max() + 1) > len(places) or not _can_be_told(tested, levels):
            continue
        if at_places is None:
            at_places = (surveyed_genes(request) if genes is None else genes).take(places, axis=1)
        if _is_batch(request, name, Partition(at_places, model, levels)):
            batches[name] = labels
            model = np.vstack([model, levels == np.arange(levels.max())[:, np.newaxis]])
    return batches


def _with_unknown(labels: Labels) -> Labels:
    """No sample is dropped for a covariate that the user did not ask for."""
    return Labels(np.nan_to_num(labels.codes, nan=len(labels.names)), [*labels.names, "unknown"])


def _goes_with(tested: Floats, labels: Labels, places: Ints) -> bool:
    strength = strength_of(tested, labels, places)
    if len(places) <= _FEW_SAMPLES:
        return strength.squared > 0
    return strength.p_value < _IMBALANCE_P


def _can_be_told(tested: Floats, levels: Ints) -> bool:
    """Whether everything that is tested varies within some level."""
    centred = tested - tested.mean(axis=1, keepdims=True)
    means = np.array([np.bincount(levels, row) for row in centred]) / np.bincount(levels)
    within = (centred - means[:, levels]) / np.linalg.norm(centred, axis=1, keepdims=True)
    return bool(np.linalg.eigvalsh(within @ within.T).min() > 1e-9)


def _is_batch(request: CohortRequest, name: str, partition: Partition) -> bool:
    if not partition.is_measurable or partition.f_ratios().mean() < _LEAST_MEAN_F:
        return False
    shift = partition.shift()
    novelty = shift.elsewhere / max(shift.along_main_axes, 1)
    if shift.elsewhere < _LEAST_SHIFT:
        return False
    is_typical = novelty >= _IS_BATCH and partition.share_moved() >= _LEAST_SHARE_MOVED
    if is_typical and _are_mere_labels(column_of(request, name).levels):
        return True
    is_unclear = (
        novelty >= _MAY_BE_BATCH or partition.intraclass_correlation() > _STRONG_CORRELATION
    )
    if is_unclear and request["batch"] is None and not partition.could_be_chance():
        known = list(named_batches(request, ()))
        raise UnclearError(
            f"In cohort {request.cohort.name!r}, column {name!r} is confounded with what is "
            "tested, and it moves genes as a batch does. To adjust for it, give "
            f"batch := {name!r}. If it is biology that belongs to your question, give "
            f"batch := {known}."
        )
    return False


def _are_mere_labels(labels: Labels) -> bool:
    """Whether the levels differ only in a number or a letter, as R1 and R2, or A and B, do."""
    stems = {re.sub(r"\d+|(?<![a-z])[a-z](?![a-z])", "#", level) for level in labels.names}
    return len(stems) == 1 and not set(labels.names) <= _FLAGS
