"""Calling the public macros with a user's options."""

from collections.abc import Iterable, Mapping, Sequence
from numbers import Integral
from typing import Any

import duckdb
import polars as pl

from ...design import rules
from ...design.follow_up import chosen_endpoint
from ...engine.catalog import analyses
from ...engine.messages import as_comi_error
from ...errors import ComiError, choices, listed
from ...sqltext import without_ending
from .words import endpoint_name, model_words

Connection = duckdb.DuckDBPyConnection
Row = dict[str, Any]

# The statuses of genes outside the universe.
OUTSIDE = ("not_expressed", "not_coding", "rarely_mutated")
# The states of the samples that are analysed as tumors.
ANALYSED = ("tumor", "sample")

_BAD_INPUT = duckdb.InvalidInputException, duckdb.ConversionException, duckdb.BinderException


def fetch(con: Connection, query: str, *parameters: object) -> pl.DataFrame:
    try:
        rows: pl.DataFrame = con.sql(query, params=parameters).pl()
    except _BAD_INPUT as error:
        raise as_comi_error(error) from error
    return rows


def defaults(macro: str) -> dict[str, str]:
    """A table macro's named parameters, with their defaults as SQL."""
    return analyses()[macro].defaults


class Analysis:
    """A macro's options, which every other macro behind the same figure also gets."""

    def __init__(self, con: Connection, macro: str, options: Mapping[str, Any]) -> None:
        self.con, self.macro, self.defaults = con, macro, defaults(macro)
        self._known: dict[str, dict[str, Row]] = {}
        if unknown := [name for name in options if name not in self.defaults]:
            raise ComiError(
                f"There is no option {listed(unknown)} here. "
                f"Those of {macro} are: {choices(unknown[0], self.defaults)}."
            )
        self.options = {name: _plain(value) for name, value in options.items()}
        if isinstance(options.get("adjust_for"), str):
            self.options["adjust_for"] = [options["adjust_for"]]

    def rows(
        self, macro: str, *arguments: object, gene: str | None = None, **more: object
    ) -> pl.DataFrame:
        taken = defaults(macro)
        named = {name: value for name, value in self.options.items() if name in taken} | more
        slots = ["?"] * len(arguments) + [f"{name} := ?" for name in named]
        query, values = f"FROM {macro}({', '.join(slots)})", [*arguments, *named.values()]
        if gene is not None:
            query, values = f"{query} WHERE gene = ?", [*values, gene]
        return fetch(self.con, query, *values)

    def scored(self, macro: str, rows: pl.DataFrame, gene: str, **more: object) -> pl.DataFrame:
        """A gene's rows of a scan. One outside the universe is scored alone, with no rank or q."""
        own = rows.filter(gene=gene)
        if not own["status"].is_in(OUTSIDE).any():
            return own
        alone = self.rows(macro, own["cohort"][0], gene=gene, universe="all", **more)
        among_all = [name for name in ("rank", "q_value") if name in alone.columns]
        return alone.with_columns(pl.lit(None, alone[name].dtype).alias(name) for name in among_all)

    def setting(self, name: str) -> Any:
        """An option's value, given or by default."""
        if name in self.options:
            return self.options[name]
        return self.con.execute(f"SELECT {self.defaults[name]}").fetchall()[0][0]

    @property
    def is_paired(self) -> bool:
        return bool(rules.FLAG.check("paired", self.options.get("paired", False)))

    def values(self, cohort: str, variables: Sequence[str]) -> pl.DataFrame:
        """Rows of `sample_values`, with the `number` that is drawn: for a gene, its log2 value."""
        rows = self.rows("sample_values", cohort, list(variables))
        is_gene = pl.col("log2_value").is_not_null().any().over("variable")
        return rows.with_columns(number=pl.coalesce("log2_value", "value"), is_gene=is_gene)

    def feature(self, cohort: str, gene: str, assay: str | None = None) -> pl.DataFrame:
        """The chosen samples that have a value of a gene, in this assay or else in the option's."""
        name = f"{assay or self.options.get('assay', 'expression')}:{gene}"
        return self.values(cohort, [name]).drop_nulls("value").sort("sample")

    def facts(self, cohort: str, variable: str = "") -> Row:
        """The row of `assays` that a variable's name leads to; else that of the option."""
        rows = self._assays(cohort)
        prefix = variable.partition(":")[0] if ":" in variable else ""
        return rows.get(prefix) or rows[str(self.options.get("assay", "expression")).lower()]

    def _assays(self, cohort: str) -> dict[str, Row]:
        if cohort not in self._known:
            rows = fetch(self.con, "FROM assays WHERE cohort = ?", cohort).to_dicts()
            self._known[cohort] = {row["assay"]: row for row in rows}
        return self._known[cohort]

    def genes(self, cohort: str, given: Sequence[str]) -> list[str]:
        """The assay's own names for the genes. A name such as 'protein:AR' chooses the assay."""
        parts = [name.partition(":") for name in given]
        prefixes = {prefix.lower() for prefix, colon, _ in parts if colon}
        if named := prefixes and prefixes & set(self._assays(cohort)):
            if len(named | {str(self.options.setdefault("assay", min(named))).lower()}) > 1:
                raise ComiError("The genes of this figure must all be of one assay.")
            given = [
                rest if prefix.lower() in named else prefix + colon + rest
                for prefix, colon, rest in parts
            ]
        if (assay := self.options.get("assay", "expression")) == "expression":
            return [
                fetch(self.con, "SELECT find_gene(?, ?)", cohort, gene).item() for gene in given
            ]
        found = self.rows("sample_values", cohort, [f"{assay}:{name}" for name in given])
        return [name.partition(":")[2] for name in found["variable"].unique(maintain_order=True)]

    def place(self, cohort: str) -> str:
        """The cohort, for a title."""
        assay = str(self.options.get("assay", "expression")).lower().replace("_", " ")
        notes = [assay] * (assay != "expression")
        notes += ["subset"] * bool({"subset", "samples"} & self.options.keys())
        return f"{cohort} ({', '.join(notes)})" if notes else cohort

    @property
    def group_by(self) -> str:
        """Its name, in words."""
        kind, _, name = str(self.setting("group_by")).rpartition(":")
        is_plain = kind.lower() in ("", "gene", "column", "expression", "mutation")
        return name if is_plain else f"{name} {kind.replace('_', ' ')}"

    def groups(self, cohort: str) -> tuple[str, str]:
        """The names of the control and target groups."""
        variable = self.group_by
        prefix = "" if variable.lower() == "state" else f"{variable} "
        labels = dict(self.rows("compared_samples", cohort).select("side", "label").iter_rows())
        return f"{prefix}{labels['control']}", f"{prefix}{labels['target']}"

    def adjustment(self, *cohorts: str) -> str:
        """What the Cox model of a gene takes into account in these cohorts, in words."""
        words = {}
        for cohort in cohorts:
            terms = self.rows("_survival_terms", cohort).row(0, named=True)
            words[cohort] = model_words(terms["covariates"], terms["strata"])
        if len(set(words.values())) == 1:
            return words[cohorts[0]]
        return "; ".join(f"{text} in {cohort}" for cohort, text in words.items())

    def endpoint(self, cohort: str) -> str:
        """In words."""
        given = self.options.get("endpoint")
        wanted = [given] if isinstance(given, str) else given
        return endpoint_name(chosen_endpoint(wanted, cohort_row(self.con, cohort)["endpoints"]))

    def follow_up(self, *cohorts: str) -> str:
        """The endpoint and its horizon, in words."""
        horizon, name = self.setting("horizon"), " or ".join(sorted({*map(self.endpoint, cohorts)}))
        return name if horizon is None else f"{name} to {float(horizon):g} months"


