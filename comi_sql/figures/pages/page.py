"""Putting panels together as one page that needs no network."""

import base64
import hashlib
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import jinja2

from ... import progress
from ...design.gene_names import index_names
from ...engine.reuse import cursors_of, reusing
from ...files import check_target, replacing
from ...sqltext import constant
from ...study.folder import StrPath
from ..plots.query import Connection, fetch
from ..plots.words import counted, series
from . import across, cohort, gene
from .asking import ask
from .methods import Methods, methods_of
from .parts import TRUST, Finding, Panel, Topic, packed
from .question import FEW_COHORTS, Question, size_of

ACROSS = "Across cohorts"

# A row for each present symbol, with its names in all the cohorts, as `index_names` takes them.
_GENES = """SELECT
    coalesce(g.symbol, g.gene) AS gene,
    list(DISTINCT g.gene ORDER BY g.gene) AS gene_id,
    list_sort(list_distinct(flatten(list(list_concat(other_symbols, [ensembl_id])))))
        AS other_symbols,
    list_sort(list_distinct(flatten(list(aliases)))) AS aliases,
    max(mean) AS mean
FROM genes AS g WHERE cohort IN $1 GROUP BY 1 ORDER BY 5 NULLS FIRST, 1 DESC"""
_SETTINGS = {
    "group_by": "groups by",
    "adjust_for": "adjusted for",
    "stratify_by": "stratified by",
    "horizon": "months of follow-up",
}


@dataclass(frozen=True)
class Chapter:
    """`bodies` has each panel's HTML."""

    title: str
    size: str
    panels: list[Panel]
    bodies: list[str]

    @property
    def findings(self) -> list[Finding]:
        every = (own for panel in self.panels for own in panel.findings if own.is_main)
        return list(dict.fromkeys(every))

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for panel in self.panels for caveat in panel.caveats))


@dataclass(frozen=True)
class Page:
    """`html` is made as it is read, so that a large page is never in memory as one text."""

    html: Iterator[str]
    panels: list[Panel]
    methods: Methods

    def write(self, path: Path) -> None:
        with path.open("w", encoding="utf-8", newline="\n") as file:
            file.writelines(self.html)


def write_report(
    con: Connection,
    path: StrPath,
    *,
    notice: str = "",
    cohorts: Sequence[str] | None = None,
    **settings: Any,
) -> None:
    """Write the report of a connection's study. A failure leaves `path` as it was.

    `notice` is shown above everything else. The settings go to every analysis that takes them.
    """
    check_target(Path(path))
    with reusing(con) as own:
        question = ask(own, cohorts, settings)
        page = report(question, _chapters(question, report_chapter), notice)
    with replacing(Path(path)) as draft:
        page.write(draft)


def report_chapter(question: Question) -> Chapter:
    """Its tables' rows are in its HTML, so they need not stay in memory."""
    chapter = _chapter(question, cohort.TOPICS, across.TOPICS)
    for panel in chapter.panels:
        panel.tables.clear()
    return chapter


def report(question: Question, chapters: list[Chapter], notice: str = "") -> Page:
    names = packed(_search_rows(question))
    title = f"Biomarker report: {series(question.cohorts, FEW_COHORTS)}"
    return _page(question, title, chapters, notice=notice, names=names)


def _search_rows(question: Question) -> list[tuple[str, list[str], list[str]]]:
    """For the search box: each gene's symbol, the cohorts' other names for it, and the names that
    find it. The symbol is left out of the last unless another differs from it only in case."""
    genes = fetch(question.con, _GENES, question.cohorts)
    symbols = genes["gene"].to_list()
    symbol_counts = Counter(symbol.upper() for symbol in symbols)
    keys_by_symbol = defaultdict(list)
    for key, symbol in index_names(genes.to_arrow()).gene_by_key().items():
        if key != symbol.upper() or symbol_counts[key] > 1:
            keys_by_symbol[symbol].append(key)
    return [
        (symbol, [name for name in names if name != symbol], keys_by_symbol[symbol])
        for symbol, names in zip(symbols, genes["gene_id"].to_list(), strict=True)
    ]


def gene_page(question: Question) -> Page:
    title = f"{question.gene} in {series(question.cohorts, FEW_COHORTS)}"
    chapters = _chapters(question, lambda own: _chapter(own, gene.TOPICS, [gene.POOLED]))
    return _page(question, title, chapters, notice="", names="")


def _chapters(question: Question, make: Callable[[Question], Chapter]) -> list[Chapter]:
    """Two at a time: one computes while the other draws."""

    def job(part: Question, cursor: Connection) -> Chapter:
        return make(replace(part, con=cursor))

    parts = [*map(question.of, question.cohorts), *[question] * (len(question.cohorts) > 1)]
    chapters = []
    with (
        progress.step("Writing the page", len(parts)) as advance,
        cursors_of(question.con).beside(2) as start,
    ):
        for chapter in [start(partial(job, part)) for part in parts]:
            chapters.append(chapter.result())
            advance(len(chapters))
    return chapters


def _chapter(question: Question, topics: Sequence[Topic], pooled: Sequence[Topic]) -> Chapter:
    """Of the question's cohort or, if it has none, of its cohorts together."""
    every = (topic.panel(question) for topic in (topics if question.cohort else pooled))
    panels = [panel for panel in every if not panel.is_empty]
    size = size_of(question) if question.cohort else counted(len(question.cohorts), "cohort")
    body = vars(templates().get_template("parts.html").module)["body"]
    return Chapter(question.cohort or ACROSS, size, panels, [body(panel) for panel in panels])


def _page(question: Question, title: str, chapters: list[Chapter], **more: str) -> Page:
    chapters = [chapter for chapter in chapters if chapter.panels]
    panels = [panel for chapter in chapters for panel in chapter.panels]
    methods, asked = methods_of(question, panels), settings_in_words(question)
    html = render(
        "page.html",
        title=title,
        chapters=chapters,
        methods=methods,
        asked=asked,
        is_full=question.is_full,
        **more,
    )
    return Page(html, panels, methods)


def settings_in_words(question: Question) -> str:
    def words(name: str, value: Any) -> str:
        if name in ("subset", "samples"):
            return f"{len(value):,} chosen {'patients' if name == 'subset' else 'samples'}"
        items = value if isinstance(value, list) else [value]
        text = series(own if isinstance(own, str) else constant(own) for own in items) or "nothing"
        return f"{_SETTINGS.get(name, name.replace('_', ' '))}{'' if value is True else f' {text}'}"

    parts = [words(*pair) for pair in question.settings.items()]
    return "; ".join(parts + [question.subset_words] * bool(question.subset))


@cache
def templates() -> jinja2.Environment:
    found = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    found.globals["TRUST"] = TRUST
    return found


def render(
    name: str, scripts: Sequence[str] = ("tables.js", "page.js"), **values: Any
) -> Iterator[str]:
    """Only our own script may run."""
    script = "\n".join(templates().get_template(own).render() for own in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates().get_template(name).generate(script=script, script_hash=digest, **values)
