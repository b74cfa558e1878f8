"""The parameters that choose a signature's genes, or give them."""

from typing import Any

from comi_sql.design import rules
from comi_sql.design.parameters import Parameter, parameter

DEFAULT_SIZE = 50
# The most values, as genes times samples, that are read into memory at once.
MAX_VALUES = 50_000_000
_TOP_GENES = "\x01top genes"


def _check_genes(name: str, value: Any) -> list[Any] | None:
    """A list of names, or of the rows of a signature's table as dicts. None is the top genes."""
    if value == _TOP_GENES:
        return None
    is_table = isinstance(value, list) and value and all(isinstance(row, dict) for row in value)
    if not is_table:
        return rules.list_of(rules.TEXT, "genes").check(name, value)
    rows = [{key.lower(): cell for key, cell in row.items()} for row in value]
    if not {"gene", "weight"} <= rows[0].keys():
        raise rules.broken(name, "a list of names, or of rows with gene and weight", value)
    return [row | {"gene": rules.TEXT.check(f"Each of {name}", row["gene"])} for row in rows]


def _check_weights(name: str, argument: Any) -> list[float] | None:
    """The weights, from the argument's value and its SQL type.

    A plain NULL stands for no weights. A NULL list, as from a subquery that found no rows, becomes
    a NaN, which is refused later.
    """
    if argument is None or argument["type"] == '"NULL"':
        return None
    weights = argument["value"] if isinstance(argument["value"], list) else [argument["value"]]
    return [rules.as_number(weight) for weight in weights]


SIZE = parameter(
    "size",
    DEFAULT_SIZE,
    rules.or_null(rules.whole(1, 5000)),
    "How many top genes make the signature, or the most that the lasso may keep. NULL is "
    f"{DEFAULT_SIZE}, and no limit for the lasso.",
)
METHOD = parameter(
    "method",
    "comi",
    rules.or_null(rules.TEXT),
    "For a signature, one of `all_methods()`; where it is fitted or validated, `'lasso'`, "
    "`'cox'` or `'comi'`; for a correlation, `'pearson'`, `'spearman'` or NULL to choose; "
    "for gene sets' scores, `'ssgsea'`, `'mean_z'` or `'mean'`.",
)
GENES = parameter(
    "genes",
    _TOP_GENES,
    rules.Rule("VARCHAR[]", _check_genes),
    "Your own genes, by any name, or other variables that are numbers; or the rows of a table "
    "with `gene` and `weight`: `ARRAY(SELECT s FROM my_signature s)`. It may hold "
    f"up to {MAX_VALUES:,} values, as genes times samples.",
    named_default="top_genes()",
)
SIGNATURE_OPTIONS: tuple[Parameter[Any], ...] = (SIZE, METHOD, GENES)
WEIGHTS = parameter(
    "weights",
    None,
    rules.Rule("DOUBLE[]", _check_weights),
    "A number for each of `genes`.",
    passed_as="{'value': weights, 'type': typeof(weights)}",
)
