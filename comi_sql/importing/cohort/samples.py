"""Which columns of the matrix are stored, and the patient and state of each."""

import itertools
import re
from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ...errors import ComiError, listed
from ...study.tables import SAMPLE
from .. import ids
from ..readers.matrix import Expression
from ..readers.numbers import Numbers, is_missing
from ..readers.table import Table, key
from .hidden_normals import refuse_hidden_states, refuse_repeats
from .options import Options
from .report import Report
from .states import EXCLUDE, OTHER_NORMAL, REPEAT, STATES, given_states, read_states

_SOLID_NORMAL = "11"
_LIBRARY_KEYS = ("library_size", "lib_size", "libsize", "total_reads", "total_counts")


@dataclass(frozen=True)
class Sample:
    """One sample. `column` is its column of the matrix, and `row` its row of the sample table.

    `state` is what the analyses see, and `original_state` what the data said.
    """

    id: str
    patient: str
    state: str
    original_state: str
    column: int
    row: int | None = None

    @property
    def stands_for_patient(self) -> bool:
        """Whether this sample stands for its patient in survival analyses."""
        return self.state in ("tumor", SAMPLE)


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


def with_columns_of(
    table: Table, other: Table, names: list[str], samples: list[str], options: Options
) -> Table:
    """A sample table with those of another's columns that it lacks, matched sample by sample."""
    cells, other_cells = (
        each.columns[_id_column(samples, each, options)] for each in (table, other)
    )
    other_row_of_cell = {cell: row for row, cell in enumerate(other_cells)}
    row_of = {
        name: other_row_of_cell[cell] for name, cell in ids.match(samples, other_cells).items()
    }
    by_cell = {cell: row_of.get(name) for name, cell in ids.match(samples, cells).items()}
    rows = [by_cell.get(cell) for cell in cells]
    taken = {*map(key, table.columns), *ids.SAMPLE_KEYS}
    if patient_id_column(table, options):
        taken |= set(ids.PATIENT_KEYS)
    added = {
        name: ["" if row is None else other.columns[name][row] for row in rows]
        for name in names
        if key(name) not in taken
    }
    return replace(table, columns=table.columns | added)


def choose_samples(
    expression: Expression,
    table: Table | None,
    is_sample_list: bool,
    clinical: list[Table],
    options: Options,
    report: Report,
) -> tuple[list[Sample], Table | None]:
    """The samples to store, sorted by id, and their rows of the table without its id columns.

    `is_sample_list` says that the user gave the table as the list of samples, so that any sample
    that it lacks is left out.
    """
    names = expression.samples
    rows: dict[str, int] = {}
    patients = states = None
    all_columns = table.columns if table else None
    if table is not None:
        table, rows, id_column = rows_for(names, table, options, report)
        has_barcodes = all((barcode := ids.barcode(name)) and barcode.type for name in names)
        if not options.experiment:
            states = read_states(table, options, report, guess=not has_barcodes)
        patient_column = patient_id_column(table, options)
        patients = table.columns[patient_column] if patient_column else None
        used = [id_column, table.named("patient") if states is None else patient_column]
        if not options.experiment:
            used.append(table.find("state"))
        table = replace(table, columns={k: v for k, v in table.columns.items() if k not in used})

    nothing_gives_states = states is None and not any(
        barcode.type for barcode in map(ids.barcode, names) if barcode
    )
    _check_state_options(options, nothing_gives_states)
    are_states_unknown = nothing_gives_states and not (options.all_tumors or options.experiment)
    if are_states_unknown:
        others = [name for name in names if name not in expression.normals]
        refuse_hidden_states(others, [*filter(None, [table]), *clinical])
    is_of_cancer = expression.normals or any(map(ids.barcode, names))
    if are_states_unknown and is_of_cancer and patients:
        refuse_repeats([patients[row] for row in sorted(set(rows.values()))])
    is_experiment = options.experiment or (are_states_unknown and not is_of_cancer)

    state_of_word = given_states(options)
    cells = {cell.casefold() for cells in (all_columns or {}).values() for cell in cells}
    if unused_words := sorted(state_of_word.keys() - cells - set(STATES)):
        raise ComiError(
            f"--state maps {listed(unused_words)}, which the sample table does not have."
        )

    distinct_names = set(names)
    is_empty = _empty_columns(expression)
    samples = []
    for column, name in enumerate(names):
        barcode = ids.barcode(name)
        original_id = _first_copy(name, distinct_names, rows)
        row = rows.get(original_id)
        # The sample table's state goes before the download's, and that before the barcode's.
        state = (barcode.state if barcode else None) or ("tumor" if nothing_gives_states else "")
        is_listed_normal = name in expression.normals
        if is_listed_normal:
            state = "normal"
        state = states[row] if states and row is not None else state_of_word.get(state, state)
        if (
            state == "normal"
            and barcode
            and barcode.state == "normal"
            and barcode.type != _SOLID_NORMAL
        ):
            state = OTHER_NORMAL
        if is_experiment and not state_of_word:
            state = SAMPLE
        patient = patients[row] if patients and row is not None else ""
        patient = ids.patient_of(original_id if barcode or is_missing(patient) else patient)
        if is_sample_list and row is None and not (barcode or is_listed_normal):
            report.exclude("sample", name, "not in the sample table")
        elif state == EXCLUDE:
            report.exclude("sample", name, "left out by --state")
        elif not state:
            report.exclude("sample", name, "no tumor or normal state")
        elif is_empty[column]:
            report.exclude("sample", name, "no values")
        else:
            samples.append(Sample(name, patient, state, state, column, row))

    if not samples:
        raise ComiError(f"No sample of {expression.name} is left: {report.exclusions[-1].reason}.")
    return _in_order(samples, expression), table


