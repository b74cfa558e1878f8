"""A table that Stata, SPSS, SAS or R saved, as a data frame."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

from ...errors import ComiError, listed
from . import r_data
from .source import is_pandas, library
from .text import unpacking

_PYREADSTAT = {
    ".dta": "read_dta",
    ".sav": "read_sav",
    ".zsav": "read_sav",
    ".sas7bdat": "read_sas7bdat",
    ".xpt": "read_xport",
}


def recognises(path: Path) -> bool:
    return path.suffix.lower() in _PYREADSTAT or r_data.recognises(path)


def read_frame(path: Path, wanted: str | None) -> Any:
    """Read a saved table, with coded values as their labels and declared missing values as blanks.

    `wanted` names one of an .rda file's objects.
    """
    if r_data.recognises(path):
        return _from_r(path, wanted)
    reader = _PYREADSTAT[path.suffix.lower()]
    read = getattr(library("pyreadstat", "stats", path.name), reader)
    options = {"apply_value_formats": True} if reader in ("read_dta", "read_sav") else {}
    with unpacking(path.name):
        return read(str(path), **options)[0]


def _from_r(path: Path, wanted: str | None) -> Any:
    objects = r_data.read_objects(path, wanted)
    frames = {name: frame for name in objects if (frame := _as_frame(objects[name])) is not None}
    if len(frames) > 1:
        example = f"{path.name}#{next(iter(frames))}"
        raise ComiError(f"{path.name} has {listed(frames)}. Name one, as in {example!r}.")
    if not frames:
        raise ComiError(f"{path.name} has no data frame{f' called {wanted!r}' if wanted else ''}.")
    return next(iter(frames.values()))


def _as_frame(item: Any) -> Any:
    """A data frame from an R table, an experiment's samples, a vector of genes or a list of
    those."""
    import pandas as pd

    if is_pandas(item):
        return item
    if isinstance(item, SimpleNamespace) and hasattr(item, "phenoData"):
        return item.phenoData.data
    table = getattr(item, "colData", item)
    if hasattr(table, "listData") and hasattr(table, "rownames"):
        columns = r_data.plain_columns(table.listData)
        vectors = {name: c for name, c in columns.items() if getattr(c, "ndim", 0) == 1}
        return pd.DataFrame(vectors, None if isinstance(table.rownames, str) else table.rownames)
    if _is_names(item):
        return pd.DataFrame({"gene": item})
    if isinstance(item, dict) and item and all(map(_is_names, item.values())):
        members = [(str(name), str(gene)) for name, genes in item.items() for gene in genes]
        return pd.DataFrame(members, columns=["gene_set", "gene"])
    return None


def _is_names(item: Any) -> bool:
    return getattr(item, "ndim", 0) == 1 and item.dtype.kind in "UOi"
