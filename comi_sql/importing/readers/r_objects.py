"""An R object in an .rds or .rda file: a SummarizedExperiment (and so a DESeqDataSet), an
ExpressionSet, a DGEList, tximport's list, or a plain matrix or data frame."""

from pathlib import Path
from types import SimpleNamespace
from typing import Any

import numpy as np

from ...errors import ComiError, listed
from .matrix import Expression, Request
from .r_data import plain_columns, read_objects
from .saved_objects import SavedObject, as_expression
from .source import Source, is_pandas, member_of
from .text import unpacking
from .unsupported import single_cell_files

_OF_TXIMPORT = ("counts", "abundance", "length")


def load(path: Path, source: Source, request: Request) -> Expression | Any:
    """Read an R file's expression, or its data frame as it is. `file.rda#name` picks an object."""
    wanted = member_of(source)
    objects = read_objects(path, wanted)
    with unpacking(path.name):
        usable = {name: saved for name in objects if (saved := _saved(objects[name])) is not None}
        if len(usable) > 1:
            example = f"{path.name}#{next(iter(usable))}"
            raise ComiError(f"{path.name} has {listed(usable)}. Name one, as in {example!r}.")
        if not usable and any("Seurat" in getattr(each, "class", ()) for each in objects.values()):
            raise single_cell_files(path.name)
        if not usable:
            raise ComiError(
                f"{path.name} has no SummarizedExperiment, ExpressionSet, DGEList, data frame or "
                f"matrix with names{f' called {wanted!r}' if wanted else ''}."
            )
        (saved,) = usable.values()
        return as_expression(path.name, saved, request) if isinstance(saved, SavedObject) else saved


def _saved(item: Any) -> SavedObject | Any | None:
    if is_pandas(item):
        return item
    if isinstance(item, SimpleNamespace) and hasattr(item, "colData"):
        return _experiment(item)
    if isinstance(item, SimpleNamespace) and hasattr(item, "assayData"):
        # An ExpressionSet's `exprs` comes with matrices of errors and calls that are not wanted.
        matrices = dict(item.assayData)
        matrices = {"exprs": matrices["exprs"]} if "exprs" in matrices else matrices
        genes = item.featureData.data
        samples = item.phenoData.data
        return SavedObject(_arrays(matrices), genes.index, samples.index, genes, samples)
    if isinstance(item, dict) and "counts" in item:
        tables = item.get("genes", {}), item.get("samples", {})
        matrices = {name: item[name] for name in _OF_TXIMPORT if name in item}
        return SavedObject(_arrays(matrices), *_names(item["counts"]), *tables)
    if all(map(len, _names(item))):
        return SavedObject(_arrays({"matrix": item}), *_names(item), {}, {})
    return None


def _experiment(item: Any) -> SavedObject:
    data = item.assays
    # Before Bioconductor 3.10, the assays lay in an environment.
    data = vars(data)[".xData"]["data"] if ".xData" in vars(data) else data.data
    matrices = data.listData
    if not isinstance(matrices, dict):
        matrices = {f"assay {number}": each for number, each in enumerate(matrices, 1)}
    genes = item.NAMES
    row_data = item.elementMetadata
    if ranges := getattr(item, "rowRanges", None):
        genes = (getattr(ranges, "partitioning", None) or ranges.ranges).NAMES
        row_data = ranges.elementMetadata
    genes = _names_or_empty(genes)
    samples = _names_or_empty(item.colData.rownames)
    return SavedObject(
        _arrays(matrices), genes, samples, _columns(row_data), _columns(item.colData)
    )


def _names_or_empty(names: Any) -> Any:
    """A slot's names, or an empty list for R's NULL, which rdata gives as a string."""
    return [] if names is None or isinstance(names, str) else names


def _columns(frame: Any) -> dict[str, Any]:
    return plain_columns(getattr(frame, "listData", None))


def _names(matrix: Any) -> tuple[Any, Any]:
    if isinstance(matrix, SimpleNamespace) and hasattr(matrix, "Dimnames"):
        rows, columns = map(_names_or_empty, matrix.Dimnames)
        return rows, columns
    if len(getattr(matrix, "coords", ())) != 2:
        return [], []
    rows, columns = (matrix.coords[dimension].to_numpy() for dimension in matrix.dims)
    return rows, columns


def _arrays(matrices: dict[str, Any]) -> dict[str, Any]:
    return {str(name): _array(matrix) for name, matrix in matrices.items()}


def _array(matrix: Any) -> Any:
    if isinstance(matrix, SimpleNamespace) and vars(matrix)["class"][0] == "dgCMatrix":
        from scipy.sparse import csc_array

        sparse = csc_array((matrix.x, matrix.i, matrix.p), shape=tuple(matrix.Dim))
        sparse.check_format()
        return sparse.tocsr()
    if is_pandas(matrix) and all(kind.kind in "iuf" for kind in matrix.dtypes):
        return matrix.to_numpy(float, na_value=np.nan)
    return matrix.to_numpy() if hasattr(matrix, "to_numpy") else matrix
