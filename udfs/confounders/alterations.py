"""A cohort's common mutations and copy-number changes, which often make its subtypes."""

from functools import partial

import numpy as np

from comi_sql.design.assay import Assay
from comi_sql.design.request import CohortRequest
from comi_sql.numerics.arrays import Block, Floats, Ints
from comi_sql.study.tables import COPY_NUMBER, MUTATION, STEPS

_LEAST_SHARE, _LEAST_TUMORS, _MOST_OF_A_KIND = 0.05, 5, 40
# Changes that go together this closely are one event, as are those of the genes of an arm.
_SAME_EVENT = 0.6
# The copy number from which a gene is amplified or deleted, and then gained or lost: in GISTIC's
# steps, and as a log2 ratio.
_THRESHOLDS = {True: (1.5, -1.5, 0.5, -0.5), False: (1.0, -1.0, 0.3, -0.3)}


def common_alterations(request: CohortRequest, places: Ints) -> dict[str, Floats]:
    """By the name of its variable, whether each of these samples has it; NaN if not measured."""
    tumors = np.flatnonzero(np.isin(request.cohort.samples["state"], ("tumor", "sample")))
    found: dict[str, Floats] = {}
    for name, find in ((MUTATION, _mutations), (COPY_NUMBER, _copy_number_changes)):
        if name in request.cohort.assay_names and name != request.assay.name:
            assay = request.cohort.assay(name)
            found |= assay.cached("common alterations", partial(find, assay, tumors))
    return {name: is_altered[places] for name, is_altered in found.items()}


def _mutations(assay: Assay, tumors: Ints) -> dict[str, Floats]:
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
    """Each event goes by the gene in which it is commonest, which is the peak of its region."""
    if assay.is_amount:
        return {}
    genes = assay.genes.every
    values = assay.values.read(genes)
    measured = tumors[~np.isnan(assay.factors[tumors])]
    in_tumors = values[:, measured]
    in_tumors -= np.round(np.nan_to_num(np.nanmedian(in_tumors[::50])))  # Copies count from 2.
    found: dict[str, Floats] = {}
    for threshold in _THRESHOLDS[assay.facts["unit"] == STEPS]:
        is_changed = in_tumors > threshold if threshold > 0 else in_tumors < threshold
        for row in _peaks(is_changed, _least_count(assay, tumors)):
            flags = np.full(values.shape[1], np.nan)
            flags[measured] = np.where(np.isnan(in_tumors[row]), np.nan, is_changed[row])
            found.setdefault(f"{COPY_NUMBER}:{genes[row]}", flags)
    return found


def _peaks(is_changed: np.typing.NDArray[np.bool_], least: float) -> list[int]:
    """The row of the commonest change, then of the commonest that is another event, and so on."""
    counts = np.count_nonzero(is_changed, axis=1)
    n, rows = is_changed.shape[1], np.argsort(-counts, kind="stable")
    rows = rows[(counts[rows] >= least) & (n - counts[rows] >= least)]
    bits = np.packbits(is_changed[rows], axis=1)
    peaks: list[int] = []
    while len(rows) and len(peaks) < _MOST_OF_A_KIND:
        peaks.append(int(rows[0]))
        shared, sizes = np.bitwise_count(bits & bits[0]).sum(axis=1), counts[rows].astype(float)
        spreads = np.sqrt(sizes * (n - sizes))
        is_other = (n * shared - sizes * sizes[0]) / (spreads * spreads[0]) < _SAME_EVENT
        rows, bits = rows[is_other], bits[is_other]
    return peaks


def _least_count(assay: Assay, tumors: Ints) -> float:
    measured: Block = assay.factors[tumors]
    return max(_LEAST_SHARE * np.count_nonzero(~np.isnan(measured)), _LEAST_TUMORS)
