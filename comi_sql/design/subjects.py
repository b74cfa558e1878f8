"""Subjects: the patients, mice or cell lines of which a cohort has several samples.

A subject's samples are not independent, so a test counts each subject once in each group, by the
mean of its samples. Otherwise the repeats would be pseudoreplicates. A column holds subjects by its
name, or because its levels are nested in the groups and their samples are alike. Where that is
unclear, the user is asked.
"""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..numerics.arrays import Block, Flags, Floats, Ints, Labels
from . import parameters
from .cohort_errors import UnclearError
from .column_names import is_individual_name, is_technical_name, is_trait_name
from .columns import (
    column_of,
    combined_codes,
    explaining_names,
    is_nested,
    numbers_of,
)
from .covariates import Covariates, covariate_rows
from .request import CohortRequest
from .survey import VariancePartition, one_way_correlation, surveyed_genes
from .variables import column_names, find_column

# Intraclass correlations of the median gene. The samples of a cell line have about 0.7, and those
# of a cancer's subtype 0.1.
_SUBJECT_CORRELATION = 0.2
_DOUBTFUL_CORRELATION = 0.05
_CORRELATION_IN_CELLS = 0.3
# Without groups to be nested in, only many small levels can be told from batches.
_LEAST_SUBJECTS = 10
_MOST_REPEATS = 10
# A number is a trait of the subjects if this share of its variance is between them.
_MOSTLY_BETWEEN = 0.5
_WHOLLY_BETWEEN = 0.9


class Repeats(NamedTuple):
    """The sets of samples that are averaged. `members` has the sets' sample indices end to end, and
    `starts` says where each set begins. A set's first sample stands for all of it."""

    members: Ints
    starts: Ints

    @property
    def firsts(self) -> Ints:
        return self.members[self.starts]

    def averaged(self, values: Any) -> Any:
        """Copy rows by all of the cohort's samples, with each set's mean in its first sample."""
        repeated = values[..., self.members]
        is_known = ~np.isnan(repeated)
        sums = np.add.reduceat(np.where(is_known, repeated, 0), self.starts, axis=-1, dtype=float)
        counts = np.add.reduceat(is_known, self.starts, axis=-1, dtype=float)
        result = np.array(values)
        result[..., self.firsts] = sums / np.where(counts > 0, counts, np.nan)
        return result