def _check_state_options(options: Options, nothing_gives_states: bool) -> None:
    if options.experiment and (options.all_tumors or options.states or options.state_column):
        raise ComiError("An experiment's samples have no states, so give --experiment alone.")
    if options.all_tumors and not nothing_gives_states:
        raise ComiError("The samples have states already, so leave out --all-tumors.")


def lists_samples(table: Table, samples: list[Sample], options: Options) -> bool:
    """Whether the table has a column of sample ids that matches any of these samples."""
    names = [sample.id for sample in samples]
    column = sample_id_column(table, names, options)
    return column is not None and bool(ids.match(names, table.columns[column]))


def library_sizes(samples: list[Sample], table: Table | None) -> NDArray[np.float64] | None:
    """Each sample's library size, NaN where it is missing, or None if the table has no such
    column."""
    if table is None or (column := table.find(*_LIBRARY_KEYS)) is None:
        return None
    numbers = Numbers(f"{table.name}, column {column!r}", table.separator)
    sizes = numbers.parse_cells(table.columns[column], lambda row: table.location(row, column))
    return np.array([np.nan if sample.row is None else sizes[sample.row] for sample in samples])


def _id_column(names: list[str], table: Table, options: Options) -> str:
    """The column of sample ids, by its name or else by its cells."""
    column = sample_id_column(table, names, options)
    if column is None:
        counts = {name: len(ids.match(names, cells)) for name, cells in table.columns.items()}
        column, *ties = (name for name in counts if counts[name] == max(counts.values()))
        ties = [name for name in ties if table.columns[name] != table.columns[column]]
        if counts[column] and ties:
            raise ComiError(
                f"{table.name}: the sample ids could be in {listed([column, *ties])}. "
                "Say which with --sample-column."
            )
    return column


def rows_for(
    names: list[str], table: Table, options: Options, report: Report
) -> tuple[Table, dict[str, int], str]:
    """Cut a table to one row for each of the named samples.

    Returns that table, each sample's row in it, and its id column.
    """
    column = _id_column(names, table, options)
    cells = table.columns[column]
    matched = ids.match(names, cells)
    if not matched:
        raise ComiError(
            f"No sample id is in both files: the expression has {names[0]!r}, and {table.name} "
            f"has {cells[0]!r} in column {column!r}. Name the id column with --sample-column."
        )
    wanted = set(matched.values())
    first_row = dict[str, int]()
    columns = {name: list(cells) for name, cells in table.columns.items()}
    conflicting = {}
    identity_columns = (
        patient_id_column(table, options),
        table.named(options.state_column or "state"),
    )
    for row, cell in enumerate(cells):
        kept_row = first_row.setdefault(cell, row) if cell in wanted else row
        # A sample may have a row for each lane or file.
        for name in (k for k, v in table.columns.items() if v[row] != v[kept_row]):
            if name in identity_columns:
                raise ComiError(
                    f"{table.location(row, name)}: sample {cell!r} is also on line "
                    f"{table.lines[kept_row]}, with another value. Keep one of the rows."
                )
            columns[name][kept_row] = ""
            conflicting[name] = True
    if conflicting:
        report.notes.append(
            f"Where a sample's rows in {table.name} differ, it is NULL: {listed(conflicting, 5)}."
        )
    row_of_cell = {cell: i for i, cell in enumerate(first_row)}
    table = replace(table, columns=columns).take(list(first_row.values()))
    return table, {k: row_of_cell[v] for k, v in matched.items()}, column


def _first_copy(name: str, names: set[str], rows: dict[str, int]) -> str:
    """The id that a column repeats: R and pandas write a second column `name` as `name.1`."""
    first = re.sub(r"\.\d{1,2}$", "", name)
    return first if first in names and name not in rows else name


def _empty_columns(expression: Expression) -> NDArray[np.bool_]:
    matrix = expression.matrix
    empty = np.ones(matrix.width, bool)
    for block in matrix.blocks(range(matrix.height)):
        empty &= np.isnan(block).all(axis=0)
        if not empty.any():
            break
    return empty


def _in_order(samples: list[Sample], expression: Expression) -> list[Sample]:
    """Sort the samples by id. A second column with the very same id gets a number, as in R."""
    repeats = Counter(ids.canonical(sample.id) for sample in samples)
    matrix = expression.matrix

    def order(sample: Sample) -> tuple[str, float, bytes]:
        name = ids.canonical(sample.id)
        if repeats[name] == 1:
            return name, 0, b""
        # The same id twice: the higher total wins, so that column order decides nothing.
        values = matrix.read(range(matrix.height), sample.column, sample.column + 1)
        return name, -float(np.nansum(values, dtype=np.float64)), values.tobytes()

    ordered = []
    taken = {sample.id for sample in samples}
    seen: set[str] = set()
    for sample in sorted(samples, key=order):
        if sample.id in seen:
            names = (f"{sample.id}.{number}" for number in itertools.count(1))
            sample = replace(sample, id=next(name for name in names if name not in taken))
            taken.add(sample.id)
        seen.add(sample.id)
        ordered.append(sample)
    return ordered


def count_states(samples: list[Sample]) -> dict[str, int]:
    counts = Counter(sample.state for sample in samples)
    return {
        state: counts[state] for state in (*STATES, OTHER_NORMAL, REPEAT, SAMPLE) if counts[state]
    }
