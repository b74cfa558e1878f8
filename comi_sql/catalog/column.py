"""A column of a public table, and the types that it may have."""

from dataclasses import dataclass, replace

import pyarrow as pa

BOOLEAN = pa.bool_()
INTEGER = pa.int32()
BIGINT = pa.int64()
FLOAT = pa.float32()
DOUBLE = pa.float64()
TEXT = pa.string()

INTEGERS = pa.list_(INTEGER)
FLOATS = pa.list_(FLOAT)
DOUBLES = pa.list_(DOUBLE)
TEXTS = pa.list_(TEXT)


@dataclass(frozen=True)
class Column:
    """A column's name, Arrow type and meaning. The meaning holds only in tables that list it."""

    name: str
    type: pa.DataType
    meaning: str

    def __post_init__(self) -> None:
        if not self.meaning.strip():
            raise ValueError(f"The column {self.name} needs a meaning.")

    def of_type(self, arrow_type: pa.DataType) -> "Column":
        return replace(self, type=arrow_type)
