"""A cohort's further assays. Each is stored in the order of the cohort's samples."""

import math
from dataclasses import replace

import numpy as np

from ...errors import ComiError, listed
from ...study.snapshot import EXPRESSION, partition
from ...study.tables import AS_GIVEN, COPY_NUMBER, MUTANT, MUTATION, STEPS
from ..readers.matrix import Block, Expression, Matrix
from ..readers.table import Table
from .annotation import Annotation, annotate, annotate_as_human
from .assay import measure, write_assay
from .genes import Gene, find_genes, name_genes
from .linking import matched
from .options import Options
from .records import stored_samples
from .report import Report
from .samples import Sample
from .scaling import Scale
from .store import Store
from .values import UNITS, Values, Yardsticks, extremes, has_fractions, prepare_values

_ALWAYS_AS_GIVEN = (COPY_NUMBER, "methylation")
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
    if others := offered - len({name for own in found.values() for name in own}):
        text += f". The file's {others:,} other samples are left out"
    return f"{text}."


def add_matrix(
    store: Store,
    read: Expression,
    annotations: list[Annotation],
    links: list[Table],
    options: Options,
    report: Report,
) -> None:
    samples, own = stored_samples(store), Report(store.cohort, notes=read.notes)
    for left_out in read.left_out:
        own.exclude(*left_out)
    found = matched(store, read.samples, read.name, links, report)
    found = {name: others[:1] for name, others in found.items()}
    columns = {name: place for place, name in reversed(list(enumerate(read.samples)))}
    present = [replace(s, column=columns[found[s.id][0]]) for s in samples if s.id in found]
    genes = find_genes(read, own)
    annotate(genes, annotations, own)
    annotate_as_human(genes)
    if unit := _plain_unit(store.assay, read, genes, options):
        values = as_given(read.matrix, present, unit)
    else:
        values = prepare_values(read, genes, present, Yardsticks(), options, own)
    write_further(store, samples, genes, values, own)
    found = {sample.id: found[sample.id] for sample in values.samples}
    report.assays.append(summary(store, samples, found, len(set(read.samples))))
    report.assays.append(f"It has {len(genes):,} features ({values.unit}).")
    report.notes += own.notes + own.exclusions_as_notes(store.assay)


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
    attributes: list[str] | None = None,
) -> None:
    """`values` are of some of the cohort's `samples`. The others get no value, and no factor.

    `attributes` are the columns that the assay added to the samples' table.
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
    store.write("assays", [written | {"samples": len(targets), "attributes": attributes}])


def _plain_unit(assay: str, read: Expression, genes: list[Gene], options: Options) -> str | None:
    """The unit of values that are to be left as they are."""
    unit, rows = options.unit or "", [gene.row for gene in genes]
    low, high = extremes(read.matrix, rows)
    if low > high or math.isinf(low - high):
        raise ComiError(f"{read.name} has no value, or one that is infinite.")
    if not unit and assay not in _ALWAYS_AS_GIVEN and low >= 0 and not read.unit:
        raise ComiError(
            f"Say what {read.name} holds with --unit: {AS_GIVEN!r} to leave the values as they "
            f"are, or one of {listed(UNITS)}."
        )
    if unit not in ("", AS_GIVEN) or read.unit:
        return None
    if options.logged:
        raise ComiError(f"Values that are {AS_GIVEN} stay as they are, so leave out --logged.")
    is_stepped = assay.startswith(COPY_NUMBER) and -2 <= low < 0 and high <= 2
    if is_stepped and not has_fractions(read.matrix, rows):
        return STEPS
    return AS_GIVEN
