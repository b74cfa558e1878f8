"""A long table: one row per sample and gene."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ... import progress
from ...errors import ComiError, listed
from ...study.tables import CT, DELTA_CT
from .. import ids
from .controls import mark_controls
from .gene_ids import GENE_COLUMNS, ID_KEYS, gene_columns
from .matrix import Expression, Matrix, Request, check_size
from .numbers import Numbers, possible_cycles, without_undetermined
from .platforms import Platform, Rule, platform_of
from .sheet import Row, Sheet, clean_cells
from .table import (
    Table,
    column_names,
    distinct_columns,
    find_header,
    is_remark,
    is_totals_or_units,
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
_GENE_KEYS = (
    *_NAMING_KEYS,
    *GENE_COLUMNS["chromosome"],
    *GENE_COLUMNS["gene_type"],
    "codeclass",
    "code_class",
)
_SAMPLE_KEYS = (*ids.SAMPLE_KEYS, *ids.PATIENT_KEYS, "variable")
# The gene, the sample and the value of each row.
_Batch = tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.float32]]


def recognises(sheet: Sheet, request: Request) -> bool:
    keys = set(platform_of(_header(sheet).cells)[1])
    has_samples = keys & {*_SAMPLE_KEYS, key(request.sample_column or "sample")}
    return bool(has_samples and keys & set(_NAMING_KEYS))


def _header(sheet: Sheet) -> Row:
    """Find the header, which an instrument writes below many lines of settings."""
    for row in sheet.head:
        platform, keys = platform_of(row.cells[:100])
        if platform and set(keys) & set(_SAMPLE_KEYS) and set(keys) & set(_NAMING_KEYS):
            return row
    return find_header(sheet)


def read(sheet: Sheet, request: Request) -> Expression:
    """Read a long table into a dense matrix. Its other columns may become the sample table."""
    header = _header(sheet)
    names = column_names(sheet, header)
    platform, keys = platform_of(names)
    sample_column = _sample_column(names, keys, request)
    label_columns = _positions(keys, _GENE_KEYS)
    others = [
        i for i, name in enumerate(names) if name and i not in (sample_column, *label_columns)
    ]
    value_column = _value_column(sheet, names, others, platform, request)
    others = [i for i in others if i != value_column and keys[i] not in _VALUE_KEYS]
    if platform and keys[value_column] not in platform.values:
        platform = None
    unit = platform.unit if platform else _UNITS.get(keys[value_column])
    are_cycles = (unit or request.unit) in (CT, DELTA_CT)
    rules = [
        (i, rule)
        for rule in (platform.rules if platform else ())
        for i in _positions(keys, rule.columns)
    ]
    unused = Counter[str]()

    # Genes and samples are numbered in the order in which they first appear.
    genes: dict[tuple[str, ...], int] = defaultdict(itertools.count().__next__)
    samples: dict[str, int] = defaultdict(itertools.count().__next__)
    traits = {i: set[tuple[str, str]]() for i in others}
    numbers = Numbers(sheet.name, sheet.separator)
    batches = []
    for lines, cells in _batches(sheet, header.line, names, value_column, rules, unused):

        def locate(row: int, lines: Sequence[int] = lines) -> str:
            return f"{sheet.name}, line {lines[row]}, column {names[value_column]!r}"

        if are_cycles:
            for i in label_columns:
                cells[i] = _in_commonest_spelling(cells[i])
        labels = zip(*(cells[i] for i in label_columns), strict=True)
        rows = np.fromiter(map(genes.__getitem__, labels), np.int32)
        columns = np.fromiter(map(samples.__getitem__, cells[sample_column]), np.int32)
        text = "\t".join(cells[value_column])
        if are_cycles:
            text = without_undetermined(text)
        values: NDArray[np.floating] = numbers.parse(text, len(lines), locate)
        if (unit or request.unit) == CT:
            values = possible_cycles(values)
        batches.append((rows, columns, values.astype("f4")))
        # A column says something of the samples as long as each has one value in it.
        for i, pairs in list(traits.items()):
            pairs.update(zip(cells[sample_column], cells[i], strict=True))
            if len(pairs) > len(samples):
                del traits[i]
        check_size(sheet.name, genes=len(genes), samples=len(samples))
        if max(len(genes) * len(samples), (len(batches) - 1) * _ROWS_PER_BATCH) > MAX_VALUES:
            raise ComiError(f"{sheet.name} is over a long table's limit of {MAX_VALUES:,} values.")
    if "" in samples or not batches:
        raise ComiError(f"{sheet.name} has no rows, or a row with no {names[sample_column]!r}.")

    dense, is_conflicting = _assemble(batches, len(genes), len(samples))
    notes = [f"Rows that are left out as {reason}: {count:,}." for reason, count in unused.items()]
    if are_cycles and is_conflicting.any():
        dense = _means(batches, dense.shape)
        is_conflicting[:] = False
        notes.append("A sample's wells of one gene were averaged.")
    if is_conflicting.all():
        raise ComiError(
            f"{sheet.name} has several different values for one {names[sample_column]!r} and "
            "gene, for every gene. Give each measurement of a sample its own id."
        )
    matrix = Matrix(len(samples), request.scratch)
    matrix.append(dense if not is_conflicting.any() else dense[~is_conflicting])
    kept = list(itertools.compress(genes, ~is_conflicting))
    labelled = [[gene[i] for gene in kept] for i in range(len(label_columns))]
    gene_keys = [keys[i] for i in label_columns]
    columns_by_role = gene_columns(gene_keys, labelled)
    expression = Expression(sheet.name, matrix, list(samples), columns_by_role, notes=notes)
    mark_controls(expression, gene_keys, labelled)
    for gene in itertools.compress(genes, is_conflicting):
        expression.left_out.append(("gene", gene[0], "several values for a sample, and no id"))
    if traits:
        by_sample = {i: dict(pairs) for i, pairs in traits.items()}
        sample_columns = [(names[i], [cells[s] for s in samples]) for i, cells in by_sample.items()]
        table = distinct_columns([("sample", list(samples)), *sample_columns])
        expression.sample_table = Table(sheet.name, table, [header.line] * len(samples))
    if platform and not are_cycles:
        return replace(expression, implied_unit=unit, has_proteins=unit == "intensity")
    return replace(expression, unit=unit)


def _positions(keys: list[str], wanted_keys: Sequence[str]) -> list[int]:
    return [keys.index(name) for name in wanted_keys if name in keys]


def _sample_column(names: list[str], keys: list[str], request: Request) -> int:
    """The position of the column that --sample-column names, or else of the likeliest one."""
    given_keys = list(map(key, names))
    if request.sample_column and key(request.sample_column) in given_keys:
        return given_keys.index(key(request.sample_column))
    return _positions(keys, _SAMPLE_KEYS)[0]


def _value_column(
    sheet: Sheet, names: list[str], others: list[int], platform: Platform | None, request: Request
) -> int:
    if request.value_column:
        candidates = [i for i in others if key(names[i]) == key(request.value_column)]
    # Beside TPM, a column CT says who had chemotherapy.
    elif platform and (request.unit == platform.unit or not any(key(n) in _UNITS for n in names)):
        candidates = _positions(list(map(key, names)), platform.values)[:1]
    else:
        known = [i for i in others if key(names[i]) in _VALUE_KEYS]
        in_unit = [i for i in known if request.unit and _UNITS.get(key(names[i])) == request.unit]
        candidates = in_unit or known or others
    if len(candidates) != 1:
        choices = listed(names[i] for i in others)
        raise ComiError(f"{sheet.name} is a long table: give --value-column, one of {choices}.")
    return candidates[0]


def _batches(
    sheet: Sheet,
    after: int,
    names: list[str],
    value: int,
    rules: list[tuple[int, Rule]],
    unused: Counter[str],
) -> Iterator[tuple[Sequence[int], list[list[str]]]]:
    """Yield batches of rows, as their line numbers and the cells of each column.

    `rules` each come with the position of their column. The rows that they leave out are counted in
    `unused`, by reason.
    """
    numbered = sheet.lines(after)
    with progress.step(f"Reading {sheet.name}", 1) as advance:
        while batch := list(itertools.islice(numbered, _ROWS_PER_BATCH)):
            cells: list[str] = []
            lines = []
            for number, line in batch:
                row = sheet.split(line)
                if rules and (reason := _reason_to_skip(row, value, rules)):
                    unused[reason] += 1
                    continue
                if (len(row) != len(names) or not row[-1]) and is_remark(row, len(names)):
                    continue
                if "" in row and len(row) > value and is_totals_or_units(row[0], row[value]):
                    continue
                lines.append(number)
                if len(row) != len(names) and (len(row) < len(names) or any(row[len(names) :])):
                    raise wrong_width(sheet, number, len(row), names)
                cells += row[: len(names)]
            if lines:
                yield lines, [clean_cells(cells[i :: len(names)]) for i in range(len(names))]
            advance(sheet.done())


def _reason_to_skip(row: list[str], value: int, rules: list[tuple[int, Rule]]) -> str | None:
    """Why a row of an instrument's export is left out, if it is."""
    if len(row) <= 2 and len(row) <= value:
        return "a setting of the instrument"
    met = (rule for column, rule in rules if column < len(row) and rule.is_met(row[column].strip()))
    return next((rule.reason for rule in met), None)


