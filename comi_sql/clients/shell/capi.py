"""The few functions of DuckDB's stable C API that the extension calls."""

import ctypes
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from ctypes import c_char_p, c_int, c_uint64, c_void_p
from typing import Any

import pyarrow as pa

# A function's index in the table of `duckdb_extension.h`, which only ever grows at its end; then
# its result and its parameters. Each name is DuckDB's, less the prefix `duckdb_`.
_FUNCTIONS: dict[str, tuple[Any, ...]] = {
    "open": (0, c_int, c_char_p, c_void_p),
    "connect": (3, c_int, c_void_p, c_void_p),
    "disconnect": (6, None, c_void_p),
    "query": (13, c_int, c_void_p, c_char_p, c_void_p),
    "destroy_result": (14, None, c_void_p),
    "result_error": (21, c_char_p, c_void_p),
    "free": (25, None, c_void_p),
    "create_logical_type": (156, c_void_p, c_int),
    "create_list_type": (159, c_void_p, c_void_p),
    "create_struct_type": (163, c_void_p, c_void_p, c_void_p, c_uint64),
    "destroy_logical_type": (184, None, c_void_p),
    "destroy_data_chunk": (187, None, c_void_p),
    "data_chunk_get_vector": (190, c_void_p, c_void_p, c_uint64),
    "create_scalar_function": (209, c_void_p),
    "destroy_scalar_function": (210, None, c_void_p),
    "scalar_function_set_name": (211, None, c_void_p, c_char_p),
    "scalar_function_set_special_handling": (213, None, c_void_p),
    "scalar_function_set_volatile": (214, None, c_void_p),
    "scalar_function_add_parameter": (215, None, c_void_p, c_void_p),
    "scalar_function_set_return_type": (216, None, c_void_p, c_void_p),
    "scalar_function_set_function": (218, None, c_void_p, c_void_p),
    "register_scalar_function": (219, c_int, c_void_p, c_void_p),
    "scalar_function_set_error": (221, None, c_void_p, c_char_p),
    "row_count": (357, c_uint64, c_void_p),
    "value_varchar": (381, c_void_p, c_void_p, c_uint64, c_uint64),
    "to_arrow_schema": (411, c_void_p, c_void_p, c_void_p, c_void_p, c_uint64, c_void_p),
    "data_chunk_to_arrow": (412, c_void_p, c_void_p, c_void_p, c_void_p),
    "schema_from_arrow": (413, c_void_p, c_void_p, c_void_p, c_void_p),
    "data_chunk_from_arrow": (414, c_void_p, c_void_p, c_void_p, c_void_p, c_void_p),
    "destroy_error_data": (469, None, c_void_p),
    "error_data_message": (471, c_char_p, c_void_p),
    "connection_get_arrow_options": (504, None, c_void_p, c_void_p),
    "vector_reference_vector": (540, None, c_void_p, c_void_p),
}

_TYPE_CODES = {
    pa.bool_(): 1,
    pa.int32(): 4,
    pa.int64(): 5,
    pa.float32(): 10,
    pa.float64(): 11,
    pa.string(): 17,
    pa.binary(): 18,
}

_Result = c_uint64 * 6  # Room for a duckdb_result, which only DuckDB reads.


class Api:
    """DuckDB's functions as attributes. Handles are plain addresses, and a call frees the GIL."""

    def __init__(self, table: int) -> None:
        addresses = ctypes.cast(table, ctypes.POINTER(c_void_p))
        self._functions = {
            name: ctypes.CFUNCTYPE(*types)(addresses[index])
            for name, (index, *types) in _FUNCTIONS.items()
        }

    def __getattr__(self, name: str) -> Callable[..., Any]:
        return self._functions[name]

    def check(self, error: int | None) -> None:
        """Raise the error data that a function returned, if there is any."""
        if error:
            message = self.error_data_message(error).decode(errors="replace")
            self.destroy_error_data(ctypes.byref(c_void_p(error)))
            raise RuntimeError(message)

    def connection(self, database: int | None) -> c_void_p:
        connection = c_void_p()
        if self.connect(database, ctypes.byref(connection)):
            raise RuntimeError("DuckDB refused a connection.")
        return connection

    def texts(self, connection: c_void_p, query: str) -> list[str]:
        """Run a query for its first column, which must hold no NULL."""
        result = _Result()
        texts = []
        try:
            if self.query(connection, query.encode(), result):
                raise RuntimeError(self.result_error(result).decode(errors="replace"))
            for row in range(self.row_count(result)):
                text = self.value_varchar(result, 0, row)
                texts.append(ctypes.string_at(text).decode())
                self.free(text)
        finally:
            self.destroy_result(result)
        return texts

    @contextmanager
    def logical_types(self, kinds: Iterable[pa.DataType]) -> Iterator[ctypes.Array[c_void_p]]:
        """Arrow types as a C array of DuckDB's."""
        handles = [self._logical_type(kind) for kind in kinds]
        try:
            yield (c_void_p * len(handles))(*handles)
        finally:
            for handle in handles:
                self.destroy_logical_type(ctypes.byref(c_void_p(handle)))

    def _logical_type(self, kind: pa.DataType) -> Any:
        if pa.types.is_list(kind):
            with self.logical_types([kind.value_type]) as (element,):
                return self.create_list_type(element)
        if pa.types.is_struct(kind):
            with self.logical_types(field.type for field in kind) as members:
                return self.create_struct_type(members, c_strings(kind.names), len(members))
        return self.create_logical_type(_TYPE_CODES[kind])


def c_strings(texts: Iterable[str]) -> ctypes.Array[c_char_p]:
    encoded = [text.encode() for text in texts]
    return (c_char_p * len(encoded))(*encoded)
