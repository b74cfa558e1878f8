"""From the file's unit to linear values that compare across samples."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from ...errors import ComiError, listed
from ...study.tables import CT, DELTA_CT
from ..readers.matrix import Block, Expression, Matrix, prefetched
from . import detection_limit, normalization, qpcr
from .genes import Gene
from .logarithms import log_base
from .normalization import LEVEL, UPPER_QUARTILE, Floats, Scale
from .options import Options
from .report import Report
from .samples import Sample

UNITS = ("counts", "rsem", "fpkm", "tpm", "fpkm-uq", "intensity", "log2", CT, DELTA_CT)

# With fewer expressed genes, a matrix is a panel: they were chosen, and may all move together.
_GENOME_WIDE = 800
# A matrix that comes with library sizes is taken for a panel up to this many.
_SURELY_GENOME_WIDE = 5000
_MIRNA = re.compile(r"(^|-)(mir|let)-?\d|^MIMAT\d", re.IGNORECASE)
_MIN_MIRNAS = 100
# This many genes of a panel, and this shift in their median log2 value, put its unit in doubt.
_MIN_FOR_SHIFT = 20
_DOUBTFUL_SHIFT = 0.5
# For a panel, the upper quartile that a whole transcriptome has in each unit.
_TYPICAL_QUARTILES = {"counts": 1000, "fpkm": 10, "tpm": 20, "fpkm-uq": 12.5}
# Until 2022, the GDC did not divide FPKM-UQ by the number of coding genes.
_CODING_GENES = 20_000
_HIGHEST_LOG2 = 40
_HIGHEST_VALUE = 1e20


@dataclass
class Values:
    """An assay's linear values before scaling, with the samples to store and their scale.

    `is_scaled` is false if nothing told the samples' depths. `is_scaled_by_own_genes` says that the
    size factors came from all of the stored genes.
    """

    matrix: Matrix
    samples: list[Sample]
    unit: str
    has_counts: bool
    scale: Scale
    is_scaled: bool = True
    is_scaled_by_own_genes: bool = False

    def blocks(self, rows: Sequence[int], size: int | None = None) -> Iterator[Block]:
        """These rows as they were measured, in blocks of genes by the stored samples."""
        columns = np.array([sample.column for sample in self.samples])
        return (block.take(columns, axis=1) for block in self.matrix.blocks(rows, size))


@dataclass(frozen=True)
class NormalizationInputs:
    """What the user gave to normalize the samples by: reference genes, or library sizes."""

    reference_rows: Sequence[int] = ()
    library_sizes: Floats | None = None


def check_unit(unit: str | None) -> None:
    if unit is not None and unit.lower() not in UNITS:
        raise ComiError(f"--unit must be one of {listed(UNITS)}, not {unit!r}.")


def prepare_values(
    expression: Expression,
    genes: list[Gene],
    samples: list[Sample],
    normalization_inputs: NormalizationInputs,
    options: Options,
    report: Report,
) -> Values:
    """Check the numbers against their unit, undo a logarithm, and scale the samples."""
    matrix = expression.matrix
    rows = [gene.row for gene in genes]
    low, high = extremes(matrix, rows)
    unit, logged = _unit(expression, options, high, report)
    if unit in (CT, DELTA_CT):
        matrix = qpcr.as_log2(
            expression, genes, list(normalization_inputs.reference_rows), unit, report
        )
        return _values_of_delta_ct(matrix, rows, samples, report)
    if not options.log_base and options.logged is not False:
        qpcr.refuse_cycles(expression, genes, low, high)
    doublings = 1.0  # The log2 of the logarithms' base.
    if base := log_base(expression, low, high, options, report):
        doublings = math.log2(base)
        logged = unit != "log2"
    if unit == "rsem" and not logged and _are_overcorrected(matrix, rows, low, high):
        report.notes.append(
            f"Values below 0, down to {low:g}, as batch correction leaves, became 0."
        )
        matrix = matrix.mapped(lambda block: np.maximum(block, 0))
        low = 0
    _check_range(expression.name, low * doublings, high * doublings, unit, logged)
    if high <= _HIGHEST_LOG2 and unit != "log2" and not logged and options.logged is None:
        _refuse_logged(expression, rows, high)
    if normalization_inputs.reference_rows and unit not in _TYPICAL_QUARTILES:
        raise ComiError(
            f"--reference-genes scales {listed([*_TYPICAL_QUARTILES, CT])}, not {unit}. If these "
            f"are Ct values, give --unit {CT}."
        )
    if unit == "counts" and expression.reference_rows and not normalization_inputs.reference_rows:
        marked = [gene.name for gene in genes if gene.row in expression.reference_rows]
        report.notes.append(
            f"The samples are scaled by the housekeeping genes {listed(marked, 5)}."
        )
        normalization_inputs = NormalizationInputs(expression.reference_rows)
    if unit in ("intensity", "log2") and low == 0:
        is_logged = logged or unit == "log2"
        matrix = detection_limit.without_unquantified(
            matrix, rows, expression.has_proteins, is_logged, report
        )
    if logged or unit == "log2":
        added = 1 if logged else 0
        matrix = matrix.mapped(lambda block: np.exp2(doublings * block.astype(np.float64)) - added)
    values = scaled_values(matrix, genes, samples, unit, normalization_inputs, report)
    if unit in ("fpkm", "tpm") and not values.is_scaled:
        _refuse_shifted(values, rows)
    return values


def _values_of_delta_ct(
    matrix: Matrix, rows: list[int], samples: list[Sample], report: Report
) -> Values:
    """Linear values from minus delta Ct. Whatever has a Ct was detected, so there is no floor."""
    low, high = extremes(matrix, rows)
    if max(high, -low) > _HIGHEST_LOG2:
        raise ComiError(f"Differences of up to {max(high, -low):g} cycles cannot be of Ct values.")
    is_blank = np.isnan(normalization.row_means(matrix.read(rows).T))
    for sample in samples:
        if is_blank[sample.column]:
            report.exclude("sample", sample.id, "no Ct of a reference gene")
    if not (kept := [sample for sample in samples if not is_blank[sample.column]]):
        raise ComiError("No sample has a Ct of a reference gene.")
    scale = Scale(np.ones(len(kept), np.float32), 0.0, None, 0.0)
    return Values(matrix.mapped(np.exp2), kept, "log2", False, scale)


def _are_overcorrected(matrix: Matrix, rows: list[int], low: float, high: float) -> bool:
    """Whether a few values are a little below 0, as in the batch-corrected PanCancer Atlas."""
    if not (high > _HIGHEST_LOG2 and -0.01 * high < low < 0):
        return False
    negatives = sum(np.count_nonzero(block < 0) for block in matrix.blocks(rows))
    return bool(negatives < 0.25 * len(rows) * matrix.width)


def scaled_values(
    matrix: Matrix,
    genes: list[Gene],
    samples: list[Sample],
    unit: str,
    normalization_inputs: NormalizationInputs,
    report: Report,
) -> Values:
    """Find the samples' scale factors for linear values. A sample that has none is left out."""
    if unit not in _TYPICAL_QUARTILES:
        return _unscaled_values(matrix, [gene.row for gene in genes], samples, unit, report)
    size_factors, quartile, is_by_genome = _size_factors(
        matrix, genes, samples, unit, normalization_inputs
    )
    is_scaled = size_factors is not None
    if size_factors is None:
        size_factors = np.ones(len(samples))
    usable = size_factors > 0
    if not usable.any():
        raise ComiError("The samples cannot be scaled: the genes to scale by are nearly all zeros.")
    for i in np.flatnonzero(~usable):
        report.exclude("sample", samples[i].id, "too many zeros to be scaled")
    factors = np.median(size_factors[usable]) / size_factors[usable]
    pseudocount = quartile / UPPER_QUARTILE
    level = LEVEL * (max(pseudocount, 1) if unit == "counts" else pseudocount)
    scale = Scale(factors.astype(np.float32), pseudocount, 0.0, level)
    kept = [samples[i] for i in np.flatnonzero(usable)]
    return Values(matrix, kept, unit, unit == "counts", scale, is_scaled, is_by_genome)


