"""The vectorised UDFs that the SQL calls. All are private; macros give them their public names.

Each topic is a module or a folder here.
"""

import functools
import importlib
import pkgutil
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .core.declare import Udf


@functools.cache
def udfs() -> list["Udf"]:
    """Import every module, which also declares its analyses, parameters and designs."""
    for module in pkgutil.walk_packages(__path__, f"{__name__}."):
        importlib.import_module(module.name)
    from .core.declare import DECLARED

    return list(DECLARED.values())
