"""What a page is made of. Every text here is plain: the templates escape it."""

import base64
import gzip
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import polars as pl

from ...errors import ComiError, DamagedStudyError, without_sql_advice
from ..plots.words import capital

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
_HEADERS = {
    "log2_fc": "Log₂ fold change",
    "comi": "CoMI",
    "s_mi": "Mutual information",
    "s_dist": "Symbol distance",
    "use_log": "Scale",
    "n": "Samples",
    "r": "Correlation",
    "i2": "I² (%)",
    "nes": "Enrichment score",
    "es": "Raw enrichment score",
    "se": "Standard error",
    "q1": "Lower quartile",
    "q3": "Upper quartile",
    "chi2": "Chi-square",
    "f": "F",
    "sha256": "SHA-256",
    "p_all_samples": "p with all samples",
    "p_adjusted": "p, corrected",
}
_WORDS: tuple[tuple[str, Any], ...] = (
    (r"(hr )?(lower|upper)$", r"\2 95% limit"),
    (r"p value", "p"),
    (r"q value", "corrected p (q)"),
    (r"\bph\b", "proportional hazards"),
    (r"^n ", "number of "),
    (r"^sd ", "per SD, "),
    (r"\b(auc|gsea|pca|roc)\b", lambda match: match[1].upper()),
    (r"\bcomi\b", "CoMI"),
)


class WholeCohortError(ComiError):
    """No panel of a cohort can be filled, so the reason is given without the panel's title."""


class Finding(NamedTuple):
    """`trust` is a key of TRUST. A main finding is also in the page's summary."""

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
        return packed({name: _plain(self.rows[name], self.digits) for name in self.rows.columns})


@dataclass(frozen=True)
class Picture:
    """`sql` gives its numbers, and `command` draws it again."""

    caption: str
    name: str
    sql: str
    command: str
    files: dict[str, bytes]
    width: int
    height: int

    @property
    def source(self) -> str:
        return f"data:image/svg+xml;base64,{base64.b64encode(self.files['svg']).decode()}"


@dataclass
class Panel:
    title: str
    findings: list[Finding] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    paragraphs: list[str] = field(default_factory=list)
    pictures: list[Picture] = field(default_factory=list)
    tables: list[Table] = field(default_factory=list)
    methods: list[str] = field(default_factory=list)

    def find(self, text: str, trust: str, is_main: bool = True) -> None:
        self.findings.append(Finding(text, trust, is_main))

    def add(self, table: Table) -> pl.DataFrame:
        if len(table.rows):
            self.tables.append(table)
        return table.rows

    @property
    def trust(self) -> str | None:
        """That of its strongest finding."""
        return min((each.trust for each in self.findings), key=list(TRUST).index, default=None)

    @property
    def is_empty(self) -> bool:
        return self == Panel(self.title)


class Topic(NamedTuple):
    """A kind of panel. What a cohort cannot answer becomes a finding that says why."""

    title: str
    fill: Callable[[Panel, Any], None]
    is_main: bool = False

    def panel(self, question: Any) -> Panel:
        panel = Panel(self.title)
        try:
            question.check_subset()
            self.fill(panel, question)
        except DamagedStudyError:
            raise
        except ComiError as error:
            reason, _, advice = without_sql_advice(str(error)).partition(". ")
            is_of_all = isinstance(error, WholeCohortError)
            text = capital(reason) if is_of_all else f"{self.title}: {reason}"
            panel.find(f"{text.rstrip('.')}.", "absent", self.is_main)
            panel.paragraphs += [advice] * bool(advice)
        return panel


def header(column: str) -> str:
    """A column's name in words."""
    words = column.replace("_", " ")
    for pattern, own in _WORDS:
        words = re.sub(pattern, own, words)
    return _HEADERS.get(column) or (words if words == "p" else capital(words))


def file_name(*parts: str) -> str:
    """Safe on every system. The signs of ER+ and ER- are spelled out."""
    parts = tuple(re.sub(r"(?<=\w)-(?!\w)", "_neg_", part).replace("+", "_pos_") for part in parts)
    return "-".join(filter(None, (re.sub(r"[\W_]+", "_", own).strip("_")[:50] for own in parts)))


def packed(data: object) -> str:
    text = json.dumps(data, separators=(",", ":"), default=str, allow_nan=False)
    return base64.b64encode(gzip.compress(text.encode(), 6, mtime=0)).decode()


def _plain(column: pl.Series, digits: int) -> list[Any]:
    """JSON has no infinity, so that goes as text."""
    if column.dtype.is_float() or column.dtype.is_decimal():
        numbers = column.cast(pl.Float64).fill_nan(None).to_list()
        rounded = (x if x is None else float(f"{x:.{digits}g}") for x in numbers)
        return [x if x is None or abs(x) < 1e308 else f"{'-' * (x < 0)}Infinity" for x in rounded]
    return column.to_list()
