"""`comi-sql plot`: from the words of a command to a figure's file."""

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure

from ... import plots
from ...engine.connection import connect
from ...errors import ComiError, listed
from ...sqltext import without_ending
from ..settings import parsed, split_pair
from .files import file_format
from .query import Connection, fetch

KINDS: dict[str, Callable[..., Figure]] = {
    name.replace("_", "-"): getattr(plots, name)
    for name in plots.__all__
    if name not in ("panels", "save")
}

# The parameters that have flags of their own.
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
    if kind not in KINDS:
        raise ComiError(f"There is no figure {kind!r}. The kinds are: {listed(KINDS, 40)}.")
    file_format(output)
    options = subjects(kind, cohorts, genes, gene_sets) | _settings(settings)
    con = connect(study)
    con.execute("SET enable_progress_bar = false")
    if subset is not None:
        options["subset"] = patients_of(con, subset)
    plots.save(KINDS[kind](con, **options), output, dpi=dpi)


def subjects(
    kind: str, cohorts: list[str], genes: list[str], gene_sets: list[str]
) -> dict[str, Any]:
    """The flags' values under the names that the kind's function has for them."""
    if kind == "odds-cohorts":
        if not cohorts or genes or not len(cohorts) == len(set(cohorts)) == len(gene_sets):
            raise ComiError(f"{kind} takes each --cohort once, with a --gene-set, and no --gene.")
        return {"gene_sets": dict(zip(cohorts, gene_sets, strict=True))}

    if kind == "scatter":
        if len(cohorts) != 1 or len(genes) != 2 or gene_sets:
            raise ComiError(f"{kind} takes one --cohort, and --gene twice: for x, and for y.")
        return {"cohort": cohorts[0], "x": genes[0], "y": genes[1]}

    parameters = inspect.signature(KINDS[kind]).parameters
    required = [n for n, own in parameters.items() if own.default is inspect.Parameter.empty]
    # These go on to the macro, so the function does not name them.
    passed_on = dict.fromkeys(("recurrence", "forest-cohorts"), "cohort_names")
    passed_on |= dict.fromkeys(
        ("heatmap", "cluster-survival", "risk-groups", "lasso-path", "replication"), "genes"
    )
    found: dict[str, Any] = {}
    for flag, values in (("--cohort", cohorts), ("--gene", genes), ("--gene-set", gene_sets)):
        name = next((n for n in _FLAGS[flag] if n in parameters or n == passed_on.get(kind)), None)
        if not values:
            if name in required:
                raise ComiError(f"{kind} needs {flag}.")
        elif name is None:
            raise ComiError(f"{kind} takes no {flag}.")
        elif name.endswith("s") or (kind, name) in (
            ("precision", "cohort"),
            ("forest-model", "gene"),
        ):
            found[name] = values
        elif len(values) > 1:
            raise ComiError(f"{kind} takes one {flag}, not {listed(values)}.")
        else:
            found[name] = values[0]
    return found


def _settings(pairs: list[str]) -> dict[str, Any]:
    options = parsed(map(split_pair, pairs))
    for flag, names in _FLAGS.items():
        if name := next((name for name in names if name in options), None):
            raise ComiError(f"Give {name} with {flag}, not with --set.")
    if name := next((name for name in ("con", "ax") if name in options), None):
        raise ComiError(f"--set takes an option and its value, as in horizon=12, not {name!r}.")
    return options


def patients_of(con: Connection, query: str) -> list[Any]:
    found = fetch(con, f"FROM ({without_ending(query)}\n)")
    if found.width != 1:
        raise ComiError(f"--subset's query must give one column of patients, not {found.width}.")
    return found.to_series().to_list()
