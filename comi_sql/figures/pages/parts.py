"""What a page is made of. Every text here is plain: the templates escape it."""

import base64
import gzip
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from ...errors import ComiError, DamagedStudyError, UdfFailedError, without_sql_advice
from ..words import capital, header
from .context import PageContext, WholeCohortError

FDR = 0.05

# How far to trust a finding, as its badge says it, from the strongest down.
TRUST = {
    "replicated": "Replicated",
    "corrected": "Survives correction",
    "validated": "Cross-validated",
    "nominal": "Weak",
    "described": "Described",
    "none": "Not found",
    "absent": "Not analysed",
}


class Finding(NamedTuple):
    """A sentence about a result. `trust` is a key of TRUST. A main finding is also in the page's
    summary."""

    text: str
    trust: str
    is_main: bool = True


@dataclass(frozen=True)
class Table:
    """All the rows of `sql`. `name` is for its file, and `role` tells the search what it holds."""

    title: str
    name: str
    sql: str
    rows: pl.DataFrame
    meanings: dict[str, str]
    note: str = ""
    role: str = ""
    digits: int = 6

    @property
    def headers(self) -> dict[str, str]:
        return {name: header(name) for name in self.rows.columns}

    @property
    def data(self) -> str:
        """The columns, packed for the page's script."""
        return packed({column.name: _json_values(column, self.digits) for column in self.rows})


@dataclass(frozen=True)
class Picture:
    """A figure's file in each format. `sql` gave its numbers, and `command` draws it again."""

    caption: str
    name: str
    sql: str
    command: str
    files: dict[str, bytes]
    width: int
    height: int

    @property
    def source(self) -> str:
        """The SVG as a data URL."""
        return f"data:image/svg+xml;base64,{base64.b64encode(self.files['svg']).decode()}"


@dataclass
class Panel:
    """One section of a page. `methods` has its sentences for the page's methods paragraph."""

    title: str
    findings: list[Finding] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)

    def add_finding(self, text: str, trust: str, *, is_main: bool = True) -> None:
        self.findings.append(Finding(text, trust, is_main))

    @property
    def trust(self) -> str | None:
        """The trust of the panel's strongest finding, or None if it has no finding."""
        trusts = (finding.trust for finding in self.findings)
        return min(trusts, key=list(TRUST).index, default=None)

    @property
    def is_empty(self) -> bool:
        return self == Panel(self.title)


class Topic(NamedTuple):
    """A kind of panel, with the function that fills one. If a main topic cannot be analysed, the
    page's summary says so."""

    title: str
    fill: Callable[[Panel, PageContext], None]
    is_main: bool = False

    def panel(self, context: PageContext) -> Panel:
        """The filled panel. What the cohort cannot answer becomes a finding that says why."""
        panel = Panel(self.title)
        try:
            context.check_subset()
            self.fill(panel, context)
        except (DamagedStudyError, UdfFailedError):
            raise
        except ComiError as error:
            reason, _, advice = without_sql_advice(str(error)).partition(". ")
            if isinstance(error, WholeCohortError):
                text = capital(reason)
            else:
                text = f"{self.title}: {reason}"
            panel.add_finding(f"{text.rstrip('.')}.", "absent", is_main=self.is_main)
            if advice:
                panel.paragraphs.append(advice)
        return panel


def file_name(*words: str) -> str:
    """A file's stem that is safe on every system. The signs of ER+ and ER- are spelt out."""
    pieces = []
    for word in words:
        word = re.sub(r"(?<=\w)-(?!\w)", "_neg_", word).replace("+", "_pos_")
        if piece := re.sub(r"[\W_]+", "_", word).strip("_")[:50]:
            pieces.append(piece)
    return "-".join(pieces)


def packed(data: object) -> str:
    """Data as JSON, compressed with gzip, in base64."""
    text = json.dumps(data, separators=(",", ":"), default=str, allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _json_values(column: pl.Series, digits: int) -> list[Any]:
    """A column's values, with fractions rounded. JSON has no infinity, so that goes as text."""
    if not (column.dtype.is_float() or column.dtype.is_decimal()):
        return column.to_list()
    numbers = column.cast(pl.Float64).fill_nan(None).to_list()
    return [None if number is None else _json_number(number, digits) for number in numbers]


def _json_number(number: float, digits: int) -> float | str:
    rounded = float(f"{number:.{digits}g}")
    if abs(rounded) < 1e308:
        return rounded
    return "-Infinity" if rounded < 0 else "Infinity"
