"""Telling single cells from bulk samples. Every analysis would take a cell for a patient's sample.

The sign is dropout: in bulk tissue the best-detected genes are seen in every sample, and in single
cells even they are often missed. That holds in any unit, logged or scaled.
"""

import re
from collections.abc import Sequence

import numpy as np

from ...errors import ComiError
from .. import ids
from .matrix import Block, Expression

# How many columns are looked at.
TRIAL_SAMPLES = 300

_CELL_BARCODE = re.compile(r"[ACGT]{12}|[ACGT]{8}[-_+][ACGT]{8}[-_+][ACGT]{8}")
_MIN_CELLS = 30
_MIN_GENES = 50
_BEST_GENES = 2000
# The dropout rate that shows single cells by itself.
_CLEAR_DROPOUT = 0.1
# The rate that is enough if the samples' names are cell barcodes.
_DROPOUT_WITH_BARCODES = 0.02
# All genes of a panel may be switched off in many tumors, so it takes many columns to tell.
_GENOME_WIDE = 800
_MANY_CELLS = 150


def check_bulk(expression: Expression) -> None:
    """Refuse a matrix whose columns are single cells."""
    matrix = expression.matrix
    if _may_be_cells(expression.samples):
        step = matrix.width // TRIAL_SAMPLES + 1
        blocks = (block[:, ::step] for block in matrix.blocks(range(matrix.height)))
        dropouts = [share for block in blocks for share in dropout_of(block)]
        refuse_cells(expression.name, expression.samples, dropouts)


def refuse_cells(name: str, samples: Sequence[str], dropouts: Sequence[float]) -> None:
    """Refuse samples whose best-detected genes drop out. `dropouts` has every gene's
    `dropout_of`."""
    varying = np.sort([share for share in dropouts if share < 1])
    if len(varying) < _MIN_GENES or not _may_be_cells(samples):
        return
    dropout = varying[: min(len(varying) // 4, _BEST_GENES)].mean()
    has_barcodes = 2 * sum(bool(_CELL_BARCODE.search(each)) for each in samples) > len(samples)
    is_large = len(varying) >= _GENOME_WIDE or len(samples) >= _MANY_CELLS
    if (has_barcodes and dropout >= _DROPOUT_WITH_BARCODES) or (
        is_large and dropout >= _CLEAR_DROPOUT
    ):
        raise ComiError(
            f"{name} seems to hold {len(samples):,} single cells: even its best-detected genes are "
            f"undetected in {dropout:.0%} of them. A cell is not a sample, and its donor's other "
            "cells are not replicates. Sum the cells' counts by sample (pseudobulk), and import "
            "the sums. If these are bulk samples after all, add --bulk."
        )


def dropout_of(block: Block) -> list[float]:
    """For each gene, the share of its values that tie with its lowest. It is 1 if all do."""
    lowest = np.fmin.reduce(block, axis=1, keepdims=True)
    ties = np.count_nonzero(block == lowest, axis=1) - 1
    others = np.count_nonzero(~np.isnan(block), axis=1) - 1
    shares: list[float] = np.where(others > 0, ties / np.maximum(others, 1), 1).tolist()
    return shares


def _may_be_cells(samples: Sequence[str]) -> bool:
    return len(samples) >= _MIN_CELLS and not ids.barcode(samples[0])
