"""The file that DuckDB loads: the compiled shim, the Python that it starts, and DuckDB's footer.

A wheel cannot know which Python it will be installed for, so the file is put together on use.
"""

import hashlib
import os
import struct
import sys
import sysconfig
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import duckdb
import platformdirs

from ...errors import ComiError, listed
from ...files import replacing

_API_VERSION = "v1.5.6"  # The first with stable Arrow conversions. shim.c asks for the same.
_PATH_BYTES = 4096  # As in shim.c's trailer.


def extension_file() -> Path:
    """The extension for this Python environment. Its path stays the same across upgrades."""
    executable = os.fsencode(sys.executable)
    paths = (path.ljust(_PATH_BYTES, b"\0") for path in (bytes(libpython()), executable))
    content = b"".join([_shim().read_bytes(), *paths, _footer()])

    environment = hashlib.sha256(os.fsencode(sys.prefix)).hexdigest()[:16]
    file = (
        platformdirs.user_cache_path("comi-sql") / "shell" / environment / "comi.duckdb_extension"
    )
    if not file.is_file() or file.read_bytes() != content:
        file.parent.mkdir(parents=True, exist_ok=True)
        with replacing(file) as draft:  # A running shell keeps the file that it loaded.
            draft.write_bytes(content)
    return file


def libpython() -> Path:
    """This Python as a shared library.

    The recorded build settings are not enough: Debian's, conda's and uv's executables are linked
    statically with the library beside them, and a relocated Python records where it was built.
    """
    stem = f"libpython{sysconfig.get_config_var('LDVERSION')}"
    folders = [Path(sys.base_prefix, "lib"), Path(sysconfig.get_config_var("LIBDIR") or "/usr/lib")]
    for folder in folders:
        for ending in (".so.1.0", ".so", ".dylib"):
            if (library := folder / f"{stem}{ending}").is_file():
                return library
    raise ComiError(
        f"The shell needs Python's shared library, {stem}, which is not in "
        f"{listed(dict.fromkeys(map(str, folders)))}. Install it (the package {stem} on Debian and "
        "Ubuntu, libpython on conda-forge), or use a Python built with --enable-shared."
    )


def _shim() -> Path:
    if os.name == "nt":
        raise ComiError("The shell's extension does not run on Windows. Use WSL, or comi-sql sql.")
    shim = find_spec(f"{__package__}._shim")
    if shim is None or shim.origin is None:
        raise ComiError(
            "The shell's extension was not built, as there was no C compiler when comi-sql was "
            "installed. Install gcc or clang, then install comi-sql again without the installer's "
            "cache. comi-sql sql works without it."
        )
    return Path(shim.origin)


def _footer() -> bytes:
    """The metadata that ends an extension: eight fields, which DuckDB reads from last to first, and
    an empty signature."""
    with duckdb.connect() as con:
        ((platform,),) = con.execute("PRAGMA platform").fetchall()
    fields = ["", "", "", "C_STRUCT", version("comi-sql"), _API_VERSION, platform, "4"]
    return struct.pack("32s" * 8 + "256x", *(field.encode() for field in fields))
