"""Signatures of random genes, as a baseline: Venet et al., PLoS Comput. Biol. 2011."""

import numpy as np

from comi_sql.design import parameters
from comi_sql.numerics.arrays import Floats

from ..signatures.standardising import z_scores
from .folds import SampleSet

_N_SIGNATURES = 200
_POOL_SIZE = 1000
_POWER_ITERATIONS = 12


def random_signature_scores(samples: SampleSet, n_genes: int) -> Floats | None:
    """Signatures by samples: the first principal component of each draw of expressed genes.

    The sign of each is arbitrary. None if there are too few genes to draw from.
    """
    request = samples.request
    expressed = request.assay.values.expressed_genes(len(samples.sample_index) / 10)
    pool_size = min(len(expressed), _POOL_SIZE)
    if not 0 < 2 * n_genes <= pool_size:
        return None
    rng = np.random.default_rng(request[parameters.SEED])
    pool = rng.choice(sorted(expressed), pool_size, replace=False).tolist()
    z = np.nan_to_num(z_scores(request, pool, samples.sample_index, samples.batches))
    z = z.astype(np.float32)
    z -= z.mean(axis=1, keepdims=True)

    scores = []
    for _ in range(_N_SIGNATURES):
        drawn = z[rng.choice(pool_size, n_genes, replace=False)]
        score = rng.standard_normal(n_genes, np.float32) @ drawn
        for _ in range(_POWER_ITERATIONS):
            score = (drawn @ score) @ drawn / (np.linalg.norm(score) or 1)
        scores.append(score)
    return np.array(scores, float)
