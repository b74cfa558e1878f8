"""The three kinds of entry in the catalogue: analyses, views of the data, and functions."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Protocol

import pyarrow as pa

from ..design.parameters import Parameter
from .column import Column
from .signatures import in_signature_order, signature_of

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.axes import Axes

# In the order of the help and the reference.
Topic = Literal[
    "overview",
    "quality",
    "groups",
    "correlation",
    "survival",
    "replication",
    "gene sets",
    "signatures",
    "bimodality",
    "mutations",
    "comi",
    "data",
    "general",
]

# The studies with nothing to find, which tests/calibration/nulls.py makes under these names.
Null = Literal[
    "shuffled",
    "unequal_spread",
    "confounded_batch",
    "repeated_subjects",
    "mutation_burden",
    "one_mode",
]


@dataclass(frozen=True)
class StandardFigure:
    """One of the figures of `comi_sql.plots`, by its kind in `comi-sql plot`."""

    kind: str
    settings: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RowsFigure:
    """A figure that `draw` makes on the given axes from the analysis's rows alone."""

    draw: Callable[["Axes", "pl.DataFrame"], None]


class Rows(Protocol):
    """How an analysis computes its rows: `Scan`, `Table` or `SqlRows`."""

    def prepare(self, analysis: "Analysis") -> str | None:
        """Declare any UDF that it needs, and return the query of its rows.

        The query reads the table of requests that `_requests` names. None says that it is in sql/.
        """


@dataclass(frozen=True)
class SqlRows:
    """The rows come from a macro in sql/, named `_comi_rows_of_` and the analysis's name."""

    def prepare(self, analysis: "Analysis") -> None:
        return None


@dataclass(frozen=True, kw_only=True)
class Entry:
    """What the help says of any public name.

    `example` may hold {cohort}, {gene} and {gene_set}, for which a study's own are put in.
    """

    kind: ClassVar[str]

    name: str
    topic: Topic
    description: str
    example: str

    @property
    def is_public(self) -> bool:
        return not self.name.startswith("_")

    @property
    def signature(self) -> dict[str, str]:
        """Each parameter's name, with its default as SQL, or with '' if it is required."""
        return {}

    @property
    def defaults(self) -> dict[str, str]:
        """The parameters that have a default, with that as SQL."""
        return {name: default for name, default in self.signature.items() if default}

    @property
    def signature_sql(self) -> str:
        """The parameters as CREATE MACRO takes them."""
        return ", ".join(
            f"{name} := {default}" if default else name for name, default in self.signature.items()
        )


@dataclass(frozen=True, kw_only=True)
class TableEntry(Entry):
    """An entry that has rows."""

    columns: Sequence[Column]

    @cached_property
    def meanings(self) -> dict[str, str]:
        return {column.name: column.meaning for column in self.columns}


@dataclass(frozen=True, kw_only=True)
class View(TableEntry):
    """A view. Its query is the view of its name in sql/, unless `query` gives it."""

    kind: ClassVar[str] = "view"

    query: str | None = None


@dataclass(frozen=True, kw_only=True)
class Analysis(TableEntry):
    """A table macro that answers a request for each cohort.

    parameters: In the order of the signature. One that is listed twice, as alone and in a group,
        has its first place, and any default that `with_default` gave it.
    nulls: The studies in which it must find nothing. Whatever gives a p, a q or an interval
        needs them.
    methods: A sentence for a paper's methods section, which holds whatever the arguments are.
    question: What a researcher asks it. The help leads with the analyses that have one.
    has_view: Whether a view of its name runs it with its defaults over all cohorts.
    """

    kind: ClassVar[str] = "table macro"

    parameters: Sequence[Parameter[Any]]
    rows: Rows
    nulls: Sequence[Null] = ()
    methods: str = ""
    question: str = ""
    figure: StandardFigure | RowsFigure | None = None
    has_view: bool = False

    @cached_property
    def all_parameters(self) -> dict[str, Parameter[Any]]:
        """The listed parameters and those that they bring, by name."""
        return in_signature_order(self.parameters)

    @cached_property
    def signature(self) -> dict[str, str]:
        return signature_of(self.parameters)

    def row_type(self, without: Sequence[str] = ("cohort",)) -> pa.DataType:
        """The Arrow struct of the columns that a UDF returns, which are all but those `without`."""
        return pa.struct({c.name: c.type for c in self.columns if c.name not in without})

    @property
    def rows_macro(self) -> str:
        """The private macro that takes the name of a table of requests, and gives the rows."""
        return f"_comi_rows_of_{self.name.lstrip('_')}"

    @property
    def view(self) -> View:
        """The view that runs the analysis with its defaults."""
        if "cohort_name" in self.signature:
            cohorts = "all_cohorts()"
            scope = ", over every cohort that has the data"
            condition = " WHERE cohort = {cohort}"
        else:
            cohorts = "[all_cohorts()]"
            scope = condition = ""
        return View(
            name=self.name,
            topic=self.topic,
            description=f"{self.name}() with its defaults{scope}.",
            example=f"FROM {self.name}{condition} LIMIT 10",
            columns=self.columns,
            query=f"FROM {self.name}({cohorts})",
        )


@dataclass(frozen=True, kw_only=True)
class Function(Entry):
    """A scalar or aggregate macro. `arguments` is its signature, and `body` its expression."""

    kind: ClassVar[str] = "function"

    body: str
    arguments: Mapping[str, str] = field(default_factory=dict)
    nulls: Sequence[Null] = ()

    @property
    def signature(self) -> dict[str, str]:
        return dict(self.arguments)
