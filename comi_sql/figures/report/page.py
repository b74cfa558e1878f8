"""Putting the report's page together."""

import base64
import hashlib
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path

import jinja2

from ... import progress
from ...engine.reuse import reusing
from ...errors import ComiError
from ...files import check_target, replacing
from ...study.folder import StrPath
from ..plots.query import Connection, defaults, fetch
from ..plots.words import counted
from . import bimodality, biomarkers, comi, data, pan_cancer, pathways, signatures, survival
from .parts import Finding, Section
from .results import Depth, Results, series

_TOPICS = data, comi, bimodality, survival, signatures, pathways, biomarkers
_MACROS = (
    *("comi_scores", "bimodal_survival", "cox_scan", "survival_scan", "cluster_survival"),
    *("pathway_enrichment", "bimodal_recurrence"),
)
# A study of more cohorts gets less for each, folded away, so that the page stays light.
_FEW_COHORTS = 4
_FULL = Depth(rows=300, genes=4, is_full=True)


@dataclass(frozen=True)
class Chapter:
    title: str
    size: str
    sections: list[Section]

    @property
    def findings(self) -> list[Finding]:
        return [finding for section in self.sections for finding in section.findings]

    @property
    def caveats(self) -> list[str]:
        return [caveat for section in self.sections for caveat in section.caveats]


def write_report(con: Connection, path: StrPath, *, notice: str = "") -> None:
    """Write the report of a connection's study. A failure leaves `path` as it was.

    `notice` is shown above everything else.
    """
    check_target(Path(path))
    with reusing(con) as own:
        page = _page(own, notice)
    with replacing(Path(path)) as draft:
        draft.write_text(page, encoding="utf-8", newline="\n")


def _page(con: Connection, notice: str) -> str:
    cohorts = fetch(con, "FROM cohorts ORDER BY cohort").to_dicts()
    if not cohorts:
        raise ComiError("There is no cohort to report on. Connect to a study that has one.")
    brief = Depth(rows=max(1000 // len(cohorts), 25), genes=1, is_full=False)
    depth = _FULL if len(cohorts) <= _FEW_COHORTS else brief
    chapters = []
    with progress.step("Writing the report", len(cohorts) + 1) as advance:
        for cohort in cohorts:
            chapters.append(_chapter(Results(con, depth, cohort)))
            advance(len(chapters))
        overview = _overview(chapters)
        if len(cohorts) > 1:
            section = pan_cancer.describe(Results(con, _FULL))
            chapters.append(Chapter("Across cohorts", counted(len(cohorts), "cohort"), [section]))

    templates = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    script = templates.get_template("report.js").render()
    return templates.get_template("report.html").render(
        title=series((cohort["cohort"] for cohort in cohorts), _FEW_COHORTS),
        notice=notice,
        overview=overview,
        chapters=chapters,
        has_tumors=any(cohort["tumors"] for cohort in cohorts),
        is_open=depth.is_full,
        parameters={macro: defaults(macro) for macro in _MACROS},
        versions={name: metadata.version(name) for name in ("comi-sql", "duckdb")},
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _chapter(results: Results) -> Chapter:
    sections = [topic.describe(results) for topic in _TOPICS]
    cohort = results.cohort
    nouns = ("sample", "gene") if results.is_experiment else ("tumor", "normal", "gene")
    size = ", ".join(counted(cohort[f"{noun}s"], noun) for noun in nouns)
    return Chapter(results.name, size, [own for own in sections if own != Section(own.title)])


def _overview(chapters: list[Chapter]) -> list[str]:
    """For several cohorts, where each test of prognosis found something."""
    lines = []
    for topic in ("Survival by expression", "Survival by median split", "Survival by mode"):
        tones = {c.title: f.tone for c in chapters for f in c.findings if f.topic == topic}
        tested = [name for name, tone in tones.items() if tone != "absent"]
        found = [name for name in tested if tones[name] == "found"]
        if len(tested) < 2:
            continue
        among = f"of the {len(tested)} cohorts tested"
        if not found:
            lines.append(f"{topic}: nothing survives correction in any {among}.")
        elif found == tested:
            lines.append(f"{topic}: genes survive correction in each {among}.")
        else:
            names = series(found, 12)
            lines.append(f"{topic}: genes survive correction in {len(found)} {among} ({names}).")
    return lines
