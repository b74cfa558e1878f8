"""What objects saved from Python and from R share: matrices by name, and two tables beside them."""

import datetime
import importlib
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ...errors import ComiError, listed
from . import single_cells
from .gene_ids import gene_columns
from .matrix import CELLS_PER_BLOCK, Expression, Matrix, Request, check_size
from .sheet import tidy
from .table import Table, distinct_columns, key

_MANY_SAMPLES = 2000
# In order of preference.
_UNITS = {
    **dict.fromkeys(("counts", "raw_counts", "unstranded", "htseq_counts", "count"), "counts"),
    **dict.fromkeys(("tpm", "abundance", "tpm_unstrand"), "tpm"),
    **dict.fromkeys(("fpkm", "rpkm", "fpkm_unstrand"), "fpkm"),
    **dict.fromkeys(("fpkm_uq", "fpkm_uq_unstrand"), "fpkm-uq"),
    **dict.fromkeys(("logcounts", "vst", "rlog"), "log2"),
}


@dataclass
class Saved:
    """Each matrix, dense or sparse, has a row for each gene, unless `samples_in_rows`."""

    matrices: Mapping[str, Any]
    genes: Sequence[Any]
    samples: Sequence[Any]
    about_genes: Mapping[str, Iterable[Any]]
    about_samples: Mapping[str, Iterable[Any]]
    samples_in_rows: bool = False


def library(module: str, extra: str, name: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise ComiError(
            f"Reading {name} takes the {module} package. Install comi-sql with its extra: "
            f"'comi-sql[{extra}]'."
        ) from error


def as_expression(name: str, saved: Saved, request: Request) -> Expression:
    if request.samples_in_rows and not saved.samples_in_rows:
        tables = saved.about_samples, saved.about_genes
        saved = Saved(saved.matrices, saved.samples, saved.genes, *tables, samples_in_rows=True)
    check_size(name, genes=len(saved.genes), samples=len(saved.samples))
    if not (len(saved.genes) and len(saved.samples)):
        raise ComiError(f"{name} has no names for its genes or its samples.")
    chosen = _choose_matrix(name, list(saved.matrices), request)
    shape = len(saved.genes), len(saved.samples)
    values = saved.matrices[chosen]
    if getattr(values, "shape", None) != (shape[::-1] if saved.samples_in_rows else shape):
        raise ComiError(
            f"{name}: {chosen!r} is not a matrix in memory of {shape[0]:,} genes and {shape[1]:,} "
            "samples. Save it as an ordinary matrix."
        )
    if len(saved.samples) > _MANY_SAMPLES and not (request.is_bulk or request.is_further):
        # Writing out all of an atlas's zeros would take minutes.
        some = np.arange(0, len(saved.samples), len(saved.samples) // single_cells.TRIAL_SAMPLES)
        trial = _dense(name, values[some] if saved.samples_in_rows else values[:, some])
        dropouts = single_cells.dropout_of(trial.T if saved.samples_in_rows else trial)
        single_cells.refuse_cells(name, _texts(saved.samples), dropouts)
    matrix = _stored(name, values, request)
    matrix = matrix.transposed() if saved.samples_in_rows else matrix

    about = {"": _texts(saved.genes)} | _columns(saved.about_genes, shape[0])
    genes = gene_columns(list(map(key, about)), list(about.values()))
    samples = _texts(saved.samples)
    expression = Expression(name, matrix, samples, genes, usual_unit=_UNITS.get(key(chosen)))
    if traits := _columns(saved.about_samples, shape[1]):
        columns = distinct_columns([("sample", samples), *traits.items()])
        expression.sample_table = Table(name, columns, list(range(1, len(samples) + 1)))
    if len(saved.matrices) > 1:
        expression.notes.append(f"Of the matrices {listed(saved.matrices)}, {chosen!r} was read.")
    return expression


def _choose_matrix(name: str, names: list[str], request: Request) -> str:
    """The one that is named, that is called after the unit, or that is left."""
    if request.value_column:
        found = [each for each in names if key(each) == key(request.value_column)]
    else:
        known = [each for wanted in _UNITS for each in names if key(each) == wanted]
        fitting = [each for each in known if request.unit in (None, _UNITS[key(each)])]
        found = fitting[:1] or [each for each in names if each not in known] or names
    if len(found) != 1:
        raise ComiError(f"{name} has the matrices {listed(names)}. Name one with --value-column.")
    return found[0]


def _stored(name: str, values: Any, request: Request) -> Matrix:
    height, width = values.shape
    matrix, step = Matrix(width, request.scratch), max(CELLS_PER_BLOCK // width, 1)
    for start in range(0, height, step):
        matrix.append(_dense(name, values[start : min(start + step, height)]))
    return matrix


def _dense(name: str, block: Any) -> Any:
    block = block.toarray() if hasattr(block, "toarray") else block
    if block.dtype.kind not in "iuf":
        raise ComiError(f"{name} has a matrix that does not hold numbers.")
    return np.ma.filled(block.astype(np.float64), np.nan)


def _columns(columns: Mapping[str, Iterable[Any]], length: int) -> dict[str, list[str]]:
    """As text. A column of lists or of tables has no place in the study."""
    plain = {str(name): list(cells) for name, cells in columns.items() if hasattr(cells, "dtype")}
    return {
        name: _texts(cells)
        for name, cells in plain.items()
        if len(cells) == length and not any(isinstance(c, list | dict) or np.ndim(c) for c in cells)
    }


def _texts(cells: Iterable[Any]) -> list[str]:
    import pandas as pd

    def text(cell: Any) -> str:
        if cell is np.ma.masked or pd.isna(cell):
            return ""
        if isinstance(cell, datetime.timedelta):
            return f"{cell / datetime.timedelta(days=1)} days"
        if isinstance(cell, float | np.floating):
            return str(cell).removesuffix(".0")
        return str(cell).removesuffix(" 00:00:00")

    return tidy(list(map(text, cells)))
