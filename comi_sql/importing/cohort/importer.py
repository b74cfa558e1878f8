"""Importing a cohort, or adding clinical data to one."""

import dataclasses
import gc
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import polars as pl

from ...errors import ComiError
from ...study.folder import StrPath
from ...study.snapshot import check_cohort_name
from ...study.tables import AS_GIVEN
from .. import studies
from ..readers.genes import read_annotation, read_gene_list
from ..readers.source import Source
from ..readers.table import Table
from .annotation import annotate, annotate_as_human
from .assay import add_gene_statistics, write_assay
from .assay_updates import add_assays
from .clinical import Clinical
from .clinical_updates import (
    add_sample_outcomes,
    add_tables,
    cleaned_table,
    column_names,
    needs_tumor_states,
    update,
)
from .dates import check_date_order
from .disease import check_disease, set_disease
from .endpoints import check_options
from .gene_filter import keep_listed, keep_protein_coding, reference_rows
from .genes import find_genes, name_genes
from .logarithms import check_log_base
from .one_per_patient import as_tumors, assign_roles
from .options import Options, make_options
from .reading import check_named_columns, clinical_as_sample_table, read_cohort
from .records import sample_frame, write_records
from .renaming import check_old_names, check_renaming
from .replaced_cohort import ReplacedCohort
from .report import Report
from .samples import choose_samples, library_sizes
from .sources import Sources, checksums, gather
from .store import Store
from .times import check_time_unit
from .values import NormalizationInputs, check_unit, prepare_values


def import_cohort(
    study: StrPath,
    cohort: str,
    expression: Source = None,
    *,
    clinical: Source | Sequence[Source] = (),
    samples: Source = None,
    genes: Source | Sequence[Source] = (),
    keep_genes: Source = None,
    reference_genes: Source = None,
    tx2gene: Source = None,
    assay: str | None = None,
    values: Source = None,
    mutations: Source = None,
    replace: bool = False,
    **options: Any,
) -> Report:
    """Import a cohort into a study, which is made if need be, and return the summary.

    Each source is a path, or a pandas or polars frame. `options` are those of `comi-sql import`,
    such as `unit="counts"`. Without `expression`, a cohort that is already there gets the clinical
    data, the samples' columns, the mutations, the values of another assay, its `disease`, or the
    new names of `rename`. The study changes in one step, or not at all.
    """
    parsed_options = make_options(
        options, is_update=expression is None, has_values=values is not None
    )
    check_cohort_name(cohort)
    if (assay is None) != (values is None) or (values is not None and expression is not None):
        raise ComiError("A further assay takes --assay and --values, in an import of its own.")
    if parsed_options.keep_calls and mutations is None and expression is None:
        raise ComiError("--keep-calls is for --mutations.")
    parsed_options = _checked(parsed_options, has_values=values is not None)
    given = {
        "expression": expression,
        "samples": samples,
        "clinical": clinical,
        "genes": genes,
        "keep_genes": _gene_list(keep_genes),
        "reference_genes": _gene_list(reference_genes),
        "tx2gene": tx2gene,
        "values": values,
        "mutations": mutations,
    }
    report = Report(cohort)
    sources = gather(given, parsed_options, report)
    roles = {role for role in sources if sources[role]}
    if values is not None:
        roles -= {"genes", "reference_genes"}
    has_nothing_to_do = not roles and not parsed_options.rename and parsed_options.disease is None
    if expression is None and (
        has_nothing_to_do or roles - {"clinical", "samples", "values", "mutations"}
    ):
        raise ComiError(
            "Give --expression to import a cohort. To add to one, give only --clinical, --samples, "
            "--mutations, --assay with --values, --disease or --rename."
        )

    with (
        _without_garbage_collection(),
        studies.change(study, create=expression is not None) as draft,
    ):
        store = Store(draft, cohort)
        links = list[Table]()
        disease = None
        old_cohort = None
        if expression is None:
            draft.require(cohort)
            replaced = "clinical" if replace and sources["clinical"] else None
            files = [row for row in store.read("sources").to_dicts() if row["role"] != replaced]
            links = update(store, sources, replace, parsed_options, report)
        else:
            if replace and cohort in draft.cohorts:
                old_cohort = _replaced_cohort(store, sources, report)
                draft.remove(cohort)
            draft.add(cohort)
            disease = _create(store, sources, old_cohort, parsed_options, report)
            files = []
        added = add_assays(store, assay, sources, links, replace, parsed_options, report)
        if old_cohort:
            old_cohort.carry_over(store, report)
            files = old_cohort.sources()
        set_disease(store, parsed_options.disease, disease, report)
        del sources["values"], sources["mutations"]
        files = [row for row in files if row["role"] not in added] + checksums(sources | added)
        store.write("sources", [row for i, row in enumerate(files) if row not in files[:i]])
    report.notes = list(dict.fromkeys(report.notes))
    return report


