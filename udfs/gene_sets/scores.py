"""Each sample's score for each gene set."""

import numpy as np

from comi_sql.catalog import BOOLEAN, DOUBLES, TEXT, TEXTS
from comi_sql.design import rules
from comi_sql.design.designs import Design, design
from comi_sql.design.request import CohortRequest
from comi_sql.numerics import interrupts
from comi_sql.numerics.arrays import Floats, Ints, lists_of_matrix, offsets_of

from ..core.declare import Columns, struct, table_udf
from ..core.scan import Genes, scan_udf
from ..ranks import kernel as ranks
from ..ranks import sorted_keys
from ..signatures.standardising import of_whole_cohort, z_scores
from . import kernel
from .members import BUILT_IN, sized_sets

_ALPHA = 0.25
_MOST_SCORES = 100_000_000
# How many values are read at a time, and how many of those are ranked at a time.
_READ, _RANKED = 60_000_000, 500_000


@design
def score_design(request: CohortRequest) -> Design:
    """The chosen samples of every state."""
    return Design(request, request["universe"] or "expressed", np.flatnonzero(request.is_chosen))


@table_udf(struct(request_key=TEXT))
def scoring(request: CohortRequest) -> Columns:
    """The choice whose universe gives the genes of the scores. It is of the whole cohort, and has
    every measured marker of the built-in cell types, many of which are faint in a tumor."""
    usual = "all" if request["collection"] == BUILT_IN else "expressed"
    return {
        "request_key": [
            of_whole_cohort(request).with_arguments(universe=request["universe"] or usual).key
        ]
    }


@scan_udf(BOOLEAN)
def scan_is_in_universe(genes: Genes) -> Floats:
    return genes.each(1.0)


@table_udf(struct(collection=TEXT, gene_set=TEXT, scores=DOUBLES), genes=TEXTS)
def set_scores(request: CohortRequest, genes: list[str]) -> Columns:
    """A row for each set, with the scores of the design's samples. `genes` is the universe."""
    usual = "mean" if request["collection"] == BUILT_IN else "ssgsea"
    method = rules.one_of("ssgsea", "mean_z", "mean").check("method", request["method"] or usual)
    genes, places = sorted(genes), request.cached(score_design).sample_index
    sets = sized_sets(request, genes)
    if len(sets) * len(places) > _MOST_SCORES:
        raise request.lacks(
            f"too many samples for {len(sets):,} sets: the limit is {_MOST_SCORES:,} scores."
        )
    if method == "ssgsea":
        scores = _ssgsea(request, genes, list(sets.values()), places)
        owners = np.array([owner for owner, _ in sets])
        for owner in set(owners):
            scores[owners == owner] /= np.ptp(np.ma.masked_invalid(scores[owners == owner])) or 1
    else:
        scores = _means(request, genes, list(sets.values()), places, method == "mean_z")
    return {
        "collection": [owner for owner, _ in sets],
        "gene_set": [name for _, name in sets],
        "scores": lists_of_matrix(scores),
    }


def _ssgsea(request: CohortRequest, genes: list[str], sets: list[Ints], places: Ints) -> Floats:
    """As GSVA has it: of genes that tie, the first by name is the higher, and each weighs the whole
    part of their mean rank, to the power alpha."""
    count, rows = len(genes), request.assay.values.rows_of(genes[::-1])
    members = (count - 1 - np.concatenate(sets)).astype(np.uint32)
    offsets = offsets_of([len(own) for own in sets])
    powers: Floats = np.power(np.arange(count + 1), _ALPHA)
    scores = np.empty((len(places), len(sets)))
    for start in range(0, len(places), read := _READ // count + 1):
        values = request.assay.values.read_rows(rows, places[start : start + read])
        for first in range(0, values.shape[1], step := _RANKED // count + 1):
            block = np.ascontiguousarray(values[:, first : first + step].T)
            keys, out = sorted_keys(block, np.arange(count)), scores[start + first :][: len(block)]
            order = keys.astype(np.uint32)
            kernel.single_sample_rows(order, ranks.rank_rows(keys), powers, members, offsets, out)
    return scores.T.copy()


def _means(
    request: CohortRequest, genes: list[str], sets: list[Ints], places: Ints, is_z: bool
) -> Floats:
    """Over the genes that a sample has a value of."""
    from scipy.sparse import csr_array

    used, columns = np.unique(np.concatenate(sets), return_inverse=True)
    members = csr_array((np.ones(len(columns)), columns, offsets_of([len(own) for own in sets])))
    sums, counts = np.zeros((2, len(sets), len(places)))
    for start in range(0, len(used), step := 2 * _RANKED // len(request.is_chosen) + 1):
        interrupts.check()
        own = [genes[place] for place in used[start : start + step]]
        if is_z:
            x = z_scores(request, own, places)
        else:
            x = request.assay.log2(request.assay.values.read(own, places).astype(float))
        sums += members[:, start : start + step] @ np.nan_to_num(x)
        counts += members[:, start : start + step] @ ~np.isnan(x)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
