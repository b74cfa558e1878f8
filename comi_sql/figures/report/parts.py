"""What a report is made of. Every text here is plain: the template escapes it."""

import base64
import io
import re
import shlex
import warnings
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

import polars as pl
from matplotlib.figure import Figure

from ..plots.files import render
from ..plots.words import decimal, probability

_PIXELS_PER_INCH = 138


@dataclass(frozen=True)
class Cell:
    text: str
    value: str  # In full, to sort by and to download.


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    is_number: bool


@dataclass(frozen=True)
class Table:
    title: str
    note: str
    sql: str
    columns: list[Column]
    rows: list[list[Cell]]
    total: int


@dataclass(frozen=True)
class Picture:
    caption: str
    command: str
    source: str
    width: int
    height: int


@dataclass(frozen=True)
class Finding:
    """`tone` is 'found', 'none' if a test found nothing, or 'absent' if none could be made."""

    topic: str
    text: str
    tone: str


@dataclass
class Section:
    title: str
    findings: list[Finding] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)

    def find(self, topic: str, text: str, is_found: object) -> None:
        self.findings.append(Finding(topic, text, "found" if is_found else "none"))

    def lack(self, topic: str, text: str) -> "Section":
        self.findings.append(Finding(topic, text, "absent"))
        return self


def picture(figure: Figure, caption: str, kind: str, *settings: str, **flags: str) -> Picture:
    """The figure as SVG, with the command that draws it from the kind, settings and flags."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        # The browser sets the text, in its own fonts.
        warnings.filterwarnings("ignore", "Glyph .* missing from font")
        render(figure, file, "svg", 200)
    words = ["comi-sql", "plot", "STUDY", kind]
    for name, value in flags.items():
        words += [f"--{name.replace('_', '-')}", value]
    for setting in settings:
        words += ["--set", setting]
    width, height = (round(inches * _PIXELS_PER_INCH) for inches in figure.get_size_inches())
    source = f"data:image/svg+xml;base64,{base64.b64encode(_compact(file.getvalue())).decode()}"
    return Picture(caption, shlex.join([*words, "-o", f"{kind}.pdf"]), source, width, height)


def _compact(svg: bytes) -> bytes:
    """With paths cut to hundredths of a point, which saves a third of a survival curve's size."""

    def cut(path: re.Match[bytes]) -> bytes:
        return re.sub(rb"(?<=\.\d\d)\d+|\n", b"", path[0])

    return re.sub(rb'<path d="[^"]*"|<use [^>]*>', cut, svg)


def table(
    title: str, note: str, sql: str, rows: pl.DataFrame, total: int, meanings: dict[str, str]
) -> Table:
    columns = [
        Column(name, meanings.get(name, ""), kind.is_numeric())
        for name, kind in rows.schema.items()
    ]
    cells = [
        [Cell(_text(name, value), _value(value)) for name, value in row.items()]
        for row in rows.to_dicts()
    ]
    return Table(title, note, sql, columns, cells, total)


def _text(column: str, value: Any) -> str:
    match value:
        case None:
            return ""
        case bool():
            return "yes" if value else "no"
        case int():
            return f"{value:,}"
        case float() if column.startswith(("p_", "q_")) or column.endswith(("p_value", "q_value")):
            return probability(value)
        case float() | Decimal():
            return decimal(float(value))
        case list():
            return "; ".join("n/a" if item is None else _text(column, item) for item in value)
    return str(value)


def _value(value: Any) -> str:
    if isinstance(value, list):
        return "; ".join("n/a" if item is None else _value(item) for item in value)
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
