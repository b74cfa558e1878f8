"""The lasso and the elastic net, with the penalty chosen by cross-validation.

A fit maximises the log likelihood per sample, less
penalty * (l1_ratio * sum |beta| + (1 - l1_ratio) * sum beta^2 / 2). `z` is genes by samples.

The fit on all samples and those of cross-validation go down the penalties together, so that one
matrix product tells them all which genes would enter.
"""

import math
from typing import NamedTuple

import numpy as np

from comi_sql.errors import ComiError
from comi_sql.numerics.arrays import Block, Flags, Floats, Ints

from . import kernel
from .likelihoods import Likelihood

# From one penalty to the next. A hundred reach a tenth of the largest, and all of them a hundredth.
_PENALTY_RATIO = 0.1 ** (1 / 99)
_MAX_PENALTIES = 199
# A path that is shown has at least this many.
SHOWN_PENALTIES = 100
# The search ends this many penalties past the best one, if the deviance is rising.
_PATIENCE = 25
_LOOSE_TOLERANCE = 1e-7
_TIGHT_TOLERANCE = 1e-12
_MAX_ROUNDS = 300


class Path(NamedTuple):
    """The regularisation path, from the largest penalty down.

    n_genes: For each penalty, how many genes have a weight.
    deviances, standard_errors: For each penalty, the held-out deviance per sample.
    chosen, weights: The index of the chosen penalty, and every gene's weight there.
    is_useful: Whether that makes the held-out samples twenty times as likely as no gene does.
    """

    penalties: Floats
    n_genes: Ints
    deviances: Floats
    standard_errors: Floats
    chosen: int
    weights: Floats
    is_useful: bool


class _Fits:
    """Several fits that move together from one penalty to the next.

    `is_seen` is fits by samples, with 1 for a sample that the fit is trained on, and else 0.
    """

    def __init__(self, z: Block, likelihood: Likelihood, is_seen: Floats, l1_ratio: float) -> None:
        self._z = z
        self._likelihood = likelihood
        self._is_seen = is_seen
        self._l1_ratio = l1_ratio
        self.beta = np.zeros((len(is_seen), len(z)))
        self.linear_predictor = np.zeros(is_seen.shape)
        self._converge(np.zeros(self.beta.shape, bool), 1.0, _TIGHT_TOLERANCE)  # The intercept.
        self._gradient_sizes = self._absolute_gradient()
        # At this penalty and above, the first fit has no gene.
        self.max_penalty = float(self._gradient_sizes[0].max()) / l1_ratio

    def fit(self, penalty: float, tolerance: float) -> None:
        """Fit an active set of the genes that are in or near the model, and then check the rest."""
        l1 = penalty * self._l1_ratio
        is_active = (self.beta != 0) | (self._gradient_sizes > l1 * _PENALTY_RATIO)
        while True:
            self._converge(is_active, penalty, tolerance)
            self._gradient_sizes = self._absolute_gradient()
            is_missed = (self._gradient_sizes > l1) & ~is_active
            if not is_missed.any():
                return
            is_active |= is_missed

    def _converge(self, is_active: Flags, penalty: float, tolerance: float) -> None:
        """Iteratively reweighted least squares on the active genes (fits by genes)."""
        l1 = penalty * self._l1_ratio
        l2 = penalty * (1 - self._l1_ratio)
        unconverged = list(range(len(self._is_seen)))
        for _ in range(_MAX_ROUNDS):
            slopes, curvatures = self._derivatives()
            for fit in unconverged.copy():
                gain = kernel.coordinate_descent(
                    self._z,
                    is_active[fit],
                    slopes[fit],
                    curvatures[fit],
                    l1,
                    l2,
                    tolerance,
                    self.beta[fit],
                    self.linear_predictor[fit],
                )
                if not gain > tolerance:
                    unconverged.remove(fit)
            if not unconverged:
                return

    def _derivatives(self) -> tuple[Block, Block]:
        """The slopes and curvatures of the log likelihood per sample, as fits by samples."""
        n_seen = self._is_seen.sum(axis=1, keepdims=True)
        slopes, curvatures = self._likelihood.derivatives(self.linear_predictor, self._is_seen)
        return (
            (slopes / n_seen).astype(np.float32, order="C"),
            (curvatures / n_seen).astype(np.float32, order="C"),
        )

    def _absolute_gradient(self) -> Block:
        """Fits by genes. A gene enters the model where this is above the L1 penalty."""
        slopes, _ = self._derivatives()
        return np.asarray(abs(self._z @ slopes.T).T)


