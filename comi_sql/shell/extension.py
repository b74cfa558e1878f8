"""What LOAD does inside the shell: register the UDFs, and `comi_study` for the SQL.

An extension cannot reach the connection that loads it, and whatever it created through another
would be written to the user's database file. So `comi_study` only writes the statements, and the
shell runs them itself: PRAGMA import_database(comi_study('folder')).
"""

import atexit
import shutil
import sys
import tempfile
from ctypes import byref
from pathlib import Path

import numpy as np

from ..catalog import definitions
from ..connection import keep_batch_memory
from ..errors import listed
from ..schema import statements
from ..study import open_snapshot
from ..udfs import UDFS
from ..udfs.arrays import Labels
from ..udfs.declare import TEXT, Udf
from .capi import Api
from .functions import Registrar

_OWN_RELATIONS = """
SELECT lower(table_name)
FROM information_schema.tables
WHERE table_catalog = current_database() AND table_schema = current_schema()
"""


def load(api_table: int, database: int) -> None:
    """Called by the shim, with addresses that are valid only until it returns."""
    keep_batch_memory()
    api = Api(api_table)
    registrar = Registrar(api)
    connection = api.connection(database)
    try:
        taken = set(api.texts(connection, _OWN_RELATIONS))
        for udf in (*UDFS, _study_function(taken)):
            registrar.register(connection, udf)
    finally:
        api.disconnect(byref(connection))


def _study_function(taken: set[str]) -> Udf:
    def folders(studies: Labels) -> Labels:
        paths: list[str | None] = list(studies.names)
        if np.isnan(studies.codes).any():
            paths.append(None)
        codes = np.nan_to_num(studies.codes, nan=len(studies.names))
        return Labels(codes, [_write_script(path, taken) for path in paths])

    description = "A folder from which import_database loads a study, or with NULL only the macros."
    return Udf("comi_study", description, {"study": TEXT}, TEXT, folders)


def _write_script(study: str | None, taken: set[str]) -> str:
    """The snapshot stays locked, and the script's folder stays, until the shell ends."""
    snapshot = None if study is None else open_snapshot(study)
    hidden = [item for item in definitions() if item.kind == "view" and item.name in taken]
    if hidden:
        names = listed(item.name for item in hidden)
        print(
            f"Your own {names} stay, so comi-sql's views of that name are not made.",
            file=sys.stderr,
        )
    wanted = [item for item in definitions() if item not in hidden]
    script = "".join(f"CREATE OR REPLACE TEMP {each};\n" for each in statements(snapshot, wanted))

    folder = tempfile.mkdtemp(prefix="comi-sql-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    Path(folder, "schema.sql").write_text(script, encoding="utf-8")
    Path(folder, "load.sql").touch()
    return folder