class Units:
    """The independent units of a test. Each sample starts as one, and `join` merges repeats.

    `tested` has each of the cohort's samples' group if `is_of_groups`, and else its tested number.
    `sample_index` has the first sample of each unit, and `unit_of_sample` numbers the unit of each
    sample that was given. `subjects` names the columns by which any samples were merged.
    """

    def __init__(
        self,
        request: CohortRequest,
        sample_index: Ints,
        tested: Floats,
        covariates: Covariates,
        is_of_groups: bool = True,
    ) -> None:
        self.request = request
        self.sample_index = sample_index
        self.tested = tested
        self.covariates = dict(covariates)
        self.is_of_groups = is_of_groups
        self.subjects: list[str] = []
        self.repeats: Repeats | None = None
        self.unit_of_sample = np.arange(len(sample_index))
        self._given_samples = sample_index

    @property
    def sizes(self) -> Ints:
        """How many samples each unit has."""
        return np.bincount(self.unit_of_sample)

    def averaged(self, values: Any) -> Any:
        return values if self.repeats is None else self.repeats.averaged(values)

    def tested_rows(self) -> Floats:
        """The model's tested terms by units."""
        tested = self.tested[self.sample_index]
        if not self.is_of_groups:
            return tested[np.newaxis]
        return np.asarray(tested == np.unique(tested)[1:, np.newaxis], float)

    def model_rows(self, without: str = "") -> Floats:
        """All of the model's terms by units, but for those of the covariate named `without`."""
        covariates = {name: x for name, x in self.covariates.items() if name != without}
        return np.vstack([self.tested_rows(), covariate_rows(covariates, self.sample_index)])

    def genes(self) -> Block:
        """The surveyed genes' centred log2 values, as genes by units."""
        return np.asarray(self.averaged(surveyed_genes(self.request))[:, self.sample_index])

    def partition(self, levels: Ints, model_rows: Floats) -> VariancePartition:
        return VariancePartition(self.genes(), model_rows, levels)

    def is_between(self, levels: Ints, least_share: float) -> bool:
        """Whether what is tested differs between these levels, and hardly within them."""
        tested = self.tested[self.sample_index]
        if self.is_of_groups:
            return is_nested(levels, tested)
        means = np.bincount(levels, tested) / np.bincount(levels)
        within = ((tested - means[levels]) ** 2).sum() / max(len(levels) - len(means), 1)
        return bool(within <= (1 - least_share) * tested.var())

    def join(self, name: str, labels: Labels) -> None:
        """Make one unit of the samples of a subject that the model cannot tell apart."""
        levels = _subject_numbers(labels, self.sample_index)
        if levels.max() + 1 == len(levels):
            return
        keys: list[Any] = [levels]  # Samples that agree in all of these become one unit.
        if self.is_between(levels, _MOSTLY_BETWEEN):
            self.covariates.pop(name, None)
        else:
            keys.append(self.tested[self.sample_index])
            # A trend within subjects is tested within them.
            if not self.is_of_groups and not self._is_covariate(levels):
                self.covariates[name] = _with_singletons(labels)
            if self._is_covariate(levels) and not self.request[parameters.PAIRED]:
                keys += [numbers_of(x)[self.sample_index] for x in self.covariates.values()]
        units = combined_codes(keys)
        if units.max() + 1 < len(units):
            self.subjects.append(name)
            self._merge(units)

    def _is_covariate(self, levels: Ints) -> bool:
        """Whether the model has a term for each of these levels, under any name."""
        categories = (x for x in self.covariates.values() if isinstance(x, Labels))
        return any(is_nested(x.codes[self.sample_index], levels) for x in categories)

    def _merge(self, units: Ints) -> None:
        """Merge the present units that have the same number in `units`."""
        merging = _repeats_of(self.sample_index, units)
        if not self.is_of_groups:
            self.tested = merging.averaged(self.tested)
        self.covariates = {name: _merged(x, merging) for name, x in self.covariates.items()}
        kept = np.sort(np.unique(units, return_index=True)[1])
        self.sample_index = self.sample_index[kept]
        self.unit_of_sample = np.argsort(units[kept])[units][self.unit_of_sample]
        self.repeats = _repeats_of(self._given_samples, self.unit_of_sample)


def independent_units(
    request: CohortRequest,
    sample_index: Ints,
    tested: Floats,
    covariates: Covariates,
    is_of_groups: bool = True,
) -> Units:
    """Find the units among these samples: by the columns that are known to hold subjects, and then
    by any others that behave so."""
    units = Units(request, sample_index, tested, covariates, is_of_groups)
    for name, labels in named_subjects(request).items():
        units.join(name, labels)
    for name, labels in _unnamed_columns(request):
        if _holds_subjects(units, name, labels):
            units.join(name, labels)
    return units


def independent_tumors(request: CohortRequest) -> Ints:
    """The chosen tumors, with only the first sample of each subject."""
    return request.with_only().cached(_independent_tumors)


def _independent_tumors(request: CohortRequest) -> Ints:
    sample_index = request.sample_index("tumor")
    if not len(sample_index):
        return sample_index
    return independent_units(
        request, sample_index, np.zeros(len(request.is_chosen)), {}
    ).sample_index


