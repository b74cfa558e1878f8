"""A long table: one row per sample and gene."""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ... import progress
from ...errors import ComiError, listed
from .. import ids
from .gene_ids import GENE_COLUMNS, ID_KEYS, gene_columns
from .matrix import Expression, Matrix, Request, check_size
from .numbers import Numbers
from .sheet import Sheet, tidy
from .table import (
    Table,
    column_names,
    distinct_columns,
    find_header,
    is_aside,
    is_remark,
    key,
    wrong_width,
)

MAX_VALUES = 200_000_000

_ROWS_PER_BATCH = 100_000
_UNITS = {
    **dict.fromkeys(("counts", "count", "raw_count", "raw_counts", "read_count"), "counts"),
    **dict.fromkeys(("rsem", "normalized_count"), "rsem"),
    **{"tpm": "tpm", "fpkm": "fpkm", "rpkm": "fpkm", "fpkm_uq": "fpkm-uq"},
}
_VALUE_KEYS = (*_UNITS, "value", "expression", "expr")
_NAMING_KEYS = (
    *(name for name in ID_KEYS if name not in ("id", "name")),
    *(name for role in ("ensembl_id", "symbol", "entrez_id") for name in GENE_COLUMNS[role]),
)
_GENE_KEYS = (*_NAMING_KEYS, *GENE_COLUMNS["chromosome"], *GENE_COLUMNS["gene_type"])
_SAMPLE_KEYS = (*ids.SAMPLE_KEYS, *ids.PATIENT_KEYS, "variable")


def recognises(sheet: Sheet, request: Request) -> bool:
    keys = set(map(key, find_header(sheet).cells))
    has_samples = keys & {*_SAMPLE_KEYS, key(request.sample_column or "sample")}
    return bool(has_samples and keys & set(_NAMING_KEYS))


def read(sheet: Sheet, request: Request) -> Expression:
    header = find_header(sheet)
    names = column_names(sheet, header)
    keys = [key(name) for name in names]
    sample_keys = (key(request.sample_column or "sample"), *_SAMPLE_KEYS)
    sample = next(keys.index(name) for name in sample_keys if name in keys)
    about_genes = [keys.index(name) for name in _GENE_KEYS if name in keys]
    others = [i for i, name in enumerate(names) if name and i not in (sample, *about_genes)]
    value = _value_column(sheet, names, others, request)
    others = [i for i in others if i != value and keys[i] not in _VALUE_KEYS]

    genes: dict[tuple[str, ...], int] = defaultdict(itertools.count().__next__)
    samples: dict[str, int] = defaultdict(itertools.count().__next__)
    traits = {i: set[tuple[str, str]]() for i in others}
    numbers, batches = Numbers(sheet.name, sheet.separator), []
    for lines, cells in _batches(sheet, header.line, names, value):

        def place(row: int, lines: Sequence[int] = lines) -> str:
            return f"{sheet.name}, line {lines[row]}, column {names[value]!r}"

        labels = zip(*(cells[i] for i in about_genes), strict=True)
        rows = np.fromiter(map(genes.__getitem__, labels), np.int32)
        columns = np.fromiter(map(samples.__getitem__, cells[sample]), np.int32)
        values = numbers.parse("\t".join(cells[value]), len(lines), place).astype(np.float32)
        batches.append((rows, columns, values))
        # A column says something of the samples as long as each has one value in it.
        for i, pairs in list(traits.items()):
            pairs.update(zip(cells[sample], cells[i], strict=True))
            if len(pairs) > len(samples):
                del traits[i]
        check_size(sheet.name, genes=len(genes), samples=len(samples))
        if max(len(genes) * len(samples), (len(batches) - 1) * _ROWS_PER_BATCH) > MAX_VALUES:
            raise ComiError(f"{sheet.name} is over a long table's limit of {MAX_VALUES:,} values.")
    if "" in samples or not batches:
        raise ComiError(f"{sheet.name} has no rows, or a row with no {names[sample]!r}.")

    dense, unclear = _assemble(batches, len(genes), len(samples))
    matrix = Matrix(len(samples), request.scratch)
    matrix.append(dense if not unclear.any() else dense[~unclear])
    kept = list(itertools.compress(genes, ~unclear))
    labelled = [[gene[i] for gene in kept] for i in range(len(about_genes))]
    expression = Expression(
        sheet.name, matrix, list(samples), gene_columns([keys[i] for i in about_genes], labelled)
    )
    for gene in itertools.compress(genes, unclear):
        expression.left_out.append(("gene", gene[0], "several values for a sample, and no id"))
    if traits:
        by_sample = {i: dict(pairs) for i, pairs in traits.items()}
        described = [(names[i], [own[s] for s in samples]) for i, own in by_sample.items()]
        table = distinct_columns([("sample", list(samples)), *described])
        expression.sample_table = Table(sheet.name, table, [header.line] * len(samples))
    return replace(expression, unit=_UNITS.get(keys[value]))


def _value_column(sheet: Sheet, names: list[str], others: list[int], request: Request) -> int:
    if request.value_column:
        found = [i for i in others if key(names[i]) == key(request.value_column)]
    else:
        known = [i for i in others if key(names[i]) in _VALUE_KEYS]
        fitting = [i for i in known if request.unit and _UNITS.get(key(names[i])) == request.unit]
        found = fitting or known or others
    if len(found) != 1:
        choices = listed(names[i] for i in others)
        raise ComiError(f"{sheet.name} is a long table: give --value-column, one of {choices}.")
    return found[0]


def _batches(
    sheet: Sheet, after: int, names: list[str], value: int
) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """Line numbers, and the cells of each column."""
    numbered = sheet.lines(after)
    with progress.step(f"Reading {sheet.name}", 1) as advance:
        while batch := list(itertools.islice(numbered, _ROWS_PER_BATCH)):
            cells: list[str] = []
            lines = []
            for number, line in batch:
                row = sheet.split(line)
                if (len(row) != len(names) or not row[-1]) and is_remark(row, len(names)):
                    continue
                if "" in row and len(row) > value and is_aside(row[0], row[value]):
                    continue
                lines.append(number)
                if len(row) != len(names) and (len(row) < len(names) or any(row[len(names) :])):
                    raise wrong_width(sheet, number, len(row), names)
                cells += row[: len(names)]
            if lines:
                yield lines, [tidy(cells[i :: len(names)]) for i in range(len(names))]
            advance(sheet.done())


def _assemble(
    batches: list[tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]],
    genes: int,
    samples: int,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The matrix, and which genes have two different values for one sample."""
    dense, unclear = np.full((genes, samples), np.nan, np.float32), np.zeros(genes, bool)
    for rows, columns, values in batches:
        known = ~np.isnan(values)
        dense[rows[known], columns[known]] = values[known]
    for rows, columns, values in batches:
        unclear[rows[(dense[rows, columns] != values) & ~np.isnan(values)]] = True
    return dense, unclear
