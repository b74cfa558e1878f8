"""What a page is about: its cohorts and the user's settings, which every analysis on it gets."""

import re
import shlex
import textwrap
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from ...design.follow_up import chosen_endpoint
from ...engine.catalog import analyses, column_meanings, views
from ...errors import ComiError
from ...sqltext import constant
from ..plots.command import patients_of, subjects
from ..plots.query import Analysis, Connection, Row, defaults, fetch
from ..plots.words import counted, series
from ..settings import typed
from .drawing import figure_files
from .parts import Panel, Picture, Table, WholeCohortError, file_name

# A page of more cohorts has less of each, so that it stays light.
FEW_COHORTS = 4
MOST_ROWS = 200_000


@dataclass(frozen=True)
class Question:
    """`subset` is a query of patients, which may have been made from `only`. `cohort` and `gene`
    are those of one panel, and `forms` the formats of its figures."""

    con: Connection
    cohorts: list[str]
    settings: dict[str, Any]
    subset: str | None = None
    only: str = ""
    cohort: str = ""
    gene: str = ""
    forms: tuple[str, ...] = ("svg",)
    _known: dict[str, pl.DataFrame] = field(default_factory=dict, repr=False)

    def of(self, cohort: str) -> "Question":
        return replace(self, cohort=cohort)

    def amended(self, **settings: Any) -> "Question":
        """None takes a setting away."""
        own = {
            name: value for name, value in (self.settings | settings).items() if value is not None
        }
        return replace(self, settings=own)

    @property
    def subset_words(self) -> str:
        return f"only patients with {self.only}" if self.only else "a subset of the patients"

    @property
    def is_full(self) -> bool:
        return len(self.cohorts) <= FEW_COHORTS

    @property
    def facts(self) -> Row:
        """The cohort's row of `cohorts`."""
        return self.small(f"FROM cohorts WHERE cohort = {constant(self.cohort)}").row(0, named=True)

    @property
    def is_experiment(self) -> bool:
        return (
            "sample" in self.small(f"SELECT DISTINCT state FROM {self.source('samples')}")["state"]
        )

    @property
    def noun(self) -> str:
        return "sample" if self.is_experiment else "tumor"

    @property
    def assays(self) -> list[str]:
        return self.small(f"FROM {self.source('assays')}")["assay"].to_list()

    @property
    def columns(self) -> list[str]:
        query = f"SELECT DISTINCT name FROM {self.source('attributes')} ORDER BY name"
        return self.small(query)["name"].to_list()

    @property
    def endpoint(self) -> str | None:
        wanted, known = self.settings.get("endpoint"), self.facts["endpoints"]
        own = chosen_endpoint([wanted] if isinstance(wanted, str) else wanted, known)
        return own if own in known else None

    @property
    def followed(self) -> list[str]:
        """The cohorts that have the endpoint."""
        return [name for name in self.cohorts if self.of(name).endpoint]

    def by_disease(self, cohorts: Sequence[str]) -> dict[str, list[str]]:
        """For each known disease that has several of these cohorts: those cohorts."""
        found: dict[str, list[str]] = {}
        for name in cohorts:
            found.setdefault(self.of(name).facts["disease"], []).append(name)
        return {disease: names for disease, names in found.items() if disease and len(names) > 1}

    @property
    def same_disease(self) -> list["Question"]:
        """The page's other cohorts of this one's disease."""
        names = self.by_disease(self.cohorts).get(self.facts["disease"], [])
        return [self.of(name) for name in names if name != self.cohort]

    def check_subset(self) -> None:
        """Cohorts may spell a value differently, so one that is left with no patient says how."""
        if self.cohort and self.only:
            column = constant(self.only.partition("=")[0].strip().lower())
            source = self.source("attributes", where=f"name = {column} AND text IS NOT NULL")
            values = self.small(f"SELECT DISTINCT text FROM {source} ORDER BY text")["text"]
            if not self.small(f"{self.subset} AND s.cohort = {constant(self.cohort)}").height:
                known = (
                    f"only {series(values, 8)}" if len(values) else "and there is no such column"
                )
                raise WholeCohortError(f"no patient here has {self.only}, {known}")

    def small(self, sql: str) -> pl.DataFrame:
        """The rows of a query that the panels ask again and again."""
        if sql not in self._known:
            self._known[sql] = fetch(self.con, sql)
        return self._known[sql]

    def options(self, macro: str) -> dict[str, Any]:
        """The settings that a macro takes. `split` is for the groups if any are named, and else for
        survival."""
        taken = defaults(macro)
        own = {name: value for name, value in self.settings.items() if name in taken}
        if "group_by" in self.settings:
            is_cut = "group_by" in taken
        else:
            is_cut = taken.get("split", "NULL") != "NULL"
        return {name: value for name, value in own.items() if name != "split" or is_cut}

    def analysis(self, macro: str) -> Analysis:
        return Analysis(self.con, macro, self.options(macro) | self._patients(macro))

    def call(self, macro: str, *arguments: Any, **more: Any) -> str:
        """A macro with the settings, after the cohort if it takes one. `Sql` stays as it is."""
        named = self.options(macro) | more
        if self.subset and "subset" in defaults(macro):
            named["subset"] = Sql(f"ARRAY({self.subset})")
        first = [self.cohort] * ("cohort_name" in _signature(macro))
        required = [name for name, usual in _signature(macro).items() if not usual]
        rest = [self.settings[name] for name in required[len(first) + len(arguments) :]]
        parts = [_as_sql(own) for own in (*first, *arguments, *rest)]
        parts += [f"{name} := {_as_sql(value)}" for name, value in named.items()]
        return f"{macro}({', '.join(parts)})"

    def source(self, name: str, *arguments: Any, where: str = "", **more: Any) -> str:
        """What follows FROM. With nothing set it is the view, which a run's database has too."""
        is_view = name in views()
        is_set = _signature(name) and (self.subset or self.options(name) or arguments or more)
        if is_view and not is_set and self.cohort:
            return f"{name}\nWHERE cohort = {constant(self.cohort)}" + f" AND {where}" * bool(where)
        return self.call(name, *arguments, **more) + f"\nWHERE {where}" * bool(where)

    def rows(self, name: str, *arguments: Any, where: str = "", **more: Any) -> pl.DataFrame:
        """By its macro, so that a cohort that lacks the data says why."""
        call = self.call(name, *arguments, **more)
        return fetch(self.con, f"FROM {call}" + f" WHERE {where}" * bool(where))

    def table(
        self, title: str, columns: str, source: str, order: str, note: str = "", role: str = ""
    ) -> Table:
        sql = textwrap.fill(f"SELECT {columns}", 96, subsequent_indent="    ") + f"\nFROM {source}"
        sql += f"\nORDER BY {order}" * bool(order)
        return self.table_of(title, sql, re.split(r"\W", source)[0], note, role)

    def table_of(
        self, title: str, sql: str, origin: str, note: str = "", role: str = "", **meanings: str
    ) -> Table:
        """The SQL that is shown is the SQL that is run. `origin` is the macro of its columns."""
        rows = fetch(self.con, f"{sql}\nLIMIT {MOST_ROWS + 1}")
        if len(rows) > MOST_ROWS:
            raise ComiError(
                f"The table has over {MOST_ROWS:,} rows. Choose less, or save it with comi-sql sql."
            )
        for name in set(rows.columns) - meanings.keys():
            with suppress(KeyError):
                meanings[name] = column_meanings(origin)[name]
        name, digits = file_name(self.gene, self.cohort, title.lower()), 6 if self.is_full else 4
        return Table(
            title, name, sql, rows, meanings, note, role, digits if len(rows) > 500 else 15
        )

    def draw(
        self,
        panel: Panel,
        kind: str,
        macro: str,
        caption: str,
        *arguments: Any,
        genes: Sequence[str] = (),
        gene_sets: Sequence[str] = (),
        cohorts: Sequence[str] | None = None,
        **more: Any,
    ) -> None:
        """Add the figure that `comi-sql plot` draws, with the options of `macro`. Its numbers are
        from that macro with these arguments."""
        cohorts = [self.cohort] if cohorts is None else cohorts
        options, words = self.options(macro) | more, ["comi-sql", "plot", "STUDY", kind]
        for flag, values in (("--cohort", cohorts), ("--gene", genes), ("--gene-set", gene_sets)):
            words += [word for value in values for word in (flag, value)]
        for name, value in options.items():
            words += [word for text in typed(name, value) for word in ("--set", f"{name}={text}")]
        words += ["--subset", str(self.subset)] * bool(patients := self._patients(macro))
        named = subjects(kind, list(cohorts), list(genes), list(gene_sets)) | options | patients
        try:
            files, size = figure_files(self.con, kind, named, self.forms)
        except ComiError as error:
            panel.paragraphs.append(f"A figure is left out. {error}")
            return
        own = {name: value for name, value in more.items() if name in defaults(macro)}
        label = kind if "group_by" not in own else f"{kind} {own['group_by']}"
        if cohorts and "cohort_names" in defaults(macro):
            own["cohort_names"], label = cohorts, f"{kind} {cohorts[0]}"
        name = file_name(self.gene, self.cohort, label, *genes[: 2 * (not self.gene)])
        sql, command = f"FROM {self.call(macro, *arguments, **own)}", [*words, "-o", f"{name}.pdf"]
        sql += f"\nWHERE use_log = {constant(more['scale'])}" if "scale" in more else ""
        panel.pictures.append(Picture(caption, name, sql, shlex.join(command), files, *size))

    def _patients(self, macro: str) -> dict[str, Any]:
        is_taken = self.subset and "subset" in defaults(macro)
        return {"subset": patients_of(self.con, str(self.subset))} if is_taken else {}


def size_of(question: Question, with_genes: bool = True) -> str:
    """The cohort's samples, as far as the settings leave them."""
    facts, kept = question.facts, None
    if question.subset or {"subset", "samples", "assay"} & question.settings.keys():
        kept = pl.Series([], dtype=pl.String)
        with suppress(ComiError):
            kept = question.small(f"FROM {question.call('sample_values', ['state'])}")["state"]
    nouns = ("sample",) if question.is_experiment else ("tumor", "normal")
    parts = [counted(facts[f"{noun}s"], noun) for noun in nouns]
    if kept is not None:
        parts = [
            f"{(kept == noun).sum():,} of {own}" for noun, own in zip(nouns, parts, strict=True)
        ]
    genes = [counted(facts["genes"], "gene")] * (with_genes and "assay" not in question.settings)
    return ", ".join(parts + genes)


class Sql(str):
    """An argument that is SQL of our own making."""

    __slots__ = ()


def _signature(name: str) -> dict[str, str]:
    return analyses()[name].signature if name in analyses() else {}


def _as_sql(value: Any) -> str:
    return value if isinstance(value, Sql) else constant(value)
