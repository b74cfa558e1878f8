"""An R object in an .rds or .rda file: a SummarizedExperiment (and so a DESeqDataSet), an
ExpressionSet, a DGEList, or a plain matrix or data frame."""

import re
import warnings
from collections.abc import Iterator
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...errors import ComiError, listed
from .matrix import Expression, Request
from .objects import Saved, as_expression, library
from .source import Source, is_pandas, part_of
from .text import unpacking

# The slots that are read. Others may hold functions and formulas, which have no Python form.
_SLOTS = {
    *("class", "assays", "colData", "NAMES", "elementMetadata", "rowRanges"),
    *("assayData", "phenoData", "featureData"),
    *("i", "p", "x", "Dim", "Dimnames"),
}


def recognises(path: Path) -> bool:
    return bool(re.search(r"(?i)\.(rds|rda|rdata)$", path.name))


def load(path: Path, source: Source, request: Request) -> Expression | Any:
    """The expression, or a data frame to be read as any other. `file.rda#name` picks an object."""
    rdata, wanted = library("rdata", "r", path.name), part_of(source)
    with unpacking(path.name), warnings.catch_warnings(action="ignore"):
        parsed = rdata.parser.parse_file(path)
        classes = {**rdata.conversion.DEFAULT_CLASS_MAP, **_CLASSES}
        encoding = parsed.extra.encoding or "utf-8"
        objects = {
            name: _saved(rdata.conversion.convert(each, classes, default_encoding=encoding))
            for name, each in _objects(parsed.object)
            if wanted in (None, name)
        }
        usable = {name: saved for name, saved in objects.items() if saved is not None}
        if len(usable) > 1:
            example = f"{path.name}#{next(iter(usable))}"
            raise ComiError(f"{path.name} has {listed(usable)}. Name one, as in {example!r}.")
        if not usable:
            raise ComiError(
                f"{path.name} has no SummarizedExperiment, ExpressionSet, DGEList, data frame or "
                f"matrix with names{f' called {wanted!r}' if wanted else ''}."
            )
        (saved,) = usable.values()
        return as_expression(path.name, saved, request) if isinstance(saved, Saved) else saved


def _objects(root: Any) -> Iterator[tuple[str, Any]]:
    """The parsed objects that could hold a matrix, each with its name. An .rds has one."""
    for name, each in _pairs(root) if root.info.type.name == "LIST" else [("", root)]:
        if each.info.type.name == "S4":
            _drop_slots(each.attributes)
        if each.info.type.name in ("S4", "VEC", "REAL", "INT"):
            yield name, each


def _pairs(node: Any) -> Iterator[tuple[str, Any]]:
    while node.info.type.name == "LIST":
        yield _tag(node), node.value[0]
        node = node.value[1]


def _tag(node: Any) -> str:
    symbol = node.tag.referenced_object or node.tag
    return str(symbol.value.value.decode(errors="replace"))


def _drop_slots(node: Any) -> None:
    """Put each unwanted slot's own name in place of its content."""
    while node.info.type.name == "LIST":
        if _tag(node) not in _SLOTS:
            node.value = node.tag, node.value[1]
        node = node.value[1]


def _saved(item: Any) -> Saved | Any | None:
    if is_pandas(item):
        return item
    if isinstance(item, SimpleNamespace) and hasattr(item, "colData"):
        return _experiment(item)
    if isinstance(item, SimpleNamespace) and hasattr(item, "assayData"):
        # An ExpressionSet's `exprs` comes with matrices of errors and calls that are not wanted.
        matrices = dict(item.assayData)
        matrices = {"exprs": matrices["exprs"]} if "exprs" in matrices else matrices
        genes, samples = item.featureData.data, item.phenoData.data
        return Saved(_arrays(matrices), genes.index, samples.index, genes, samples)
    if isinstance(item, dict) and "counts" in item:
        about = item.get("genes", {}), item.get("samples", {})
        return Saved(_arrays({"counts": item["counts"]}), *_names(item["counts"]), *about)
    if all(map(len, _names(item))):
        return Saved(_arrays({"matrix": item}), *_names(item), {}, {})
    return None


def _experiment(item: Any) -> Saved:
    data = item.assays
    # Before Bioconductor 3.10, the assays lay in an environment.
    data = vars(data)[".xData"]["data"] if ".xData" in vars(data) else data.data
    matrices = data.listData
    if not isinstance(matrices, dict):
        matrices = {f"assay {number}": each for number, each in enumerate(matrices, 1)}
    genes, about = item.NAMES, item.elementMetadata
    if ranges := getattr(item, "rowRanges", None):
        genes = (getattr(ranges, "partitioning", None) or ranges.ranges).NAMES
        about = ranges.elementMetadata
    genes, samples = _or_none(genes), _or_none(item.colData.rownames)
    return Saved(_arrays(matrices), genes, samples, _columns(about), _columns(item.colData))


def _or_none(names: Any) -> Any:
    """In a slot, R's NULL comes as a string."""
    return [] if names is None or isinstance(names, str) else names


def _columns(frame: Any) -> dict[str, Any]:
    return dict(getattr(frame, "listData", None) or {})


def _names(matrix: Any) -> tuple[Any, Any]:
    if isinstance(matrix, SimpleNamespace) and hasattr(matrix, "Dimnames"):
        rows, columns = map(_or_none, matrix.Dimnames)
        return rows, columns
    if len(getattr(matrix, "coords", ())) != 2:
        return [], []
    rows, columns = (matrix.coords[side].to_numpy() for side in matrix.dims)
    return rows, columns


def _arrays(matrices: dict[str, Any]) -> dict[str, Any]:
    return {str(name): _array(matrix) for name, matrix in matrices.items()}


def _array(matrix: Any) -> Any:
    if isinstance(matrix, SimpleNamespace) and vars(matrix)["class"][0] == "dgCMatrix":
        from scipy.sparse import csc_array

        sparse = csc_array((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim))
        sparse.check_format()
        return sparse.tocsr()
    return matrix.to_numpy() if hasattr(matrix, "to_numpy") else matrix


def _dates(days: Any, _: Any) -> Any:
    return np.ma.filled(days.astype(float), np.nan).astype("datetime64[D]")


def _moments(seconds: Any, _: Any) -> Any:
    return np.ma.filled(seconds.astype(float), np.nan).astype("datetime64[s]")


def _durations(times: Any, attributes: Any) -> Any:
    times = np.ma.filled(times.astype(float), np.nan)
    return np.array(["" if np.isnan(t) else f"{t} {attributes['units'][0]}" for t in times])


_CLASSES = {"Date": _dates, "POSIXct": _moments, "difftime": _durations}
