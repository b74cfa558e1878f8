"""The parameters that choose gene sets, and that rank the genes."""

import math
from typing import Any

from comi_sql.design import rules
from comi_sql.design.parameters import REQUIRED, parameter
from comi_sql.errors import ComiError

NO_RANKING = "\x01no ranking"


def _check_ranking(name: str, value: Any) -> list[tuple[str, float]] | None:
    """The pairs of gene and score, sorted by gene, without the rows whose score is NULL."""
    if value == NO_RANKING:
        return None
    rows = value if isinstance(value, list) else []
    fields = {key.lower(): key for key in rows[0]} if rows and isinstance(rows[0], dict) else {}
    if not {"gene", "score"} <= fields.keys():
        example = "ARRAY(SELECT {'gene': gene, 'score': r} FROM my_table)"
        raise rules.broken(name, f"a list of genes with their scores, as in {example}", value)
    pairs = [
        (rules.as_text(row[fields["gene"]]), rules.as_number(row[fields["score"]]))
        for row in rows
        if row and row[fields["score"]] is not None
    ]
    if wrong := [gene for gene, score in pairs if not math.isfinite(score)]:
        raise ComiError(f"In {name}, the score of {wrong[0]!r} is no finite number.")
    if len({score for _, score in pairs}) < 2:
        raise ComiError(f"{name} must have scores that differ.")
    return sorted(pairs)


RANKING = parameter(
    "ranking",
    NO_RANKING,
    rules.Rule("JSON", _check_ranking),
    "Genes with signed scores: `ARRAY(SELECT {'gene': gene, 'score': moderated_t} FROM ...)`. A "
    "gene whose score is NULL is left out. Without one, the groups or `variable` rank the genes.",
    named_default="no_ranking()",
)
GENE_SET_NAME = parameter(
    "gene_set_name", REQUIRED, rules.TEXT, "A gene set's name, in any letter case."
)
COLLECTION = parameter(
    "collection", None, rules.or_null(rules.TEXT), "A collection of gene sets. NULL is any."
)
MIN_SIZE = parameter(
    "min_size", 10, rules.whole(1, 100_000), "The fewest genes of the universe that a set has."
)
MAX_SIZE = parameter(
    "max_size", 500, rules.whole(1, 5000), "The most genes of the universe that a set has."
)
