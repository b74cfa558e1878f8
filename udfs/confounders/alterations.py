"""A cohort's common mutations and copy-number changes, which often make its subtypes."""

from functools import partial

import numpy as np

from comi_sql.design.assay import Assay
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Block, Flags, Floats, Ints
from comi_sql.study.tables import COPY_NUMBER, MUTATION, STEPS

# An alteration is common if this share of the measured tumors have it, and this many.
_LEAST_SHARE = 0.05
_LEAST_TUMORS = 5
_MOST_OF_A_KIND = 40
# Changes with this correlation are one event, as are those of the genes of an arm.
_SAME_EVENT = 0.6
# The copy number from which a gene is amplified or deleted, and then gained or lost: in GISTIC's
# steps, and as a log2 ratio.
_GISTIC_THRESHOLDS = (1.5, -1.5, 0.5, -0.5)
_LOG2_RATIO_THRESHOLDS = (1.0, -1.0, 0.3, -0.3)


def common_alterations(request: CohortRequest, sample_index: Ints) -> dict[str, Floats]:
    """For each common alteration, by variable name: 1 or 0 in each sample, or NaN if unknown."""
    tumors = np.flatnonzero(np.isin(request.cohort.samples["state"], ("tumor", "sample")))
    alterations: dict[str, Floats] = {}
    for name, find in ((MUTATION, _mutations), (COPY_NUMBER, _copy_number_changes)):
        if name in request.cohort.assay_names and name != request.assay.name:
            assay = request.cohort.assay(name)
            alterations |= assay.cached("common alterations", partial(find, assay, tumors))
    return {name: is_altered[sample_index] for name, is_altered in alterations.items()}


def _mutations(assay: Assay, tumors: Ints) -> dict[str, Floats]:
    """The most often mutated genes' calls, in all of the cohort's samples."""
    least = _least_count(assay, tumors)
    genes = assay.values.expressed_genes(least)
    values = assay.values.read(genes)
    counts = np.count_nonzero(values[:, tumors] == 1, axis=1)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_OF_A_KIND]
    return {
        f"{MUTATION}:{genes[row]}": values[row].astype(float)
        for row in commonest
        if counts[row] >= least
    }


def _copy_number_changes(assay: Assay, tumors: Ints) -> dict[str, Floats]:
    """The commonest gains and losses, in all of the cohort's samples.

    Each is named for the gene in which it is commonest, which is the peak of its region.
    """
    if assay.is_amount:
        return {}
    genes = assay.genes.every
    values = assay.values.read(genes)
    measured = tumors[~np.isnan(assay.factors[tumors])]
    in_tumors = values[:, measured]
    in_tumors -= np.round(np.nan_to_num(np.nanmedian(in_tumors[::50])))  # Copies count from 2.
    alterations: dict[str, Floats] = {}
    thresholds = _GISTIC_THRESHOLDS if assay.facts["unit"] == STEPS else _LOG2_RATIO_THRESHOLDS
    for threshold in thresholds:
        is_changed = in_tumors > threshold if threshold > 0 else in_tumors < threshold
        for row in _independent_events(is_changed, _least_count(assay, tumors)):
            flags = np.full(values.shape[1], np.nan)
            flags[measured] = np.where(np.isnan(in_tumors[row]), np.nan, is_changed[row])
            alterations.setdefault(f"{COPY_NUMBER}:{genes[row]}", flags)
    return alterations


def _independent_events(is_changed: Flags, least: float) -> list[int]:
    """The row of the commonest change, then of the commonest that is another event, and so on."""
    counts = np.count_nonzero(is_changed, axis=1)
    n = is_changed.shape[1]
    rows = np.argsort(-counts, kind="stable")
    rows = rows[(counts[rows] >= least) & (n - counts[rows] >= least)]
    bits = np.packbits(is_changed[rows], axis=1)
    events: list[int] = []
    while len(rows) and len(events) < _MOST_OF_A_KIND:
        events.append(int(rows[0]))
        shared = np.bitwise_count(bits & bits[0]).sum(axis=1)
        sizes = counts[rows].astype(float)
        sds = np.sqrt(sizes * (n - sizes))
        correlations = (n * shared - sizes * sizes[0]) / (sds * sds[0])
        is_other = correlations < _SAME_EVENT
        rows, bits = rows[is_other], bits[is_other]
    return events


def _least_count(assay: Assay, tumors: Ints) -> float:
    measured: Block = assay.factors[tumors]
    return max(_LEAST_SHARE * np.count_nonzero(~np.isnan(measured)), _LEAST_TUMORS)
