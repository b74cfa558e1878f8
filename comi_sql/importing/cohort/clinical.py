"""Clinical tables, merged into one row per patient and one follow-up per endpoint."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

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
from .report import Report
from .samples import Sample, sample_id_column

NO_ROW = "not in the clinical data"
_BLANKS = (NO_ROW, NO_TIME, NO_STATUS)


@dataclass
class Clinical:
    """Cells by column and patient, and outcomes by endpoint and patient."""

    samples: list[Sample]
    cells: dict[str, dict[str, str]] = field(default_factory=dict)
    outcomes: dict[str, dict[str, Outcome]] = field(default_factory=dict)

    @property
    def patients(self) -> list[str]:
        return sorted({sample.patient for sample in self.samples})

    def add_table(self, table: Table, options: Options, report: Report) -> None:
        """Merge a table in. Its values replace earlier ones; its blanks do not."""
        id_column, rows = _rows_by_patient(table, self.samples, options)
        if absent := len(self.patients) - len(rows):
            report.notes.append(f"{table.name} lacks {absent:,} of the patients.")
        changed, follow_ups = 0, self.add_outcomes(table, rows, options, report)

        used = sorted({row for own in rows.values() for row in own})
        columns, unclear = {}, []
        for given, name in zip(table.columns, _short_names(table), strict=True):
            if given != id_column and key(name) not in ("patient", *ids.SAMPLE_KEYS):
                cells = typed([table.columns[given][row] for row in used], table.separator)
                texts = dict(zip(used, as_text(cells), strict=True))
                columns[name] = {p: _one_value([texts[r] for r in own]) for p, own in rows.items()}
                if any(texts[r] for p, own in rows.items() if not columns[name][p] for r in own):
                    unclear.append(name)
        for name, by_patient in (columns | plain_columns(columns, report)).items():
            name = next((known for known in self.cells if known.lower() == name.lower()), name)
            changed += _update(self.cells.setdefault(name, {}), by_patient)
        if unclear:
            report.notes.append(
                f"Where a patient's rows in {table.name} give different numbers, the value is "
                f"NULL: {listed(unclear, 5)}."
            )
        if changed or follow_ups:
            report.notes.append(
                f"{table.name} replaced earlier values ({changed:,}) "
                f"and follow-ups ({follow_ups:,})."
            )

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
        """Once all tables are in, keep each column of numbers one, whatever stray words it has."""
        patients = self.patients
        columns = {name: [own.get(p, "") for p in patients] for name, own in self.cells.items()}
        for name, cells in settled(columns, report).items():
            self.cells[name] = dict(zip(patients, cells, strict=True))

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
    if sample_column:
        cells = table.columns[sample_column]
        tumors = set(ids.match((s.id for s in samples if s.is_followed), cells).values())
        preferred.append([cell in tumors for cell in cells])
    if primary := table.find("diagnoses_diagnosis_is_primary_disease"):
        preferred.append([cell.lower() == "true" for cell in table.columns[primary]])
    for flags in preferred:
        for own in rows.values():
            own[:] = [row for row in own if flags[row]] or own
    return column, dict(rows)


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


def _short_names(table: Table) -> list[str]:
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
