"""A cohort's further assays. Each is stored in the order of the cohort's samples."""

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
from .assay import measure, write_assay
from .genes import Gene, find_genes, name_genes
from .linking import matched
from .narrowing import reference_rows
from .options import Options
from .records import stored_samples
from .report import Report
from .samples import Sample
from .scaling import Scale
from .sources import Sources
from .store import Store
from .values import UNITS, Values, Yardsticks, extremes, prepare_values

_ALWAYS_AS_GIVEN = (COPY_NUMBER, "methylation")
_PARTIAL_DELETION = -1.5
_USUAL_NAMES = {
    COPY_NUMBER: ("copynumber", "copy-number", "copy number", "cna", "cnv"),
    MUTATION: ("mutations",),
}


def assay_name(given: str) -> str:
    """In lower case, and without the colon that follows it in a variable's name."""
    name = given.strip().lower()
    if not name.isprintable() or not name or ":" in name or len(partition("assay", name)) > 200:
        raise ComiError(
            f"An assay's name must be short, printable and free of ':', unlike {given!r}."
        )
    if name in (EXPRESSION, "gene", "column"):
        raise ComiError(f"{given!r} cannot be the name of a further assay. Choose another.")
    return next((usual for usual, others in _USUAL_NAMES.items() if name in others), name)


def summary(store: Store, samples: list[Sample], found: dict[str, list[str]], offered: int) -> str:
    """How many samples match."""
    tumors = [sample.id for sample in samples if sample.state == "tumor"]
    text = f"{store.assay}: {len(found):,} of the cohort's {len(samples):,} samples have it"
    if 0 < len(tumors) < len(samples):
        text += f", among them {sum(name in found for name in tumors):,} of {len(tumors):,} tumors"
    if others := offered - len({name for names in found.values() for name in names}):
        text += f". The file's {others:,} other samples are left out"
    return f"{text}."


def add_matrix(
    store: Store,
    read: Expression,
    sources: Sources,
    links: list[Table],
    options: Options,
    report: Report,
) -> None:
    """`sources` may have annotation and reference genes, and `links` the samples' other ids."""
    samples, assay_report = stored_samples(store), Report(store.cohort, notes=read.notes)
    for left_out in read.left_out:
        assay_report.exclude(*left_out)
    read.has_proteins |= "prot" in store.assay
    found = matched(store, read.samples, read.name, links, report)
    columns = _columns(read, found, assay_report)
    present = [replace(s, column=columns[s.id]) for s in samples if s.id in found]
    genes = find_genes(read, assay_report)
    annotate(genes, list(map(read_annotation, sources.get("genes", []))), assay_report)
    annotate_as_human(genes)
    if unit := _plain_unit(store.assay, read, genes, options):
        values = as_given(
            read.matrix.mapped(_whole_steps) if unit == STEPS else read.matrix, present, unit
        )
    else:
        references = reference_rows(genes, sources.get("reference_genes", []), assay_report)
        values = prepare_values(read, genes, present, Yardsticks(references), options, assay_report)
    write_further(store, samples, genes, values, assay_report)
    found = {sample.id: found[sample.id] for sample in values.samples}
    report.assays.append(summary(store, samples, found, len(set(read.samples))))
    report.assays.append(
        f"It has {len(genes):,} features ({values.unit}). {_pairing(store, genes)}"
    )
    report.notes += assay_report.notes + assay_report.exclusions_as_notes(store.assay)


def _columns(read: Expression, found: dict[str, list[str]], report: Report) -> dict[str, int]:
    """Each sample's column. As for expression, of several that is the one whose id sorts first,
    and of those with the very same id the one with the higher total."""
    places, chosen = defaultdict(list), {}
    for place, name in enumerate(read.samples):
        places[name].append(place)

    def total(place: int) -> float:
        return float(np.nansum(read.matrix.read(range(read.matrix.height), place, place + 1)))

    for sample, names in found.items():
        first = places[names[0]]
        chosen[sample] = max(first, key=total) if len(first) > 1 else first[0]
        for place in (place for name in names for place in places[name] if place != chosen[sample]):
            name = f"{read.samples[place]} (number {place + 1})"
            report.exclude("column", name, "its sample has another, which is used")
    return chosen


def _pairing(store: Store, genes: list[Gene]) -> str:
    """How many features `cis_scan` can set against the expression of their gene."""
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
    """cBioPortal allows -1.5, for a deep deletion of part of a gene, and takes it as -2."""
    return np.where(block == _PARTIAL_DELETION, -2, block)


def as_given(matrix: Matrix, samples: list[Sample], unit: str) -> Values:
    level = 1.0 if unit == MUTANT else -math.inf
    scale = Scale(np.ones(len(samples), np.float32), math.nan, None, level)
    return Values(matrix, samples, unit, False, scale)


def write_further(
    store: Store,
    samples: list[Sample],
    genes: list[Gene],
    values: Values,
    report: Report,
    **facts: object,
) -> None:
    """`values` are of some of the cohort's `samples`. The others get no value, and no factor.

    `facts` are stored with the assay, such as the `attributes` that it added to the samples' table.
    """
    places = {sample.id: sample.column for sample in samples}
    targets = [places[sample.id] for sample in values.samples]
    sources = [sample.column for sample in values.samples]

    def spread(block: Block) -> Block:
        whole = np.full((len(block), len(samples)), np.nan, np.float32)
        whole[:, targets] = block[:, sources]
        return whole

    factors = np.full(len(samples), np.nan, np.float32)
    factors[targets] = values.scale.factors
    scale = values.scale._replace(factors=factors)
    whole = replace(
        values, matrix=values.matrix.mapped(spread, len(samples)), samples=samples, scale=scale
    )
    measure(genes, whole)
    written = write_assay(store, name_genes(genes, report), whole)
    store.write("assays", [written | {"samples": len(targets)} | facts])


def _plain_unit(assay: str, read: Expression, genes: list[Gene], options: Options) -> str | None:
    """The unit of values that are to be left as they are."""
    unit, rows = options.unit or "", [gene.row for gene in genes]
    is_known = read.unit or read.usual_unit not in (None, STEPS)
    low, high = extremes(read.matrix, rows)
    if low > high or math.isinf(low - high):
        raise ComiError(f"{read.name} has no value, or one that is infinite.")
    if not unit and assay not in _ALWAYS_AS_GIVEN and low >= 0 and not is_known:
        raise ComiError(
            f"Say what {read.name} holds with --unit: {AS_GIVEN!r} to leave the values as they "
            f"are, or one of {listed(UNITS)}."
        )
    if unit not in ("", AS_GIVEN) or read.unit or (is_known and not unit):
        return None
    if options.logged:
        raise ComiError(f"Values that are {AS_GIVEN} stay as they are, so leave out --logged.")
    # With no loss among them, 0, 1 and 2 may be numbers of copies.
    is_stepped = assay.startswith(COPY_NUMBER) and (low < 0 or read.usual_unit == STEPS)
    blocks = map(_whole_steps, read.matrix.blocks(rows))
    if (
        is_stepped
        and low >= -2
        and high <= 2
        and not any((block % 1 > 0).any() for block in blocks)
    ):
        return STEPS
    return AS_GIVEN
