"""Which columns of the matrix are analysed, and the patient and state of each."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, replace

import numpy as np

from .. import ids
from ..errors import ComiError, listed
from ..readers.matrix import Expression
from ..readers.numbers import is_missing
from ..readers.table import Table
from .options import Options, several
from .report import Report
from .states import EXCLUDE, STATES, TUMOR_STATES, given_states, read_states


@dataclass(frozen=True)
class Sample:
    """`column` is its place in the matrix, and `row` in the sample table."""

    id: str
    patient: str
    state: str
    original_state: str
    column: int
    row: int | None = None


def sample_id_column(table: Table, samples: list[str], options: Options) -> str | None:
    """The column of sample ids: the one named, else the likely one that matches the most."""
    if options.sample_column and (named := table.named(options.sample_column)):
        return named
    likely = table.matching(ids.SAMPLE_KEYS)
    return max(likely, key=lambda name: len(ids.match(samples, table.columns[name])), default=None)


def patient_id_column(table: Table, options: Options) -> str | None:
    if options.patient_column and (named := table.named(options.patient_column)):
        return named
    return table.find(*ids.PATIENT_KEYS)


def choose_samples(
    expression: Expression, table: Table | None, is_roll: bool, options: Options, report: Report
) -> tuple[list[Sample], Table | None]:
    """The samples to store, sorted by id, and the table's rows for them less its id columns.

    `is_roll` says that the table was given as the list of samples, so that others are left out.
    """
    names = expression.samples
    rows: dict[str, int] = {}
    patients = states = None
    all_columns = table.columns if table else None
    if table is not None:
        table, rows, id_column = _rows_for(names, table, options)
        has_barcodes = all((code := ids.barcode(name)) and code.type for name in names)
        states = read_states(table, options, report, guess=not has_barcodes)
        patient_column = patient_id_column(table, options)
        patients = table.columns[patient_column] if patient_column else None
        used = (id_column, patient_column, table.find("state"))
        table = replace(table, columns={k: v for k, v in table.columns.items() if k not in used})

    nothing_gives_states = states is None and not any(
        code.type for code in map(ids.barcode, names) if code
    )
    if nothing_gives_states:
        report.notes.append(
            f"Nothing gives the samples' states, so all count as tumor: {listed(names, 6)}."
        )

    given = given_states(options)
    cells = {cell.casefold() for cells in (all_columns or {}).values() for cell in cells}
    if idle := sorted(given.keys() - cells - set(STATES)):
        raise ComiError(f"--state maps {listed(idle)}, which the sample table does not have.")

    known, empty = set(names), _empty_columns(expression)
    samples = []
    for column, name in enumerate(names):
        code, first = ids.barcode(name), _first_copy(name, known, rows)
        row = rows.get(first)
        state = (code.state if code else None) or ("tumor" if nothing_gives_states else "")
        state = states[row] if states and row is not None else given.get(state, state)
        patient = patients[row] if patients and row is not None else ""
        patient = ids.patient_of(first if code or is_missing(patient) else patient)
        if is_roll and row is None and not code:
            report.exclude("sample", name, "not in the sample table")
        elif state == EXCLUDE:
            report.exclude("sample", name, "left out by --state")
        elif not state:
            report.exclude("sample", name, "no tumor or normal state")
        elif empty[column]:
            report.exclude("sample", name, "no values")
        else:
            samples.append(Sample(name, patient, state, state, column, row))

    if not samples:
        raise ComiError(f"No sample of {expression.name} is left: {report.exclusions[-1].reason}.")
    return _widen(_one_each(samples, expression, report), options, report), table


def _rows_for(
    names: list[str], table: Table, options: Options
) -> tuple[Table, dict[str, int], str]:
    """The table cut to the matrix's samples, each sample's row in it, and its id column."""
    column = sample_id_column(table, names, options)
    if column is None:
        counts = {name: len(ids.match(names, cells)) for name, cells in table.columns.items()}
        column, *ties = (name for name in counts if counts[name] == max(counts.values()))
        if counts[column] and (
            ties := [t for t in ties if table.columns[t] != table.columns[column]]
        ):
            raise ComiError(
                f"{table.name}: the sample ids could be in {listed([column, *ties])}. "
                "Say which with --sample-column."
            )
    cells = table.columns[column]
    matched = ids.match(names, cells)
    if not matched:
        raise ComiError(
            f"No sample id is in both files: the expression has {names[0]!r}, and {table.name} "
            f"has {cells[0]!r} in column {column!r}. Name the id column with --sample-column."
        )
    wanted, first = set(matched.values()), dict[str, int]()
    for row, cell in enumerate(cells):
        earlier = first.setdefault(cell, row) if cell in wanted else row
        if differing := [k for k, v in table.columns.items() if v[row] != v[earlier]]:
            raise ComiError(
                f"{table.place(row, differing[0])}: sample {cell!r} is also on line "
                f"{table.lines[earlier]}, with another value. Keep one of the rows."
            )
    place = {cell: i for i, cell in enumerate(first)}
    return table.take(list(first.values())), {k: place[v] for k, v in matched.items()}, column


def _first_copy(name: str, names: set[str], rows: dict[str, int]) -> str:
    """R and pandas write a repeated header as `name.1`."""
    first = re.sub(r"\.\d{1,2}$", "", name)
    return first if first in names and name not in rows else name


def _empty_columns(expression: Expression) -> np.typing.NDArray[np.bool_]:
    matrix = expression.matrix
    empty = np.ones(matrix.width, bool)
    for block in matrix.blocks(range(matrix.height)):
        empty &= np.isnan(block).all(axis=0)
        if not empty.any():
            break
    return empty


def _one_each(samples: list[Sample], expression: Expression, report: Report) -> list[Sample]:
    """Of one patient's samples in one state, keep the id that sorts first."""
    repeats = Counter(ids.canonical(sample.id) for sample in samples)
    matrix = expression.matrix

    def order(sample: Sample) -> tuple[str, float, bytes]:
        name = ids.canonical(sample.id)
        if repeats[name] == 1:
            return name, 0, b""
        # The same id twice: the higher total wins, so that column order decides nothing.
        values = matrix.read(range(matrix.height), sample.column, sample.column + 1)
        return name, -float(np.nansum(values, dtype=np.float64)), values.tobytes()

    kept: dict[tuple[str, str], Sample] = {}
    for sample in sorted(samples, key=order):
        if kept.setdefault((sample.patient, sample.state), sample) is not sample:
            report.exclude("sample", sample.id, "the patient has another sample of this state")
    return list(kept.values())


