"""A wide table: one row per gene, with its ids and then a column per sample."""

import functools
import itertools
import operator
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from .. import ids, progress
from ..errors import ComiError, listed
from .matrix import CELLS_PER_BLOCK, Expression, Matrix, ahead, check_size
from .numbers import Numbers, is_missing_number, looks_numeric
from .sheet import Row, Sheet
from .table import Table, column_names, distinct_names, extent, find_header, key, wrong_width

GENE_COLUMNS = {
    "symbol": (
        *("hugo_symbol", "symbol", "gene_symbol", "gene_name", "hgnc_symbol", "genesymbol"),
        *("external_gene_name", "approved_symbol", "gene"),
    ),
    "ensembl_id": ("ensembl_id", "ensembl_gene_id", "ensembl"),
    "entrez_id": (
        "entrez_gene_id",
        "entrez_id",
        "entrez",
        "entrezid",
        "entrezgene_id",
        "ncbi_gene_id",
    ),
    "chromosome": ("chromosome", "chrom", "chr", "chromosome_name"),
    "gene_type": ("gene_type", "gene_biotype", "biotype", "locus_group"),
}
ID_KEYS = ("gene_id", "geneid", "id", "id_ref", "probe", "probe_id", "name", "feature", "genes")
NAMING_KEYS = {
    *ID_KEYS,
    *(name for role in ("symbol", "ensembl_id", "entrez_id") for name in GENE_COLUMNS[role]),
}
_OTHER_GENE_KEYS = (
    *("description", "start", "end", "strand", "length", "gene_length", "effective_length"),
    *("start_position", "end_position", "width", "gc", "gc_content", "percentage_gene_gc_content"),
    *("basemean", "log2foldchange", "lfcse", "stat", "pvalue", "padj", "logfc", "fdr", "genename"),
    *("cytoband", "locus_id", "transcript_id", "transcript_id_s", "hgnc_id"),
)
_ROLE_KEYS = {name for names in GENE_COLUMNS.values() for name in names}
_ANNOTATION_KEYS = {*ID_KEYS, *_OTHER_GENE_KEYS, *_ROLE_KEYS}
_NOT_SAMPLE_KEYS = {"total", "sum", "mean", "average", "median", *_ANNOTATION_KEYS}
_CORNER_KEYS = {"", *NAMING_KEYS, *ids.SAMPLE_KEYS, *ids.PATIENT_KEYS}
_CLINICAL = re.compile(
    r"(^|_)(age|sex|gender|stage|grade|batch|group|class|label|condition|purity|bmi|weight|patient"
    r"|sample|os|dss|dfs|dfi|pfs|pfi|rfs|survival|months|days|years|time|status|event)(_|$)"
)


@dataclass
class Layout:
    """Which columns below the header hold numbers. The first of `labels` holds the rows' ids."""

    header_line: int
    names: list[str]
    labels: list[int]
    values: list[int]


def read_genes_in_rows(sheet: Sheet, scratch: Path, layout: Layout | None = None) -> Expression:
    layout = layout or find_layout(sheet)
    samples = [layout.names[i] for i in layout.values]
    check_size(sheet.name, samples=len(samples))
    _check_measures(sheet, samples, len(layout.labels))
    matrix, labels = read_body(sheet, layout, scratch)

    keys = [key(layout.names[i]) for i in layout.labels]
    expression = Expression(sheet.name, matrix, samples, gene_columns(keys, labels))
    unknown = [layout.names[i] for i in layout.labels[1:]]
    if unknown := [name for name in unknown if key(name) not in _ROLE_KEYS]:
        expression.notes.append(f"These columns are not samples: {listed(unknown)}.")
    return expression


def _check_measures(sheet: Sheet, samples: list[str], labels: int) -> None:
    if labels > 1 and [key(name) for name in samples] == ["value"]:
        raise ComiError(
            f"{sheet.name} looks like a long table. Call its columns 'gene', 'sample' and 'value'."
        )
    found = (re.search(r"(?:^|_)(count|[fr]pkm|tpm|cpm)s?(?:_|$)", key(name)) for name in samples)
    if len(measures := {match[1] for match in found if match}) > 1:
        raise ComiError(
            f"{sheet.name} has columns of {listed(sorted(measures))}. Keep one measure."
        )


