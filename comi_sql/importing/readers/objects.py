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
from .sheet import tidy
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
class Saved:
    """Each matrix, dense or sparse, has a row for each gene, unless `samples_in_rows`.
    `log_bases` has the base of each matrix that is known to hold logarithms."""

    matrices: Mapping[str, Any]
    genes: Sequence[Any]
    samples: Sequence[Any]
    about_genes: Mapping[str, Iterable[Any]]
    about_samples: Mapping[str, Iterable[Any]]
    samples_in_rows: bool = False
    log_bases: Mapping[str, float] = field(default_factory=dict)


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
    matrix = _length_scaled(name, saved, request) if key(chosen) == "counts" else None
    is_corrected = matrix is not None
    if matrix is None:
        matrix = _stored(name, values, request)
        matrix = matrix.transposed() if saved.samples_in_rows else matrix

    about = {"": _texts(saved.genes)} | _columns(saved.about_genes, shape[0])
    genes = gene_columns(list(map(key, about)), list(about.values()))
    samples = _texts(saved.samples)
    expression = Expression(name, matrix, samples, genes, usual_unit=_UNITS.get(key(chosen)))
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


def _length_scaled(name: str, saved: Saved, request: Request) -> Matrix | None:
    """The counts of tximport, tximeta or a DESeqDataSet, if the genes' lengths come with them."""
    found = {key(each): values for each, values in saved.matrices.items()}
    sizes = found.get("length", found.get("avgtxlength"))
    if request.value_column or getattr(sizes, "shape", None) != found["counts"].shape:
        return None
    counts, sizes = _dense(name, found["counts"]), _dense(name, sizes)
    # The abundance holds even where tximport has scaled the counts already.
    rates = (
        _dense(name, found["abundance"]) if "abundance" in found else lengths.rates(counts, sizes)
    )
    by_sample = [rates, sizes, counts] if saved.samples_in_rows else [rates.T, sizes.T, counts.T]
    abundances, gene_lengths = (_stored(name, each, request) for each in by_sample[:2])
    return lengths.length_scaled(
        abundances, gene_lengths, np.nansum(by_sample[2], axis=1)
    ).transposed()


def _choose_matrix(name: str, names: list[str], request: Request) -> str:
    """The one that is named, that is called after the unit, or that is left."""
    if request.value_column:
        found = [each for each in names if key(each) == key(request.value_column)]
    else:
        known = [each for wanted in _UNITS for each in names if key(each) == wanted]
        fitting = [each for each in known if request.unit in (None, _UNITS[key(each)])]
        others = [each for each in names if each not in known and "length" not in key(each)]
        # Counts may have been normalised or logged under their old name, but are never TPM.
        found = fitting[:1] or others or (known if request.unit not in _RAW_UNITS else [])
        if not found:
            raise ComiError(
                f"{name} has no matrix of {request.unit}, only {listed(names)}. Give the --unit of "
                "one of those."
            )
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
