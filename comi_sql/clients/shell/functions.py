"""A declared UDF as a scalar function of DuckDB's C API, with Arrow in between."""

import ctypes
from ctypes import addressof, byref, c_uint64, c_void_p

import pyarrow as pa

from ...errors import ComiError
from ...udfs.core.declare import Udf
from .capi import Api, c_strings

# Room for the structs of Arrow's C data interface, which only DuckDB and pyarrow read.
_ArrowSchema = c_uint64 * 9
_ArrowArray = c_uint64 * 10

_Callback = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_void_p)

# DuckDB may call a function until the process ends, so none is ever freed.
_callbacks: list[object] = []


class Registrar:
    """Registers UDFs with the shell's DuckDB.

    Arrow conversions need a connection, and get one to an empty database. One to the user's
    database would keep it open after the shell closed it, with its last changes not yet in its
    file, and would be subject to the user's Arrow settings.
    """

    def __init__(self, api: Api) -> None:
        database = c_void_p()
        if api.open(None, byref(database)):
            raise RuntimeError("DuckDB could not open a database in memory.")
        self._api = api
        self._converter = api.connection(database.value)
        api.texts(self._converter, "SET threads = 1")
        self._options = c_void_p()
        api.connection_get_arrow_options(self._converter, byref(self._options))

    def register(self, connection: c_void_p, udf: Udf) -> None:
        api = self._api
        function = c_void_p(api.create_scalar_function())
        api.scalar_function_set_name(function, udf.name.encode())
        with api.logical_types([udf.returns, *udf.parameters.values()]) as (returns, *parameters):
            api.scalar_function_set_return_type(function, returns)
            for parameter in parameters:
                api.scalar_function_add_parameter(function, parameter)
        api.scalar_function_set_special_handling(function)  # NULL arguments reach the UDF.
        if udf.is_volatile:
            api.scalar_function_set_volatile(function)
        api.scalar_function_set_function(function, self._callback(udf))
        failed = api.register_scalar_function(connection, function)
        api.destroy_scalar_function(byref(function))
        if failed:
            raise RuntimeError(f"DuckDB refused the function {udf.name}.")

    def _callback(self, udf: Udf) -> object:
        argument_schema = self._argument_schema(udf)
        result_schema = self._result_schema(udf)

        def compute(call: int, chunk: int, output: int) -> None:
            try:
                batch = self._read(chunk, argument_schema)
                result = udf.run(*batch.columns)
                # DuckDB would crash on either.
                if result.type != udf.returns or len(result) != len(batch):
                    raise TypeError(
                        f"{len(result)} of {result.type}, not {len(batch)} of {udf.returns}"
                    )
                self._write(result, result_schema, output)
            except BaseException as error:  # ctypes would print it, and DuckDB would see a result.
                is_for_users = isinstance(error, ComiError)
                message = str(error) if is_for_users else f"{udf.name} failed: {error!r}"
                self._api.scalar_function_set_error(call, message.encode(errors="replace"))

        callback = _Callback(compute)
        _callbacks.append(callback)
        return callback

    def _argument_schema(self, udf: Udf) -> pa.Schema:
        """How DuckDB lays the arguments out in Arrow."""
        api = self._api
        schema = _ArrowSchema()
        names = c_strings(udf.parameters)
        with api.logical_types(udf.parameters.values()) as types:
            api.check(api.to_arrow_schema(self._options, types, names, len(types), schema))
        return pa.Schema._import_from_c(addressof(schema))

    def _result_schema(self, udf: Udf) -> c_void_p:
        """What DuckDB needs to read the result from Arrow."""
        schema = _ArrowSchema()
        converted = c_void_p()
        pa.schema({"result": udf.returns})._export_to_c(addressof(schema))
        self._api.check(self._api.schema_from_arrow(self._converter, schema, byref(converted)))
        return converted

    def _read(self, chunk: int, schema: pa.Schema) -> pa.RecordBatch:
        array = _ArrowArray()
        self._api.check(self._api.data_chunk_to_arrow(self._options, chunk, array))
        return pa.RecordBatch._import_from_c(addressof(array), schema)

    def _write(self, result: pa.Array, schema: c_void_p, output: int) -> None:
        """Hand a result to DuckDB. Nothing is copied: the output keeps the Arrow buffers alive."""
        api = self._api
        array = _ArrowArray()
        chunk = c_void_p()
        pa.RecordBatch.from_arrays([result], ["result"])._export_to_c(addressof(array))
        api.check(api.data_chunk_from_arrow(self._converter, array, schema, byref(chunk)))
        api.vector_reference_vector(output, api.data_chunk_get_vector(chunk, 0))
        api.destroy_data_chunk(byref(chunk))