def _size_factors(
    matrix: Matrix,
    genes: list[Gene],
    samples: list[Sample],
    unit: str,
    normalization_inputs: NormalizationInputs,
) -> tuple[Floats | None, float, bool]:
    """Estimate the size factors.

    Returns each sample's size factor, or None if nothing tells them; the genes' upper quartile at
    the median size factor; and whether the factors came from all genes.
    """
    columns = np.array([sample.column for sample in samples])
    means = normalization.common_means(matrix, [gene.row for gene in genes], columns)
    sizes = normalization_inputs.library_sizes if unit == "counts" else None
    size_factors = None
    quartile = float(_TYPICAL_QUARTILES[unit])
    if expressed := _genes_to_scale_by(genes, means, sizes is not None):
        size_factors = normalization.median_ratio_size_factors(matrix, expressed, columns)
        typical = np.median(size_factors[size_factors > 0]) if size_factors.any() else 0
        quartile = float(np.quantile(list(expressed.values()), 0.75) * typical)
    elif unit == "fpkm-uq" and max(means.values(), default=0) > _CODING_GENES:
        quartile *= _CODING_GENES
    elif sizes is not None:
        size_factors = sizes
    elif unit == "counts" and not normalization_inputs.reference_rows:
        raise ComiError(
            f"With under {_GENOME_WIDE} expressed genes, these are a panel, whose counts do not "
            "tell how deeply each sample was read. Give its housekeeping genes with "
            "--reference-genes, or a column library_size in --samples. If the counts are "
            "normalised already, give --unit rsem."
        )
    if normalization_inputs.reference_rows:
        size_factors = normalization.reference_size_factors(
            matrix, normalization_inputs.reference_rows, columns
        )
    return size_factors, quartile, bool(expressed) and not normalization_inputs.reference_rows


