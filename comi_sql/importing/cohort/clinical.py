"""Clinical tables, merged into one row per patient and one follow-up per endpoint."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import chain
from typing import TypeVar

import polars as pl

from ...errors import ComiError, listed
from .. import ids
from ..readers.numbers import is_number
from ..readers.table import Table, distinct_names, key
from .column_types import as_text, cleaned_columns, typed_column
from .endpoints import check_whole_pairs
from .follow_up import NO_STATUS, NO_TIME, Outcome, read_outcomes
from .options import Options
from .renaming import new_names
from .report import Report
from .samples import Sample, sample_id_column
from .standard_columns import standard_columns

Cells = TypeVar("Cells")

NO_ROW = "not in the clinical data"
_BLANKS = (NO_ROW, NO_TIME, NO_STATUS)
# What is true of a patient, and so also of their samples that a table does not list.
_OF_PATIENT = re.compile(
    r"(^|_)(age|sex|gender|race|ethnicity|ancestry|bmi|smok\w*|tobacco|alcohol|menopaus\w*|stage"
    r"|birth|death|vital|survival|follow_?up|os|dss|dfs|dfi|pfs|pfi|rfs|efs)(_|$)"
)
_OF_SAMPLE = re.compile("sample|specimen|block|slide|tissue|storage")


@dataclass
class Clinical:
    """A cohort's clinical data while it is being merged, all as text.

    `cells` is by column and patient, and a patient has the values of their tumor. `outcomes` is by
    endpoint and patient. `sample_cells` is by column and sample, for the columns that came from a
    table with a row for each sample.
    """

    samples: list[Sample]
    cells: dict[str, dict[str, str]] = field(default_factory=dict)
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)
    sample_cells: dict[str, dict[str, str]] = field(default_factory=dict)

    @property
    def patients(self) -> list[str]:
        return sorted({sample.patient for sample in self.samples})

    def add_table(self, table: Table, options: Options, report: Report) -> None:
        """Merge a table in. Its values replace earlier ones; its blanks do not."""
        id_column, rows = _rows_by_patient(table, self.samples, options)
        if absent := len(self.patients) - len(rows):
            report.notes.append(f"{table.name} lacks {absent:,} of the patients.")
        changed_follow_ups = self.add_outcomes(table, rows, options, report)

        sample_rows = _rows_by_sample(table, id_column, self.samples, options)
        texts = _texts(table, id_column, {*chain(*rows.values(), *sample_rows.values())})
        texts = _renamed(texts, options)
        by_patient = {name: _merge_rows(cells, rows) for name, cells in texts.items()}
        conflicting = [
            name
            for name, cells in by_patient.items()
            if any(texts[name][row] for p in rows if not cells[p] for row in rows[p])
        ]
        by_patient |= _renamed(standard_columns(by_patient, report), options)
        changed = 0
        for name, cells in by_patient.items():
            by_sample = None
            if sample_rows and name in texts:
                by_sample = _merge_rows(texts[name], sample_rows)
            changed += self._merge(name, cells, by_sample)
        if conflicting:
            report.notes.append(
                f"Where a patient's rows in {table.name} give different numbers, the patient's "
                f"value is NULL: {listed(conflicting, 5)}."
            )
        if changed or changed_follow_ups:
            report.notes.append(
                f"{table.name} replaced earlier values ({changed:,}) "
                f"and follow-ups ({changed_follow_ups:,})."
            )

    def _merge(
        self, name: str, by_patient: dict[str, str], by_sample: dict[str, str] | None
    ) -> int:
        """Merge one column in, and count the patients whose value it replaced."""
        name = next((known for known in self.cells if known.lower() == name.lower()), name)
        merged = self.cells.setdefault(name, {})
        if by_sample is not None and name not in self.sample_cells:
            self.sample_cells[name] = self._of_samples(merged)
        if name in self.sample_cells:
            is_about_patient = _OF_PATIENT.search(key(name)) and not _OF_SAMPLE.search(key(name))
            if by_sample is None or is_about_patient:
                _update(self.sample_cells[name], self._of_samples(by_patient))
            _update(self.sample_cells[name], by_sample or {})
        return _update(merged, by_patient)

    def column_by_sample(self, name: str) -> list[str]:
        """Each sample's cell of a column, named in any letter case, or blanks if there is none."""
        name = next((known for known in self.cells if known.lower() == name.lower()), name)
        cells = self.sample_cells.get(name) or self._of_samples(self.cells.get(name, {}))
        return [cells.get(sample.id, "") for sample in self.samples]

    def _of_samples(self, by_patient: dict[str, str]) -> dict[str, str]:
        return {sample.id: by_patient.get(sample.patient, "") for sample in self.samples}

    def add_outcomes(
        self, table: Table, rows: dict[str, list[int]], options: Options, report: Report
    ) -> int:
        """Merge a table's survival columns in, and count the follow-ups that changed."""
        changed = 0
        check_whole_pairs(table, self.outcomes, options)
        for endpoint, outcomes in read_outcomes(table, rows, options, report).items():
            known = self.outcomes.setdefault(endpoint, {})
            for patient, new in outcomes.items():
                old = known.get(patient, NO_ROW)
                if old in _BLANKS or new not in _BLANKS:
                    changed += old not in _BLANKS and old != new
                    known[patient] = new
        return changed

    def clean(self, report: Report) -> None:
        """Clean the columns with `cleaned_columns`, once all tables have been merged.

        A column in which every sample has its patient's value is no longer kept by sample.
        """
        by_sample = {
            name: cells
            for name, cells in self.sample_cells.items()
            if cells != self._of_samples(self.cells.get(name, {}))
        }
        self.cells = _cleaned(self.cells, self.patients, report)
        self.sample_cells = _cleaned(by_sample, [s.id for s in self.samples], Report(report.cohort))

    def frame(self) -> pl.DataFrame:
        """The stored table `patients`: a row for each patient, with typed columns."""
        patients = self.patients
        names = distinct_names(self.cells, taken=("cohort", "patient"))
        columns = {
            name: typed_column([cells.get(patient, "") for patient in patients])
            for name, cells in zip(names, self.cells.values(), strict=True)
        }
        return pl.DataFrame({"patient": patients, **columns})


