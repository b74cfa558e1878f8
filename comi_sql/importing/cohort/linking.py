"""Which of a further assay's ids is which of the cohort's samples."""

from collections import defaultdict
from collections.abc import Iterator

import polars as pl

from ...errors import ComiError, listed
from .. import ids
from ..readers.numbers import is_missing
from ..readers.table import Table
from .options import Options
from .records import stored_samples
from .report import Report
from .samples import Sample
from .states import read_states
from .store import Store


def matched(
    store: Store, offered: list[str], name: str, links: list[Table], report: Report
) -> dict[str, list[str]]:
    """The file's ids for each of the cohort's samples that it has.

    DNA and proteins often have other ids than RNA. They are then found through one of the `links`,
    or through a column of the cohort's own tables.
    """
    samples = stored_samples(store)
    if links:
        (table,) = links
        found = _best(samples, offered, _pairs_of(table, offered), table.name, report)
        advice = f"No two columns of {table.name} link them."
    else:
        found = ids.of_samples(_owners(samples), offered)
        found = found or _best(samples, offered, _stored_pairs(store), "the cohort", report)
        advice = "Give --samples a table that has both ids."
    if not found:
        raise ComiError(
            f"No sample is in both the cohort and {name}: one has "
            f"{listed([s.id for s in samples], 2)}, the other {listed(offered, 2)}. {advice}"
        )
    return found


def _owners(samples: list[Sample]) -> list[tuple[str, str | None]]:
    """Each sample, with its patient if a patient's id stands for it."""
    return [
        (s.id, s.patient if s.original_state == "tumor" or s.is_followed else None) for s in samples
    ]


# A column's name, and its cells each with the sample or patient that they belong to.
_Pairs = tuple[str, list[tuple[str, str]]]


def _pairs_of(table: Table, offered: list[str]) -> Iterator[_Pairs]:
    """Every column that has the file's ids, beside every other column."""
    states = read_states(table, Options(), Report(""), guess=True) or ["tumor"] * len(table)
    for name, cells in table.columns.items():
        if ids.match(offered, cells):
            for other in (each for each in table.columns if each != name):
                # A patient's id stands for their tumor, so a normal's row must not go by it.
                is_patients = other in table.matching(ids.PATIENT_KEYS)
                rows = zip(cells, table.columns[other], states, strict=True)
                yield name, [(a, b) for a, b, state in rows if state == "tumor" or not is_patients]


def _stored_pairs(store: Store) -> Iterator[_Pairs]:
    """The columns of text in which no two samples, or no two patients, are alike."""
    for table, owner in (("samples", "sample"), ("patients", "patient")):
        frame = store.read(table)
        for name in frame.select(pl.col(pl.String)).drop("sample", "patient", strict=False).columns:
            pairs = frame.select(name, owner).drop_nulls()
            if len(pairs) > 1 and pairs[name].is_unique().all():
                yield name, [(cell, whose) for cell, whose in pairs.iter_rows()]


def _best(
    samples: list[Sample], offered: list[str], choices: Iterator[_Pairs], where: str, report: Report
) -> dict[str, list[str]]:
    """The match of the pair of columns that finds the most samples."""
    best, column = dict[str, list[str]](), ""
    for name, pairs in choices:
        whose = {cell: owner for cell, owner in pairs if not is_missing(owner)}
        linked = {each: whose[cell] for each, cell in ids.match(offered, whose).items()}
        by_owner = defaultdict(list)
        for each, owner in sorted(linked.items()):
            by_owner[owner].append(each)
        found = {
            sample: [each for owner in owners for each in by_owner[owner]]
            for sample, owners in ids.of_samples(_owners(samples), linked.values()).items()
        }
        if len(found) > len(best):
            best, column = found, name
    if several := [sample for sample in best if len(best[sample]) > 1]:
        raise ComiError(
            f"By column {column!r} of {where}, {listed(best[several[0]], 3)} are all sample "
            f"{several[0]!r}. Keep the row of one."
        )
    if best:
        report.notes.append(f"The samples were matched by column {column!r} of {where}.")
    return best
