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
from ..query import Connection, fetch
from ..words import counted, series
from . import across, cohort, gene
from .context import FEW_COHORTS, PageContext
from .methods import Methods, methods_of
from .parts import TRUST, Finding, Panel, Topic, packed
from .user_settings import page_context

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
_SETTING_WORDS = {
    "group_by": "groups by",
    "adjust_for": "adjusted for",
    "stratify_by": "stratified by",
    "horizon": "months of follow-up",
}


@dataclass(frozen=True)
class Chapter:
    """The panels of one cohort, or of all together. `bodies` has each panel's HTML."""

    title: str
    size: str
    panels: list[Panel]
    bodies: list[str]

    @property
    def findings(self) -> list[Finding]:
        """The main findings, for the page's summary."""
        findings = (finding for panel in self.panels for finding in panel.findings)
        return list(dict.fromkeys(finding for finding in findings if finding.is_main))

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for panel in self.panels for caveat in panel.caveats))


@dataclass(frozen=True)
class Page:
    """A whole page. `html` is made as it is read, so that it is never in memory as one text."""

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
    with reusing(con) as cached:
        context = page_context(cached, cohorts, settings)
        page = report(context, _chapters(context, report_chapter), notice)
    with replacing(Path(path)) as draft:
        page.write(draft)


def report_chapter(context: PageContext) -> Chapter:
    """A chapter of the report. Its tables' rows are in its HTML, so they are not kept beside it."""
    chapter = _chapter(context, cohort.TOPICS, across.TOPICS)
    for panel in chapter.panels:
        panel.tables.clear()
    return chapter


def report(context: PageContext, chapters: list[Chapter], notice: str = "") -> Page:
    names = packed(_search_rows(context))
    title = f"Biomarker report: {series(context.cohorts, FEW_COHORTS)}"
    return _page(context, title, chapters, notice=notice, names=names)


def _search_rows(context: PageContext) -> list[tuple[str, list[str], list[str]]]:
    """For the search box: each gene's symbol, the cohorts' other names for it, and the names that
    find it. The symbol is left out of the last unless another differs from it only in case."""
    genes = fetch(context.con, _GENES, context.cohorts)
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


def gene_page(context: PageContext) -> Page:
    title = f"{context.gene} in {series(context.cohorts, FEW_COHORTS)}"
    chapters = _chapters(context, partial(_chapter, topics=gene.TOPICS, pooled=[gene.POOLED]))
    return _page(context, title, chapters, notice="", names="")


def _chapters(context: PageContext, make: Callable[[PageContext], Chapter]) -> list[Chapter]:
    """A chapter for each cohort and, if there are several, one of them all. Two are made at a time,
    so that one computes while the other draws."""

    def job(chapter_context: PageContext, cursor: Connection) -> Chapter:
        return make(replace(chapter_context, con=cursor))

    contexts = [context.for_cohort(name) for name in context.cohorts]
    if len(contexts) > 1:
        contexts.append(context)
    chapters = []
    with (
        progress.step("Writing the page", len(contexts)) as advance,
        cursors_of(context.con).beside(2) as start,
    ):
        for chapter in [start(partial(job, each)) for each in contexts]:
            chapters.append(chapter.result())
            advance(len(chapters))
    return chapters


def _chapter(context: PageContext, topics: Sequence[Topic], pooled: Sequence[Topic]) -> Chapter:
    """The `topics` of the context's cohort or, if it has none, the `pooled` ones of all cohorts."""
    filled = (topic.panel(context) for topic in (topics if context.cohort else pooled))
    panels = [panel for panel in filled if not panel.is_empty]
    size = context.describe_size() if context.cohort else counted(len(context.cohorts), "cohort")
    body = vars(templates().get_template("parts.html").module)["body"]
    return Chapter(context.cohort or ACROSS, size, panels, [body(panel) for panel in panels])


def _page(
    context: PageContext, title: str, chapters: list[Chapter], *, notice: str, names: str
) -> Page:
    chapters = [chapter for chapter in chapters if chapter.panels]
    panels = [panel for chapter in chapters for panel in chapter.panels]
    methods = methods_of(context, panels)
    html = render(
        "page.html",
        title=title,
        chapters=chapters,
        methods=methods,
        settings=_settings_in_words(context),
        is_detailed=context.is_detailed,
        notice=notice,
        names=names,
    )
    return Page(html, panels, methods)


def _settings_in_words(context: PageContext) -> str:
    def words(name: str, value: Any) -> str:
        if name in ("subset", "samples"):
            return f"{len(value):,} chosen {'patients' if name == 'subset' else 'samples'}"
        label = _SETTING_WORDS.get(name, name.replace("_", " "))
        if value is True:
            return label
        items = value if isinstance(value, list) else [value]
        text = series(item if isinstance(item, str) else constant(item) for item in items)
        return f"{label} {text or 'nothing'}"

    phrases = [words(name, value) for name, value in context.settings.items()]
    if context.subset:
        phrases.append(context.subset_words)
    return "; ".join(phrases)


@cache
def templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["TRUST"] = TRUST
    return environment


def render(
    name: str, scripts: Sequence[str] = ("tables.js", "page.js"), **values: Any
) -> Iterator[str]:
    """A template's HTML, with the hash by which its security policy lets only our script run."""
    script = "\n".join(templates().get_template(file).render() for file in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates().get_template(name).generate(script=script, script_hash=digest, **values)