def table_rows(con: Connection, table: Any) -> list[Row]:
    """From a query, a frame or a list of rows."""
    if isinstance(table, str):
        return fetch(con, f"FROM ({without_ending(table)}\n)").to_dicts()
    return pl.DataFrame(table).to_dicts()


def _plain(value: Any) -> Any:
    if hasattr(value, "columns"):  # A frame of variables.
        return pl.DataFrame(value).to_dicts()
    return (
        list(value)
        if isinstance(value, Iterable) and not isinstance(value, str | Mapping)
        else value
    )


def cohort_row(con: Connection, cohort: str) -> Row:
    if found := fetch(con, "FROM cohorts WHERE cohort = ?", cohort).to_dicts():
        return found[0]
    cohorts = fetch(con, "SELECT study_cohorts()").item()
    raise ComiError(f"There is no cohort {cohort!r}. The cohorts are: {choices(cohort, cohorts)}.")


def noun(con: Connection, cohort: str) -> str:
    """What the cohort's analysed samples are."""
    return "tumor" if cohort_row(con, cohort)["tumors"] else "sample"


def names(name: str, given: str | Iterable[str]) -> list[str]:
    """One name or several, each once."""
    found = [given] if isinstance(given, str) else list(dict.fromkeys(given))
    if not found:
        raise ComiError(f"{name} is empty. It takes a list of names.")
    return found


def check_count(name: str, value: object, most: int) -> None:
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise ComiError(f"{name} must be a whole number from 1 to {most}, not {value!r}.")
