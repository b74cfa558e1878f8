"""Adding assays other than expression to a cohort, and removing them."""

from dataclasses import replace

from ...errors import ComiError, choices
from ...study.folder import StrPath
from ...study.snapshot import EXPRESSION
from ...study.tables import MUTATION, STEPS
from .. import studies
from ..readers import cbioportal
from ..readers.expression import read_expression
from ..readers.gene_panels import read_coverage
from ..readers.maf import read_mutations
from ..readers.source import Source, name_of, path_of
from ..readers.table import Table
from .mutations import add_mutations, drop_burden
from .options import Options
from .other_assays import add_matrix, assay_name
from .qpcr import holds_cycles, with_wells_averaged
from .records import read_clinical, read_sample_table, stored_samples, write_records
from .report import Report
from .sources import Sources
from .store import Store


def add_assays(
    store: Store,
    name: str | None,
    sources: Sources,
    links: list[Table],
    is_replaced: bool,
    options: Options,
    report: Report,
) -> Sources:
    """Add the assays in `sources`, and those of a cBioPortal folder. Returns each one's file.

    `name` is the name for --values. `links` are tables that match the files' ids to the cohort's
    samples.
    """
    given = {MUTATION: sources["mutations"][0]} if sources["mutations"] else {}
    for source in sources["values"]:
        if (assay := assay_name(name or "")) == MUTATION:
            raise ComiError("Give mutations as a MAF file, with --mutations.")
        given[assay] = source
    folders = (path for path in map(path_of, sources["expression"]) if path and path.is_dir())
    added: Sources = {}
    for folder in filter(cbioportal.recognises, folders):
        for assay, path in cbioportal.other_assay_files(folder).items():
            try:
                if assay not in given:
                    folder_options = Options(keep_calls=options.keep_calls)
                    _add(replace(store, assay=assay), path, {}, [], folder_options, report)
                    added[assay] = [path]
            except ComiError as error:
                report.notes.append(f"{name_of(path)} was not imported. {error}")
    for assay, source in given.items():
        target = replace(store, assay=assay)
        if assay in store.snapshot.assays(store.cohort):
            if not is_replaced:
                raise ComiError(
                    f"Cohort {store.cohort!r} already has an assay {assay!r}. Give the new one "
                    "another name with --assay, or overwrite it with --replace."
                )
            _remove(target)
        _add(target, source, sources, links, options, report)
        added[assay] = [source]
    if added:
        rewrite_records(store, report)
    return added


def remove_assay(study: StrPath, cohort: str, assay: str) -> None:
    """Delete an assay other than expression from a cohort."""
    with studies.change(study) as draft:
        draft.require(cohort)
        store = Store(draft, cohort, assay.lower())
        others = [name for name in draft.assays(cohort) if name != EXPRESSION]
        if store.assay not in others:
            raise ComiError(
                f"Cohort {cohort!r} has no further assay {store.assay!r}. "
                f"They are: {choices(store.assay, others)}."
            )
        _remove(store)
        sources = store.read("sources")
        store.write("sources", sources.filter(sources["role"] != store.assay))
        rewrite_records(replace(store, assay=EXPRESSION), Report(cohort))


def _remove(store: Store) -> None:
    if store.assay == MUTATION:
        drop_burden(store)
    store.snapshot.remove_assay(store.cohort, store.assay)


def _add(
    store: Store,
    source: Source,
    sources: Sources,
    links: list[Table],
    options: Options,
    report: Report,
) -> None:
    if store.assay == MUTATION:
        # If other files are imported too, --sample-column refers to them.
        is_alone = not any(
            sources.get(role) for role in ("expression", "samples", "clinical", "values")
        )
        mutations = read_mutations(source, options.sample_column if is_alone else None)
        add_mutations(store, mutations, read_coverage(source), links, options, report)
        return
    known_ids = frozenset(name for s in stored_samples(store) for name in (s.id, s.patient))
    request = options.request(store.snapshot.folder, known_ids=known_ids, is_other_assay=True)
    expression = read_expression(source, request)
    if holds_cycles(expression, options):
        expression = with_wells_averaged(expression)
    if cbioportal.datatype(path_of(source)).startswith("DISCRETE"):
        expression.implied_unit = STEPS
    add_matrix(store, expression, sources, links, options, report)


def rewrite_records(store: Store, report: Report) -> None:
    """Write the tables that derive from the samples' columns again, and fill in the report."""
    report.exclusions.clear()
    facts = store.read("assays").row(0, named=True)
    clinical = read_clinical(store, report)
    write_records(store, facts, read_sample_table(store), clinical, report)
