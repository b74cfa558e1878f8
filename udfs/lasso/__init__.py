"""The elastic net: it maximises the log likelihood per sample, less
penalty * (l1_ratio * sum |w| + (1 - l1_ratio) * sum w^2 / 2).

The fit on all samples and those of cross-validation go down the penalties together, so that one
matrix product tells them all which genes would enter.
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Block, Floats, Ints

from . import kernel
from .likelihoods import Likelihood

# A hundred penalties reach a tenth of the largest, and all of them a hundredth.
_RATIO, SHOWN, _MOST_STEPS = 0.1 ** (1 / 99), 100, 199
# The search ends this far past the best penalty, if the deviance is rising.
_PATIENCE = 25
_LOOSE, _TIGHT, _MOST_ROUNDS = 1e-7, 1e-12, 300


class Path(NamedTuple):
    """For each penalty: the genes that have a weight, and the held-out deviance per sample with its
    standard error. `weights` are those of the one that is `chosen`, which `is_useful` if it makes
    the held-out samples twenty times as likely as no gene does."""

    penalties: Floats
    sizes: Ints
    deviances: Floats
    errors: Floats
    chosen: int
    weights: Floats
    is_useful: bool


class _Fits:
    """`counts` has a row for each fit, with 1 for the samples that it sees."""

    def __init__(self, z: Block, likelihood: Likelihood, counts: Floats, l1_ratio: float) -> None:
        self.z, self.likelihood, self.counts, self.l1_ratio = z, likelihood, counts, l1_ratio
        self.beta, self.linear = np.zeros((len(counts), len(z))), np.zeros(counts.shape)
        self._converge(np.zeros(self.beta.shape, bool), 1.0, _TIGHT)
        self._pulls = self._gradient()
        self.largest = float(self._pulls[0].max()) / l1_ratio

    def fit(self, penalty: float, tolerance: float) -> None:
        """Only the genes that are near entering are worked on, and then all are checked."""
        l1 = penalty * self.l1_ratio
        is_working = (self.beta != 0) | (self._pulls > l1 * _RATIO)
        while True:
            self._converge(is_working, penalty, tolerance)
            self._pulls = self._gradient()
            if not (is_missed := (self._pulls > l1) & ~is_working).any():
                return
            is_working |= is_missed

    def _converge(self, is_working: np.ndarray, penalty: float, tolerance: float) -> None:
        terms = penalty * self.l1_ratio, penalty * (1 - self.l1_ratio), tolerance
        left = list(range(len(self.counts)))
        for _ in range(_MOST_ROUNDS):
            slopes, curvatures = self._derivatives()
            for fit in left.copy():
                own = is_working[fit], slopes[fit], curvatures[fit]
                gain = kernel.descend(self.z, *own, *terms, self.beta[fit], self.linear[fit])
                if not gain > tolerance:
                    left.remove(fit)
            if not left:
                return

    def _derivatives(self) -> list[Block]:
        sizes = self.counts.sum(axis=1, keepdims=True)
        found = self.likelihood.derivatives(self.linear, self.counts)
        return [(own / sizes).astype(np.float32, order="C") for own in found]

    def _gradient(self) -> Block:
        return np.asarray(abs(self.z @ self._derivatives()[0].T).T)


def at_penalty(z: Block, likelihood: Likelihood, l1_ratio: float, penalty: float) -> Floats:
    """The weights of the rows of `z`."""
    fits = _Fits(z, likelihood, np.ones((1, z.shape[1])), l1_ratio)
    if not fits.largest / 1000 <= penalty < fits.largest:
        raise ComiError(
            f"penalty must be under {fits.largest:.3g}, at which no gene is left, and at least a "
            f"thousandth of that. It is {penalty:g}."
        )
    steps = int(np.log(penalty / fits.largest) / np.log(_RATIO))
    for step in range(1, steps + 1):
        fits.fit(fits.largest * _RATIO**step, _LOOSE)
    fits.fit(penalty, _TIGHT)
    return np.asarray(fits.beta[0])


def cross_validated(
    z: Block,
    likelihood: Likelihood,
    l1_ratio: float,
    folds: Ints,
    least_steps: int = 0,
    most_genes: int | None = None,
) -> Path:
    """The chosen penalty has the least deviance of those that leave a gene, and up to `most_genes`.

    A fold's deviance is -2 times what it adds to the log likelihood of the others, at their fit
    (Verweij and van Houwelingen, Stat. Med. 1993).
    """
    counts = (folds != np.arange(-1, folds.max() + 1)[:, np.newaxis]).astype(float)
    fits, held = _Fits(z, likelihood, counts, l1_ratio), np.bincount(folds)
    penalties = fits.largest * _RATIO ** np.arange(_MOST_STEPS)
    sizes, each, best, weights, has_ended = [], [], 1, fits.beta[0], False

    def summed(deviances: Floats) -> tuple[float, float]:
        mean = float(np.average(deviances, weights=held))
        return mean, math.sqrt(np.average((deviances - mean) ** 2, weights=held) / (len(held) - 1))

    for step, penalty in enumerate(penalties):
        fits.fit(penalty, _LOOSE)
        whole, seen = (
            likelihood.of(fits.linear, own)[1:] for own in (counts[:1] + 0 * counts, counts)
        )
        each.append(2 * (seen - whole) / held)
        sizes.append(np.count_nonzero(fits.beta[0]) * (step > 0))
        has_ended |= step > 1 and int(sizes[-1]) > (most_genes or len(z))
        if step and not has_ended and each[step] @ held <= each[best] @ held:
            best, weights = step, fits.beta[0].copy()
        has_ended |= step >= best + _PATIENCE and bool((each[step] - each[step - 10]) @ held > 0)
        if has_ended and step + 1 >= least_steps:
            break
    deviances, errors = np.array([*map(summed, each)]).T
    is_useful = bool((each[0] - each[best]) @ held > 2 * math.log(20))
    return Path(
        penalties[: len(each)], np.array(sizes), deviances, errors, best, weights, is_useful
    )
