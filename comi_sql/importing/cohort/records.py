"""The stored tables that describe a cohort's samples and patients."""

from typing import Any

import polars as pl

from ...study.tables import SCHEMAS
from ..readers.table import Table, distinct_names
from .clinical import NO_ROW, Clinical
from .column_types import as_text, typed_column
from .follow_up import FollowUp
from .report import Exclusion, Report
from .samples import Sample, count_states
from .store import Store


def sample_frame(samples: list[Sample], table: Table | None) -> pl.DataFrame:
    columns: dict[str, Any] = {
        "sample": [sample.id for sample in samples],
        "patient": [sample.patient for sample in samples],
        "state": [sample.state for sample in samples],
        "original_state": [sample.original_state for sample in samples],
        "position": range(1, len(samples) + 1),
    }
    if table is not None:
        names = distinct_names(table.columns, taken=("cohort", *columns))
        for name, cells in zip(names, table.columns.values(), strict=True):
            texts = ["" if sample.row is None else cells[sample.row] for sample in samples]
            columns[name] = typed_column(texts, table.separator)
    return pl.DataFrame(columns)


def write_records(
    store: Store, facts: dict[str, Any], samples: pl.DataFrame, clinical: Clinical, report: Report
) -> None:
    """Write every table that depends on clinical data, and fill in the report.

    `facts` is the rest of the expression's row of the table assays. `samples` lacks the clinical
    columns, as `read_sample_table` gives it.
    """
    patients = clinical.frame()
    taken = {"cohort", *map(str.lower, samples.columns)}
    by_sample = [
        typed_column([cells.get(sample, "") for sample in samples["sample"]]).alias(name)
        for name, cells in clinical.sample_cells.items()
        if name.lower() not in taken
    ]
    samples = samples.hstack(by_sample)
    attributes = _attributes(samples, patients)
    survival = _survival(clinical, report)
    report.unit = facts["unit"]
    report.genes = facts["genes"]
    report.samples = count_states(clinical.samples)
    cohort = facts | {
        "samples": len(samples),
        "tumors": report.samples.get("tumor", 0),
        "normals": report.samples.get("normal", 0),
        "patients": len(patients),
        "patients_with_survival": len({row["patient"] for row in survival}),
        "endpoints": list(report.survival),
        "attributes": sorted(attributes["name"].unique()),
        "clinical_by_sample": [column.name for column in by_sample],
    }
    store.write("samples", samples)
    store.write("patients", patients)
    store.write("attributes", attributes)
    store.write("survival", survival)
    store.write("exclusions", [exclusion._asdict() for exclusion in report.exclusions])
    store.write("assays", [cohort])
    store.snapshot.cohorts[store.cohort] = list(report.survival)


def stored_samples(store: Store) -> list[Sample]:
    """A stored cohort's samples, each with its position in the stored values as `column`."""
    rows = store.read("samples").sort("position").select(SCHEMAS["samples"].names)
    return [
        Sample(row["sample"], row["patient"], row["state"], row["original_state"], column)
        for column, row in enumerate(rows.iter_rows(named=True))
    ]


def read_sample_table(store: Store) -> pl.DataFrame:
    """The stored samples, less the columns that came with clinical data."""
    return store.read("samples").drop(_clinical_by_sample(store))


def _clinical_by_sample(store: Store) -> list[str]:
    return store.read("assays").row(0, named=True).get("clinical_by_sample") or []


def read_clinical(store: Store, report: Report) -> Clinical:
    """Read the stored clinical data, to merge more into it.

    The exclusions that are not about follow-up are copied to the report.
    """
    clinical = Clinical(stored_samples(store))
    patients, *stored = store.read("patients").get_columns()
    for column in stored:
        clinical.cells[column.name] = dict(zip(patients, as_text(column), strict=True))
    samples = store.read("samples")
    for name in _clinical_by_sample(store):
        cells = as_text(samples[name])
        clinical.sample_cells[name] = dict(zip(samples["sample"], cells, strict=True))
    for patient, endpoint, months, event in store.read("survival").iter_rows():
        clinical.outcomes.setdefault(endpoint, {})[patient] = FollowUp(months, event)
    for row in store.read("exclusions").iter_rows(named=True):
        if row["endpoint"]:
            clinical.outcomes.setdefault(row["endpoint"], {})[row["id"]] = row["reason"]
        else:
            report.exclusions.append(Exclusion(**row))
    return clinical


def _attributes(samples: pl.DataFrame, patients: pl.DataFrame) -> pl.DataFrame:
    """The table `attributes`: all columns in long form. A sample's column hides a patient's."""
    row_of_patient = {patient: i for i, patient in enumerate(patients["patient"])}
    by_sample = patients[[row_of_patient[patient] for patient in samples["patient"]]]
    site = samples["patient"].str.extract("^TCGA-(..)-").alias("tcga_site")
    columns = {
        column.name.lower(): column
        for column in (site, *by_sample.get_columns(), *samples.get_columns())
        if column.name not in ("sample", "patient", "position") and column.count()
    }
    frames = [
        pl.DataFrame(
            {
                "sample": samples["sample"],
                "name": name,
                "text": column.cast(pl.String),
                "number": column if column.dtype.is_numeric() else None,
            },
            schema=pl.Schema(SCHEMAS["attributes"]),
            strict=False,
        ).drop_nulls("text")
        for name, column in sorted(columns.items())
    ]
    return pl.concat(frames)


def _survival(clinical: Clinical, report: Report) -> list[dict[str, Any]]:
    """The rows of the table `survival`. Patients with a tumor but no follow-up are excluded."""
    patients = sorted({sample.patient for sample in clinical.samples if sample.stands_for_patient})
    rows = []
    for endpoint, known in clinical.outcomes.items():
        outcomes = {patient: known.get(patient, NO_ROW) for patient in patients}
        usable = {p: outcome for p, outcome in outcomes.items() if isinstance(outcome, FollowUp)}
        rows += [{"patient": p, "endpoint": endpoint, **f._asdict()} for p, f in usable.items()]
        if usable:
            report.survival[endpoint] = len(usable), sum(f.event for f in usable.values())
        for patient, reason in outcomes.items():
            if isinstance(reason, str):
                report.exclude("patient", patient, reason, endpoint)
    return rows
