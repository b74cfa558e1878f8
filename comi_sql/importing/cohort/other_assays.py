"""Assays other than expression, such as copy number or protein.

Each is stored with a column for every sample of the cohort, in the expression's order.
"""

import math
from collections import defaultdict
from dataclasses import replace

import numpy as np

from ...design.features import genes_of
from ...design.gene_names import GeneNames
from ...errors import ComiError, listed
from ...study.snapshot import EXPRESSION, partition
from ...study.tables import AS_GIVEN, COPY_NUMBER, MUTANT, MUTATION, STEPS
from ..readers.genes import read_annotation
from ..readers.matrix import Block, Expression, Matrix
from ..readers.table import Table
from .annotation import annotate, annotate_as_human
from .assay import add_gene_statistics, write_assay
from .gene_filter import reference_rows
from .genes import Gene, find_genes, name_genes
from .normalization import Scale
from .options import Options
from .records import stored_samples
from .report import Report
from .sample_matching import match_samples
from .samples import Sample
from .sources import Sources
from .store import Store
from .values import UNITS, NormalizationInputs, Values, extremes, prepare_values

_ALWAYS_AS_GIVEN = (COPY_NUMBER, "methylation")
_PARTIAL_DELETION = -1.5
_SYNONYMS = {
    COPY_NUMBER: ("copynumber", "copy-number", "copy number", "cna", "cnv"),
    MUTATION: ("mutations",),
}


def assay_name(given: str) -> str:
    """The stored name for an assay: checked, in lower case, and with `cnv` as `copy_number`."""
    name = given.strip().lower()
    if not name.isprintable() or not name or ":" in name or len(partition("assay", name)) > 200:
        raise ComiError(
            f"An assay's name must be short, printable and free of ':', unlike {given!r}."
        )
    if name in (EXPRESSION, "gene", "column"):
        raise ComiError(f"{given!r} cannot be the name of a further assay. Choose another.")
    return next((standard for standard, synonyms in _SYNONYMS.items() if name in synonyms), name)


def sample_summary(
    store: Store, samples: list[Sample], file_ids: dict[str, list[str]], n_offered: int
) -> str:
    """A sentence on how many of the cohort's samples an assay has, of the `n_offered` in its
    file."""
    tumors = [sample.id for sample in samples if sample.state == "tumor"]
    text = f"{store.assay}: {len(file_ids):,} of the cohort's {len(samples):,} samples have it"
    if 0 < len(tumors) < len(samples):
        text += (
            f", among them {sum(name in file_ids for name in tumors):,} of {len(tumors):,} tumors"
        )
    if others := n_offered - len({name for names in file_ids.values() for name in names}):
        text += f". The file's {others:,} other samples are left out"
    return f"{text}."


def add_matrix(
    store: Store,
    expression: Expression,
    sources: Sources,
    links: list[Table],
    options: Options,
    report: Report,
) -> None:
    """Match a matrix to the cohort's samples, annotate and scale it, and store it as an assay.

    `sources` may have annotation and reference genes, and `links` the samples' other ids.
    """
    samples = stored_samples(store)
    assay_report = Report(store.cohort, notes=expression.notes)
    for left_out in expression.left_out:
        assay_report.exclude(*left_out)
    expression.has_proteins |= "prot" in store.assay
    file_ids = match_samples(store, expression.samples, expression.name, links, report)
    columns = _columns(expression, file_ids, assay_report)
    present = [replace(s, column=columns[s.id]) for s in samples if s.id in file_ids]
    genes = find_genes(expression, assay_report)
    annotate(genes, list(map(read_annotation, sources.get("genes", []))), assay_report)
    annotate_as_human(genes)
    if unit := _unscaled_unit(store.assay, expression, genes, options):
        matrix = expression.matrix.mapped(_whole_steps) if unit == STEPS else expression.matrix
        values = as_given(matrix, present, unit)
    else:
        references = reference_rows(genes, sources.get("reference_genes", []), assay_report)
        values = prepare_values(
            expression, genes, present, NormalizationInputs(references), options, assay_report
        )
    write_other_assay(store, samples, genes, values, assay_report)
    file_ids = {sample.id: file_ids[sample.id] for sample in values.samples}
    report.assays.append(sample_summary(store, samples, file_ids, len(set(expression.samples))))
    report.assays.append(
        f"It has {len(genes):,} features ({values.unit}). {_pairing_summary(store, genes)}"
    )
    report.notes += assay_report.notes + assay_report.exclusions_as_notes(store.assay)


