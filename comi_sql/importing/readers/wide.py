"""A wide table: a row for each gene and a column for each sample, or the other way round."""

import itertools
import operator
import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from ... import progress
from ...errors import ComiError, listed
from ...study.tables import CT, DELTA_CT
from .. import ids
from .controls import mark_controls
from .gene_ids import are_genes, gene_columns, is_trait, mentions_trait
from .header_names import ROLE_KEYS, has_proteins
from .layout import Layout, find_layout
from .matrix import CELLS_PER_BLOCK, Expression, Matrix, Request, check_size, prefetched
from .numbers import Numbers, is_missing, without_undetermined
from .platforms import platform_of
from .sheet import Sheet, clean_cells
from .table import (
    Table,
    distinct_columns,
    filled_width,
    is_remark,
    is_totals_or_units,
    key,
    wrong_width,
)


class _Line(NamedTuple):
    """One row. `cells` go at least up to the last label, and `numbers` are joined by tabs."""

    number: int
    cells: list[str]
    numbers: str


class _Body(NamedTuple):
    """The numbers, the cells of each label column, and the rows that were set aside."""

    matrix: Matrix
    labels: list[list[str]]
    lines: list[int]
    traits: list[tuple[str, list[str]]]
    remarks: list[str]


def read_genes_in_rows(sheet: Sheet, request: Request, layout: Layout | None = None) -> Expression:
    """Read a matrix of genes by samples. Rows such as a group or an age become the sample table."""
    layout = layout or find_layout(sheet, request=request)
    samples = [layout.names[i] for i in layout.values]
    check_size(sheet.name, samples=len(samples))
    body = _read_body(sheet, layout, request, has_traits=True)

    keys = [key(layout.names[i]) for i in layout.labels]
    _refuse_long(sheet, layout, body.labels)
    expression = Expression(sheet.name, body.matrix, samples, gene_columns(keys, body.labels))
    mark_controls(expression, keys, body.labels)
    expression.has_proteins = has_proteins([layout.names[i] for i in layout.labels])
    if measure := layout.measure:
        expression.implied_unit = measure.unit
        expression.has_proteins |= has_proteins([measure.measure])
        expression.notes.append(f"Of each sample's columns, that of {measure.measure!r} was read.")
    if expression.has_proteins:
        expression.implied_unit = "intensity"
    if platform := platform_of([layout.names[i] for i in layout.labels])[0]:
        expression.unit = platform.unit if platform.unit in (CT, DELTA_CT) else None
    expression.left_out += [("row", remark, "a remark, not a gene") for remark in body.remarks]
    used = list(map(id, expression.gene_columns.values()))
    labels = zip(layout.labels, body.labels, strict=True)
    unknown = [layout.names[i] for i, cells in labels if id(cells) not in used]
    if unknown := [name for name in unknown if key(name) not in ROLE_KEYS]:
        expression.notes.append(f"These columns are not samples: {listed(unknown)}.")
    traits = [(name, [cells[i] for i in layout.values]) for name, cells in layout.traits]
    if traits := traits + body.traits:
        lines = [layout.header_line] * len(samples)
        expression.sample_table = _sample_table(sheet, samples, traits, lines)
        expression.notes.append(f"These rows describe the samples: {listed(dict(traits))}.")
    return expression


def _refuse_long(sheet: Sheet, layout: Layout, labels: list[list[str]]) -> None:
    """Refuse a long table: two label columns that each repeat, and together tell the rows apart."""
    first = labels[0]
    names = [layout.names[i] for i in layout.labels]
    is_long = len(labels) > 1 and [key(layout.names[i]) for i in layout.values] == ["value"]
    if 2 * len(set(first)) <= len(first):
        for cells in labels[1:]:
            pairs = len(set(zip(first, cells, strict=True)))
            is_long |= len(first) / 4 < pairs >= 2 * max(len(set(cells)), len(set(first))) > 2
        is_long &= (
            not any(len(set(cells)) == len(cells) for cells in labels[1:3])
            or len(layout.values) == 1
        )
    if is_long:
        raise ComiError(
            f"{sheet.name} looks like a long table, with a row for each {names[0]!r} and "
            f"{names[1]!r}. Call its columns 'gene', 'sample' and 'value'."
        )


def read_samples_in_rows(sheet: Sheet, request: Request) -> Expression:
    """Read a matrix of samples by genes. Text and clinical columns become the sample table."""
    layout = find_layout(sheet)
    clinical = _clinical_columns(layout, request)
    layout.labels += sorted(clinical)
    layout.values = [i for i in layout.values if i not in clinical]
    if not layout.values:
        raise ComiError(f"{sheet.name} has no column of genes: all are about the samples.")
    check_size(sheet.name, genes=len(layout.values))
    body = _read_body(sheet, layout, request, has_traits=False)
    check_size(sheet.name, samples=body.matrix.height)

    traits = list(zip((layout.names[i] for i in layout.labels), body.labels, strict=True))
    keys = [key(name) for name, _ in traits]
    likely = (key(request.sample_column or "sample"), *ids.SAMPLE_KEYS)
    _, samples = traits.pop(next((keys.index(name) for name in likely if name in keys), 0))
    if "" in samples:
        raise ComiError(f"{sheet.name}, line {body.lines[samples.index('')]}: no sample id.")
    genes = gene_columns([""], [[layout.names[i] for i in layout.values]])
    expression = Expression(sheet.name, body.matrix.transposed(), samples, genes)
    mark_controls(expression, [""], [genes["gene_id"]])
    if traits:
        expression.sample_table = _sample_table(sheet, samples, traits, body.lines)
        expression.notes.append(f"These columns are not genes: {listed(dict(traits))}.")
    return expression


