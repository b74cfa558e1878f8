"""Matching the ids in another assay's file to the cohort's samples."""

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


def match_samples(
    store: Store, offered: list[str], name: str, links: list[Table], report: Report
) -> dict[str, list[str]]:
    """Map each of the cohort's samples that a file has to its ids there.

    DNA and proteins often have other ids than RNA. They are then matched through one of the
    `links`, or through a column of the cohort's stored tables.
    """
    samples = stored_samples(store)
    if links:
        (table,) = links
        file_ids = _best_match(samples, offered, _pairs_of(table, offered), table.name, report)
        advice = f"No two columns of {table.name} link them."
    else:
        file_ids = ids.of_samples(_with_patients(samples), offered)
        file_ids = file_ids or _best_match(
            samples, offered, _stored_pairs(store), "the cohort", report
        )
        advice = "Give --samples a table that has both ids."
    if not file_ids:
        raise ComiError(
            f"No sample is in both the cohort and {name}: one has "
            f"{listed([s.id for s in samples], 2)}, the other {listed(offered, 2)}. {advice}"
        )
    return file_ids


def _with_patients(samples: list[Sample]) -> list[tuple[str, str | None]]:
    """Each sample's id, with its patient if the patient's id may stand for it, else None."""
    return [
        (s.id, s.patient if s.original_state == "tumor" or s.stands_for_patient else None)
        for s in samples
    ]


# A column's name, and its cells each with the sample or patient that they belong to.
_Pairs = tuple[str, list[tuple[str, str]]]


def _pairs_of(table: Table, offered: list[str]) -> Iterator[_Pairs]:
    """Pair each column that has the file's ids with every other column of a linking table."""
    states = read_states(table, Options(), Report(""), guess=True) or ["tumor"] * len(table)
    for name, cells in table.columns.items():
        if ids.match(offered, cells):
            for other in (each for each in table.columns if each != name):
                # A patient's id stands for their tumor, so a normal's row must not go by it.
                is_patients = other in table.matching(ids.PATIENT_KEYS)
                rows = zip(cells, table.columns[other], states, strict=True)
                yield name, [(a, b) for a, b, state in rows if state == "tumor" or not is_patients]


def _stored_pairs(store: Store) -> Iterator[_Pairs]:
    """Pair each stored text column whose values are all different with its samples or patients."""
    for table, owner in (("samples", "sample"), ("patients", "patient")):
        frame = store.read(table)
        for name in frame.select(pl.col(pl.String)).drop("sample", "patient", strict=False).columns:
            pairs = frame.select(name, owner).drop_nulls()
            if len(pairs) > 1 and pairs[name].is_unique().all():
                yield name, [(cell, whose) for cell, whose in pairs.iter_rows()]


def _best_match(
    samples: list[Sample],
    offered: list[str],
    candidates: Iterator[_Pairs],
    where: str,
    report: Report,
) -> dict[str, list[str]]:
    """Try each pair of columns as the link, and return the match that finds the most samples."""
    best = dict[str, list[str]]()
    column = ""
    for name, pairs in candidates:
        owner_of_cell = {cell: owner for cell, owner in pairs if not is_missing(owner)}
        linked = {
            file_id: owner_of_cell[cell]
            for file_id, cell in ids.match(offered, owner_of_cell).items()
        }
        by_owner = defaultdict(list)
        for file_id, owner in sorted(linked.items()):
            by_owner[owner].append(file_id)
        matches = {
            sample: [file_id for owner in owners for file_id in by_owner[owner]]
            for sample, owners in ids.of_samples(_with_patients(samples), linked.values()).items()
        }
        if len(matches) > len(best):
            best = matches
            column = name
    if ambiguous := [sample for sample in best if len(best[sample]) > 1]:
        raise ComiError(
            f"By column {column!r} of {where}, {listed(best[ambiguous[0]], 3)} are all sample "
            f"{ambiguous[0]!r}. Keep the row of one."
        )
    if best:
        report.notes.append(f"The samples were matched by column {column!r} of {where}.")
    return best
