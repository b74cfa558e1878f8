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
from .calls import failed_filters, judged
from .further import as_given, summary, write_further
from .genes import Gene
from .linking import matched
from .options import Options, several
from .records import stored_samples
from .report import Report
from .store import Store

# A filter that this many calls of a sample all failed has failed the sample.
_CALLS_OF_A_FAILED_SAMPLE = 20
_IS_ACCEPTED = pl.col("reason").is_null()


def add_mutations(
    store: Store,
    read: Mutations,
    coverage: Coverage,
    links: list[Table],
    options: Options,
    report: Report,
) -> None:
    """`links` are tables that may tell which of the file's ids is which sample."""
    samples, offered = stored_samples(store), read.sequenced | coverage.sequenced
    report.notes += read.notes
    calls = judged(read.rows, several(options.keep_calls), report)
    found = matched(
        store, sorted(offered - _failed_samples(calls, report)), read.name, links, report
    )
    present = [sample for sample in samples if sample.id in found]
    owners = pl.DataFrame(
        [(s.id, s.patient, place, name) for place, s in enumerate(present) for name in found[s.id]],
        ["sample", "patient", "column", "id"],
        orient="row",
    ).cast({pl.String: pl.Categorical})
    others = len(calls) - calls["id"].is_in(owners["id"].implode()).sum()
    texts = pl.col(pl.Categorical)
    rows = (
        calls.join(owners, "id").drop("id", "region").with_columns(pl.when(texts != "").then(texts))
    )
    with_repeats = len(rows)
    # Two portions of a tumor share most of their mutations. Numbers sort in less memory than text.
    cells = rows.select(pl.col(*MUTATIONS.names, "reason").to_physical())
    rows = rows.filter(cells.hash_rows().is_first_distinct())
    by_name = rows["gene"].drop_nulls().unique().cast(pl.String).sort()
    rows = rows.sort(
        pl.col("gene").cast(pl.Enum(by_name)).to_physical(), "column", "start", maintain_order=True
    )
    accepted = rows.filter(_IS_ACCEPTED)
    if accepted.is_empty():
        raise ComiError(f"{read.name} has no mutation in the cohort's samples. {_rejections(rows)}")

    names = accepted["gene"].unique(maintain_order=True).to_list()
    check_size(read.name, genes=len(names))
    genes = [Gene(row, name, None if name.isdigit() else name) for row, name in enumerate(names)]
    annotate_as_human(genes)
    panels = [coverage.panels.get(found[sample.id][0], WHOLE_EXOME) for sample in present]
    covered = _covered(names, set(panels), calls, coverage, report)
    matrix = _matrix(store, accepted, panels, covered)
    columns = [replace(sample, column=place) for place, sample in enumerate(present)]
    changing = accepted.filter(~pl.col("is_silent"), ~pl.col("is_promoter"))["sample"]
    added = _add_burden(store, dict.fromkeys(found, 0) | dict(changing.value_counts().rows()))
    write_further(
        store, samples, genes, as_given(matrix, columns, MUTANT), report, attributes=added
    )
    store.write("mutations", rows.select(*MUTATIONS.names, *OPTIONAL["mutations"].names))

    report.assays.append(summary(store, samples, found, len(offered)))
    report.assays.append(
        f"It has {len(changing):,} mutations that change a protein, and "
        f"{accepted['is_silent'].sum():,} silent ones."
    )
    unused = {"of other samples": others, "that repeat another": with_repeats - len(rows)}
    if counts := [f"{count:,} {what}" for what, count in unused.items() if count]:
        report.assays.append(f"Rows that are left out: {'; '.join(counts)}.")
    if len(accepted) < len(rows):
        report.assays.append(f"{_rejections(rows)} The view rejected_mutations lists them.")
    _note_classes(accepted, report)
    if not added:
        report.notes.append(f"The cohort has a column {BURDEN} of its own, which is kept.")


def without_burden(store: Store) -> None:
    """Before the assay goes. A damaged one cannot say whether the column is ours, so it stays."""
    if not store.snapshot.damage("assays", store.cohort, store.assay):
        added = store.read("assays").row(0, named=True)["attributes"] or ()
        store.write("samples", store.read("samples").drop(*added, strict=False))


def _rejections(rows: pl.DataFrame) -> str:
    reasons = rows["reason"].drop_nulls().value_counts().sort("reason")
    if reasons.is_empty():
        return ""
    failed = rows.filter(reason="failed FILTER")["filter"].unique()
    tags = sorted({tag for text in failed for tag in failed_filters(text)})
    counts = (
        f"{reason} ({count:,}{f': {listed(tags, 5)}' if reason == 'failed FILTER' else ''})"
        for reason, count in reasons.iter_rows()
    )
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
    """Such a sample, as one that is contaminated, is not known to be wild type."""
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
    samples, patients = store.read("samples"), store.read("patients")
    if BURDEN in map(str.lower, (*samples.columns, *patients.columns)):
        return []
    burden = pl.col("sample").replace_strict(counts, default=None, return_dtype=pl.Int64)
    store.write("samples", samples.with_columns(burden.alias(BURDEN)))
    return [BURDEN]


def _covered(
    genes: list[str], panels: set[str], calls: pl.DataFrame, coverage: Coverage, report: Report
) -> dict[str, pl.Series]:
    """For each panel that may not cover every gene, whether it covers each of these."""

    def present(names: list[str]) -> pl.Series:
        return pl.Series(human_genes.symbols_of(names), dtype=pl.String).fill_null(pl.Series(names))

    covered, unlisted, symbols = {}, [], present(genes)
    for panel in sorted(panels - {WHOLE_EXOME}):
        if panel in coverage.genes:
            covered[panel] = symbols.is_in(present(coverage.genes[panel]).implode())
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
    """Genes by sequenced samples: 1 for mutant, 0 for wild type, and NaN where it is not known."""
    matrix, size = Matrix(len(panels), store.snapshot.folder), CELLS_PER_BLOCK // len(panels) + 1
    rows = rows.select("column", "is_silent", row=pl.col("gene").rle_id())
    for part in rows.with_columns(part=pl.col("row") // size).partition_by("part"):
        block = np.zeros((part["row"].n_unique(), len(panels)), np.float32)
        for panel, is_covered in covered.items():
            is_outside = ~is_covered.slice(matrix.height, len(block)).to_numpy()
            block[np.ix_(is_outside, np.array(panels) == panel)] = np.nan
        for chosen, value in ((pl.col("is_silent").is_null(), np.nan), (~pl.col("is_silent"), 1)):
            cells = part.filter(chosen)
            block[cells["row"].to_numpy() % size, cells["column"].to_numpy()] = value
        matrix.append(block)
    return matrix
