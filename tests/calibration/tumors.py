"""The noise of the nulls: tumors and normals, with gene sets whose genes move together."""

from typing import NamedTuple

import numpy as np


class Tumors(NamedTuple):
    """`logs` and `normal_logs` are genes by samples, in log2. They are stored as counts if
    `are_counts`. `death_rate` is per month."""

    genes: list[str]
    logs: np.ndarray
    normal_logs: np.ndarray
    gene_sets: dict[str, list[str]]
    are_counts: bool
    death_rate: float


def simulated_tumors(seed=0, genes=900, tumors=120, normals=50):
    """Modules of 30 genes, each with a factor of its own. The factors and the noise have heavy and
    skewed tails, and the normals vary less than the tumors. The last module's genes are switched on in
    some tumors, each by itself."""
    rng = np.random.default_rng(seed)
    names, module = [f"G{gene:04}" for gene in range(genes)], np.arange(genes) // 30
    level, spread = rng.uniform(6, 11, (genes, 1)), rng.lognormal(-0.6, 0.3, (genes, 1))
    loading = rng.uniform(0.3, 1, (genes, 1))

    def noise(samples):
        factors = rng.standard_t(5, (module.max() + 1, samples)) + rng.normal(0, 0.5, samples)
        outliers = rng.exponential(3, (genes, samples)) * (rng.random((genes, samples)) < 0.03)
        return spread * (loading * factors[module] + rng.normal(size=(genes, samples)) + outliers)

    sets = {f"module {k}": names[30 * k : 30 * k + 30] for k in range(module.max() + 1)}
    logs = level + noise(tumors)
    logs[-30:] = rng.normal(8, 0.6, (30, tumors)) + 4 * (rng.random((30, tumors)) < 0.4)
    return Tumors(names, logs, level + 0.5 * noise(normals), sets, True, 0.025)
