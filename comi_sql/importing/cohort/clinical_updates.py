"""Adding sample and clinical tables to a cohort, and renaming its columns."""

import dataclasses
from collections import defaultdict

import polars as pl

from ...errors import ComiError, listed
from ...study.tables import SAMPLE, SCHEMAS
from .. import ids
from ..readers.table import Table
from .clinical import Clinical, short_names
from .column_types import as_text, cleaned_columns, typed_column
from .follow_up import FollowUp
from .one_per_patient import as_tumors
from .options import Options
from .reading import check_named_columns, read_tables
from .records import read_clinical, read_sample_table, sample_frame, write_records
from .renaming import check_old_names, new_names
from .report import Report
from .samples import Sample, lists_samples, patient_id_column, rows_for
from .sources import Sources
from .standard_columns import STANDARD_COLUMNS
from .states import read_states
from .store import Store

_FIXED_COLUMNS = SCHEMAS["samples"].names


def update(
    store: Store, sources: Sources, replace: bool, options: Options, report: Report
) -> list[Table]:
    """Change the sample and clinical columns of an existing cohort.

    If another assay is being added, a sample table may only link that assay's ids to the cohort's.
    Such tables are returned.
    """
    tables = read_tables(sources["clinical"], options)
    sample_tables = read_tables(sources["samples"], options)
    if tables or sample_tables:
        check_named_columns(tables + sample_tables, options)
    clinical = read_clinical(store, report)
    samples = read_sample_table(store)
    links = []
    if sources["mutations"] or sources["values"]:
        links = [
            table for table in sample_tables if not lists_samples(table, clinical.samples, options)
        ]
        if links:
            sample_tables = []
    stored = [*samples.columns[len(_FIXED_COLUMNS) :], *clinical.cells]
    check_old_names([*stored, *column_names(tables + sample_tables)], options.rename)
    names = new_names(stored, options.rename)
    samples = samples.rename(names, strict=False)
    clinical.cells = {names[name]: cells for name, cells in clinical.cells.items()}
    clinical.sample_cells = {names.get(n, n): cells for n, cells in clinical.sample_cells.items()}

    earlier_outcomes = clinical.outcomes
    if replace and tables:
        clinical = Clinical(clinical.samples)
    _refuse_shadowed(samples, tables, options)
    for table in sample_tables:
        samples = _with_columns(samples, table, clinical, replace, options, report)
    if tables:
        add_tables(clinical, tables, options, report)
    for endpoint, outcomes in earlier_outcomes.items():
        now = clinical.outcomes.get(endpoint, {})
        had = (patient for patient in outcomes if isinstance(outcomes[patient], FollowUp))
        if lost := [patient for patient in had if not isinstance(now.get(patient), FollowUp)]:
            report.notes.append(
                f"Patients who had {endpoint} and now have none ({len(lost):,}): {listed(lost, 5)}."
            )
    facts = store.read("assays").row(0, named=True)
    if not facts["endpoints"] and needs_tumor_states(clinical, options):
        clinical.samples = as_tumors(clinical.samples, options, report)
        samples = samples.update(sample_frame(clinical.samples, None), on="sample")
    write_records(store, facts, samples, clinical, report)
    return links


def column_names(tables: list[Table]) -> list[str]:
    """The names that the tables' columns get, with those that may be derived from them."""
    names = [name for table in tables for name in short_names(table)]
    return [*names, *STANDARD_COLUMNS] if names else []


def cleaned_table(table: Table, options: Options, report: Report) -> Table:
    """A sample table with its columns' new names, and their cells as analyses should see them."""
    names = new_names(table.columns, options.rename)
    columns = {new: table.columns[old] for old, new in names.items()}
    return dataclasses.replace(table, columns=cleaned_columns(columns, report, table.separator))


def needs_tumor_states(clinical: Clinical, options: Options) -> bool:
    """Whether samples without states now have survival, and so are to count as tumors."""
    are_states_unknown = clinical.samples[0].state == SAMPLE and not options.experiment
    return are_states_unknown and bool(clinical.outcomes)


def add_tables(clinical: Clinical, tables: list[Table], options: Options, report: Report) -> None:
    for table in tables:
        clinical.add_table(table, options, report)
    if tables and not clinical.outcomes and not options.experiment:
        report.notes.append(
            "No survival columns were found. Name them with --time and --event, or dates with "
            "--start and --end."
        )
    clinical.clean(report)