def read_samples_in_rows(sheet: Sheet, scratch: Path) -> Expression:
    """Columns of text, and those that are plainly clinical, become the sample table."""
    layout = find_layout(sheet)
    clinical = [i for i in layout.values if _CLINICAL.search(key(layout.names[i]))]
    layout.labels += clinical
    layout.values = [i for i in layout.values if i not in clinical]
    check_size(sheet.name, genes=len(layout.values))
    matrix, labels = read_body(sheet, layout, scratch)
    check_size(sheet.name, samples=matrix.height)

    names = [layout.names[i] for i in layout.labels]
    place = next((i for i, name in enumerate(names) if key(name) in ids.SAMPLE_KEYS), 0)
    samples, _ = labels.pop(place), names.pop(place)
    if "" in samples:
        raise ComiError(f"{sheet.name}: row {samples.index('') + 1} has no sample id.")
    genes = {"gene_id": [layout.names[i] for i in layout.values]}
    expression = Expression(sheet.name, matrix.transposed(), samples, genes)
    if names:
        columns = dict(zip(distinct_names(["sample", *names]), [samples, *labels], strict=True))
        lines = [layout.header_line + row for row in range(1, len(samples) + 1)]
        expression.sample_table = Table(sheet.name, columns, lines, sheet.separator)
        expression.notes.append(f"These columns are not genes: {listed(names)}.")
    return expression


def gene_columns(keys: list[str], labels: list[list[str]]) -> dict[str, list[str]]:
    """The label columns by their roles. The first holds the ids."""
    columns = {"gene_id": labels[0]}
    for role, role_keys in GENE_COLUMNS.items():
        found = [keys.index(name) for name in role_keys if name in keys]
        # A first column called "gene" holds ids of any kind, and Ensembl ids show by their form.
        if found := [place for place in found if place or keys[0] not in ("gene", "ensembl_id")]:
            columns[role] = labels[found[0]]
    if keys[0] == "geneid" and all(map(str.isdigit, labels[0])):
        columns.setdefault("entrez_id", labels[0])
    if keys[:2] == ["name", "description"] and all(name.startswith("ENS") for name in labels[0]):
        columns.setdefault("symbol", labels[1])  # GTEx and CCLE keep their symbols there.
    return columns


def check_count(sheet: Sheet, what: str, stated: int, found: int, *, exact: bool = True) -> None:
    if found < stated or (exact and found > stated):
        raise ComiError(f"{sheet.name} says that it has {stated:,} {what}, but it has {found:,}.")


def find_layout(sheet: Sheet, header: Row | None = None) -> Layout:
    header = header or _matrix_header(sheet)
    names = column_names(sheet, header)
    body = [row.cells for row in sheet.head if row.line > header.line and not row.is_comment]
    if not body:
        raise ComiError(f"{sheet.name} has a header and no rows.")

    def cells(column: int) -> Iterator[str]:
        return (row[column] for row in body if column < len(row))

    @functools.cache
    def is_label(column: int) -> bool:
        known = (cell for cell in cells(column) if not is_missing_number(cell))
        first = list(itertools.islice(known, 2))
        is_text = len(first) == 2 and not any(map(looks_numeric, itertools.chain(first, known)))
        name = key(names[column])
        return is_text or name in _NOT_SAMPLE_KEYS or "detection_p" in name

    # R and pandas write the row numbers as a first column without a name.
    first = 0
    while first + 1 < len(names) and re.fullmatch(r"|x|index|unnamed_\d|\d?", key(names[first])):
        counts_rows = all(map(str.isdigit, cells(first))) and is_label(first + 1)
        if any(cells(first)) and not counts_rows:
            break
        first += 1

    labels = list(filter(is_label, range(first, len(names))))
    if key(names[first]) in _CORNER_KEYS or not all(map(looks_numeric, filter(None, cells(first)))):
        labels = [first, *(i for i in labels if i != first)]
    if not labels:
        raise ComiError(
            f"{sheet.name} has no column of ids: {names[first]!r} holds numbers. If they are ids, "
            "call it 'gene'. Else add them; in a pandas frame, give the index a name."
        )
    # The ids need not come first, as after a chromosome and a position.
    if key(names[labels[0]]) in _ANNOTATION_KEYS - NAMING_KEYS or labels[0] != first:
        labels.sort(key=lambda column: key(names[column]) not in NAMING_KEYS)
    values = sorted(set(range(first, len(names))) - set(labels))
    if unnamed := [i + 1 for i in values if not names[i] and any(cells(i))]:
        raise ComiError(f"{sheet.name}, line {header.line}: column {unnamed[0]} has no name.")
    values = [i for i in values if names[i]]
    if not values:
        raise ComiError(f"{sheet.name} has no column of numbers beside its ids.")
    return Layout(header.line, names, labels, values)


