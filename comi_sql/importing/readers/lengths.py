"""Counts that do not change when a gene only switches to a shorter or a longer transcript.

This is tximport's lengthScaledTPM (Soneson, Love and Robinson, F1000Research 2015): a gene's
abundance times its mean length over the samples, scaled to each sample's reads.
"""

import numpy as np
from numpy.typing import NDArray

from .matrix import Matrix

Floats = NDArray[np.float64]

NOTE = (
    "The counts are corrected for each sample's transcript lengths (lengthScaledTPM). For 3' tag "
    "libraries, name the column or matrix of counts with --value-column, which reads it as it is."
)


def rates(counts: Floats, lengths: Floats) -> Floats:
    """Reads per base. It is 0 for a transcript with no effective length, being shorter than a
    fragment."""
    return np.asarray(np.divide(counts, lengths, out=np.zeros_like(counts), where=lengths > 0))


def length_scaled(abundances: Matrix, lengths: Matrix, totals: Floats) -> Matrix:
    """Length-scaled counts (samples by genes) from abundances and lengths of that shape.

    A gene has no length in a sample that lacks it, and there gets the geometric mean of its other
    lengths. `totals` are each sample's reads.
    """
    sums, logs, known = np.zeros((3, lengths.width))
    for block in lengths.blocks(range(lengths.height)):
        present = np.where(block > 0, block, np.nan).astype(np.float64)
        sums += np.nansum(present, axis=0)
        logs += np.nansum(np.log(present), axis=0)
        known += np.count_nonzero(block > 0, axis=0)
    means = (sums + (lengths.height - known) * np.exp(logs / np.maximum(known, 1))) / lengths.height
    remaining = iter(totals)

    def scaled(block: NDArray[np.float32]) -> Floats:
        counts = block * means
        for row in counts:
            row *= next(remaining) / (np.nansum(row) or 1)
        return np.asarray(counts)

    return abundances.mapped(scaled)
