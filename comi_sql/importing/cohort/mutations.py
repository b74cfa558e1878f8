"""A cohort's mutations: as a list, as an assay, and as each sample's burden."""

from dataclasses import replace

import numpy as np
import polars as pl

from ...errors import ComiError, listed
from ...study.tables import BURDEN, MUTANT, MUTATIONS, OPTIONAL
from .. import human_genes
from ..readers.gene_panels import WHOLE_EXOME, Coverage
from ..readers.maf import Mutations
from ..readers.matrix import CELLS_PER_BLOCK, Matrix, check_size
from ..readers.table import Table
from .annotation import annotate_as_human
from .genes import Gene
from .mutation_calls import classified_calls, failed_filters
from .options import Options, as_list
from .other_assays import as_given, sample_summary, write_other_assay
from .records import stored_samples
from .report import Report
from .sample_matching import match_samples
from .samples import Sample
from .store import Store

# A filter that this many calls of a sample all failed has failed the sample.
_CALLS_OF_A_FAILED_SAMPLE = 20
_IS_ACCEPTED = pl.col("reason").is_null()


def add_mutations(
    store: Store,
    mutations: Mutations,
    coverage: Coverage,
    links: list[Table],
    options: Options,
    report: Report,
) -> None:
    """Store the calls, the assay of mutant and wild type, and each sample's mutation burden.

    `links` are tables that may match the file's ids to the cohort's samples.
    """
    samples = stored_samples(store)
    offered = mutations.sequenced | coverage.sequenced
    report.notes += mutations.notes
    calls = classified_calls(mutations.rows, as_list(options.keep_calls), report)
    file_ids = match_samples(
        store, sorted(offered - _failed_samples(calls, report)), mutations.name, links, report
    )
    present = [sample for sample in samples if sample.id in file_ids]
    sample_of_id = _id_table(present, file_ids)
    n_of_other_samples = len(calls) - calls["id"].is_in(sample_of_id["id"].implode()).sum()
    texts = pl.col(pl.Categorical)
    rows = (
        calls.join(sample_of_id, "id")
        .drop("id", "region")
        .with_columns(pl.when(texts != "").then(texts))
    )
    n_with_repeats = len(rows)
    rows = _without_repeats(rows)
    rows = _sorted_by_gene(rows)
    accepted = rows.filter(_IS_ACCEPTED)
    if accepted.is_empty():
        raise ComiError(
            f"{mutations.name} has no mutation in the cohort's samples. {_rejections(rows)}"
        )

    names = accepted["gene"].unique(maintain_order=True).to_list()
    check_size(mutations.name, genes=len(names))
    genes = [Gene(row, name, None if name.isdigit() else name) for row, name in enumerate(names)]
    annotate_as_human(genes)
    panels = [coverage.panels.get(file_ids[sample.id][0], WHOLE_EXOME) for sample in present]
    covered = _covered(names, set(panels), calls, coverage, report)
    matrix = _matrix(store, accepted, panels, covered)
    columns = [replace(sample, column=column) for column, sample in enumerate(present)]
    non_silent_samples = accepted.filter(~pl.col("is_silent"), ~pl.col("is_promoter"))["sample"]
    burdens = dict.fromkeys(file_ids, 0) | dict(non_silent_samples.value_counts().rows())
    added = _add_burden(store, burdens)
    write_other_assay(
        store, samples, genes, as_given(matrix, columns, MUTANT), report, attributes=added
    )
    store.write("mutations", rows.select(*MUTATIONS.names, *OPTIONAL["mutations"].names))

    report.assays.append(sample_summary(store, samples, file_ids, len(offered)))
    report.assays.append(
        f"It has {len(non_silent_samples):,} mutations that change a protein, and "
        f"{accepted['is_silent'].sum():,} silent ones."
    )
    unused = {
        "of other samples": n_of_other_samples,
        "that repeat another": n_with_repeats - len(rows),
    }
    if counts := [f"{count:,} {what}" for what, count in unused.items() if count]:
        report.assays.append(f"Rows that are left out: {'; '.join(counts)}.")
    if len(accepted) < len(rows):
        report.assays.append(f"{_rejections(rows)} The view rejected_mutations lists them.")
    _note_classes(accepted, report)
    if not added:
        report.notes.append(f"The cohort has a column {BURDEN} of its own, which is kept.")


def drop_burden(store: Store) -> None:
    """Drop the column of mutation burden that the assay added, before the assay is removed.

    A damaged assay cannot say whether it added the column, which then stays.
    """
    if not store.snapshot.damage("assays", store.cohort, store.assay):
        added = store.read("assays").row(0, named=True)["attributes"] or ()
        store.write("samples", store.read("samples").drop(*added, strict=False))


def _id_table(samples: list[Sample], file_ids: dict[str, list[str]]) -> pl.DataFrame:
    """A row for each `id` of the file, with its sample, patient and column of the matrix."""
    rows = [
        (sample.id, sample.patient, column, file_id)
        for column, sample in enumerate(samples)
        for file_id in file_ids[sample.id]
    ]
    table = pl.DataFrame(rows, ["sample", "patient", "column", "id"], orient="row")
    return table.cast({pl.String: pl.Categorical})


def _without_repeats(calls: pl.DataFrame) -> pl.DataFrame:
    """Keep one of each sample's identical calls, which two portions of a tumor mostly have."""
    cells = calls.select(pl.col(*MUTATIONS.names, "reason").to_physical())
    return calls.filter(cells.hash_rows().is_first_distinct())