def _genes_to_scale_by(
    genes: list[Gene], means: dict[int, float], has_sizes: bool
) -> dict[int, float]:
    """The means of the genes that give the size factors, by row. It is empty for a panel.

    They are the expressed genes, and only the coding ones if those are enough.
    """
    min_genes = _SURELY_GENOME_WIDE if has_sizes else _GENOME_WIDE
    coding = normalization.expressed_means(
        {g.row: means[g.row] for g in genes if g.is_coding and g.row in means}
    )
    if len(coding) >= min_genes:
        return coding
    expressed = normalization.expressed_means(means)
    # Even a genome-wide matrix of miRNAs has few expressed rows.
    mirnas = sum(bool(_MIRNA.search(g.symbol or g.gene_id)) for g in genes if g.row in expressed)
    is_mirnome = len(genes) >= min_genes and mirnas >= max(_MIN_MIRNAS, len(expressed) / 2)
    return expressed if len(expressed) >= min_genes or is_mirnome else {}


def _refuse_shifted(values: Values, rows: list[int]) -> None:
    """Refuse a panel in FPKM or TPM whose median gene differs between tumors and normals.

    A few dominant genes outside the panel would lower all of its values.
    """
    states = np.array([sample.state for sample in values.samples])
    if not {"tumor", "normal"} <= set(states):
        return
    shifts = []
    for block in values.blocks(rows):
        logs = np.log2(
            block[normalization.row_means(block) >= values.scale.level] + values.scale.pseudocount
        )
        tumors, normals = (
            normalization.row_means(logs[:, states == s]) for s in ("tumor", "normal")
        )
        shifts += [shift for shift in (tumors - normals).tolist() if not math.isnan(shift)]
    if len(shifts) >= _MIN_FOR_SHIFT and abs(shift := np.median(shifts)) >= _DOUBTFUL_SHIFT:
        raise ComiError(
            f"The median gene of this panel is {2 ** abs(shift):.1f} times "
            f"{'higher' if shift > 0 else 'lower'} in tumors than in normals, which may come of "
            f"{values.unit} and not of the genes. Give its housekeeping genes with "
            "--reference-genes, or import the whole matrix with --keep-genes. To take the values "
            "as they are, give --unit rsem."
        )


