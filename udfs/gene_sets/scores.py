"""Each sample's score for each gene set: by ssGSEA, or as a mean of z-scores or log2 values."""

import numpy as np

from comi_sql.catalog import BOOLEAN, DOUBLES, TEXT, TEXTS
from comi_sql.design import rules
from comi_sql.design.designs import Design, design
from comi_sql.design.parameters import UNIVERSE
from comi_sql.design.request import CohortRequest
from comi_sql.numerics import interrupts
from comi_sql.numerics.arrays import Floats, Ints, lists_of_matrix, offsets_of

from ..core.declare import Columns, struct, table_udf
from ..core.scan import Genes, scan_udf
from ..ranks import sorted_keys
from ..ranks.kernel import rank_rows
from ..signatures.parameters import METHOD
from ..signatures.standardising import of_whole_cohort, z_scores
from .kernel import ssgsea_rows
from .members import BUILT_IN, sized_sets
from .parameters import COLLECTION

_SCORING_METHOD = rules.one_of("ssgsea", "mean_z", "mean")
_SSGSEA_ALPHA = 0.25
_MOST_SCORES = 100_000_000
# How many values are held at a time.
_VALUES_READ = 60_000_000
_VALUES_RANKED = 500_000
_VALUES_AVERAGED = 1_000_000


@design
def score_design(request: CohortRequest) -> Design:
    """The chosen samples of every state."""
    return Design(request, request[UNIVERSE] or "expressed", np.flatnonzero(request.is_chosen))


@table_udf(struct(request_key=TEXT))
def scoring_request(request: CohortRequest) -> Columns:
    """One row, with the request by which the whole cohort is scored.

    The built-in cell types keep every measured marker, since many are faint in a tumor.
    """
    universe = request[UNIVERSE] or ("all" if request[COLLECTION] == BUILT_IN else "expressed")
    return {"request_key": [of_whole_cohort(request).with_arguments(universe=universe).key]}


@scan_udf(BOOLEAN)
def scan_is_in_universe(genes: Genes) -> Floats:
    """True for each gene of the universe. As in any scan, the other genes get NULL."""
    return np.ones(len(genes))


@table_udf(struct(collection=TEXT, gene_set=TEXT, scores=DOUBLES), genes=TEXTS)
def set_scores(request: CohortRequest, genes: list[str]) -> Columns:
    """A row for each set, with the scores of the design's samples. `genes` is the universe."""
    default_method = "mean" if request[COLLECTION] == BUILT_IN else "ssgsea"
    method = _SCORING_METHOD.check(METHOD.name, request[METHOD] or default_method)
    genes = sorted(genes)
    sample_index = request.cached(score_design).sample_index
    sets = sized_sets(request, genes)
    if len(sets) * len(sample_index) > _MOST_SCORES:
        raise request.lacks(
            f"too many samples for {len(sets):,} sets: the limit is {_MOST_SCORES:,} scores."
        )
    collections = [collection for collection, _ in sets]
    if method == "ssgsea":
        scores = _ssgsea(request, genes, list(sets.values()), sample_index)
        # As in GSVA, the scores are divided by their range, which is that of their collection.
        for collection in set(collections):
            rows = np.array(collections) == collection
            scores[rows] /= np.ptp(np.ma.masked_invalid(scores[rows])) or 1
    else:
        scores = _means(request, genes, list(sets.values()), sample_index, method == "mean_z")
    return {
        "collection": collections,
        "gene_set": [name for _, name in sets],
        "scores": lists_of_matrix(scores),
    }


def _ssgsea(
    request: CohortRequest, genes: list[str], sets: list[Ints], sample_index: Ints
) -> Floats:
    """Sets by samples: the ssGSEA scores, before they are normalised.

    Ties are as GSVA has them: the first gene by name is the higher, and each weighs the integer
    part of their mean rank, to the power alpha. So the genes are read in reverse order.
    """
    stored = request.assay.values
    n_genes = len(genes)
    stored_rows = stored.rows_of(genes[::-1])
    members = (n_genes - 1 - np.concatenate(sets)).astype(np.uint32)
    offsets = offsets_of([len(positions) for positions in sets])
    weight_of_rank: Floats = np.power(np.arange(n_genes + 1), _SSGSEA_ALPHA)

    samples_read = _VALUES_READ // n_genes + 1
    samples_ranked = _VALUES_RANKED // n_genes + 1
    scores = np.empty((len(sample_index), len(sets)))
    for start in range(0, len(sample_index), samples_read):
        values = stored.read_rows(stored_rows, sample_index[start : start + samples_read])
        for first in range(0, values.shape[1], samples_ranked):
            by_sample = np.ascontiguousarray(values[:, first : first + samples_ranked].T)
            keys = sorted_keys(by_sample, np.arange(n_genes))
            order = keys.astype(np.uint32)
            out = scores[start + first : start + first + len(by_sample)]
            ssgsea_rows(order, rank_rows(keys), weight_of_rank, members, offsets, out)
    return scores.T.copy()


def _means(
    request: CohortRequest, genes: list[str], sets: list[Ints], sample_index: Ints, as_z: bool
) -> Floats:
    """Sets by samples: the mean z-score or log2 value of the set's genes that the sample has."""
    from scipy.sparse import csr_array

    assay = request.assay
    in_any_set, columns = np.unique(np.concatenate(sets), return_inverse=True)
    offsets = offsets_of([len(positions) for positions in sets])
    membership = csr_array((np.ones(len(columns)), columns, offsets))
    sums, counts = np.zeros((2, len(sets), len(sample_index)))
    step = _VALUES_AVERAGED // len(request.is_chosen) + 1
    for start in range(0, len(in_any_set), step):
        interrupts.check()
        batch = slice(start, start + step)
        names = [genes[position] for position in in_any_set[batch]]
        if as_z:
            values = z_scores(request, names, sample_index)
        else:
            values = assay.log2(assay.values.read(names, sample_index).astype(float))
        sums += membership[:, batch] @ np.nan_to_num(values)
        counts += membership[:, batch] @ ~np.isnan(values)
    return np.asarray(sums / np.where(counts > 0, counts, np.nan))
