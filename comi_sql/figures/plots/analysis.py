"""An analysis with a user's options, from which a figure fetches its rows."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import polars as pl

from ...design import rules
from ...errors import ComiError, choices, listed
from ...sqltext import constant
from ..calls import call_sql, defaults_of
from ..query import Connection, Row, fetch

# The statuses of the genes that a scan does not test.
_OUTSIDE_UNIVERSE = ("not_expressed", "not_coding", "rarely_mutated")


class AnalysisQueries:
    """The options of one macro. Every other macro behind the same figure gets those that it takes,
    so that all of the figure is about the same samples and model."""

    def __init__(self, con: Connection, macro: str, options: Mapping[str, Any]) -> None:
        self.con = con
        self.macro = macro
        self._defaults = defaults_of(macro)
        if unknown := [name for name in options if name not in self._defaults]:
            raise ComiError(
                f"There is no option {listed(unknown)} here. "
                f"Those of {macro} are: {choices(unknown[0], self._defaults)}."
            )
        self.options = {name: _as_builtin(value) for name, value in options.items()}
        if isinstance(options.get("adjust_for"), str):
            self.options["adjust_for"] = [options["adjust_for"]]

    def rows(
        self, macro: str, *arguments: object, gene: str | None = None, **overrides: object
    ) -> pl.DataFrame:
        """The rows of a macro that is called with the options; only those of `gene`, if given."""
        accepted = defaults_of(macro)
        named = {name: value for name, value in self.options.items() if name in accepted}
        parameters: list[Any] = []
        query = f"FROM {call_sql(macro, arguments, named | overrides, parameters)}"
        if gene is not None:
            query += f"\nWHERE gene = {constant(gene)}"
        return fetch(self.con, query, *parameters, macro=macro)

    def gene_rows(self, scan: pl.DataFrame, gene: str, **overrides: object) -> pl.DataFrame:
        """A gene's rows among those of this analysis's scan. A gene outside the universe is scored
        alone, and so has no rank or q."""
        rows = scan.filter(gene=gene)
        if not rows["status"].is_in(_OUTSIDE_UNIVERSE).any():
            return rows
        alone = self.rows(self.macro, rows["cohort"][0], gene=gene, universe="all", **overrides)
        relative = [name for name in ("rank", "q_value") if name in alone.columns]
        return alone.with_columns(pl.lit(None, alone[name].dtype).alias(name) for name in relative)

    def setting(self, name: str) -> Any:
        """An option's value, given or by default."""
        if name in self.options:
            return self.options[name]
        return self.con.execute(f"SELECT {self._defaults[name]}").fetchall()[0][0]

    @property
    def assay(self) -> str:
        """The name of the assay that is analysed, in lower case."""
        return str(self.options.get("assay", "expression")).lower()

    @property
    def is_paired(self) -> bool:
        return bool(rules.FLAG.check("paired", self.options.get("paired", False)))

    def values(self, cohort: str, variables: Sequence[str]) -> pl.DataFrame:
        """Rows of `sample_values`, with `is_gene` and with the `number` that is drawn, which for a
        gene is its log2 value."""
        rows = self.rows("sample_values", cohort, list(variables))
        is_gene = pl.col("log2_value").is_not_null().any().over("variable")
        return rows.with_columns(number=pl.coalesce("log2_value", "value"), is_gene=is_gene)

    def gene_values(self, cohort: str, gene: str, assay: str | None = None) -> pl.DataFrame:
        """A gene's `values` in the samples that have one, in `assay` or else the analysed assay."""
        name = f"{assay or self.options.get('assay', 'expression')}:{gene}"
        return self.values(cohort, [name]).drop_nulls("value").sort("sample")

    def assay_row(self, cohort: str, variable: str = "") -> Row:
        """The row of `assays` for a variable such as 'protein:AR'; else for the analysed assay."""
        assays = self._assays(cohort)
        prefix, colon, _ = variable.partition(":")
        return assays[prefix if colon and prefix in assays else self.assay]

    def find_genes(self, cohort: str, given: Sequence[str]) -> list[str]:
        """The names under which the assay has these genes, which may be given by aliases or ids.

        A name such as 'protein:AR' also sets the option `assay` for all that is fetched afterwards.
        """
        if any(":" in name for name in given):
            given = self._adopt_assay(cohort, given)
        assay = self.options.get("assay", "expression")
        if assay == "expression":
            query = "SELECT find_gene(?, ?)"
            return [fetch(self.con, query, cohort, gene).item() for gene in given]
        rows = self.rows("sample_values", cohort, [f"{assay}:{name}" for name in given])
        return [name.partition(":")[2] for name in rows["variable"].unique(maintain_order=True)]

    def find_gene(self, cohort: str, given: str) -> str:
        (gene,) = self.find_genes(cohort, [given])
        return gene

    def _adopt_assay(self, cohort: str, given: Sequence[str]) -> list[str]:
        """Set the option `assay` from the genes' prefixes, and return their names without them."""
        known = self._assays(cohort)
        assays = set()
        genes = []
        for name in given:
            prefix, colon, rest = name.partition(":")
            if colon and prefix.lower() in known:
                assays.add(prefix.lower())
                genes.append(rest)
            else:
                genes.append(name)
        if assays:
            self.options.setdefault("assay", min(assays))
            if assays != {self.assay}:
                raise ComiError("The genes of this figure must all be of one assay.")
        return genes

    def _assays(self, cohort: str) -> dict[str, Row]:
        rows = fetch(self.con, "FROM assays WHERE cohort = ?", cohort).to_dicts()
        return {row["assay"]: row for row in rows}


def _as_builtin(value: Any) -> Any:
    """An option as DuckDB can bind it: a data frame as its rows, and any sequence as a list."""
    if hasattr(value, "columns"):
        return pl.DataFrame(value).to_dicts()
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return value