def _rows_by_patient(
    table: Table, samples: list[Sample], options: Options
) -> tuple[str, dict[str, list[int]]]:
    """Find a table's id column, and each patient's rows.

    Where a patient has rows for several samples or diagnoses, those of the analysed tumor are
    taken.
    """
    names = [sample.id for sample in samples]
    sample_column = sample_id_column(table, names, options)
    id_columns = [*table.matching(ids.PATIENT_KEYS), *filter(None, [sample_column])]
    if options.patient_column and (named := table.named(options.patient_column)):
        id_columns = [named]
    patient_of_cell = {
        name: _patients_of_cells(
            table, name, samples, name == sample_column if id_columns else None
        )
        for name in id_columns or [*table.columns][:1]
    }
    column = max(patient_of_cell, key=lambda name: len(set(patient_of_cell[name].values())))
    if not patient_of_cell[column]:
        raise ComiError(
            f"No patient is in both the expression and {table.name}: one has "
            f"{samples[0].patient!r}, the other {table.columns[column][0]!r} in column "
            f"{column!r}. Name the id column with --patient-column, or link samples to patients "
            "with --samples."
        )
    rows = defaultdict(list)
    for row, cell in enumerate(table.columns[column]):
        if cell in patient_of_cell[column]:
            rows[patient_of_cell[column][cell]].append(row)

    preferred = []
    if by_sample := _sample_column(table, column, samples, options):
        cells = table.columns[by_sample]
        tumors = set(ids.match((s.id for s in samples if s.stands_for_patient), cells).values())
        preferred.append([cell in tumors for cell in cells])
    if primary := table.find("diagnoses_diagnosis_is_primary_disease"):
        preferred.append([cell.lower() == "true" for cell in table.columns[primary]])
    for flags in preferred:
        for candidates in rows.values():
            candidates[:] = [row for row in candidates if flags[row]] or candidates
    return column, dict(rows)


def _sample_column(
    table: Table, id_column: str, samples: list[Sample], options: Options
) -> str | None:
    """The column of sample ids: one that is named so, or the id column if it holds samples."""
    if named := sample_id_column(table, [sample.id for sample in samples], options):
        return named
    unlike_patients = (sample.id for sample in samples if sample.id != sample.patient)
    return id_column if ids.match(unlike_patients, table.columns[id_column]) else None