def without_repeats(request: CohortRequest, sample_index: Ints, outcome: Floats) -> Ints:
    """These samples, less the repeats of any subjects whose samples all have one `outcome`."""
    if len(sample_index) <= 3:
        return sample_index
    units = Units(request, sample_index, outcome, {}, is_of_groups=False)
    for name, labels in _unnamed_columns(request):
        levels = _subject_numbers(labels, units.sample_index)
        has_many_repeats = 4 * (levels.max() + 1) <= 3 * len(levels)
        if not has_many_repeats or is_trait_name(name):
            continue
        if is_nested(levels, outcome[units.sample_index]) and _holds_subjects(units, name, labels):
            units.join(name, labels)
    return units.sample_index


def named_subjects(request: CohortRequest) -> dict[str, Labels]:
    """The patients, and the column of `subject` or else any that is named after individuals."""
    subject = request[parameters.SUBJECT]
    if subject is None:
        candidates = sorted(filter(is_individual_name, column_names(request)))
        names = [name for name in candidates if _may_hold_individuals(request, name)]
    elif subject.lower() == "sample":
        return {}
    else:
        names = [find_column(request, subject).name]
    return {name: column_of(request, name).levels for name in ("patient", *names)}


def pairs_of(request: CohortRequest, sample_index: Ints) -> Floats:
    """For each of the cohort's samples, the number of the subject by which it is paired."""
    for labels in named_subjects(request).values():
        if _subject_numbers(labels, sample_index).max() + 1 < len(sample_index):
            return _with_singletons(labels).codes
    return request.cohort.patient_numbers.astype(float)


def _may_hold_individuals(request: CohortRequest, name: str) -> bool:
    """A column `case` or `donor` of two values says yes or no."""
    return len(column_of(request, name).levels.names) > 2


def _unnamed_columns(request: CohortRequest) -> Iterator[tuple[str, Labels]]:
    """The columns that may hold subjects, unless the user has said which does.

    They go from the finest to the coarsest, as lanes lie within mice, and mice within litters. Of
    columns that are as fine, a subject's id goes before its age or weight.
    """
    if request[parameters.SUBJECT] is not None:
        return
    columns = {name: column_of(request, name) for name in explaining_names(request)}

    def order(name: str) -> tuple[int, bool, bool]:
        levels, modelled = columns[name]
        return -len(levels.names), is_trait_name(name), not isinstance(modelled, Labels)

    for name in sorted(columns, key=order):
        yield name, columns[name].levels


def _holds_subjects(units: Units, name: str, labels: Labels) -> bool:
    """Whether a column's levels behave as subjects. A doubtful case is an `UnclearError`."""
    is_known = ~np.isnan(labels.codes[units.sample_index])
    if 2 * is_known.sum() < len(is_known) or len(labels.names) < 2:
        return False
    levels = _subject_numbers(labels, units.sample_index)
    is_repeated = np.bincount(levels)[levels] > 1
    tested = units.tested[units.sample_index]
    if not is_repeated.any():
        return False
    if np.ptp(tested) == 0:
        return _holds_many_small_subjects(units, name, levels, is_repeated)
    if not units.is_between(levels, _WHOLLY_BETWEEN):
        _check_cells(units, name, levels)
        return False
    groups = combined_codes([tested]) if units.is_of_groups else np.zeros(len(levels), int)
    if not _is_replicated(groups, levels, is_known, is_repeated):
        return False
    partition = units.partition(levels, units.model_rows(without=name))
    if not partition.is_measurable:
        return False
    correlation = partition.intraclass_correlation()
    if correlation > _SUBJECT_CORRELATION and not is_trait_name(name):
        return True
    # A level for each value of a number may be that number in other words.
    is_unlikely = is_trait_name(name) or is_nested(tested, levels)
    if correlation > (_SUBJECT_CORRELATION if is_unlikely else _DOUBTFUL_CORRELATION):
        raise _unclear(units.request, name, correlation)
    return False