def _sorted_by_gene(calls: pl.DataFrame) -> pl.DataFrame:
    names = calls["gene"].drop_nulls().unique().cast(pl.String).sort()
    gene_rank = pl.col("gene").cast(pl.Enum(names)).to_physical()  # It sorts in less memory.
    return calls.sort(gene_rank, "column", "start", maintain_order=True)


def _rejections(rows: pl.DataFrame) -> str:
    """A sentence that counts the rejected calls by reason, or "" if there are none."""
    reasons = rows["reason"].drop_nulls().value_counts().sort("reason")
    if reasons.is_empty():
        return ""
    failed = rows.filter(reason="failed FILTER")["filter"].unique()
    tags = sorted({tag for text in failed for tag in failed_filters(text)})
    counts = []
    for reason, count in reasons.iter_rows():
        filters = f": {listed(tags, 5)}" if reason == "failed FILTER" else ""
        counts.append(f"{reason} ({count:,}{filters})")
    return f"Calls that are rejected, unless --keep-calls names the word: {'; '.join(counts)}."


def _note_classes(accepted: pl.DataFrame, report: Report) -> None:
    if len(unknown := accepted.filter(pl.col("is_silent").is_null())["effect"].fill_null("")):
        report.notes.append(
            f"Mutations of unknown class ({len(unknown):,}: {listed(unknown.unique().sort(), 5)}) "
            "leave their gene missing in that sample: neither mutant nor wild type."
        )
    if count := accepted["is_promoter"].sum():
        report.notes.append(f"Mutations of TERT's promoter ({count:,}) make TERT mutant.")
    if (accepted["effect"] == "mutation").any():
        report.notes.append(
            "No column gives the mutations' classes, so each makes a mutant unless its protein "
            "change shows it to be silent."
        )


def _failed_samples(calls: pl.DataFrame, report: Report) -> set[str]:
    """The samples whose many calls all failed one filter, as those of a contaminated sample do.

    They are not known to be wild type, so they do not count as sequenced.
    """
    by_sample = calls.group_by("id").agg(
        pl.col("filter").unique(),
        is_failed=(pl.len() >= _CALLS_OF_A_FAILED_SAMPLE) & ~_IS_ACCEPTED.any(),
    )
    failed = {
        sample
        for sample, filters, _ in by_sample.filter("is_failed").iter_rows()
        if set.intersection(*map(failed_filters, filters))
    }
    if failed:
        report.notes.append(
            f"Samples whose calls all failed one same filter ({len(failed):,}) do not count as "
            f"sequenced: {listed(sorted(failed), 3)}."
        )
    return failed


def _add_burden(store: Store, counts: dict[str, int]) -> list[str]:
    """Add the column of mutation burden unless the cohort has one. Returns the names added."""
    samples = store.read("samples")
    patients = store.read("patients")
    if BURDEN in map(str.lower, (*samples.columns, *patients.columns)):
        return []
    burden = pl.col("sample").replace_strict(counts, default=None, return_dtype=pl.Int64)
    store.write("samples", samples.with_columns(burden.alias(BURDEN)))
    return [BURDEN]


def _covered(
    genes: list[str], panels: set[str], calls: pl.DataFrame, coverage: Coverage, report: Report
) -> dict[str, pl.Series]:
    """For each targeted gene panel, a mask of which of the genes it covers."""

    def current_symbols(names: list[str]) -> pl.Series:
        return pl.Series(human_genes.symbols_of(names), dtype=pl.String).fill_null(pl.Series(names))

    covered = {}
    unlisted = []
    symbols = current_symbols(genes)
    for panel in sorted(panels - {WHOLE_EXOME}):
        if panel in coverage.genes:
            covered[panel] = symbols.is_in(current_symbols(coverage.genes[panel]).implode())
        elif len(set(coverage.panels.values())) > 1:
            on_panel = [name for name in coverage.panels if coverage.panels[name] == panel]
            seen = calls.filter(pl.col("id").is_in(on_panel))["gene"].unique()
            covered[panel] = pl.Series(genes).is_in(seen.implode())
            unlisted.append(panel)
    if unlisted:
        report.notes.append(
            f"No file lists the genes of the panels {listed(unlisted, 5)}, so a gene counts as "
            "covered by one only if one of its samples has a mutation in it. Put their "
            "data_gene_panel files beside the mutations."
        )
    return covered


def _matrix(
    store: Store, rows: pl.DataFrame, panels: list[str], covered: dict[str, pl.Series]
) -> Matrix:
    """Build the matrix of genes by sequenced samples: 1 if mutant, 0 if wild type, NaN if
    unknown."""
    matrix = Matrix(len(panels), store.snapshot.folder)
    size = CELLS_PER_BLOCK // len(panels) + 1
    rows = rows.select("column", "is_silent", row=pl.col("gene").rle_id())
    for calls in rows.with_columns(block=pl.col("row") // size).partition_by("block"):
        block = np.zeros((calls["row"].n_unique(), len(panels)), np.float32)
        for panel, is_covered in covered.items():
            is_outside = ~is_covered.slice(matrix.height, len(block)).to_numpy()
            block[np.ix_(is_outside, np.array(panels) == panel)] = np.nan
        for condition, value in (
            (pl.col("is_silent").is_null(), np.nan),
            (~pl.col("is_silent"), 1),
        ):
            cells = calls.filter(condition)
            block[cells["row"].to_numpy() % size, cells["column"].to_numpy()] = value
        matrix.append(block)
    return matrix
