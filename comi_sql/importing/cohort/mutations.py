"""A cohort's mutations: as a list, as an assay, and as each sample's burden."""

from dataclasses import replace

import numpy as np
import polars as pl

from ...errors import ComiError
from ...study.tables import BURDEN, MUTANT, MUTATIONS
from ..readers.maf import Mutations
from ..readers.matrix import CELLS_PER_BLOCK, Matrix, check_size
from .annotation import annotate_as_human
from .further import as_given, matched, summary, write_further
from .genes import Gene
from .records import stored_samples
from .report import Report
from .store import Store


def add_mutations(store: Store, read: Mutations, report: Report) -> None:
    samples = stored_samples(store)
    found = matched(samples, sorted(read.sequenced), read.name)
    present = [sample for sample in samples if sample.id in found]
    owners = pl.DataFrame(
        [(s.id, s.patient, place, own) for place, s in enumerate(present) for own in found[s.id]],
        ["sample", "patient", "column", "id"],
        orient="row",
    )
    rows = read.rows.join(owners, "id").select(*MUTATIONS.names, "column")
    # Two portions of a tumor share most of their mutations.
    rows = rows.unique().sort(pl.all()).with_columns(pl.col(pl.String).replace("", None))
    if rows.is_empty():
        raise ComiError(f"{read.name} has no mutation in the cohort's samples.")
    names = rows["gene"].unique().sort().to_list()
    check_size(read.name, genes=len(names))
    genes = [
        Gene(row, name, None if name.startswith("ENS") else name) for row, name in enumerate(names)
    ]
    annotate_as_human(genes)

    panels = [read.panels.get(found[sample.id][0], "") for sample in present]
    matrix = _matrix(store, rows.with_columns(row=pl.col("gene").rank("dense") - 1), panels, read)
    columns = [replace(sample, column=place) for place, sample in enumerate(present)]
    changing = rows.filter(~pl.col("is_silent"))
    added = _add_burden(
        store, dict.fromkeys(found, 0) | dict(changing["sample"].value_counts().rows())
    )
    write_further(
        store, samples, genes, as_given(matrix, columns, MUTANT), report, attributes=added
    )
    renamed = {gene.gene_id: gene.gene for gene in genes}
    store.write("mutations", rows.drop("column").with_columns(pl.col("gene").replace(renamed)))

    report.assays.append(summary(store, samples, found, len(read.sequenced)))
    report.assays.append(
        f"It has {len(changing):,} mutations that change a protein, and "
        f"{len(rows) - len(changing):,} silent ones."
    )
    if len(set(panels)) > 1:
        report.notes.append(
            "The samples were sequenced with several gene panels. A gene counts as covered by a "
            "panel only if one of its samples has a mutation in it."
        )
    if not added:
        report.notes.append(f"The cohort has a column {BURDEN} of its own, which is kept.")


def without_burden(store: Store) -> None:
    """Before the assay goes. A damaged one cannot say whether the column is ours, so it stays."""
    if not store.snapshot.damage("assays", store.cohort, store.assay):
        added = store.read("assays")["attributes"][0]
        store.write(
            "samples", store.read("samples").drop(*(() if added is None else added), strict=False)
        )


def _add_burden(store: Store, counts: dict[str, int]) -> list[str]:
    samples, patients = store.read("samples"), store.read("patients")
    if BURDEN in map(str.lower, (*samples.columns, *patients.columns)):
        return []
    burden = pl.col("sample").replace_strict(counts, default=None, return_dtype=pl.Int64)
    store.write("samples", samples.with_columns(burden.alias(BURDEN)))
    return [BURDEN]


def _matrix(store: Store, rows: pl.DataFrame, panels: list[str], read: Mutations) -> Matrix:
    """Genes by sequenced samples: 1 for mutant, 0 for wild type, and NaN where not covered."""
    matrix, size = Matrix(len(panels), store.snapshot.folder), CELLS_PER_BLOCK // len(panels) + 1
    panel = pl.col("id").replace_strict(read.panels or {"": ""}, default="", return_dtype=pl.String)
    covered = read.rows.group_by(panel=panel).agg(pl.col("gene").unique())
    is_mixed = len(set(read.panels.values())) > 1
    for part in rows.with_columns(part=pl.col("row") // size).partition_by("part"):
        genes = part["gene"].unique(maintain_order=True)
        changing = part.filter(~pl.col("is_silent"))
        block = np.full((len(genes), len(panels)), np.nan if is_mixed else 0, np.float32)
        for name, own in covered.iter_rows() if is_mixed else ():
            block[np.ix_(genes.is_in(own).to_numpy(), np.array(panels) == name)] = 0
        block[changing["row"].to_numpy() % size, changing["column"].to_numpy()] = 1
        matrix.append(block)
    return matrix
