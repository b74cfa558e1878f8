"""The one compiled file. Without a C compiler, everything but `comi-sql shell` still installs."""

import sys

from setuptools import Extension, setup

shim = Extension(
    "comi_sql.shell._shim",
    ["comi_sql/shell/shim.c"],
    libraries=["dl"] if sys.platform == "linux" else [],
    py_limited_api=True,
    optional=True,
)

setup(ext_modules=[shim], options={"bdist_wheel": {"py_limited_api": "cp311"}})
