"""What LOAD does inside the shell."""

from ctypes import byref

from ...engine.connection import keep_batch_memory
from ...udfs import udfs
from .capi import Api
from .functions import Registrar
from .scripts import Scripts

_USER_RELATIONS = """
SELECT lower(table_name)
FROM information_schema.tables
WHERE table_catalog = current_database() AND table_schema = current_schema()
"""


def load(api_table: int, database: int) -> None:
    """Register the UDFs. The shim calls this with addresses that are valid only until it
    returns."""
    keep_batch_memory()
    api = Api(api_table)
    registrar = Registrar(api)
    connection = api.connection(database)
    try:
        scripts = Scripts(taken=set(api.texts(connection, _USER_RELATIONS)))
        for udf in (*udfs(), *scripts.udfs()):
            registrar.register(connection, udf)
    finally:
        api.disconnect(byref(connection))
