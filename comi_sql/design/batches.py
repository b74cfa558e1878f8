"""Batches: the technical columns that every model adjusts for by default.

A column is a batch by its name, or because it is associated with what is tested and moves the genes
as a batch effect does. Where it may as well be biology, the user is asked.
"""

import re
from collections.abc import Container

import numpy as np

from ..numerics.arrays import Block, Floats, Ints, Labels
from . import parameters
from .cohort_errors import UnclearError
from .column_names import is_batch_name, is_technical_name, is_trait_name
from .columns import column_of, explaining_names, strength_of
from .request import CohortRequest
from .survey import VariancePartition, surveyed_genes
from .variables import column_names, find_column

Batches = dict[str, Labels]

# In so few samples, any imbalance beyond what chance gives counts. In more, it must be significant.
_FEW_SAMPLES = 40
_IMBALANCE_P = 0.05
# The least `Shift.elsewhere` that is a shift at all.
_LEAST_SHIFT = 1.5
# How many times the shift along the main axes it must be, for a possible and for a sure batch.
_MAY_BE_BATCH = 1.3
_IS_BATCH = 2.0
_LEAST_MEAN_F = 1.2
_LEAST_SHARE_MOVED = 0.2
# An intraclass correlation above that of a cancer's subtypes.
_STRONG_CORRELATION = 0.2
_YES_OR_NO = {"0", "1", "true", "false", "y", "n"}


def _are_batches_ignored(request: CohortRequest) -> bool:
    batch = request[parameters.BATCH]
    return batch == [] or (request[parameters.ADJUST_FOR] == [] and not batch)


def named_batches(request: CohortRequest, in_model: Container[str]) -> Batches:
    """The columns of the argument `batch` and those with technical names, less any `in_model`."""
    if _are_batches_ignored(request):
        return {}
    written = request[parameters.BATCH] or []
    requested = {find_column(request, name).name for name in written}
    technical = set(filter(is_technical_name, column_names(request)))
    batches = {}
    for name in sorted(requested | technical):
        labels = column_of(request, name).levels
        # With a level for nearly every sample, a column is an id.
        n_samples = len(labels.codes)
        most_levels = n_samples - 1 if is_batch_name(name) else n_samples // 2
        if name not in in_model and (name in requested or len(labels.names) <= most_levels):
            batches[name] = _with_unknown_level(labels)
    return batches


def unnamed_batches(
    request: CohortRequest,
    sample_index: Ints,
    tested_rows: Floats,
    model_rows: Floats,
    in_model: Container[str],
    genes: Block | None = None,
) -> Batches:
    """The columns, not yet `in_model`, that behave as batches among the samples at `sample_index`.

    `tested_rows` has the tested terms by those samples, and `model_rows` all terms. `genes` stands
    in for the surveyed genes, where repeats have been averaged.
    """
    if _are_batches_ignored(request):
        return {}
    batches: Batches = {}
    expression: Block | None = None  # Read only once a column needs it.
    for name in explaining_names(request):
        if name in in_model or is_trait_name(name):
            continue
        labels = column_of(request, name).levels
        if not _is_imbalanced(tested_rows, labels, sample_index):
            continue
        labels = _with_unknown_level(labels)
        levels = np.unique(labels.codes[sample_index], return_inverse=True)[1]
        n_levels = levels.max() + 1
        if 2 * n_levels > len(sample_index) or not _varies_within(tested_rows, levels):
            continue
        if expression is None:
            of_all_samples = surveyed_genes(request) if genes is None else genes
            expression = of_all_samples.take(sample_index, axis=1)
        if _is_batch(request, name, VariancePartition(expression, model_rows, levels)):
            batches[name] = labels
            indicators = levels == np.arange(n_levels - 1)[:, np.newaxis]
            model_rows = np.vstack([model_rows, indicators])
    return batches


def _with_unknown_level(labels: Labels) -> Labels:
    """Give missing values a level, so that no sample is dropped for a default adjustment."""
    return Labels(np.nan_to_num(labels.codes, nan=len(labels.names)), [*labels.names, "unknown"])


def _is_imbalanced(tested_rows: Floats, labels: Labels, sample_index: Ints) -> bool:
    """Whether the column's levels differ in what is tested."""
    strength = strength_of(tested_rows, labels, sample_index)
    if len(sample_index) <= _FEW_SAMPLES:
        return strength.squared > 0
    return strength.p_value < _IMBALANCE_P


def _varies_within(tested_rows: Floats, levels: Ints) -> bool:
    """Whether every tested term could still be estimated with a mean for each level."""
    centred = tested_rows - tested_rows.mean(axis=1, keepdims=True)
    means = np.array([np.bincount(levels, row) for row in centred]) / np.bincount(levels)
    within = (centred - means[:, levels]) / np.linalg.norm(centred, axis=1, keepdims=True)
    return bool(np.linalg.eigvalsh(within @ within.T).min() > 1e-9)


def _is_batch(request: CohortRequest, name: str, partition: VariancePartition) -> bool:
    """Whether the column moves the genes as a batch does. A doubtful case is an `UnclearError`."""
    if not partition.is_measurable or partition.f_ratios().mean() < _LEAST_MEAN_F:
        return False
    shift = partition.shift()
    if shift.elsewhere < _LEAST_SHIFT:
        return False
    novelty = shift.elsewhere / max(shift.along_main_axes, 1)
    is_typical = novelty >= _IS_BATCH and partition.share_moved() >= _LEAST_SHARE_MOVED
    if is_typical and _are_mere_labels(column_of(request, name).levels):
        return True
    is_unclear = (
        novelty >= _MAY_BE_BATCH or partition.intraclass_correlation() > _STRONG_CORRELATION
    )
    if is_unclear and request[parameters.BATCH] is None and not partition.could_be_chance():
        known_batches = list(named_batches(request, ()))
        raise UnclearError(
            f"In cohort {request.cohort.name!r}, column {name!r} is confounded with what is "
            "tested, and it moves genes as a batch does. To adjust for it, give "
            f"batch := {name!r}. If it is biology that belongs to your question, give "
            f"batch := {known_batches}."
        )
    return False


def _are_mere_labels(labels: Labels) -> bool:
    """Whether the levels differ only in a number or a letter, as R1 and R2, or A and B, do."""
    stems = {re.sub(r"\d+|(?<![a-z])[a-z](?![a-z])", "#", level) for level in labels.names}
    return len(stems) == 1 and not set(labels.names) <= _YES_OR_NO
