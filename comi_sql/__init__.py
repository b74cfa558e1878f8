"""Cancer biomarker discovery in DuckDB."""

import importlib
from typing import TYPE_CHECKING, Any

from .errors import ComiError

if TYPE_CHECKING:
    from .clients.results.gene import gene_report
    from .clients.results.run import run
    from .engine.connection import connect, register
    from .frames import load, matrix
    from .importing.cohort.assay_updates import remove_assay
    from .importing.cohort.importer import import_cohort
    from .importing.gene_sets import annotate
    from .importing.studies import remove_cohort
    from .scores import score

__all__ = [
    "ComiError",
    "annotate",
    "connect",
    "gene_report",
    "import_cohort",
    "load",
    "matrix",
    "register",
    "remove_assay",
    "remove_cohort",
    "run",
    "score",
]

# Loaded on first use, so that the command line starts without DuckDB or polars.
_HOMES = {
    "annotate": ".importing.gene_sets",
    "connect": ".engine.connection",
    "register": ".engine.connection",
    "import_cohort": ".importing.cohort.importer",
    "load": ".frames",
    "matrix": ".frames",
    "remove_cohort": ".importing.studies",
    "gene_report": ".clients.results.gene",
    "remove_assay": ".importing.cohort.assay_updates",
    "score": ".scores",
    "run": ".clients.results.run",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(_HOMES[name], __name__), name)