def _widen(samples: list[Sample], options: Options, report: Report) -> list[Sample]:
    """Let a sample of one of `--tumor-states` stand in where a patient has no primary tumor."""
    asked = {
        part.strip().lower() for text in several(options.tumor_states) for part in text.split(",")
    }
    if wrong := sorted(asked - {*TUMOR_STATES, "primary"}):
        raise ComiError(f"--tumor-states takes {listed(TUMOR_STATES)}, not {listed(wrong)}.")
    by_patient: dict[str, dict[str, Sample]] = defaultdict(dict)
    for sample in samples:
        by_patient[sample.patient][sample.state] = sample
    lacking = [own for own in by_patient.values() if "tumor" not in own]
    stand_ins = {
        next((own[state] for state in TUMOR_STATES if state in own and state in asked), None)
        for own in lacking
    } - {None}
    unused = sum(bool(own.keys() & TUMOR_STATES) for own in lacking) - len(stand_ins)
    if stand_ins:
        report.notes.append(f"By --tumor-states, {len(stand_ins):,} more samples count as tumor.")
    if unused:
        report.notes.append(
            f"Patients with only a recurrent or metastatic sample ({unused:,}) are not in the "
            "analyses of tumors. --tumor-states takes them in."
        )
    return [replace(s, state="tumor") if s in stand_ins else s for s in samples]


def count_states(samples: list[Sample]) -> dict[str, int]:
    counts = Counter(sample.state for sample in samples)
    return {state: counts[state] for state in STATES if counts[state]}
