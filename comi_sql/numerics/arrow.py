"""Conversion between Arrow batches and plain arrays.

Everything goes through buffers: `pa.array` and `to_numpy` import pandas, which takes longer
than most queries. Arrow's own kernels are avoided too: each gives up the GIL, and must then wait
for another thread to give it back.
"""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import DTypeLike, NDArray

from .arrays import Labels, Lists, constant, fields, labels_of, offsets_of, record

_SQL_TYPES = {
    pa.bool_(): "BOOLEAN",
    pa.int32(): "INTEGER",
    pa.int64(): "BIGINT",
    pa.float32(): "FLOAT",
    pa.float64(): "DOUBLE",
    pa.string(): "VARCHAR",
    pa.binary(): "BLOB",
}
_PLAIN: dict[pa.DataType, Callable[[NDArray[Any]], NDArray[Any]]] = {
    pa.bool_(): lambda matrix: _bits(matrix != 0),
    pa.int32(): lambda matrix: matrix.astype(np.int32),
    pa.int64(): lambda matrix: matrix.astype(np.int64),
    pa.float32(): lambda matrix: matrix.astype(np.float32, copy=False),
    pa.float64(): lambda matrix: matrix.astype(np.float64, copy=False),
}


def sql_type(kind: pa.DataType) -> str:
    if pa.types.is_list(kind):
        return f"{sql_type(kind.value_type)}[]"
    if pa.types.is_struct(kind):
        return "STRUCT({})".format(", ".join(f'"{f.name}" {sql_type(f.type)}' for f in kind))
    return _SQL_TYPES[kind]


def from_arrow(array: pa.Array) -> Any:
    """Lists and blobs become `Lists`, text `Labels`, structs records, and numbers floats.

    NULL is NaN.
    """
    if isinstance(array, pa.ChunkedArray):
        array = array.chunk(0) if array.num_chunks == 1 else array.combine_chunks()
    if isinstance(array, pa.BinaryArray | pa.LargeBinaryArray | pa.BinaryViewArray):
        return _unpacked(array)
    if isinstance(array, pa.ListArray) and len(array) and not array.null_count:
        bounds = _buffer(array, np.int32, len(array) + 1).astype(np.int64)
        return Lists(from_arrow(array.values[bounds[0] : bounds[-1]]), bounds - bounds[0])
    if isinstance(array, pa.ListArray | pa.LargeListArray | pa.ListViewArray):
        lengths = np.nan_to_num(_numbers(array.value_lengths()))
        return Lists(from_arrow(array.flatten()), offsets_of(lengths))
    if isinstance(array, pa.StructArray):
        records = np.empty(len(array), record(*array.type.names))
        for name, child in zip(array.type.names, array.flatten(), strict=True):
            records[name] = _numbers(child)
        return records
    if isinstance(array, pa.StringArray | pa.LargeStringArray | pa.StringViewArray):
        return _one_label(array) or _labels(array.cast(pa.large_string()))
    if array.type == pa.int64():  # A checksum, which a float would round.
        return _buffer(array, np.int64, len(array))
    return _numbers(array)


def to_arrow(data: Any, kind: pa.DataType) -> pa.Array:
    """The reverse of `from_arrow`. A struct may also be given as a dict of its fields, and any
    column as a Python list, with None for NULL."""
    if isinstance(data, pa.Array):
        return data
    if pa.types.is_list(kind):
        if not isinstance(data, Lists):
            data = Lists([item for row in data for item in row], offsets_of([*map(len, data)]))
        buffers = [None, pa.py_buffer(data.offsets.astype(np.int32))]
        items = to_arrow(data.values, kind.value_type)
        return pa.Array.from_buffers(kind, len(data.offsets) - 1, buffers, children=[items])
    if pa.types.is_struct(kind):
        if isinstance(data, list):
            data = {name: [row[name] for row in data] for name in kind.names}
        columns = data if isinstance(data, dict) else fields(data)
        plain = [field for field in kind if field.type in _PLAIN]
        converted = _columns(
            [columns[field.name] for field in plain], [field.type for field in plain]
        )
        children = [
            next(converted) if field.type in _PLAIN else to_arrow(columns[field.name], field.type)
            for field in kind
        ]
        return pa.StructArray.from_arrays(children, fields=list(kind))
    if pa.types.is_string(kind):
        codes, names = data if isinstance(data, Labels) else labels_of(data)
        return _strings(names).take(to_arrow(codes, pa.int32()))
    return next(_columns([data], [kind]))


