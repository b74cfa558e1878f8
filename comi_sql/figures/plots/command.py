"""`comi-sql plot`: from the words of a command to a figure's file."""

from pathlib import Path
from typing import Any

from ...catalog import RowsFigure
from ...engine.connection import connect
from ...errors import ComiError, listed
from ..query import patients_of
from ..settings import parse_options, split_pair
from .declared import analyses_with_figures, figure_of
from .files import file_format, save
from .kinds import FigureKind, Subjects, figure_kinds

# The parameters that have flags, and so cannot be given with --set.
_FLAGS = {
    "--cohort": ("cohort", "cohorts", "cohort_names"),
    "--gene": ("gene", "genes"),
    "--gene-set": ("gene_set", "gene_sets"),
    "--subset": ("subset",),
}


def write_plot(
    study: Path,
    kind: str,
    output: Path,
    *,
    cohorts: list[str],
    genes: list[str],
    gene_sets: list[str],
    settings: list[str],
    subset: str | None,
    dpi: int,
) -> None:
    figure = _find_figure(kind)
    file_format(output)
    subjects = Subjects(cohorts, genes, gene_sets)
    figure.read_flags(subjects)  # A wrong flag is refused before the study is opened.
    options = _parse_settings(figure, settings)
    con = connect(study)
    con.execute("SET enable_progress_bar = false")
    if subset is not None:
        options["subset"] = patients_of(con, subset)
    save(figure.fetch(con, subjects, options).draw(), output, dpi=dpi)


def _find_figure(name: str) -> FigureKind:
    """The standard figure of this name or, if there is none, the figure of the analysis."""
    kinds = figure_kinds()
    if name in kinds:
        return kinds[name]
    analyses = analyses_with_figures()
    if name in analyses:
        return figure_of(analyses[name])
    # The other analyses' figures are among the standard ones.
    others = [other for other in analyses if isinstance(analyses[other].figure, RowsFigure)]
    known = listed([*kinds, *others], 100)
    raise ComiError(f"There is no figure {name!r}. The kinds are: {known}.")


def _parse_settings(figure: FigureKind, settings: list[str]) -> dict[str, Any]:
    options = parse_options(map(split_pair, settings), figure.option_types)
    for flag, names in _FLAGS.items():
        for name in names:
            if name in options:
                raise ComiError(f"Give {name} with {flag}, not with --set.")
    for name in ("con", "ax"):
        if name in options:
            raise ComiError(f"--set takes an option and its value, as in horizon=12, not {name!r}.")
    return options
