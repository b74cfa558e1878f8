"""Importing a cohort, or adding clinical data to one."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from .. import ids
from .. import study as studies
from ..errors import ComiError, listed
from ..readers.clinical import read_clinical_table
from ..readers.expression import read_expression
from ..readers.frames import Source, name_of, path_of
from ..readers.table import Table
from .clinical import Clinical
from .follow_up import check_time_unit
from .genes import find_genes, name_genes
from .options import Options
from .records import read_clinical, sample_frame, write_records
from .report import Report
from .samples import choose_samples, sample_id_column
from .store import Store
from .values import check_unit, prepare_values

# The CoMI paper scored 20,531 genes.
_MANY_GENES = 30_000


def import_cohort(
    study: studies.StrPath,
    cohort: str,
    expression: Source = None,
    *,
    clinical: Source | Sequence[Source] = (),
    samples: Source = None,
    replace: bool = False,
    **options: Any,
) -> Report:
    """Import a cohort into a study, which is made if need be, and return the summary.

    Each source is a path, or a pandas or polars frame. `options` are those of `comi-sql import`,
    such as `unit="counts"`. Without `expression`, the clinical data is merged into a cohort that
    is already there. The study changes in one step, or not at all.
    """
    chosen = Options(**options)
    studies.check_cohort_name(cohort)
    check_unit(chosen.unit)
    check_time_unit(chosen.time_unit)
    sources = {
        "expression": _many(expression),
        "samples": _many(samples),
        "clinical": _many(clinical),
    }
    if expression is None and (samples is not None or not sources["clinical"]):
        raise ComiError("Give --expression to import a cohort, or only --clinical to update one.")

    id_names = [name for name in (chosen.sample_column, chosen.patient_column) if name]
    tables = [read_clinical_table(source, id_names) for source in sources["clinical"]]
    table = None if samples is None else read_clinical_table(samples, id_names)
    report = Report(cohort)
    with studies.change(study, create=expression is not None) as draft:
        store, earlier = Store(draft, cohort), []
        if expression is None:
            draft.require(cohort)
            earlier = store.read("sources").to_dicts()
            _update(store, tables, replace, chosen, report)
        else:
            if replace and cohort in draft.cohorts:
                draft.remove(cohort)
            draft.add(cohort)
            _create(store, expression, table, tables, chosen, report)
        store.write("sources", earlier + _checksums(sources))
    return report


def _create(
    store: Store,
    source: Source,
    table: Table | None,
    tables: list[Table],
    options: Options,
    report: Report,
) -> None:
    expression = read_expression(source, store.snapshot.folder)
    report.notes += expression.notes
    tables = expression.clinical_tables + tables
    table = table or expression.sample_table or _stand_in(expression.samples, tables, options)
    _check_named_columns([*tables, *filter(None, [table])], options)

    samples, table = choose_samples(expression, table, options, report)
    genes = find_genes(expression, report)
    values = prepare_values(expression, [gene.row for gene in genes], samples, options, report)

    clinical = Clinical(values.samples)
    if table is not None:
        rows = defaultdict(list)
        for sample in values.samples:
            if sample.state == "tumor" and sample.row is not None:
                rows[sample.patient].append(sample.row)
        clinical.add_outcomes(table, rows, options)
    _add_tables(clinical, tables, options, report)

    for gene, mean in zip(genes, values.means([gene.row for gene in genes]), strict=True):
        gene.mean = float(mean)
    genes = name_genes(genes, report)
    if len(genes) > _MANY_GENES:
        report.notes.append(
            "So many silent genes lower CoMI's mean SD and crowd its top ranks. The paper used "
            "20,531: see --protein-coding and --keep-genes."
        )
    store.write(
        "genes", [vars(g) | {"mean": None if math.isnan(g.mean) else g.mean} for g in genes]
    )
    facts = {
        "unit": values.unit,
        "genes": len(genes),
        "pseudocount": values.pseudocount,
        "expressed_level": values.expressed_level,
        "mean_sd": store.write_expression(genes, values),
    }
    write_records(store, facts, sample_frame(values.samples, table), clinical, report)


def _update(
    store: Store, tables: list[Table], replace: bool, options: Options, report: Report
) -> None:
    _check_named_columns(tables, options)
    clinical = read_clinical(store, report)
    if replace:
        clinical = Clinical(clinical.samples)
    _add_tables(clinical, tables, options, report)
    write_records(
        store, store.read("cohorts").row(0, named=True), store.read("samples"), clinical, report
    )


def _add_tables(clinical: Clinical, tables: list[Table], options: Options, report: Report) -> None:
    for table in tables:
        clinical.add_table(table, options, report)
    if tables and not clinical.outcomes:
        report.notes.append("No survival columns were found. Name them with --time and --event.")


def _stand_in(samples: list[str], tables: list[Table], options: Options) -> Table | None:
    """Without barcodes or --samples, a clinical table that lists the samples says what they are."""
    if all(map(ids.barcode, samples)) and not options.state_column:
        return None
    for table in tables:
        column = sample_id_column(table, samples, options)
        if column and ids.match(samples, table.columns[column]):
            return table
    return None


def _check_named_columns(tables: list[Table], options: Options) -> None:
    for option in ("sample_column", "patient_column", "state_column", "time", "event"):
        name = getattr(options, option)
        if name and not any(table.named(name) for table in tables):
            columns = [column for table in tables for column in table.columns]
            raise ComiError(
                f"--{option.replace('_', '-')}: no sample or clinical table has a column "
                f"{name!r}. They have {listed(columns, 40)}."
            )


def _many(sources: Source | Sequence[Source]) -> list[Source]:
    return (
        list(sources) if isinstance(sources, list | tuple) else [] if sources is None else [sources]
    )


def _checksums(sources: dict[str, list[Source]]) -> list[dict[str, Any]]:
    rows = []
    for role, own in sources.items():
        for source in own:
            path, digest = path_of(source), None
            if path and path.is_file():
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
            rows.append({"role": role, "file": name_of(source), "sha256": digest})
    return rows
