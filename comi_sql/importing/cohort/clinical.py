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
from .columns import as_text, settled, typed
from .endpoints import check_whole_pairs
from .follow_up import NO_STATUS, NO_TIME, Outcome, read_outcomes
from .options import Options
from .plain_names import plain_columns
from .renaming import new_names
from .report import Report
from .samples import Sample, sample_id_column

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
    """Cells by column and patient, and outcomes by endpoint and patient.

    A patient has the values of their tumor. `sample_cells` has, by column and sample, the columns
    that a table gave for each sample.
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
        follow_ups = self.add_outcomes(table, rows, options, report)

        sample_rows = _rows_by_sample(table, id_column, self.samples, options)
        texts = _texts(table, id_column, {*chain(*rows.values(), *sample_rows.values())})
        texts = _renamed(texts, options)
        by_patient = {name: _one_each(cells, rows) for name, cells in texts.items()}
        unclear = [
            name
            for name, cells in by_patient.items()
            if any(texts[name][row] for p in rows if not cells[p] for row in rows[p])
        ]
        by_patient |= _renamed(plain_columns(by_patient, report), options)
        changed = 0
        for name, cells in by_patient.items():
            by_sample = (
                _one_each(texts[name], sample_rows) if sample_rows and name in texts else None
            )
            changed += self._merge(name, cells, by_sample)
        if unclear:
            report.notes.append(
                f"Where a patient's rows in {table.name} give different numbers, the patient's "
                f"value is NULL: {listed(unclear, 5)}."
            )
        if changed or follow_ups:
            report.notes.append(
                f"{table.name} replaced earlier values ({changed:,}) "
                f"and follow-ups ({follow_ups:,})."
            )

    def _merge(
        self, name: str, by_patient: dict[str, str], by_sample: dict[str, str] | None
    ) -> int:
        """Merge one column in, and count the patients whose value it replaced."""
        name = next((known for known in self.cells if known.lower() == name.lower()), name)
        earlier = self.cells.setdefault(name, {})
        if by_sample is not None and name not in self.sample_cells:
            self.sample_cells[name] = self._of_samples(earlier)
        if name in self.sample_cells:
            if by_sample is None or (
                _OF_PATIENT.search(key(name)) and not _OF_SAMPLE.search(key(name))
            ):
                _update(self.sample_cells[name], self._of_samples(by_patient))
            _update(self.sample_cells[name], by_sample or {})
        return _update(earlier, by_patient)

    def column_by_sample(self, name: str) -> list[str]:
        """Each sample's cell of a column in any letter case, or blanks if there is none."""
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

    def settle(self, report: Report) -> None:
        """Once all tables are in, keep each column of numbers one, whatever stray words it has.
        A column in which every sample has its patient's value need not be kept by sample."""
        by_sample = {
            name: cells
            for name, cells in self.sample_cells.items()
            if cells != self._of_samples(self.cells.get(name, {}))
        }
        self.cells = _settled(self.cells, self.patients, report)
        self.sample_cells = _settled(by_sample, [s.id for s in self.samples], Report(report.cohort))

    def frame(self) -> pl.DataFrame:
        patients = self.patients
        names = distinct_names(self.cells, taken=("cohort", "patient"))
        columns = {
            name: typed([cells.get(patient, "") for patient in patients])
            for name, cells in zip(names, self.cells.values(), strict=True)
        }
        return pl.DataFrame({"patient": patients, **columns})


def _rows_by_patient(
    table: Table, samples: list[Sample], options: Options
) -> tuple[str, dict[str, list[int]]]:
    """The id column, and each patient's rows: those of the analysed tumor, where rows differ so."""
    names = [sample.id for sample in samples]
    sample_column = sample_id_column(table, names, options)
    likely = [*table.matching(ids.PATIENT_KEYS), *filter(None, [sample_column])]
    if options.patient_column and (named := table.named(options.patient_column)):
        likely = [named]
    owners = {
        name: _owners(table, name, samples, name == sample_column if likely else None)
        for name in likely or [*table.columns][:1]
    }
    column = max(owners, key=lambda name: len(set(owners[name].values())))
    if not owners[column]:
        raise ComiError(
            f"No patient is in both the expression and {table.name}: one has "
            f"{samples[0].patient!r}, the other {table.columns[column][0]!r} in column "
            f"{column!r}. Name the id column with --patient-column, or link samples to patients "
            "with --samples."
        )
    rows = defaultdict(list)
    for row, cell in enumerate(table.columns[column]):
        if cell in owners[column]:
            rows[owners[column][cell]].append(row)

    preferred = []
    if by_sample := _sample_column(table, column, samples, options):
        cells = table.columns[by_sample]
        tumors = set(ids.match((s.id for s in samples if s.is_followed), cells).values())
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
    """The column of sample ids: by its name, or the id column if it has samples, not patients."""
    if named := sample_id_column(table, [sample.id for sample in samples], options):
        return named
    unlike_patients = (sample.id for sample in samples if sample.id != sample.patient)
    return id_column if ids.match(unlike_patients, table.columns[id_column]) else None