def _checked(options: Options, *, has_values: bool) -> Options:
    unit = options.unit and options.unit.lower()
    if not (has_values and unit == AS_GIVEN):
        check_unit(options.unit)
    check_time_unit(options.time_unit)
    check_date_order(options.date_order)
    check_options(options)
    check_log_base(options)
    check_disease(options.disease)
    check_renaming(options.rename)
    return dataclasses.replace(options, unit=unit, endpoint=options.endpoint.upper())


def _gene_list(genes: Source) -> Source:
    return pl.DataFrame({"gene": list(genes)}) if isinstance(genes, list | tuple | set) else genes


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Turn off the garbage collector, whose scans of all the genes take a tenth of the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


def _replaced_cohort(store: Store, sources: Sources, report: Report) -> ReplacedCohort | None:
    """The cohort that is being replaced, or None if it is damaged."""
    previous = store.snapshot.previous
    if previous is None or previous.fault(store.cohort):
        report.notes.append("The earlier cohort was damaged, so nothing of it was kept.")
        return None
    return ReplacedCohort(Store(previous, store.cohort), sources)


def _create(
    store: Store,
    sources: Sources,
    old_cohort: ReplacedCohort | None,
    options: Options,
    report: Report,
) -> str | None:
    """Write a new cohort. Returns the disease that its download names, if any."""
    annotations = [read_annotation(source) for source in sources["genes"]]
    gene_lists = [read_gene_list(source) for source in sources["keep_genes"]]
    expression, table, tables = read_cohort(sources, store.snapshot.folder, options)
    check_named_columns([*tables, *filter(None, [table])], options)
    check_old_names(column_names([*tables, *filter(None, [table])]), options.rename)
    report.notes += expression.notes
    for left_out in expression.left_out:
        report.exclude(*left_out)

    is_sample_list = table is not None
    table = table or clinical_as_sample_table(expression.samples, tables, options)
    if old_cohort and table is None and not (options.all_tumors or options.experiment):
        table = old_cohort.sample_table(expression.samples)
    samples, table = choose_samples(expression, table, is_sample_list, tables, options, report)
    genes = find_genes(expression, report)
    annotate(genes, annotations, report)
    annotate_as_human(genes)
    references = reference_rows(genes, sources["reference_genes"], report)
    normalization_inputs = NormalizationInputs(references, library_sizes(samples, table))
    # Samples are scaled over all genes, so that narrowing them changes no value.
    values = prepare_values(expression, genes, samples, normalization_inputs, options, report)
    values.samples = assign_roles(values.samples, options, report)
    if options.protein_coding:
        genes = keep_protein_coding(genes, report)
    for names in gene_lists:
        genes = keep_listed(genes, names, report)
        values.is_scaled_by_own_genes = False

    clinical = Clinical(values.samples)
    if table is not None and is_sample_list:
        add_sample_outcomes(clinical, table, values.samples, options, report)
    with ThreadPoolExecutor(1) as pool:
        measured = pool.submit(add_gene_statistics, genes, values)
        add_tables(clinical, tables, options, report)
        measured.result()
    if table:
        table = cleaned_table(table, options, report)
    if old_cohort:
        old_cohort.fill(clinical, list(table.columns) if table else [])
    if needs_tumor_states(clinical, options):
        values.samples = clinical.samples = as_tumors(values.samples, options, report)

    facts = write_assay(store, name_genes(genes, report), values)
    frame = sample_frame(values.samples, table)
    if old_cohort:
        frame = old_cohort.with_columns(frame, clinical)
    write_records(store, facts, frame, clinical, report)
    return expression.disease