def _clinical_columns(layout: Layout, request: Request) -> set[int]:
    """The numeric columns that are clinical and not genes.

    An option names them, or their name says so, or they are plain words outside a run of genes.
    """
    names = layout.names
    named = set(map(key, request.named_columns))
    known = are_genes([names[i] for i in layout.values])
    genes = list(itertools.compress(layout.values, known))
    others = [i for i, is_gene in zip(layout.values, known, strict=True) if not is_gene]
    clinical = {i for i in layout.values if key(names[i]) in named}
    clinical |= {i for i in others if mentions_trait(names[i])}
    if 2 * sum(names[i].isupper() for i in genes) > len(layout.values) - len(clinical):
        outer = (i for i in others if not genes[0] < i < genes[-1] and not is_missing(names[i]))
        clinical |= {i for i in outer if re.fullmatch(r"\D*[a-z]\D*", names[i])}
    return clinical


def _sample_table(
    sheet: Sheet, samples: list[str], traits: list[tuple[str, list[str]]], lines: list[int]
) -> Table:
    return Table(
        sheet.name, distinct_columns([("sample", samples), *traits]), lines, sheet.separator
    )


def check_count(sheet: Sheet, what: str, stated: int, actual: int, *, exact: bool = True) -> None:
    if actual < stated or (exact and actual > stated):
        raise ComiError(f"{sheet.name} says that it has {stated:,} {what}, but it has {actual:,}.")


def _read_body(sheet: Sheet, layout: Layout, request: Request, *, has_traits: bool) -> _Body:
    width = len(layout.values)
    numbers = Numbers(sheet.name, sheet.separator)
    body = _Body(Matrix(width, request.scratch), [[] for _ in layout.labels], [], [], [])
    lines = _split_rows(sheet, layout, body.remarks)
    if has_traits:
        lines = _without_traits(lines, layout.labels[0], body.traits)
    else:
        lines = (
            line
            for line in lines
            if not is_totals_or_units(line.cells[layout.labels[0]], line.numbers)
        )
    with progress.step(f"Reading {sheet.name}", 1) as advance:
        for batch in prefetched(_batches(lines, max(CELLS_PER_BLOCK // width, 1))):

            def locate(index: int, batch: list[_Line] = batch) -> str:
                column = layout.names[layout.values[index % width]]
                return f"{sheet.name}, line {batch[index // width].number}, column {column!r}"

            text = "\t".join(line.numbers for line in batch)
            if request.unit in (CT, DELTA_CT):
                text = without_undetermined(text)
            body.matrix.append(numbers.parse(text, len(batch) * width, locate).reshape(-1, width))
            body.lines.extend(line.number for line in batch)
            for column, position in zip(body.labels, layout.labels, strict=True):
                column += clean_cells([line.cells[position] for line in batch])
            check_size(sheet.name, genes=body.matrix.height)
            advance(sheet.done())
    if not body.lines:
        raise ComiError(f"{sheet.name} has no row of expression values.")
    return body


def _split_rows(sheet: Sheet, layout: Layout, remarks: list[str]) -> Iterator[_Line]:
    separator = sheet.separator
    width = len(layout.names)
    first = layout.values[0]
    # Usually the numbers are the rest of the line, and need not be split cell by cell.
    is_tail = layout.values == list(range(first, width)) and separator != " "
    pick = operator.itemgetter(*layout.values, 0)
    for number, line in sheet.lines(after=layout.header_line):
        if is_tail and line.count(separator) == width - 1 and '"' not in line:
            cells = line.split(separator, first)
            if line[-1] != separator or cells[-1].strip(separator):
                yield _Line(number, cells, cells[-1].replace(separator, "\t"))
                continue
        cells = clean_cells(sheet.split(line))
        if is_remark(cells, width):
            if not cells[0].startswith(("#", "!")):
                remarks.append(max(cells, key=len)[:60])
        elif len(cells) < width or filled_width(cells) > width:
            raise wrong_width(sheet, number, len(cells), layout.names)
        else:
            yield _Line(number, cells, "\t".join(pick(cells)[:-1]))


def _without_traits(
    lines: Iterator[_Line], label: int, traits: list[tuple[str, list[str]]]
) -> Iterator[_Line]:
    for line in lines:
        name = line.cells[label].strip()
        # No word for a trait ends in a digit, and most genes' names do.
        if not name[-1:].isdigit() and is_trait(name):
            traits.append((name, clean_cells(line.numbers.split("\t"))))
        else:
            yield line


def _batches(lines: Iterable[_Line], size: int) -> Iterator[list[_Line]]:
    lines = iter(lines)
    while batch := list(itertools.islice(lines, size)):
        yield batch
