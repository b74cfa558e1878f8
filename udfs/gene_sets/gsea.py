"""UDFs for the enrichment of gene sets at either end of a ranking."""

import math
from collections import Counter
from typing import Any, NamedTuple

import numpy as np

from comi_sql.design import rules
from comi_sql.design.choice import Choice
from comi_sql.design.parameters import REQUIRED, parameter
from comi_sql.errors import ComiError, listed

from ..core.arrays import Floats, Ints, Labels, Lists, offsets_of
from ..core.declare import BOOLEAN, DOUBLE, INTEGER, TEXT, TEXTS, Columns, struct, table_udf
from . import kernel, null
from .members import mostly_found, set_genes, sized_sets


def _ranking(name: str, value: Any) -> list[tuple[str, float]]:
    """The rows that have a score."""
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


parameter(
    "ranking",
    REQUIRED,
    rules.Rule("JSON", _ranking),
    "Genes with signed scores: `ARRAY(SELECT {'gene': gene, 'score': moderated_t} FROM ...)`. A "
    "gene whose score is NULL is left out.",
)


class _Ranking(NamedTuple):
    """From the highest score down. Ties go by name."""

    genes: list[str]
    scores: Floats

    @property
    def weights(self) -> Floats:
        """A set of nothing but zeros still has a score."""
        return abs(self.scores).clip(1e-12 * abs(self.scores).max())


def _ranked(choice: Choice) -> _Ranking:
    """A gene that the cohort lacks keeps its name and its place, and is in no set."""
    given, scores = zip(*choice["ranking"], strict=True)
    found = mostly_found(choice, given, "genes of ranking")
    genes = [gene or name for name, gene in zip(given, found, strict=True)]
    if twice := [gene for gene, count in Counter(genes).items() if count > 1]:
        names = [name for name, gene in zip(given, genes, strict=True) if gene == twice[0]]
        raise ComiError(
            f"ranking has the gene {twice[0]!r} twice, as {listed(names, 3)}. Keep one."
        )
    order = np.lexsort((np.array(genes), np.negative(scores)))
    return _Ranking([genes[place] for place in order], np.array(scores)[order])


@table_udf(
    struct(
        collection=TEXT,
        gene_set=TEXT,
        size=INTEGER,
        es=DOUBLE,
        nes=DOUBLE,
        p_value=DOUBLE,
        leading_edge=TEXTS,
    )
)
def gsea(choice: Choice) -> Columns:
    ranking = _ranked(choice)
    sets, weights = sized_sets(choice, ranking.genes), ranking.weights
    scores = np.array([kernel.enrichment(own.astype(np.uint32), weights) for own in sets.values()])
    sizes = np.array([len(own) for own in sets.values()])
    normalised, p = null.judged(scores, sizes, weights, choice["seed"])
    edges = [_leading_edge(own, weights, x) for own, x in zip(sets.values(), scores, strict=True)]
    leading = Labels(np.concatenate(edges).astype(float), ranking.genes)
    return {
        "collection": [owner for owner, _ in sets],
        "gene_set": [name for _, name in sets],
        "size": sizes,
        "es": scores,
        "nes": normalised,
        "p_value": p,
        "leading_edge": Lists(leading, offsets_of([len(own) for own in edges])),
    }


def _leading_edge(places: Ints, weights: Floats, score: float) -> Ints:
    """The set's genes from its end of the ranking to where the sum is farthest out."""
    own = weights[places] / weights[places].sum()
    after = np.cumsum(own) - (places - np.arange(len(places))) / (len(weights) - len(places))
    return places[: after.argmax() + 1] if score >= 0 else places[(after - own).argmin() :][::-1]


@table_udf(struct(rank=INTEGER, gene=TEXT, score=DOUBLE, in_set=BOOLEAN, running_score=DOUBLE))
def gsea_curve(choice: Choice) -> Columns:
    ranking, members = _ranked(choice), set(set_genes(choice)["gene"])
    is_in = np.array([gene in members for gene in ranking.genes])
    if is_in.all() or not is_in.any():
        raise ComiError(f"ranking needs genes both in and out of {choice['gene_set_name']!r}.")
    steps = np.where(is_in, ranking.weights / ranking.weights[is_in].sum(), -1 / (~is_in).sum())
    return {
        "rank": np.arange(len(steps)) + 1,
        "gene": ranking.genes,
        "score": ranking.scores,
        "in_set": is_in,
        "running_score": np.cumsum(steps),
    }