def at_penalty(z: Block, likelihood: Likelihood, l1_ratio: float, penalty: float) -> Floats:
    """Each gene's weight at a given penalty, reached by warm starts from the largest."""
    fits = _Fits(z, likelihood, np.ones((1, z.shape[1])), l1_ratio)
    if not fits.max_penalty / 1000 <= penalty < fits.max_penalty:
        raise ComiError(
            f"penalty must be under {fits.max_penalty:.3g}, at which no gene is left, and at least "
            f"a thousandth of that. It is {penalty:g}."
        )
    n_steps = int(np.log(penalty / fits.max_penalty) / np.log(_PENALTY_RATIO))
    for step in range(1, n_steps + 1):
        fits.fit(fits.max_penalty * _PENALTY_RATIO**step, _LOOSE_TOLERANCE)
    fits.fit(penalty, _TIGHT_TOLERANCE)
    return np.asarray(fits.beta[0])


def cross_validated(
    z: Block,
    likelihood: Likelihood,
    l1_ratio: float,
    fold_of_sample: Ints,
    min_penalties: int = 0,
    max_genes: int | None = None,
) -> Path:
    """Choose the penalty with the least held-out deviance, of those that leave 1 to `max_genes`.

    A fold's deviance is -2 times what it adds to the log likelihood of the others, at their fit
    (Verweij and van Houwelingen, Stat. Med. 1993).
    """
    fold_sizes = np.bincount(fold_of_sample)
    # The first fit holds out no fold, and so sees every sample.
    held_out_fold = np.arange(-1, len(fold_sizes))[:, np.newaxis]
    is_seen = (fold_of_sample != held_out_fold).astype(float)
    fits = _Fits(z, likelihood, is_seen, l1_ratio)
    penalties = fits.max_penalty * _PENALTY_RATIO ** np.arange(_MAX_PENALTIES)

    n_genes: list[int] = []
    fold_deviances: list[Floats] = []
    best = 1
    weights = fits.beta[0]
    is_search_over = False
    for step, penalty in enumerate(penalties):
        fits.fit(penalty, _LOOSE_TOLERANCE)
        of_all = likelihood.log_likelihood(fits.linear_predictor, np.ones(is_seen.shape))
        of_seen = likelihood.log_likelihood(fits.linear_predictor, is_seen)
        deviances = 2 * (of_seen - of_all)[1:] / fold_sizes
        fold_deviances.append(deviances)
        n_genes.append(int(np.count_nonzero(fits.beta[0])) if step > 0 else 0)

        if step > 1 and n_genes[-1] > (max_genes or len(z)):
            is_search_over = True
        is_candidate = step > 0 and not is_search_over
        if is_candidate and deviances @ fold_sizes <= fold_deviances[best] @ fold_sizes:
            best = step
            weights = fits.beta[0].copy()
        if step >= best + _PATIENCE and (deviances - fold_deviances[step - 10]) @ fold_sizes > 0:
            is_search_over = True
        if is_search_over and step + 1 >= min_penalties:
            break

    means, standard_errors = np.array([_mean_and_se(row, fold_sizes) for row in fold_deviances]).T
    deviance_saved = (fold_deviances[0] - fold_deviances[best]) @ fold_sizes
    return Path(
        penalties=penalties[: len(means)],
        n_genes=np.array(n_genes),
        deviances=means,
        standard_errors=standard_errors,
        chosen=best,
        weights=weights,
        is_useful=bool(deviance_saved > 2 * math.log(20)),
    )


def _mean_and_se(deviances: Floats, fold_sizes: Ints) -> tuple[float, float]:
    """The mean of the folds' deviances, weighted by their sizes, and its standard error."""
    mean = float(np.average(deviances, weights=fold_sizes))
    variance = np.average((deviances - mean) ** 2, weights=fold_sizes)
    return mean, math.sqrt(variance / (len(fold_sizes) - 1))