def _unscaled_values(
    matrix: Matrix, rows: list[int], samples: list[Sample], unit: str, report: Report
) -> Values:
    """Values in a unit that needs no size factors, with their estimated limit of detection."""
    floor: float | None = 0.0
    level = float(LEVEL)
    if unit == "intensity":
        negatives, level = detection_limit.noise_level(matrix, rows)
        if negatives:
            report.notes.append(f"Values below 0 became 0: {negatives:,}.")
            matrix = matrix.mapped(lambda block: np.maximum(block, 0))
    if unit == "log2" or not level:
        floor, level = detection_limit.floor_and_level(
            matrix, rows, extremes(matrix, rows)[0], unit
        )
    scale = Scale(np.ones(len(samples), np.float32), 0.0 if unit == "log2" else 1.0, floor, level)
    return Values(matrix, samples, unit, False, scale)


def extremes(matrix: Matrix, rows: list[int]) -> tuple[float, float]:
    """The lowest and the highest non-missing value in these rows."""
    low = np.inf
    high = -np.inf
    for block in prefetched(matrix.blocks(rows)):
        low = np.fmin.reduce(block, axis=None, initial=low)
        high = np.fmax.reduce(block, axis=None, initial=high)
    return float(low), float(high)


def has_fractions(matrix: Matrix, rows: list[int]) -> bool:
    return any((block % 1 > 0).any() for block in matrix.blocks(rows))


def _unit(
    expression: Expression, options: Options, high: float, report: Report
) -> tuple[str, bool]:
    """The unit, and whether the file holds log2(x + 1) of it."""
    given = options.unit
    stated = expression.unit
    if stated in (CT, DELTA_CT) and given in (None, "log2", CT, DELTA_CT):
        # A Ct is a log2 value, but not one that may be taken as it stands.
        return (DELTA_CT if DELTA_CT in (given, stated) else CT), False
    if given and stated and given not in (stated, "log2"):
        raise ComiError(f"--unit is {given}, but {expression.name} says that it holds {stated}.")
    if unit := given or stated:
        return unit, bool(options.logged)
    if unit := expression.implied_unit:
        logged = options.logged
        if logged is None:
            logged = expression.implied_logged and high <= _HIGHEST_LOG2
        held = f"log2({unit} + 1)" if logged else unit
        report.notes.append(f"Going by its name, {expression.name} holds {held}.")
        return unit, logged
    raise ComiError(
        f"{expression.name} does not tell its unit. Give --unit, one of {listed(UNITS)}, "
        "and --logged if the file holds log2(x + 1) of it."
    )


def _check_range(name: str, low: float, high: float, unit: str, logged: bool) -> None:
    if unit == "log2" and logged:
        raise ComiError("--unit log2 is logged already. Leave out --logged.")
    if unit == "log2" and max(high, -low) > _HIGHEST_LOG2:
        raise ComiError(
            f"{name} runs from {low:g} to {high:g}, which is too far for --unit log2. "
            f"For a linear microarray or a mass spectrometer give --unit intensity, and for Ct "
            f"values --unit {CT}."
        )
    if logged and high > _HIGHEST_LOG2:
        raise ComiError(f"{name} reaches {high:g}, too high for log2 values. Leave out --logged.")
    if high > _HIGHEST_VALUE:
        raise ComiError(f"{name} has a value over the limit of {_HIGHEST_VALUE:g}.")
    if low < 0 and unit != "log2" and (logged or unit != "intensity"):
        advice = "For log values or ratios give --unit log2."
        if high > _HIGHEST_LOG2:
            advice = (
                "If batch correction left a few, give --unit rsem. A linear microarray takes "
                "--unit intensity. Z-scores and differences cannot serve as expression."
            )
        raise ComiError(
            f"{name} has negative values, down to {low:g}, which {unit} cannot have. {advice}"
        )


def _refuse_logged(expression: Expression, rows: list[int], high: float) -> None:
    """Refuse supposedly linear values that are as low as logarithms, unless a panel of counts."""
    if len(rows) >= _GENOME_WIDE or has_fractions(expression.matrix, rows):
        raise ComiError(
            f"{expression.name} reaches only {high:g}, so it looks logged. If it holds "
            "log2(x + 1), add --logged, or for ln(x + 1) --log-base e; for other log2 values give "
            "--unit log2. If these are linear values, add --not-logged."
        )