def _is_replicated(groups: Ints, levels: Ints, is_known: Flags, is_repeated: Flags) -> bool:
    """Whether every group has several levels, and some group's samples are mostly repeats."""
    sizes = np.bincount(groups)
    level_counts = np.bincount(groups[np.unique(levels, return_index=True)[1]])
    return bool(
        (level_counts >= (2 if len(sizes) > 1 else 4)).all()
        and (2 * np.bincount(groups, is_known) >= sizes).all()
        and (2 * np.bincount(groups, is_repeated) >= sizes).any()
    )


def _holds_many_small_subjects(units: Units, name: str, levels: Ints, is_repeated: Flags) -> bool:
    """Whether a column holds subjects, where nothing is tested that they could be nested in."""
    n_levels = levels.max() + 1
    are_many_and_small = n_levels >= _LEAST_SUBJECTS and len(levels) <= _MOST_REPEATS * n_levels
    if not are_many_and_small or is_repeated.mean() < 0.5:
        return False
    if is_trait_name(name) or is_technical_name(name):
        return False
    return one_way_correlation(units.genes(), levels) > _SUBJECT_CORRELATION


def _check_cells(units: Units, name: str, levels: Ints) -> None:
    """An experiment's subjects may be in every group, with repeats in each. Raise an `UnclearError`
    if the samples of one level and one group, a cell, are alike beyond what each of those gives."""
    is_possible = units.request.cohort.is_experiment and units.is_of_groups
    if not is_possible or is_trait_name(name) or is_technical_name(name):
        return
    cells = combined_codes([levels, units.tested[units.sample_index]])
    if 2 * (cells.max() + 1) > len(cells):
        return
    indicators = levels == np.arange(levels.max())[:, np.newaxis]
    partition = units.partition(cells, np.vstack([units.model_rows(), indicators]))
    if partition.is_measurable and partition.intraclass_correlation() > _CORRELATION_IN_CELLS:
        raise _unclear(units.request, name, partition.intraclass_correlation())


def _unclear(request: CohortRequest, name: str, correlation: float) -> UnclearError:
    return UnclearError(
        f"In cohort {request.cohort.name!r}, the samples of a group that share a value of {name!r} "
        f"are alike (intraclass correlation {correlation:.2f}), so they may be repeats. To count "
        f"each value once, give subject := {name!r}. If every sample is independent, give "
        "subject := 'sample'."
    )


def _with_singletons(labels: Labels) -> Labels:
    """Give each sample whose subject is not known a level to itself."""
    is_unknown = np.isnan(labels.codes)
    codes = np.where(is_unknown, len(labels.names) + np.cumsum(is_unknown) - 1, labels.codes)
    return Labels(codes, [*labels.names, *(f"unknown {i + 1}" for i in range(is_unknown.sum()))])


def _subject_numbers(labels: Labels, sample_index: Ints) -> Ints:
    """Number these samples' subjects from 0. Each sample with no subject gets a new number."""
    codes = labels.codes[sample_index]
    codes = np.where(np.isnan(codes), -1.0 - np.arange(len(codes)), codes)
    return np.unique(codes, return_inverse=True)[1]


def _repeats_of(sample_index: Ints, units: Ints) -> Repeats:
    """The sets of two or more samples that have the same number in `units`."""
    order = np.argsort(units, kind="stable")
    order = order[np.bincount(units)[units[order]] > 1]
    return Repeats(sample_index[order], np.unique(units[order], return_index=True)[1])


def _merged(covariate: Floats | Labels, repeats: Repeats) -> Floats | Labels:
    """A covariate once repeats are merged. A number is averaged. A subject whose samples differ in
    a category gets a new level, such as "a and b"."""
    if not isinstance(covariate, Labels):
        return np.asarray(repeats.averaged(covariate))
    codes, names = covariate.codes.copy(), list(covariate.names)
    for members in np.split(repeats.members, repeats.starts[1:]):
        mix = " and ".join(names[code] for code in np.unique(codes[members]).astype(int))
        if mix not in names:
            names.append(mix)
        codes[members[0]] = names.index(mix)
    return Labels(codes, names)
