"""The one declaration of each UDF: its name, types, description and code."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from .arrow import from_arrow, to_arrow

BOOLEAN = pa.bool_()
INTEGER = pa.int32()
DOUBLE = pa.float64()
TEXT = pa.string()
DOUBLES = pa.list_(DOUBLE)
PACKED = pa.struct(
    {
        "source": TEXT,
        "packed": pa.binary(),  # 32-bit floats, end to end.
        "checksum": pa.int64(),
        "reach": INTEGER,
        "is_coding": BOOLEAN,
        "universe": TEXT,
        "by_name": BOOLEAN,
    }
)


@dataclass(frozen=True)
class Udf:
    name: str
    description: str
    parameters: dict[str, pa.DataType]
    returns: pa.DataType
    function: Callable[..., Any]

    def run(self, *batch: pa.Array) -> pa.Array:
        """Compute one Arrow batch: an array per parameter in, one array out."""
        result = self.function(*map(from_arrow, batch))
        return result if isinstance(result, pa.Array) else to_arrow(result, self.returns)


def udf(returns: pa.DataType, **parameters: pa.DataType) -> Callable[[Callable[..., Any]], Udf]:
    """Declare a function over plain arrays as the private SQL function `_comi_<its name>`."""

    def declare(function: Callable[..., Any]) -> Udf:
        description = inspect.getdoc(function) or ""
        return Udf(f"_comi_{function.__name__}", description, parameters, returns, function)

    return declare


def struct(**kinds: pa.DataType) -> pa.DataType:
    return pa.struct(kinds)
