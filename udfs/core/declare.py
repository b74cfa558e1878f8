"""The private UDFs that SQL calls, each with its name, types and code.

The SQL function is named `_comi_` and the Python function's name. The Python function is left as it
is, so that other UDFs can call it.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

from comi_sql.catalog import TEXT
from comi_sql.design.designs import find_design
from comi_sql.design.resolver import find_request
from comi_sql.numerics import interrupts
from comi_sql.numerics.arrays import Lists, offsets_of
from comi_sql.numerics.arrow import from_arrow, to_arrow

Function = TypeVar("Function", bound=Callable[..., Any])
Columns = dict[str, Any]


@dataclass(frozen=True)
class Udf:
    """A function for DuckDB, which calls a volatile UDF once for each row and never in planning."""

    name: str
    parameters: dict[str, pa.DataType]
    returns: pa.DataType
    function: Callable[..., Any]
    is_volatile: bool = False

    @property
    def is_scan(self) -> bool:
        """Whether it is given stored genes."""
        return "stored" in self.parameters

    def run(self, *batch: pa.Array) -> pa.Array:
        """Compute one Arrow batch: an array per parameter in, one array out."""
        with interrupts.working(interrupts.start()):
            return to_arrow(self.function(*batch), self.returns)


DECLARED: dict[Callable[..., Any], Udf] = {}


def declare_udf(
    function: Function,
    run: Callable[..., Any],
    returns: pa.DataType,
    parameters: dict[str, pa.DataType],
    is_volatile: bool = False,
) -> Function:
    """Register `run`, which takes Arrow arrays, under the name of `function`."""
    name = f"_comi_{function.__name__}"
    if any(other.name == name for other in DECLARED.values()):
        raise ValueError(f"Two UDFs have the function name {function.__name__}. Rename one.")
    DECLARED[function] = Udf(name, parameters, returns, run, is_volatile)
    return function


def declared_udf(function: Callable[..., Any]) -> Udf:
    if function not in DECLARED:
        raise ValueError(f"{function.__name__} is not declared as a UDF.")
    return DECLARED[function]


def udf(returns: pa.DataType, **parameters: pa.DataType) -> Callable[[Function], Function]:
    """A function of a whole batch, as the plain arrays of `from_arrow` and `to_arrow`."""
    return lambda function: declare_udf(
        function, lambda *batch: function(*map(from_arrow, batch)), returns, parameters
    )


def scalar_udf(returns: pa.DataType, **parameters: pa.DataType) -> Callable[[Function], Function]:
    """A function of one row's Python values, where rows are few."""
    return lambda function: declare_udf(
        function, lambda *batch: [function(*row) for row in python_rows(batch)], returns, parameters
    )


def design_udf(returns: pa.DataType) -> Callable[[Function], Function]:
    """A function from a `Design` to a value or a struct that holds for all of its genes."""

    def decorate(function: Function) -> Function:
        def run(design_keys: pa.Array) -> list[Any]:
            return [function(find_design(key)) for key in design_keys.to_pylist()]

        return declare_udf(function, run, returns, {"design": TEXT})

    return decorate


def table_udf(columns: pa.DataType, **parameters: pa.DataType) -> Callable[[Function], Function]:
    """A function from a `CohortRequest`, and further Python values, to a small table's columns.

    SQL gets a list of its rows. That is empty for None, and for a cohort that is passed over.
    """

    def decorate(function: Function) -> Function:
        def table(request_key: str, *others: Any) -> pa.Array:
            rows = find_request(request_key).unless_insufficient(
                lambda request: function(request, *others)
            )
            return pa.nulls(0, columns) if rows is None else to_arrow(rows, columns)

        def run(*batch: pa.Array) -> Lists:
            tables = [table(*row) for row in python_rows(batch)]
            return Lists(concatenated(tables), offsets_of([len(rows) for rows in tables]))

        return declare_udf(function, run, pa.list_(columns), {"request_key": TEXT} | parameters)

    return decorate


def python_rows(batch: tuple[pa.Array, ...]) -> list[tuple[Any, ...]]:
    """The rows of a batch, as Python values."""
    return list(zip(*(column.to_pylist() for column in batch), strict=True))


def concatenated(parts: list[pa.Array]) -> pa.Array:
    return parts[0] if len(parts) == 1 else pa.concat_arrays(parts)


def struct(**kinds: pa.DataType) -> pa.DataType:
    return pa.struct(kinds)
