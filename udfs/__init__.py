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
    """Import every topic, which also declares its parameters and designs."""
    for name in (
        "core.resolving",
        "core.gathering",
        *(topic.name for topic in pkgutil.iter_modules(__path__)),
    ):
        importlib.import_module(f"{__name__}.{name}")
    from .core.declare import DECLARED

    return DECLARED
