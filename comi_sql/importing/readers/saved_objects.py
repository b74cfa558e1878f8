"""What objects saved from Python and from R share: matrices by name, and two tables beside them."""

import datetime
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ...errors import ComiError, listed
from . import lengths, single_cells
from .gene_ids import gene_columns
from .matrix import CELLS_PER_BLOCK, Expression, Matrix, Request, check_size
from .sheet import clean_cells
from .table import Table, distinct_columns, key

_MANY_SAMPLES = 2000
_RAW_UNITS = ("counts", "tpm", "fpkm", "fpkm-uq")
# In order of preference.
_UNITS = {
    **dict.fromkeys(("counts", "raw_counts", "unstranded", "htseq_counts", "count"), "counts"),
    **dict.fromkeys(("tpm", "abundance", "tpm_unstrand"), "tpm"),
    **dict.fromkeys(("fpkm", "rpkm", "fpkm_unstrand"), "fpkm"),
    **dict.fromkeys(("fpkm_uq", "fpkm_uq_unstrand"), "fpkm-uq"),
    **dict.fromkeys(("logcounts", "vst", "rlog"), "log2"),
}


@dataclass
class SavedObject:
    """The matrices of a saved object by name, with its genes, its samples and their tables.

    Each matrix, dense or sparse, has a row for each gene, unless `samples_in_rows`. `log_bases` has
    the base of each matrix that is known to hold logarithms.
    """

    matrices: Mapping[str, Any]
    genes: Sequence[Any]
    samples: Sequence[Any]
    about_genes: Mapping[str, Iterable[Any]]
    about_samples: Mapping[str, Iterable[Any]]
    samples_in_rows: bool = False
    log_bases: Mapping[str, float] = field(default_factory=dict)


def as_expression(name: str, saved: SavedObject, request: Request) -> Expression:
    if request.samples_in_rows and not saved.samples_in_rows:
        tables = saved.about_samples, saved.about_genes
        saved = SavedObject(
            saved.matrices, saved.samples, saved.genes, *tables, samples_in_rows=True
        )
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
    if len(saved.samples) > _MANY_SAMPLES and not (request.is_bulk or request.is_other_assay):
        # Writing out all of an atlas's zeros would take minutes.
        trial_samples = np.arange(
            0, len(saved.samples), len(saved.samples) // single_cells.TRIAL_SAMPLES
        )
        trial = _dense(
            name, values[trial_samples] if saved.samples_in_rows else values[:, trial_samples]
        )
        dropouts = single_cells.dropout_of(trial.T if saved.samples_in_rows else trial)
        single_cells.refuse_cells(name, _texts(saved.samples), dropouts)
    matrix = _length_scaled(name, saved, request) if key(chosen) == "counts" else None
    is_corrected = matrix is not None
    if matrix is None:
        matrix = _stored(name, values, request)
        if saved.samples_in_rows:
            matrix = matrix.transposed()

    gene_fields = {"": _texts(saved.genes)} | _columns(saved.about_genes, shape[0])
    genes = gene_columns(list(map(key, gene_fields)), list(gene_fields.values()))
    samples = _texts(saved.samples)
    expression = Expression(name, matrix, samples, genes, implied_unit=_UNITS.get(key(chosen)))
    if traits := _columns(saved.about_samples, shape[1]):
        columns = distinct_columns([("sample", samples), *traits.items()])
        expression.sample_table = Table(name, columns, list(range(1, len(samples) + 1)))
    unread = set(map(str, saved.about_samples)) - traits.keys()
    unread.update(getattr(saved.about_samples, "attrs", {}).get("unread", ()))
    if unread:
        expression.notes.append(
            f"These columns hold lists, and were not read: {listed(sorted(unread))}."
        )
    if len(saved.matrices) > 1:
        expression.notes.append(f"Of the matrices {listed(saved.matrices)}, {chosen!r} was read.")
    if is_corrected:
        expression.notes.append(lengths.NOTE)
    if chosen in saved.log_bases:
        expression.log_base = saved.log_bases[chosen]
    return expression


def _length_scaled(name: str, saved: SavedObject, request: Request) -> Matrix | None:
    """Length-scaled counts of tximport, tximeta or DESeq2, or None if the genes have no lengths."""
    matrices = {key(each): values for each, values in saved.matrices.items()}
    sizes = matrices.get("length", matrices.get("avgtxlength"))
    if request.value_column or getattr(sizes, "shape", None) != matrices["counts"].shape:
        return None
    counts = _dense(name, matrices["counts"])
    sizes = _dense(name, sizes)
    # The abundance holds even where tximport has scaled the counts already.
    if "abundance" in matrices:
        rates = _dense(name, matrices["abundance"])
    else:
        rates = lengths.rates(counts, sizes)
    if not saved.samples_in_rows:
        rates = rates.T
        sizes = sizes.T
        counts = counts.T
    abundances = _stored(name, rates, request)
    gene_lengths = _stored(name, sizes, request)
    return lengths.length_scaled(abundances, gene_lengths, np.nansum(counts, axis=1)).transposed()


def _choose_matrix(name: str, names: list[str], request: Request) -> str:
    """The matrix to read: that of --value-column, one called after the unit, or the only other."""
    if request.value_column:
        candidates = [each for each in names if key(each) == key(request.value_column)]
    else:
        known = [each for wanted in _UNITS for each in names if key(each) == wanted]
        in_unit = [each for each in known if request.unit in (None, _UNITS[key(each)])]
        others = [each for each in names if each not in known and "length" not in key(each)]
        # Counts may have been normalised or logged under their old name, but are never TPM.
        candidates = in_unit[:1] or others or (known if request.unit not in _RAW_UNITS else [])
        if not candidates:
            raise ComiError(
                f"{name} has no matrix of {request.unit}, only {listed(names)}. Give the --unit of "
                "one of those."
            )
    if len(candidates) != 1:
        raise ComiError(f"{name} has the matrices {listed(names)}. Name one with --value-column.")
    return candidates[0]


def _stored(name: str, values: Any, request: Request) -> Matrix:
    height, width = values.shape
    matrix = Matrix(width, request.scratch)
    step = max(CELLS_PER_BLOCK // width, 1)
    for start in range(0, height, step):
        matrix.append(_dense(name, values[start : min(start + step, height)]))
    return matrix


def _dense(name: str, block: Any) -> Any:
    block = block.toarray() if hasattr(block, "toarray") else block
    if block.dtype.kind not in "iuf":
        raise ComiError(f"{name} has a matrix that does not hold numbers.")
    return np.ma.filled(block.astype(np.float64), np.nan)


def _columns(columns: Mapping[str, Iterable[Any]], length: int) -> dict[str, list[str]]:
    """A table's columns as text, without those that hold lists or tables."""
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

    return clean_cells(list(map(text, cells)))