def add_sample_outcomes(
    clinical: Clinical, table: Table, samples: list[Sample], options: Options, report: Report
) -> None:
    """Merge in the follow-up that a sample table has in the rows of the tumors."""
    rows = defaultdict(list)
    for sample in samples:
        if sample.stands_for_patient and sample.row is not None:
            rows[sample.patient].append(sample.row)
    if changed := clinical.add_outcomes(table, rows, options, report):
        report.notes.append(f"{table.name} replaced earlier follow-ups ({changed:,}).")


def _refuse_shadowed(samples: pl.DataFrame, tables: list[Table], options: Options) -> None:
    """Refuse a clinical column that a sample column of the same name would hide from analyses."""
    by_sample = {name.lower() for name in samples.columns[len(_FIXED_COLUMNS) :]}
    names = (new for table in tables for new in new_names(table.columns, options.rename).values())
    if shadowed := sorted({name for name in names if name.lower() in by_sample}):
        raise ComiError(
            f"{listed(shadowed)} came with the cohort's sample table. To change that, give the new "
            "values by sample with --samples. To have both, --rename the cohort's first."
        )


def _with_columns(
    samples: pl.DataFrame,
    table: Table,
    clinical: Clinical,
    replace: bool,
    options: Options,
    report: Report,
) -> pl.DataFrame:
    """Merge a table's columns into the samples' table.

    Its values replace earlier ones, and with `replace` so do its blanks.
    """
    table, rows, id_column = rows_for([s.id for s in clinical.samples], table, options, report)
    with_rows = [
        dataclasses.replace(sample, row=rows.get(sample.id)) for sample in clinical.samples
    ]
    fixed = [id_column, *_checked_identity_columns(table, with_rows, options, report)]
    add_sample_outcomes(clinical, table, with_rows, options, report)
    columns = {name: cells for name, cells in table.columns.items() if name not in fixed}
    table = cleaned_table(dataclasses.replace(table, columns=columns), options, report)
    added = sample_frame(with_rows, table).drop(_FIXED_COLUMNS)
    if not added.width:
        raise ComiError(f"{table.name} has no column to add, beside its ids and states.")
    changed = 0
    for column in added:
        name = next((n for n in samples.columns if n.lower() == column.name.lower()), column.name)
        earlier = as_text(samples[name]) if name in samples else clinical.column_by_sample(name)
        pairs = list(zip(as_text(column), earlier, strict=True))
        cells = [new or ("" if replace else old) for new, old in pairs]
        changed += sum(old not in ("", cell) for cell, old in zip(cells, earlier, strict=True))
        samples = samples.with_columns(typed_column(cells).alias(name))
    share = f"{len(rows):,} of {len(with_rows):,} samples"
    note = f"{table.name} gave {listed(added.columns, 8)} to {share}"
    if changed:
        note += f", and replaced earlier values ({changed:,})"
    report.notes.append(f"{note}.")
    return samples


def _checked_identity_columns(
    table: Table, samples: list[Sample], options: Options, report: Report
) -> list[str]:
    """Check that a table's patients and states agree with the cohort's, and return those columns.

    They cannot change, because the stored statistics of all genes depend on them.
    """
    listed_samples = [(sample, sample.row) for sample in samples if sample.row is not None]
    differing = []
    patients = table.named("patient") and patient_id_column(table, options)
    if patients:
        differing += [
            (row, patients, sample.patient)
            for sample, row in listed_samples
            if (cell := table.columns[patients][row]) and not ids.match([sample.patient], [cell])
        ]
    is_experiment = samples[0].state == SAMPLE
    column = table.find("state")
    states = None
    if column and not is_experiment:
        states = read_states(table, options, report, guess=False)
    if column and states:
        differing += [
            (row, column, sample.original_state)
            for sample, row in listed_samples
            if states[row] and not sample.original_state.endswith(states[row].split("_")[-1])
        ]
    elif column:
        differing += [(row, column, "no state") for _, row in listed_samples[:1]]
    if differing:
        row, name, stored = differing[0]
        raise ComiError(
            f"{table.location(row, name)}: {table.columns[name][row]!r}, where the cohort has "
            f"{stored!r}. To change patients or states, import the expression again with --replace."
        )
    return [name for name in (patients, column) if name]