def _in_commonest_spelling(genes: list[str]) -> list[str]:
    """Give each gene its commonest spelling: a plate's targets are typed well by well, as Gapdh
    too."""
    commonest = {
        name.casefold().rstrip("."): name for name, _ in Counter(genes).most_common()[::-1]
    }
    return [commonest[name.casefold().rstrip(".")] for name in genes]


def _means(batches: list[_Batch], shape: tuple[int, ...]) -> NDArray[np.float32]:
    sums = np.zeros(shape)
    counts = np.zeros(shape)
    for rows, columns, values in batches:
        np.add.at(sums, (rows, columns), np.nan_to_num(values))
        np.add.at(counts, (rows, columns), ~np.isnan(values))
    return (sums / np.where(counts > 0, counts, np.nan)).astype(np.float32)


def _assemble(
    batches: list[_Batch],
    genes: int,
    samples: int,
) -> tuple[NDArray[np.float32], NDArray[np.bool_]]:
    """The matrix, and which genes have two different values for one sample."""
    dense = np.full((genes, samples), np.nan, np.float32)
    is_conflicting = np.zeros(genes, bool)
    for rows, columns, values in batches:
        known = ~np.isnan(values)
        dense[rows[known], columns[known]] = values[known]
    for rows, columns, values in batches:
        is_conflicting[rows[(dense[rows, columns] != values) & ~np.isnan(values)]] = True
    return dense, is_conflicting