def _rows_by_sample(
    table: Table, id_column: str, samples: list[Sample], options: Options
) -> dict[str, list[int]]:
    """Each sample's rows of a table. It is empty if the rows are patients, not samples."""
    if (column := _sample_column(table, id_column, samples, options)) is None:
        return {}
    names = [sample.id for sample in samples]
    cells = table.columns[column]
    matched = ids.match(names, cells)
    rows = defaultdict(list)
    for row, cell in enumerate(cells):
        rows[cell].append(row)
    # Another vial of a tissue will do, unless it is a sample of the cohort itself.
    unmatched = ((name, None) for name in names if name not in matched)
    others = ids.of_samples(unmatched, rows.keys() - matched.values())
    matched |= {name: other_ids[0] for name, other_ids in others.items()}
    return {name: rows[cell] for name, cell in matched.items()}


def _texts(table: Table, id_column: str, used: set[int]) -> dict[str, dict[int, str]]:
    """The cells of the `used` rows by column and row, with each number in one spelling."""
    rows = sorted(used)
    texts = {}
    for given, name in zip(table.columns, short_names(table), strict=True):
        if given != id_column and key(name) not in ("patient", *ids.SAMPLE_KEYS):
            cells = typed_column([table.columns[given][row] for row in rows], table.separator)
            texts[name] = dict(zip(rows, as_text(cells), strict=True))
    return texts


def _renamed(columns: dict[str, Cells], options: Options) -> dict[str, Cells]:
    return {new: columns[old] for old, new in new_names(columns, options.rename).items()}


def _merge_rows(cells: dict[int, str], rows: dict[str, list[int]]) -> dict[str, str]:
    """Reduce a column to one cell for each patient or sample, given the rows of each."""
    return {name: _merge_cells([cells[row] for row in rows[name]]) for name in rows}


def _cleaned(
    columns: dict[str, dict[str, str]], names: list[str], report: Report
) -> dict[str, dict[str, str]]:
    filled = {column: [cells.get(name, "") for name in names] for column, cells in columns.items()}
    return {
        column: dict(zip(names, cells, strict=True))
        for column, cells in cleaned_columns(filled, report).items()
    }


def _patients_of_cells(
    table: Table, column: str, samples: list[Sample], is_samples: bool | None
) -> dict[str, str]:
    """Map the cells of an id column to the patients that they stand for.

    `is_samples` says whether the cells are sample ids, and is None if the column's name does not
    tell.
    """
    cells = table.columns[column]
    by_sample = {sample.id: sample.patient for sample in samples}
    patients = ids.match(by_sample.values(), map(ids.patient_of, cells))
    by_spelling = {cell: patient for patient, cell in patients.items()}
    direct = {c: by_spelling[p] for c in set(cells) if (p := ids.patient_of(c)) in by_spelling}
    via_sample = {cell: by_sample[name] for name, cell in ids.match(by_sample, cells).items()}
    if all(direct.get(cell, patient) == patient for cell, patient in via_sample.items()):
        return direct | via_sample if is_samples or not direct else direct
    if is_samples is None:
        raise ComiError(
            f"{table.name}: column {column!r} could hold samples or patients. Say which, with "
            "--sample-column or --patient-column."
        )
    return via_sample if is_samples else direct


def short_names(table: Table) -> list[str]:
    """The columns' names without the GDC's groups (`demographic.gender`), where still unique."""
    groups = "cases|demographic|diagnoses|treatments|project|exposures|samples"
    short = [re.sub(rf"^({groups})\.|\.({groups})$", "", name) for name in table.columns]
    counts = Counter(name.lower() for name in short)
    return [s if counts[s.lower()] == 1 else n for s, n in zip(short, table.columns, strict=True)]


def _merge_cells(texts: list[str]) -> str:
    """Merge a patient's cells: different words are joined, and different numbers give a blank."""
    if len(texts) == 1:
        return texts[0]
    distinct = sorted(set(texts) - {""})
    return "" if len(distinct) > 1 and all(map(is_number, distinct)) else "; ".join(distinct)


def _update(known: dict[str, str], new: dict[str, str]) -> int:
    """Take the new values that are not blank, and count those that replaced another."""
    new = {patient: cell for patient, cell in new.items() if cell}
    changed = sum(known.get(p, cell).lower() not in ("", cell.lower()) for p, cell in new.items())
    known.update(new)
    return changed
