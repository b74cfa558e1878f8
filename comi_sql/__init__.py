"""Cancer biomarker discovery in DuckDB."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import ComiError

if TYPE_CHECKING:
    from .cohort.importer import import_cohort
    from .connection import connect, register
    from .gene_sets import annotate
    from .results.run import run
    from .study import remove_cohort

__all__ = ["ComiError", "annotate", "connect", "import_cohort", "register", "remove_cohort", "run"]

# Loaded on first use, so that the command line starts without DuckDB or polars.
_HOMES = {
    "annotate": ".gene_sets",
    "connect": ".connection",
    "register": ".connection",
    "import_cohort": ".cohort.importer",
    "remove_cohort": ".study",
    "run": ".results.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
