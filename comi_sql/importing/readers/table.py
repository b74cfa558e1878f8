"""Small tables (samples, patients, genes), held as text."""

import functools
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, replace

from ...errors import ComiError, listed
from .numbers import looks_numeric
from .sheet import Row, Sheet, open_sheet
from .source import Source

MAX_ROWS = 1_000_000
MAX_COLUMNS = 5_000

_FOOTNOTE = re.compile(r"(?i)[*†‡§¶]|(notes?|source|abbreviations?|legend|key)( ?:|$)")


@functools.lru_cache(maxsize=1 << 16)
def key(name: str) -> str:
    """A column's name without its case and punctuation: `OS.time` is `os_time`."""
    return re.sub(r"[\W_]+", "_", name.lower()).strip("_")


@dataclass(frozen=True)
class Table:
    """A table's cells as text, by column. `lines` has each row's line in the file."""

    name: str
    columns: dict[str, list[str]]
    lines: list[int]
    separator: str = "\t"

    def __len__(self) -> int:
        return len(self.lines)

    def matching(self, keys: Iterable[str]) -> list[str]:
        """The columns that have one of the keys, in the keys' order."""
        return [name for wanted in keys for name in self.columns if key(name) == wanted]

    def find(self, *keys: str) -> str | None:
        """The first column that has one of the keys, or None."""
        return next(iter(self.matching(keys)), None)

    def named(self, name: str) -> str | None:
        """The column that a user means by this name."""
        return name if name in self.columns else self.find(key(name))

    def require(self, name: str, option: str) -> str:
        if (column := self.named(name)) is None:
            raise ComiError(
                f"{option}: {self.name} has no column {name!r}. It has {listed(self.columns, 40)}."
            )
        return column

    def take(self, rows: Sequence[int]) -> "Table":
        columns = {name: [cells[i] for i in rows] for name, cells in self.columns.items()}
        return replace(self, columns=columns, lines=[self.lines[i] for i in rows])

    def location(self, row: int, column: str) -> str:
        """Where a cell is, for an error message."""
        return f"{self.name}, line {self.lines[row]}, column {column!r}"


def read_table(source: Source, id_keys: Collection[str]) -> Table:
    """Read a table whose header is the first row that has one of these column keys."""
    with open_sheet(source) as sheet:
        return table_of(sheet, find_header(sheet, id_keys))


def find_header(sheet: Sheet, id_keys: Collection[str] = ()) -> Row:
    """Find the header below any comments and titles. A title fills few cells of its row."""
    rows = [row for row in sheet.head if not row.is_comment] or sheet.head
    width = Counter(filled_width(row.cells) for row in reversed(rows)).most_common(1)[0][0]

    def is_full(row: Row) -> bool:
        filled = sum(map(bool, row.cells)) + (not row.cells[0])
        return 2 * (filled + (len(row.cells) == width - 1 > 1)) > width

    candidates = [*rows, *(row for row in sheet.head if row.is_comment)] if id_keys else []
    named = (row for row in candidates if any(key(cell) in id_keys for cell in row.cells))
    return next(filter(is_full, itertools.chain(named, rows)), rows[0])


def column_names(sheet: Sheet, header: Row, id_keys: Collection[str] = ()) -> list[str]:
    """The header's cells, with a blank first one where R's `write.table` left it out.

    A spreadsheet pads such a header at its end. That shows where it starts with none of `id_keys`.
    """
    names = [header.cells[0].lstrip("#").strip(), *header.cells[1:]]
    body = [row.cells for row in sheet.below(header)]
    longer = [cells for cells in body if len(cells) == len(names) + 1]
    if 2 * len(longer) > len(body) and any(cells[-1] for cells in longer):
        return ["", *names]
    names = names[: max(map(filled_width, [names, *body]))]
    is_padded = len(names) > 1 and not names[-1] and all(names[:-1])
    if not (id_keys and is_padded) or key(names[0]) in id_keys:
        return names
    shapes = [re.sub(r"\d+", "0", name) for name in names]
    if shapes[0] in shapes[1:]:
        return ["", *names[:-1]]
    if 2 * sum(filled_width(cells) == len(names) for cells in body) > len(body):
        raise ComiError(
            f"{sheet.name}, line {header.line}: the last column has no name. If the header is "
            f"shifted left by one, as R leaves it, insert a cell before {names[0]!r} that names "
            "the ids. Else name the last column."
        )
    return names


