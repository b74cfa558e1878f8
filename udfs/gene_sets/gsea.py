"""UDFs for the enrichment of gene sets at either end of a ranking."""

import math
from collections import Counter
from itertools import compress
from typing import Any, NamedTuple

import numpy as np

from comi_sql.catalog import BOOLEAN, DOUBLE, INTEGER, TEXT, TEXTS
from comi_sql.design import rules
from comi_sql.design.gene_names import key_of
from comi_sql.design.parameters import parameter
from comi_sql.design.request import CohortRequest
from comi_sql.errors import ComiError, listed
from comi_sql.numerics.arrays import Flags, Floats, Ints, Labels, Lists, offsets_of

from ..core.declare import Columns, struct, table_udf
from . import kernel, null
from .members import listed_names, sized_sets
from .patients import against_design, against_recovered_contrast
from .sources import NO_RANKING, SCANNED, Scanned, design_of, source_of, without_defining_gene


def _ranking(name: str, value: Any) -> list[tuple[str, float]] | None:
    """The rows that have a score."""
    if value == NO_RANKING:
        return None
    rows = value if isinstance(value, list) else []
    names = {key.lower(): key for key in rows[0]} if rows and isinstance(rows[0], dict) else {}
    if not {"gene", "score"} <= names.keys():
        example = "ARRAY(SELECT {'gene': gene, 'score': r} FROM my_table)"
        raise rules.broken(name, f"a list of genes with their scores, as in {example}", value)
    pairs = ((row[names["gene"]], row[names["score"]]) for row in rows if row)
    found = [(rules.as_text(gene), rules.as_number(x)) for gene, x in pairs if x is not None]
    if wrong := [gene for gene, score in found if not math.isfinite(score)]:
        raise ComiError(f"In {name}, the score of {wrong[0]!r} is no finite number.")
    if len({score for _, score in found}) < 2:
        raise ComiError(f"{name} must have scores that differ.")
    return sorted(found)


RANKING = parameter(
    "ranking",
    NO_RANKING,
    rules.Rule("JSON", _ranking),
    "Genes with signed scores: `ARRAY(SELECT {'gene': gene, 'score': moderated_t} FROM ...)`. A "
    "gene whose score is NULL is left out. Without one, the groups or `variable` rank the genes.",
    named_default="no_ranking()",
)


class _Ranking(NamedTuple):
    """From the highest score down. Ties go by name. `keys` are the names by which the sets know the
    genes, and `is_measured` says which the cohort has."""

    genes: list[str]
    scores: Floats
    keys: list[str]
    is_measured: Flags

    @property
    def weights(self) -> Floats:
        """A set of nothing but zeros still has a score."""
        return abs(self.scores).clip(1e-12 * abs(self.scores).max())


def _ranked(request: CohortRequest, scanned: Scanned) -> _Ranking:
    """The user's ranking or else the scan's. A gene that the cohort lacks keeps its place."""
    pairs = request["ranking"] or [
        (row["gene"], row["score"]) for row in without_defining_gene(request, scanned)
    ]
    given, scores = zip(*pairs, strict=True)
    found = request.assay.genes.measured(given)
    if not any(found):
        raise ComiError(
            f"Cohort {request.cohort.name!r} has no gene of ranking: {listed(given, 5)}."
        )
    keys = [gene or key_of(name) for name, gene in zip(given, found, strict=True)]
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        names = [name for name, key in zip(given, keys, strict=True) if key == twice[0]]
        raise ComiError(
            f"ranking has the gene {twice[0]!r} twice, as {listed(names, 3)}. Keep one."
        )
    genes = np.array([gene or name for name, gene in zip(given, found, strict=True)])
    order = np.lexsort((genes, np.negative(scores)))
    is_measured = np.array([gene is not None for gene in found])
    keys = [keys[place] for place in order]
    return _Ranking(genes[order].tolist(), np.array(scores)[order], keys, is_measured[order])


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
    ranking = _ranked(request, scanned)
    sets, weights = sized_sets(request, ranking.keys), ranking.weights
    scores = np.array([kernel.enrichment(own.astype(np.uint32), weights) for own in sets.values()])
    sizes = np.array([len(own) for own in sets.values()])
    normalised, p_genes = null.judged(scores, sizes, weights, request["seed"])
    p_values, is_tested = _against_patients(request, ranking, list(sets.values()), p_genes, scores)
    edges = [_leading_edge(own, weights, x) for own, x in zip(sets.values(), scores, strict=True)]
    leading = Labels(np.concatenate(edges).astype(float), ranking.genes)
    return {
        "collection": [owner for owner, _ in sets],
        "gene_set": [name for _, name in sets],
        "size": sizes,
        "es": scores,
        "nes": normalised,
        "p_value": p_values,
        "leading_edge": Lists(leading, offsets_of([len(own) for own in edges])),
        "p_model": p_genes,
        "tested_against": Labels(is_tested.astype(float), ("genes", "patients")),
    }


def _against_patients(
    request: CohortRequest, ranking: _Ranking, sets: list[Ints], p_genes: Floats, scores: Floats
) -> tuple[Floats, Flags]:
    """Each set's p, and whether the patients had a part in it. For that, the cohort must have
    measured some of the set."""
    is_measured, p_values = ranking.is_measured, p_genes.copy()
    place_in_cohort = np.cumsum(is_measured) - 1
    measured_sets = [place_in_cohort[members[is_measured[members]]] for members in sets]
    is_tested = np.array([len(members) > 0 for members in measured_sets])
    measured_sets = list(compress(measured_sets, is_tested))
    genes, tests = list(compress(ranking.genes, is_measured)), None
    if measured_sets and source_of(request):
        tests = against_design(design_of(request), genes, measured_sets)
    elif measured_sets:
        tests = against_recovered_contrast(
            request, genes, ranking.scores[is_measured], measured_sets
        )
    if tests is None:
        return p_values, np.zeros(len(sets), bool)
    p_values[is_tested] = tests.combined(p_genes[is_tested], scores[is_tested])
    return p_values, is_tested


def _leading_edge(places: Ints, weights: Floats, score: float) -> Ints:
    """The set's genes from its end of the ranking to where the sum is farthest out."""
    own = weights[places] / weights[places].sum()
    after = np.cumsum(own) - (places - np.arange(len(places))) / (len(weights) - len(places))
    return places[: after.argmax() + 1] if score >= 0 else places[(after - own).argmin() :][::-1]


@table_udf(
    struct(rank=INTEGER, gene=TEXT, score=DOUBLE, in_set=BOOLEAN, running_score=DOUBLE),
    scanned=SCANNED,
)
def gsea_curve(request: CohortRequest, scanned: Scanned) -> Columns:
    ranking, members = _ranked(request, scanned), set(listed_names(request))
    is_in = np.array([key in members for key in ranking.keys])
    if is_in.all() or not is_in.any():
        raise ComiError(f"ranking needs genes both in and out of {request['gene_set_name']!r}.")
    steps = np.where(is_in, ranking.weights / ranking.weights[is_in].sum(), -1 / (~is_in).sum())
    return {
        "rank": np.arange(len(steps)) + 1,
        "gene": ranking.genes,
        "score": ranking.scores,
        "in_set": is_in,
        "running_score": np.cumsum(steps),
    }
