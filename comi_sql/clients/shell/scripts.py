"""`comi_study`, which hands the shell the SQL of the macros and a study's views.

An extension cannot reach the connection that loads it, and whatever it created through another
would be written to the user's database file. So `comi_study` only writes the statements, and the
shell runs them itself: PRAGMA import_database(comi_study('folder')).
"""

import shutil
import sys
import tempfile
from functools import partial
from pathlib import Path

import pyarrow as pa

from ...catalog import TEXT
from ...design.resolver import Hold
from ...engine.connection import views_taken_by
from ...engine.schema import statements
from ...importing.studies import open_snapshot
from ...sqltext import literal
from ...udfs.core.declare import Udf


class Scripts:
    """Writes the scripts that load studies. `taken` has the names of the user's tables and views,
    which ours must not hide."""

    def __init__(self, taken: set[str]) -> None:
        self._taken = taken
        self._held: list[Hold] = []
        self._unread: set[str] = set()

    def udfs(self) -> tuple[Udf, Udf]:
        return (
            Udf("comi_study", {"study": TEXT}, TEXT, self._folders),
            Udf("_comi_discard_script", {"folder": TEXT}, TEXT, self._discard),
        )

    def _folders(self, studies: pa.Array) -> list[str]:
        """Folders from which import_database loads a study, or for NULL only the macros."""
        paths = studies.to_pylist()
        folders = {path: self._write(self._statements(path)) for path in set(paths)}
        return [folders[path] for path in paths]

    def _statements(self, study: str | None) -> list[str]:
        """The SQL that creates a study's views and macros. Its snapshot stays locked until the
        shell ends."""
        self._held.append(Hold(None if study is None else open_snapshot(study)))
        taken = views_taken_by(self._taken, partial(print, file=sys.stderr))
        return [
            f"CREATE OR REPLACE TEMP {each}" for each in statements(self._held[-1].study, taken)
        ]

    def _write(self, script: list[str]) -> str:
        """Write a script to a new folder, and return that. DuckDB reads the whole script before it
        runs any of it, so the script starts by deleting itself."""
        folder = tempfile.mkdtemp(prefix="comi-sql-")
        self._unread.add(folder)
        discard = [
            f"SET VARIABLE _comi_script = _comi_discard_script({literal(folder)})",
            "RESET VARIABLE _comi_script",
        ]
        text = "".join(f"{statement};\n" for statement in (*discard, *script))
        Path(folder, "schema.sql").write_text(text, encoding="utf-8")
        Path(folder, "load.sql").touch()
        return folder

    def _discard(self, folders: pa.Array) -> pa.Array:
        for folder in self._unread.intersection(folders.to_pylist()):
            self._unread.discard(folder)
            shutil.rmtree(folder, ignore_errors=True)
        return folders
