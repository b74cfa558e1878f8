"""What a page is about: its cohorts and the user's settings, which every analysis on it gets."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import polars as pl

from ...design.follow_up import chosen_endpoint
from ...engine.catalog import views
from ...errors import ComiError
from ...sqltext import constant
from ..calls import Sql, call_sql, defaults_of, required_by, signature_of
from ..plots.analysis import AnalysisQueries
from ..query import Connection, Row, fetch
from ..words import counted, series

# A page of more cohorts than this has less of each, so that it stays light.
FEW_COHORTS = 4


class WholeCohortError(ComiError):
    """No panel of a cohort can be filled, so the reason is given without the panel's title."""


@dataclass(frozen=True)
class PageContext:
    """The cohorts and settings of a page, and the cohort and gene of the panel being filled.

    subset: A query of the patients who count.
    only: The column and values, such as 'stage=I,II', if `subset` was made from those.
    cohort: The panel's cohort, or '' for a panel of all the page's cohorts together.
    formats: The file formats in which figures are wanted.
    """

    con: Connection
    cohorts: list[str]
    settings: dict[str, Any]
    subset: str | None = None
    only: str = ""
    cohort: str = ""
    gene: str = ""
    formats: tuple[str, ...] = ("svg",)
    _cache: dict[str, pl.DataFrame] = field(default_factory=dict, repr=False)

    def for_cohort(self, cohort: str) -> "PageContext":
        return replace(self, cohort=cohort)

    def with_settings(self, **settings: Any) -> "PageContext":
        return replace(self, settings=self.settings | settings)

    def without_settings(self, *names: str) -> "PageContext":
        kept = {name: value for name, value in self.settings.items() if name not in names}
        return replace(self, settings=kept)

    # From the settings to SQL.

    def options(self, macro: str) -> dict[str, Any]:
        """The settings that a macro takes. `split` is for the groups if any are named, and else for
        survival."""
        defaults = defaults_of(macro)
        options = {name: value for name, value in self.settings.items() if name in defaults}
        if "group_by" in self.settings:
            takes_split = "group_by" in defaults
        else:
            takes_split = defaults.get("split", "NULL") != "NULL"
        if not takes_split:
            options.pop("split", None)
        return options

    def subset_option(self, macro: str) -> dict[str, Sql]:
        """The argument `subset`, if the page has a subset and the macro takes one."""
        if self.subset and "subset" in defaults_of(macro):
            return {"subset": Sql(f"ARRAY({self.subset})")}
        return {}

    def analysis(self, macro: str) -> AnalysisQueries:
        return AnalysisQueries(self.con, macro, self.options(macro) | self.subset_option(macro))

    def call(self, macro: str, *arguments: Any, **overrides: Any) -> str:
        """A macro's call with the settings. The panel's cohort goes before the `arguments`."""
        positional = list(arguments)
        if "cohort_name" in signature_of(macro):
            positional.insert(0, self.cohort)
        positional += [self.settings[name] for name in required_by(macro)[len(positional) :]]
        named = self.options(macro) | overrides | self.subset_option(macro)
        return call_sql(macro, positional, named)

    def source(self, name: str, *arguments: Any, where: str = "", **overrides: Any) -> str:
        """The SQL after FROM for the cohort's rows of an analysis or view. With nothing set, an
        analysis is read from its view, which a run's database has too."""
        has_arguments = signature_of(name) and (
            self.subset or self.options(name) or arguments or overrides
        )
        conditions = [where] if where else []
        if name in views() and self.cohort and not has_arguments:
            table = name
            conditions.insert(0, f"cohort = {constant(self.cohort)}")
        else:
            table = self.call(name, *arguments, **overrides)
        return f"{table}\nWHERE {' AND '.join(conditions)}" if conditions else table

    def rows(self, macro: str, *arguments: Any, where: str = "", **overrides: Any) -> pl.DataFrame:
        """An analysis's rows. Unlike its view, this fails for a cohort that lacks the data."""
        query = f"FROM {self.call(macro, *arguments, **overrides)}"
        if where:
            query += f" WHERE {where}"
        return fetch(self.con, query)

    def cached_rows(self, query: str) -> pl.DataFrame:
        """The rows of a small query that many panels ask, which is run once for the page."""
        if query not in self._cache:
            self._cache[query] = fetch(self.con, query)
        return self._cache[query]

    # The page's cohorts.

    @property
    def is_detailed(self) -> bool:
        """Whether the page has so few cohorts that each gets all its figures and whole tables."""
        return len(self.cohorts) <= FEW_COHORTS

    @property
    def subset_words(self) -> str:
        return f"only patients with {self.only}" if self.only else "a subset of the patients"

    @property
    def cohorts_with_endpoint(self) -> list[str]:
        return [name for name in self.cohorts if self.for_cohort(name).endpoint]

    def by_disease(self, cohorts: Sequence[str]) -> dict[str, list[str]]:
        """For each known disease that has several of these cohorts: those cohorts."""
        groups: dict[str, list[str]] = {}
        for name in cohorts:
            groups.setdefault(self.for_cohort(name).cohort_row["disease"], []).append(name)
        return {disease: names for disease, names in groups.items() if disease and len(names) > 1}

    # The panel's cohort.

    @property
    def cohort_row(self) -> Row:
        """The cohort's row of the view `cohorts`."""
        query = f"FROM cohorts WHERE cohort = {constant(self.cohort)}"
        return self.cached_rows(query).row(0, named=True)

    @property
    def is_experiment(self) -> bool:
        """Whether the cohort's samples are not of tumors and normals, as with cell lines."""
        states = self.cached_rows(f"SELECT DISTINCT state FROM {self.source('samples')}")["state"]
        return "sample" in states

    @property
    def sample_noun(self) -> str:
        return "sample" if self.is_experiment else "tumor"

    @property
    def assays(self) -> list[str]:
        return self.cached_rows(f"FROM {self.source('assays')}")["assay"].to_list()

    @property
    def columns(self) -> list[str]:
        """The names of the cohort's clinical and sample columns."""
        query = f"SELECT DISTINCT name FROM {self.source('attributes')} ORDER BY name"
        return self.cached_rows(query)["name"].to_list()

    @property
    def endpoint(self) -> str | None:
        """The endpoint that the settings choose, or None if the cohort lacks it."""
        wanted = self.settings.get("endpoint")
        available = self.cohort_row["endpoints"]
        chosen = chosen_endpoint([wanted] if isinstance(wanted, str) else wanted, available)
        return chosen if chosen in available else None

    def check_subset(self) -> None:
        """Refuse a cohort in which `only` leaves no patient, with the values that it does have,
        since cohorts may spell them differently."""
        if not (self.cohort and self.only):
            return
        column = constant(self.only.partition("=")[0].strip().lower())
        source = self.source("attributes", where=f"name = {column} AND text IS NOT NULL")
        values = self.cached_rows(f"SELECT DISTINCT text FROM {source} ORDER BY text")["text"]
        if self.cached_rows(f"{self.subset} AND s.cohort = {constant(self.cohort)}").is_empty():
            instead = f"only {series(values, 8)}" if len(values) else "and there is no such column"
            raise WholeCohortError(f"no patient here has {self.only}, {instead}")

    def describe_samples(self) -> str:
        """The samples that the settings leave, such as '80 of 200 tumors, 9 of 30 normals'."""
        states = ("sample",) if self.is_experiment else ("tumor", "normal")
        totals = {state: counted(self.cohort_row[f"{state}s"], state) for state in states}
        if not (self.subset or {"subset", "samples", "assay"} & self.settings.keys()):
            return ", ".join(totals.values())
        kept = pl.Series([], dtype=pl.String)
        with suppress(ComiError):
            kept = self.cached_rows(f"FROM {self.call('sample_values', ['state'])}")["state"]
        return ", ".join(f"{(kept == state).sum():,} of {totals[state]}" for state in states)

    def describe_size(self) -> str:
        """The cohort's samples and, unless another assay is analysed, its number of genes."""
        if "assay" in self.settings:
            return self.describe_samples()
        return f"{self.describe_samples()}, {counted(self.cohort_row['genes'], 'gene')}"
