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
from .hints import refuse_hidden_states, refuse_repeats
from .options import Options
from .report import Report
from .states import EXCLUDE, OTHER_NORMAL, REPEAT, STATES, given_states, read_states

_SOLID_NORMAL = "11"
_LIBRARY_KEYS = ("library_size", "lib_size", "libsize", "total_reads", "total_counts")


@dataclass(frozen=True)
class Sample:
    """`column` is its place in the matrix, and `row` in the sample table."""

    id: str
    patient: str
    state: str
    original_state: str
    column: int
    row: int | None = None

    @property
    def is_followed(self) -> bool:
        """Whether its patient's survival is its own."""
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
    cells, theirs = (each.columns[_id_column(samples, each, options)] for each in (table, other))
    places = {cell: row for row, cell in enumerate(theirs)}
    row_of = {name: places[cell] for name, cell in ids.match(samples, theirs).items()}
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
    is_roll: bool,
    clinical: list[Table],
    options: Options,
    report: Report,
) -> tuple[list[Sample], Table | None]:
    """The samples to store, sorted by id, and the table's rows for them less its id columns.

    `is_roll` says that the table was given as the list of samples, so that others are left out.
    """
    names = expression.samples
    rows: dict[str, int] = {}
    patients = states = None
    all_columns = table.columns if table else None
    if table is not None:
        table, rows, id_column = rows_for(names, table, options, report)
        has_barcodes = all((code := ids.barcode(name)) and code.type for name in names)
        if not options.experiment:
            states = read_states(table, options, report, guess=not has_barcodes)
        patient_column = patient_id_column(table, options)
        patients = table.columns[patient_column] if patient_column else None
        used = [id_column, table.named("patient") if states is None else patient_column]
        used += [] if options.experiment else [table.find("state")]
        table = replace(table, columns={k: v for k, v in table.columns.items() if k not in used})

    nothing_gives_states = states is None and not any(
        code.type for code in map(ids.barcode, names) if code
    )
    if options.experiment and (options.all_tumors or options.states or options.state_column):
        raise ComiError("An experiment's samples have no states, so give --experiment alone.")
    if options.all_tumors and not nothing_gives_states:
        raise ComiError("The samples have states already, so leave out --all-tumors.")
    is_unsaid = nothing_gives_states and not (options.all_tumors or options.experiment)
    if is_unsaid:
        others = [name for name in names if name not in expression.normals]
        refuse_hidden_states(others, [*filter(None, [table]), *clinical])
    is_of_cancer = expression.normals or any(map(ids.barcode, names))
    if is_unsaid and is_of_cancer and patients:
        refuse_repeats([patients[row] for row in sorted(set(rows.values()))])
    is_experiment = options.experiment or (is_unsaid and not is_of_cancer)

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
        is_set_apart = name in expression.normals
        state = "normal" if is_set_apart else state
        state = states[row] if states and row is not None else given.get(state, state)
        if state == "normal" and code and code.state == "normal" and code.type != _SOLID_NORMAL:
            state = OTHER_NORMAL
        state = SAMPLE if is_experiment and not given else state
        patient = patients[row] if patients and row is not None else ""
        patient = ids.patient_of(first if code or is_missing(patient) else patient)
        if is_roll and row is None and not (code or is_set_apart):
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
    return _in_order(samples, expression), table


def lists_samples(table: Table, samples: list[Sample], options: Options) -> bool:
    """Whether the table's own column of sample ids has these samples."""
    names = [sample.id for sample in samples]
    column = sample_id_column(table, names, options)
    return column is not None and bool(ids.match(names, table.columns[column]))


def library_sizes(samples: list[Sample], table: Table | None) -> NDArray[np.float64] | None:
    """Each sample's reads in all, or NaN, if the sample table has them."""
    if table is None or (column := table.find(*_LIBRARY_KEYS)) is None:
        return None
    numbers = Numbers(f"{table.name}, column {column!r}", table.separator)
    sizes = numbers.parse_cells(table.columns[column], lambda row: table.place(row, column))
    return np.array([np.nan if sample.row is None else sizes[sample.row] for sample in samples])


def _id_column(names: list[str], table: Table, options: Options) -> str:
    """The column of sample ids, by its name or else by its cells."""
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
    return column


def rows_for(
    names: list[str], table: Table, options: Options, report: Report
) -> tuple[Table, dict[str, int], str]:
    """The table cut to the matrix's samples, each sample's row in it, and its id column."""
    column = _id_column(names, table, options)
    cells = table.columns[column]
    matched = ids.match(names, cells)
    if not matched:
        raise ComiError(
            f"No sample id is in both files: the expression has {names[0]!r}, and {table.name} "
            f"has {cells[0]!r} in column {column!r}. Name the id column with --sample-column."
        )
    wanted, first = set(matched.values()), dict[str, int]()
    columns, unclear = {name: list(cells) for name, cells in table.columns.items()}, {}
    roles = (patient_id_column(table, options), table.named(options.state_column or "state"))
    for row, cell in enumerate(cells):
        earlier = first.setdefault(cell, row) if cell in wanted else row
        # A sample may have a row for each lane or file.
        for name in (k for k, v in table.columns.items() if v[row] != v[earlier]):
            if name in roles:
                raise ComiError(
                    f"{table.place(row, name)}: sample {cell!r} is also on line "
                    f"{table.lines[earlier]}, with another value. Keep one of the rows."
                )
            columns[name][earlier], unclear[name] = "", True
    if unclear:
        report.notes.append(
            f"Where a sample's rows in {table.name} differ, it is NULL: {listed(unclear, 5)}."
        )
    place = {cell: i for i, cell in enumerate(first)}
    table = replace(table, columns=columns).take(list(first.values()))
    return table, {k: place[v] for k, v in matched.items()}, column


def _first_copy(name: str, names: set[str], rows: dict[str, int]) -> str:
    """R and pandas write a repeated header as `name.1`."""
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
    """Sorted by id. A second column with the very same id gets a number, as R would give it."""
    repeats = Counter(ids.canonical(sample.id) for sample in samples)
    matrix = expression.matrix

    def order(sample: Sample) -> tuple[str, float, bytes]:
        name = ids.canonical(sample.id)
        if repeats[name] == 1:
            return name, 0, b""
        # The same id twice: the higher total wins, so that column order decides nothing.
        values = matrix.read(range(matrix.height), sample.column, sample.column + 1)
        return name, -float(np.nansum(values, dtype=np.float64)), values.tobytes()

    ordered, taken = [], {sample.id for sample in samples}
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
