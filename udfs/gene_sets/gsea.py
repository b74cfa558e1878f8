"""Gene set enrichment analysis: whether a set's genes gather at either end of a ranking."""

from collections import Counter
from itertools import compress
from typing import NamedTuple

import numpy as np

from comi_sql.catalog import BOOLEAN, DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design.gene_names import key_of
from comi_sql.design.parameters import SEED
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError, listed
from comi_sql.numerics.arrays import Flags, Floats, Ints, Labels, Lists, offsets_of

from ..core.declare import Columns, struct, table_udf
from .kernel import enrichment_score
from .members import listed_names, sized_sets
from .parameters import GENE_SET_NAME, RANKING
from .patients import against_design, against_recovered_contrast
from .random_sets import normalised_scores_and_p
from .ranking_source import SCANNED, Scanned, scan_design, source_of, without_defining_gene


class _Ranking(NamedTuple):
    """Genes from the highest score down. Ties go by name.

    keys: The names by which the sets know the genes.
    is_measured: Whether the cohort has each gene.
    """

    genes: list[str]
    scores: Floats
    keys: list[str]
    is_measured: Flags

    @property
    def weights(self) -> Floats:
        """The absolute scores, kept above 0 so that a set of only zeros still has a score."""
        return abs(self.scores).clip(1e-12 * abs(self.scores).max())


@table_udf(
    struct(
        collection=TEXT,
        gene_set=TEXT,
        size=INTEGER,
        es=DOUBLE,
        nes=DOUBLE,
        p_value=DOUBLE,
        leading_edge=TEXTS,
        p_model=DOUBLE,
        tested_against=TEXT,
    ),
    scanned=SCANNED,
)
def gsea(request: CohortRequest, scanned: Scanned) -> Columns:
    """A row for each gene set of a requested size."""
    ranking = _rank_genes(request, scanned)
    weights = ranking.weights
    sets_by_name = sized_sets(request, ranking.keys)
    sets = list(sets_by_name.values())
    sizes = np.array([len(positions) for positions in sets])
    scores = np.array(
        [enrichment_score(positions.astype(np.uint32), weights) for positions in sets]
    )

    normalised, p_genes = normalised_scores_and_p(scores, sizes, weights, request[SEED])
    p_values, is_tested = _against_patients(request, ranking, sets, p_genes, scores)
    edges = [
        _leading_edge(positions, weights, score)
        for positions, score in zip(sets, scores, strict=True)
    ]
    edge_genes = Labels(np.concatenate(edges).astype(float), ranking.genes)
    return {
        "collection": [collection for collection, _ in sets_by_name],
        "gene_set": [name for _, name in sets_by_name],
        "size": sizes,
        "es": scores,
        "nes": normalised,
        "p_value": p_values,
        "leading_edge": Lists(edge_genes, offsets_of([len(edge) for edge in edges])),
        "p_model": p_genes,
        "tested_against": Labels(is_tested.astype(float), ("genes", "patients")),
    }


@table_udf(
    struct(rank=INTEGER, gene=TEXT, score=DOUBLE, in_set=BOOLEAN, running_score=DOUBLE),
    scanned=SCANNED,
)
def gsea_curve(request: CohortRequest, scanned: Scanned) -> Columns:
    """A row for each gene of the ranking, with the named set's running sum."""
    ranking = _rank_genes(request, scanned)
    members = set(listed_names(request))
    in_set = np.array([key in members for key in ranking.keys])
    if in_set.all() or not in_set.any():
        raise ComiError(f"ranking needs genes both in and out of {request[GENE_SET_NAME]!r}.")
    weights = ranking.weights
    steps = np.where(in_set, weights / weights[in_set].sum(), -1 / (~in_set).sum())
    return {
        "rank": np.arange(len(steps)) + 1,
        "gene": ranking.genes,
        "score": ranking.scores,
        "in_set": in_set,
        "running_score": np.cumsum(steps),
    }


def _rank_genes(request: CohortRequest, scanned: Scanned) -> _Ranking:
    """The user's ranking, or else the scan's. A gene that the cohort lacks keeps its rank."""
    pairs = request[RANKING] or [
        (row["gene"], row["score"]) for row in without_defining_gene(request, scanned)
    ]
    names, scores = zip(*pairs, strict=True)
    matches = request.assay.genes.measured(names)
    if not any(matches):
        raise ComiError(
            f"Cohort {request.cohort.name!r} has no gene of ranking: {listed(names, 5)}."
        )
    keys = [gene or key_of(name) for name, gene in zip(names, matches, strict=True)]
    if repeated := [key for key, count in Counter(keys).items() if count > 1]:
        spellings = [name for name, key in zip(names, keys, strict=True) if key == repeated[0]]
        raise ComiError(
            f"ranking has the gene {repeated[0]!r} twice, as {listed(spellings, 3)}. Keep one."
        )
    genes = np.array([gene or name for name, gene in zip(names, matches, strict=True)])
    is_measured = np.array([gene is not None for gene in matches])
    order = np.lexsort((genes, np.negative(scores)))
    return _Ranking(
        genes[order].tolist(), np.array(scores)[order], [keys[i] for i in order], is_measured[order]
    )


def _against_patients(
    request: CohortRequest, ranking: _Ranking, sets: list[Ints], p_genes: Floats, scores: Floats
) -> tuple[Floats, Flags]:
    """Each set's p, and whether it was also tested against the patients.

    For that, the cohort must have measured some of the set, and the ranking must be of its samples.
    Any other set keeps its p against random genes.
    """
    is_measured = ranking.is_measured
    genes = list(compress(ranking.genes, is_measured))
    position_in_genes = np.cumsum(is_measured) - 1
    measured_sets = [position_in_genes[positions[is_measured[positions]]] for positions in sets]
    is_tested = np.array([len(positions) > 0 for positions in measured_sets])
    measured_sets = list(compress(measured_sets, is_tested))

    if not measured_sets:
        tests = None
    elif source_of(request):
        tests = against_design(scan_design(request), genes, measured_sets)
    else:
        gene_scores = ranking.scores[is_measured]
        tests = against_recovered_contrast(request, genes, gene_scores, measured_sets)
    if tests is None:
        return p_genes, np.zeros(len(sets), bool)
    p_values = p_genes.copy()
    p_values[is_tested] = tests.combined(p_genes[is_tested], scores[is_tested])
    return p_values, is_tested


def _leading_edge(positions: Ints, weights: Floats, score: float) -> Ints:
    """The set's genes from its end of the ranking to where the running sum is farthest from 0."""
    steps = weights[positions] / weights[positions].sum()
    misses = positions - np.arange(len(positions))
    sums_after = np.cumsum(steps) - misses / (len(weights) - len(positions))
    if score >= 0:
        return positions[: sums_after.argmax() + 1]
    return positions[(sums_after - steps).argmin() :][::-1]
