"""The one compiled file. Without a C compiler, everything but `comi-sql shell` still installs."""

import sys
import sysconfig

from setuptools import Extension, setup

shim = Extension(
    "comi_sql.shell._shim",
    ["comi_sql/shell/shim.c"],
    libraries=["dl"] if sys.platform == "linux" else [],
    py_limited_api=True,
    optional=True,
)

# The shim uses no Python header, so one wheel serves every Python that takes the abi3 tag.
tags = {} if sysconfig.get_config_var("Py_GIL_DISABLED") else {"py_limited_api": "cp311"}

setup(ext_modules=[shim], options={"bdist_wheel": tags})