def _matrix_header(sheet: Sheet) -> Row:
    """A row of numbers is the header only if its first cell says so."""
    header = find_header(sheet)
    corner, *rest = header.cells[: extent(header.cells)]
    numeric = all(looks_numeric(cell) or is_missing_number(cell) for cell in rest)
    if not (rest and numeric) or key(corner) in _CORNER_KEYS or _lacks_corner(sheet, header):
        return header
    above = [row for row in sheet.head if row.line < header.line]
    if above and above[-1].is_comment and len(above[-1].cells) == len(header.cells):
        return above[-1]
    raise ComiError(
        f"{sheet.name}, line {header.line}: expected a header of sample ids, and found numbers "
        f"after {corner!r}. If they are sample ids, call the first column 'gene'."
    )


def _lacks_corner(sheet: Sheet, header: Row) -> bool:
    return len(column_names(sheet, header)) > len(header.cells)


def read_body(sheet: Sheet, layout: Layout, scratch: Path) -> tuple[Matrix, list[list[str]]]:
    """The numbers, and the cells of each label column."""
    width = len(layout.values)
    matrix, numbers = Matrix(width, scratch), Numbers(sheet.name, sheet.separator)
    labels: list[list[str]] = [[] for _ in layout.labels]
    with progress.step(f"Reading {sheet.name}", 1) as advance:
        for batch in ahead(_batches(_split_rows(sheet, layout), max(CELLS_PER_BLOCK // width, 1))):

            def place(index: int, batch: list[tuple[int, list[str], str]] = batch) -> str:
                column = layout.names[layout.values[index % width]]
                return f"{sheet.name}, line {batch[index // width][0]}, column {column!r}"

            text = "\t".join(values for _, _, values in batch)
            matrix.append(numbers.parse(text, len(batch) * width, place).reshape(-1, width))
            for column, position in zip(labels, layout.labels, strict=True):
                column += (cells[position].strip() for _, cells, _ in batch)
            check_size(sheet.name, genes=matrix.height)
            advance(sheet.done())
    return matrix, labels


def _split_rows(sheet: Sheet, layout: Layout) -> Iterator[tuple[int, list[str], str]]:
    """Each row's line number, its cells up to the last label at least, and its numbers."""
    separator, width, first = sheet.separator, len(layout.names), layout.values[0]
    # Usually the numbers are the rest of the line, and need not be split cell by cell.
    is_tail = layout.values == list(range(first, width)) and separator != " "
    pick = operator.itemgetter(*layout.values, 0)
    for number, line in sheet.lines(after=layout.header_line):
        if is_tail and line.count(separator) == width - 1 and '"' not in line:
            cells = line.split(separator, first)
            yield number, cells, cells[-1].replace(separator, "\t")
            continue
        cells = sheet.split(line)
        if len(cells) < width and cells[0].startswith(("#", "!")):
            continue
        if len(cells) < width or extent(cells) > width:
            raise wrong_width(sheet, number, len(cells), layout.names)
        yield number, cells, "\t".join(map(str.strip, pick(cells)[:-1]))


def _batches(
    rows: Iterable[tuple[int, list[str], str]], size: int
) -> Iterator[list[tuple[int, list[str], str]]]:
    rows = iter(rows)
    while batch := list(itertools.islice(rows, size)):
        yield batch
