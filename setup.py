"""The packages, and the one compiled file."""

import sys
import sysconfig
from pathlib import Path

from setuptools import Extension, setup

# udfs and sql are installed inside comi_sql, whether or not a clone has the links to them.
folders = {"comi_sql": "comi_sql", "comi_sql.udfs": "udfs", "comi_sql.sql": "sql"}
packages = {
    ".".join([package, *file.parent.relative_to(folder).parts])
    for package, folder in folders.items()
    for pattern in ("*.py", "*.sql")
    for file in Path(folder).rglob(pattern)
}

# Without a C compiler, everything but `comi-sql shell` still installs.
shim = Extension(
    "comi_sql.clients.shell._shim",
    ["comi_sql/clients/shell/shim.c"],
    libraries=["dl"] if sys.platform == "linux" else [],
    py_limited_api=True,
    optional=True,
)

# The shim uses no Python header, so one wheel serves every Python that takes the abi3 tag.
tags = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}

setup(
    packages=sorted(packages),
    package_dir=folders,
    ext_modules=[shim],
    options={"bdist_wheel": tags},
)
