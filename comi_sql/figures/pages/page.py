"""Putting panels together as one page that needs no network."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import jinja2

from ... import progress
from ...engine.reuse import reusing
from ...engine.sqltext import constant
from ...files import check_target, replacing
from ...study.folder import StrPath
from ..plots.query import Connection, fetch
from ..plots.words import counted, series
from . import across, cohort, gene
from .asking import ask
from .methods import Methods, methods_of
from .parts import TRUST, Finding, Panel, Topic, packed
from .question import FEW_COHORTS, Question, size_of

ACROSS = "Across cohorts"

# A row for each present symbol: the cohorts' own names for it, and its other names.
_NAMES = """SELECT coalesce(symbol, gene) AS key, list(DISTINCT gene ORDER BY gene) AS genes,
    list_sort(list_distinct(flatten(list(list_concat(other_symbols, aliases, [ensembl_id])))))
FROM genes WHERE cohort IN ? GROUP BY key ORDER BY key"""
_SETTINGS = {
    "group_by": "groups by",
    "adjust_for": "adjusted for",
    "stratify_by": "stratified by",
    "horizon": "months of follow-up",
}


@dataclass(frozen=True)
class Chapter:
    title: str
    size: str
    panels: list[Panel]

    @property
    def findings(self) -> list[Finding]:
        every = (own for panel in self.panels for own in panel.findings if own.is_main)
        return list(dict.fromkeys(every))

    @property
    def caveats(self) -> list[str]:
        return list(dict.fromkeys(caveat for panel in self.panels for caveat in panel.caveats))


@dataclass(frozen=True)
class Page:
    html: str
    panels: list[Panel]
    methods: Methods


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
        page = report(ask(own, cohorts, settings), notice)
    with replacing(Path(path)) as draft:
        draft.write_text(page.html, encoding="utf-8", newline="\n")


def report(question: Question, notice: str = "") -> Page:
    rows = fetch(question.con, _NAMES, question.cohorts).rows()
    names = packed(
        [[key, [own for own in genes if own != key], others] for key, genes, others in rows]
    )
    title = f"Biomarker report: {series(question.cohorts, FEW_COHORTS)}"
    return _page(question, title, cohort.TOPICS, across.TOPICS, notice=notice, names=names)


def gene_page(question: Question) -> Page:
    title = f"{question.gene} in {series(question.cohorts, FEW_COHORTS)}"
    return _page(question, title, gene.TOPICS, [gene.POOLED], notice="", names="")


def _page(
    question: Question, title: str, topics: Sequence[Topic], pooled: Sequence[Topic], **more: str
) -> Page:
    plan = [(name, question.of(name), topics) for name in question.cohorts]
    plan += [(ACROSS, question, pooled)] * (len(plan) > 1)
    chapters: list[Chapter] = []
    with progress.step("Writing the page", len(plan)) as advance:
        for done, (name, own, kinds) in enumerate(plan, 1):
            if panels := [panel for topic in kinds if not (panel := topic.panel(own)).is_empty]:
                size = size_of(own) if own.cohort else counted(len(question.cohorts), "cohort")
                chapters.append(Chapter(name, size, panels))
            advance(done)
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


def render(name: str, scripts: Sequence[str] = ("tables.js", "page.js"), **values: Any) -> str:
    """Only our own script may run."""
    script = "\n".join(templates().get_template(own).render() for own in scripts)
    digest = base64.b64encode(hashlib.sha256(script.encode()).digest()).decode()
    return templates().get_template(name).render(script=script, script_hash=digest, **values)
