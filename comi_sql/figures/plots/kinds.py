"""The one declaration of each kind of figure.

A figure is made in two steps. Its function checks the options, fetches all its rows, and returns a
`Drawing`, which has no connection. Only that second step needs matplotlib's global settings, so the
threads of a page fetch at the same time and wait for each other only to draw.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple, ParamSpec

from matplotlib.figure import Figure

from ...errors import ComiError, listed
from ..query import Connection, logging_queries
from .style import styled

Drawing = Callable[[], Figure]

_P = ParamSpec("_P")


class Subjects(NamedTuple):
    """What a figure is of: the values of the flags --cohort, --gene and --gene-set."""

    cohorts: Sequence[str] = ()
    genes: Sequence[str] = ()
    gene_sets: Sequence[str] = ()

    def by_flag(self) -> dict[str, Sequence[str]]:
        return {"--cohort": self.cohorts, "--gene": self.genes, "--gene-set": self.gene_sets}


class Flag(NamedTuple):
    """The parameter of a figure's function that a flag fills."""

    parameter: str
    is_repeatable: bool


def one(parameter: str) -> Flag:
    """A flag that is given once, so that its parameter gets one name."""
    return Flag(parameter, is_repeatable=False)


def several(parameter: str) -> Flag:
    """A flag that may be repeated, so that its parameter gets a list of names."""
    return Flag(parameter, is_repeatable=True)


class FetchedFigure(NamedTuple):
    """A figure that is ready to be drawn. `calls` has the SQL that it ran, by analysis."""

    draw: Drawing
    calls: dict[str, str]


@dataclass(frozen=True)
class FigureKind:
    """A figure that `comi-sql plot` and the pages can draw by its name.

    `read_flags` gives the arguments of `prepare` that the flags stand for. `option_types` has the
    SQL type of those of its other options that are typed as text or as a list.
    """

    name: str
    prepare: Callable[..., Drawing]
    read_flags: Callable[[Subjects], dict[str, Any]]
    option_types: Mapping[str, str] = field(default_factory=dict)

    def fetch(self, con: Connection, subjects: Subjects, options: dict[str, Any]) -> FetchedFigure:
        with logging_queries() as log:
            drawing = self.prepare(con, **self.read_flags(subjects) | options)
        return FetchedFigure(styled(drawing), log.calls)


_KINDS: dict[str, FigureKind] = {}


def figure_kinds() -> dict[str, FigureKind]:
    """All the standard figures, in the order of their names."""
    importlib.import_module("comi_sql.plots")
    return dict(sorted(_KINDS.items()))


def figure_kind(
    *,
    cohort: Flag | None = None,
    gene: Flag | None = None,
    gene_set: Flag | None = None,
    read_flags: Callable[[Subjects], dict[str, Any]] | None = None,
    option_types: Mapping[str, str] | None = None,
) -> Callable[[Callable[_P, Drawing]], Callable[_P, Figure]]:
    """Declare a kind of figure, named as its function with - for _.

    The function returns a `Drawing`, and becomes one that returns the figure. `cohort`, `gene` and
    `gene_set` say which parameter each flag fills; the flag is required if that has no default. A
    figure whose flags do not each fill one parameter gives `read_flags` instead.
    """

    def declare(prepare: Callable[_P, Drawing]) -> Callable[_P, Figure]:
        name = prepare.__name__.replace("_", "-")
        if name in _KINDS:
            raise ValueError(f"The figure {name} is declared twice.")
        signature = inspect.signature(prepare)
        required = [p.name for p in signature.parameters.values() if p.default is p.empty]
        flags = {"--cohort": cohort, "--gene": gene, "--gene-set": gene_set}
        reader = read_flags or functools.partial(arguments_of_flags, name, flags, required)
        _KINDS[name] = FigureKind(name, prepare, reader, option_types or {})

        @functools.wraps(prepare)
        def plot(*arguments: _P.args, **options: _P.kwargs) -> Figure:
            with logging_queries():
                drawing = prepare(*arguments, **options)
            return styled(drawing)()

        vars(plot)["__signature__"] = signature.replace(return_annotation=Figure)
        return plot

    return declare


def arguments_of_flags(
    kind: str, flags: Mapping[str, Flag | None], required: Sequence[str], subjects: Subjects
) -> dict[str, Any]:
    """The flags' values by the parameters that they fill. Too few or too many are an error."""
    arguments: dict[str, Any] = {}
    for name, values in subjects.by_flag().items():
        flag = flags.get(name)
        if not values:
            if flag and flag.parameter in required:
                raise ComiError(f"{kind} needs {name}.")
        elif flag is None:
            raise ComiError(f"{kind} takes no {name}.")
        elif flag.is_repeatable:
            arguments[flag.parameter] = list(values)
        elif len(values) > 1:
            raise ComiError(f"{kind} takes one {name}, not {listed(values)}.")
        else:
            arguments[flag.parameter] = values[0]
    return arguments