def _columns(numbers: list[Any], kinds: list[pa.DataType]) -> Iterator[pa.Array]:
    """Columns of numbers as Arrow arrays. They go together, as each NumPy call gives up the GIL."""
    numbers = [np.array(x, float) if isinstance(x, list) else x for x in numbers]
    matrix = np.array(numbers) if len(numbers) > 1 else np.ascontiguousarray(numbers[0])[None]
    validity = _bits(matrix == matrix)
    with np.errstate(invalid="ignore"):
        typed = {kind: _PLAIN[kind](matrix) for kind in set(kinds)}
    for place, kind in enumerate(kinds):
        buffers = [pa.py_buffer(validity[place]), pa.py_buffer(typed[kind][place])]
        yield pa.Array.from_buffers(kind, matrix.shape[1], buffers)


def _bits(flags: NDArray[np.bool_]) -> NDArray[np.uint8]:
    return np.packbits(flags, axis=1, bitorder="little")


def _numbers(array: pa.Array) -> NDArray[Any]:
    dtype = np.dtype(np.float32 if array.type == pa.float32() else np.float64)
    if len(array) == 0:
        return np.empty(0, dtype)
    if array.type == pa.bool_():
        values = _flags(array, 1).astype(dtype)
    elif array.type == pa.int32():
        values = _buffer(array, np.int32, len(array)).astype(dtype)
    else:
        is_float = pa.types.is_floating(array.type)
        array = array if is_float else array.cast(pa.float64())
        values = _buffer(array, dtype, len(array))
    if array.null_count:
        values = np.where(_flags(array, 0), values, np.nan)
    # Numba compiles again for each flavour of array, so every input is made read-only.
    values.flags.writeable = False
    return values


def _flags(array: pa.Array, buffer: int) -> NDArray[Any]:
    bits, end = np.frombuffer(array.buffers()[buffer], np.uint8), array.offset + len(array)
    return np.unpackbits(bits, count=end, bitorder="little")[array.offset :]


def _unpacked(array: pa.Array) -> Lists:
    array = array if array.type == pa.binary() else array.cast(pa.binary())
    offsets = _buffer(array, np.int32, len(array) + 1).astype(np.int64) // 4
    values = np.frombuffer(array.buffers()[2] or b"", "<f4", offsets[-1])
    values.flags.writeable = False
    return Lists(values, offsets)


def _buffer(array: pa.Array, dtype: DTypeLike, size: int) -> NDArray[Any]:
    """An array's numbers or, for lists and text, its offsets."""
    return np.frombuffer(array.buffers()[1], dtype, array.offset + size)[array.offset :]


def _one_label(array: pa.Array) -> Labels | None:
    """The usual case: every row has the same text, such as the key of its cohort's design."""
    if array.type != pa.string() or len(array) == 0 or array.null_count:
        return None
    bounds = _buffer(array, np.int32, len(array) + 1)
    text = (array.buffers()[2] or pa.py_buffer(b""))[bounds[0] : bounds[-1]].to_pybytes()
    first = text[: bounds[1] - bounds[0]]
    if text != first * len(array) or (np.diff(bounds) != len(first)).any():
        return None
    return Labels(constant(len(array), 0.0), [first.decode()])


def _labels(array: pa.Array) -> Labels:
    """Codes follow the sorted names, so that they do not depend on the order of the rows."""
    encoded = array.dictionary_encode()
    names = encoded.dictionary.to_pylist()
    ranks = np.argsort(np.argsort(np.array(names, dtype=object)))
    return Labels(_numbers(to_arrow(ranks, pa.int32()).take(encoded.indices)), sorted(names))


def _strings(names: Sequence[str]) -> pa.Array:
    encoded = [name.encode() for name in names]
    offsets = offsets_of(np.array([len(name) for name in encoded])).astype(np.int32)
    buffers = [None, pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))]
    return pa.Array.from_buffers(pa.string(), len(encoded), buffers)