def _rows_by_sample(
    table: Table, id_column: str, samples: list[Sample], options: Options
) -> dict[str, list[int]]:
    """Each sample's rows. There are none if the table's rows are patients, not samples."""
    if (column := _sample_column(table, id_column, samples, options)) is None:
        return {}
    names, cells = [sample.id for sample in samples], table.columns[column]
    matched = ids.match(names, cells)
    rows = defaultdict(list)
    for row, cell in enumerate(cells):
        rows[cell].append(row)
    # Another vial of a tissue will do, unless it is a sample of the cohort itself.
    unmatched = ((name, None) for name in names if name not in matched)
    others = ids.of_samples(unmatched, rows.keys() - matched.values())
    matched |= {name: found[0] for name, found in others.items()}
    return {name: rows[cell] for name, cell in matched.items()}


def _texts(table: Table, id_column: str, used: set[int]) -> dict[str, dict[int, str]]:
    """By column and row, the cells of these rows, with each number in one spelling."""
    rows, texts = sorted(used), {}
    for given, name in zip(table.columns, short_names(table), strict=True):
        if given != id_column and key(name) not in ("patient", *ids.SAMPLE_KEYS):
            cells = typed([table.columns[given][row] for row in rows], table.separator)
            texts[name] = dict(zip(rows, as_text(cells), strict=True))
    return texts


def _renamed(columns: dict[str, Cells], options: Options) -> dict[str, Cells]:
    return {new: columns[old] for old, new in new_names(columns, options.rename).items()}


def _one_each(cells: dict[int, str], rows: dict[str, list[int]]) -> dict[str, str]:
    return {name: _one_value([cells[row] for row in rows[name]]) for name in rows}


def _settled(
    columns: dict[str, dict[str, str]], names: list[str], report: Report
) -> dict[str, dict[str, str]]:
    filled = {column: [cells.get(name, "") for name in names] for column, cells in columns.items()}
    return {
        column: dict(zip(names, cells, strict=True))
        for column, cells in settled(filled, report).items()
    }


def _owners(
    table: Table, column: str, samples: list[Sample], is_samples: bool | None
) -> dict[str, str]:
    """The patient of each cell. The column's name says whether cells are samples or patients."""
    cells, by_sample = table.columns[column], {sample.id: sample.patient for sample in samples}
    patients = ids.match(by_sample.values(), map(ids.patient_of, cells))
    by_spelling = {cell: patient for patient, cell in patients.items()}
    direct = {c: by_spelling[p] for c in set(cells) if (p := ids.patient_of(c)) in by_spelling}
    through = {cell: by_sample[name] for name, cell in ids.match(by_sample, cells).items()}
    if all(direct.get(cell, patient) == patient for cell, patient in through.items()):
        return direct | through if is_samples or not direct else direct
    if is_samples is None:
        raise ComiError(
            f"{table.name}: column {column!r} could hold samples or patients. Say which, with "
            "--sample-column or --patient-column."
        )
    return through if is_samples else direct


def short_names(table: Table) -> list[str]:
    """The GDC writes demographic.gender or gender.demographic; `gender` does where it is unique."""
    groups = "cases|demographic|diagnoses|treatments|project|exposures|samples"
    short = [re.sub(rf"^({groups})\.|\.({groups})$", "", name) for name in table.columns]
    counts = Counter(name.lower() for name in short)
    return [s if counts[s.lower()] == 1 else n for s, n in zip(short, table.columns, strict=True)]


def _one_value(texts: list[str]) -> str:
    """Of a patient's rows: the value they share, else all their words, or no number at all."""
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