def _columns(
    expression: Expression, file_ids: dict[str, list[str]], report: Report
) -> dict[str, int]:
    """Choose each sample's column of the matrix.

    As for expression, of several ids the one that sorts first is taken, and of several columns with
    that very id the one with the highest total.
    """
    columns_by_id = defaultdict(list)
    chosen = {}
    for column, name in enumerate(expression.samples):
        columns_by_id[name].append(column)

    def total(column: int) -> float:
        return float(
            np.nansum(expression.matrix.read(range(expression.matrix.height), column, column + 1))
        )

    for sample, names in file_ids.items():
        first = columns_by_id[names[0]]
        chosen[sample] = max(first, key=total) if len(first) > 1 else first[0]
        unused = [
            column for name in names for column in columns_by_id[name] if column != chosen[sample]
        ]
        for column in unused:
            label = f"{expression.samples[column]} (number {column + 1})"
            report.exclude("column", label, "its sample has another, which is used")
    return chosen


def _pairing_summary(store: Store, genes: list[Gene]) -> str:
    """A sentence on how many features `cis_scan` can pair with the expression of their gene."""
    expression = GeneNames(
        lambda *columns: store.snapshot.table("genes", store.cohort, *columns), EXPRESSION
    )
    fields = ("gene", "gene_id", "ensembl_id", "entrez_id")
    paired = genes_of(
        {name: [getattr(gene, name) for gene in genes] for name in fields}, expression
    )
    if others := [gene.gene for gene in genes if gene.gene not in paired]:
        return f"{len(others):,} are of no one gene of the expression: {listed(others, 5)}."
    return "Each is of a gene of the expression."


def _whole_steps(block: Block) -> Block:
    """Round cBioPortal's -1.5, a deep deletion of part of a gene, to -2 as cBioPortal does."""
    return np.where(block == _PARTIAL_DELETION, -2, block)


def as_given(matrix: Matrix, samples: list[Sample], unit: str) -> Values:
    """Wrap a matrix whose values are not amounts, and are stored without scaling."""
    level = 1.0 if unit == MUTANT else -math.inf
    scale = Scale(np.ones(len(samples), np.float32), math.nan, None, level)
    return Values(matrix, samples, unit, False, scale)


def write_other_assay(
    store: Store,
    samples: list[Sample],
    genes: list[Gene],
    values: Values,
    report: Report,
    **facts: object,
) -> None:
    """Store an assay that has `values` for some of the cohort's `samples`. The rest are missing.

    `facts` are added to the assay's row of the table assays, such as the `attributes` that it added
    to the samples' table.
    """
    column_of_sample = {sample.id: sample.column for sample in samples}
    targets = [column_of_sample[sample.id] for sample in values.samples]
    sources = [sample.column for sample in values.samples]

    def pad(block: Block) -> Block:
        padded = np.full((len(block), len(samples)), np.nan, np.float32)
        padded[:, targets] = block[:, sources]
        return padded

    factors = np.full(len(samples), np.nan, np.float32)
    factors[targets] = values.scale.factors
    scale = values.scale._replace(factors=factors)
    padded_values = replace(
        values, matrix=values.matrix.mapped(pad, len(samples)), samples=samples, scale=scale
    )
    add_gene_statistics(genes, padded_values)
    written = write_assay(store, name_genes(genes, report), padded_values)
    store.write("assays", [written | {"samples": len(targets)} | facts])


def _unscaled_unit(
    assay: str, expression: Expression, genes: list[Gene], options: Options
) -> str | None:
    """The unit if the values are to be stored as they are, or None if they are to be scaled."""
    unit = options.unit or ""
    rows = [gene.row for gene in genes]
    is_known = expression.unit or expression.implied_unit not in (None, STEPS)
    low, high = extremes(expression.matrix, rows)
    if low > high or math.isinf(low - high):
        raise ComiError(f"{expression.name} has no value, or one that is infinite.")
    if not unit and assay not in _ALWAYS_AS_GIVEN and low >= 0 and not is_known:
        raise ComiError(
            f"Say what {expression.name} holds with --unit: {AS_GIVEN!r} to leave the values as "
            f"they are, or one of {listed(UNITS)}."
        )
    if unit not in ("", AS_GIVEN) or expression.unit or (is_known and not unit):
        return None
    if options.logged:
        raise ComiError(f"Values that are {AS_GIVEN} stay as they are, so leave out --logged.")
    # With no loss among them, 0, 1 and 2 may be numbers of copies.
    may_be_gistic = assay.startswith(COPY_NUMBER) and (low < 0 or expression.implied_unit == STEPS)
    blocks = map(_whole_steps, expression.matrix.blocks(rows))
    is_in_range = low >= -2 and high <= 2
    if may_be_gistic and is_in_range and not any((block % 1 > 0).any() for block in blocks):
        return STEPS
    return AS_GIVEN