def is_remark(cells: list[str], width: int) -> bool:
    """Whether a row is a comment, a footnote or a heading: words at its start, and no values."""
    if len(cells) < width and cells[0].startswith(("#", "!")):
        return True
    first, *others = [cell for cell in cells if cell] or [""]
    if _FOOTNOTE.match(first):
        is_prose = len(others) < 2 and all(" " in cell for cell in others)
        return not any(map(looks_numeric, others)) and (len(cells) < width or is_prose)
    is_sentence = first.count(" ") > 1 or ": " in first
    is_alone = not others or (len(cells) < width and not any(map(looks_numeric, others)))
    return width > 1 and is_sentence and is_alone


def filled_width(cells: list[str]) -> int:
    """How many cells there are, not counting empty ones at the end."""
    return next((i for i in range(len(cells), 0, -1) if cells[i - 1]), 0)


def table_of(sheet: Sheet, header: Row, id_keys: Collection[str] = ()) -> Table:
    names = column_names(sheet, header, id_keys)
    if len(names) > MAX_COLUMNS:
        raise ComiError(f"{sheet.name} is over the limit of {MAX_COLUMNS:,} columns.")
    rows: list[Row] = []
    for row in sheet.rows(after=header.line):
        is_trimmed = sheet.separator == "\t" and not row.is_comment
        cells = row.cells + [""] * (len(names) - len(row.cells)) if is_trimmed else row.cells
        if is_remark(cells, len(names)) or row.cells == header.cells or _is_total(cells[0]):
            continue
        if filled_width(row.cells) > len(names) or _is_cut_short(row, names, sheet.separator):
            raise wrong_width(sheet, row.line, len(row.cells), names)
        rows.append(row)
        if len(rows) > MAX_ROWS:
            raise ComiError(f"{sheet.name} is over the limit of {MAX_ROWS:,} rows.")
    if not rows:
        raise ComiError(f"{sheet.name} has a header and no rows.")
    columns = columns_of(names, rows)
    # R, pandas and the TCGA-CDR workbook number the rows in a first column without a name.
    first = next(iter(columns))
    counts = [str(i + int(rows[0].cells[0] != "0")) for i in range(len(rows))]
    if not names[0] and len(names) > 1 and columns[first] in (counts, [""] * len(rows)):
        del columns[first]
    return Table(sheet.name, columns, [row.line for row in rows], sheet.separator)


def columns_of(names: list[str], rows: list[Row]) -> dict[str, list[str]]:
    """The cells under each name. A short row is blank at its end."""
    return {
        name: [row.cells[i] if i < len(row.cells) else "" for row in rows]
        for i, name in enumerate(distinct_names(names))
    }


def distinct_columns(columns: Sequence[tuple[str, list[str]]]) -> dict[str, list[str]]:
    """Each column's cells, under a name that no other has."""
    names = distinct_names(name for name, _ in columns)
    return {name: cells for name, (_, cells) in zip(names, columns, strict=True)}


def _is_total(cell: str) -> bool:
    return key(cell) in ("total", "totals", "grand_total", "sum")


def is_totals_or_units(sample: str, values: str) -> bool:
    """Whether a row holds totals, or units: the latter has neither a sample nor a number."""
    return _is_total(sample) if sample.strip() else not re.search(r"\d", values)


def one_spelling(cells: list[str]) -> dict[str, str]:
    """Map each word that differs from a commoner one only by case or a full stop to that one.

    Words of two letters are left alone, as the genotype Aa is not AA.
    """
    commonest = dict[str, str]()
    changes = {}
    counts = Counter(cells)
    for cell in sorted(counts, key=lambda c: (-counts[c], c.endswith("."), c.isupper(), c)):
        word = cell.casefold().removesuffix(".")
        if len(word) != 2 and word[-1:].isalpha() and commonest.setdefault(word, cell) != cell:
            changes[cell] = commonest[word]
    return changes


def _is_cut_short(row: Row, names: list[str], separator: str) -> bool:
    """Whether a row has lost a cell. Editors trim trailing tabs, so tab-separated rows may be
    short."""
    return separator != "\t" and 1 < len(row.cells) < len(names)


def wrong_width(sheet: Sheet, line: int, cells: int, names: list[str]) -> ComiError:
    where = f"nothing for column {names[cells]!r}" if cells < len(names) else "some to spare"
    return ComiError(
        f"{sheet.name}, line {line}: {cells} cells under a header of {len(names)}, with {where}."
    )


def distinct_names(names: Iterable[str], taken: Iterable[str] = ()) -> list[str]:
    """Names that differ even without their case, as SQL needs: a second `age` is `age_2`."""
    seen = {name.lower() for name in taken}
    result = []
    for position, given in enumerate(names, 1):
        base = name = given or f"column_{position}"
        copy = 1
        while name.lower() in seen:
            copy += 1
            name = f"{base}_{copy}"
        seen.add(name.lower())
        result.append(name)
    return result
