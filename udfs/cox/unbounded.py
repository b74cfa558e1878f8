"""The one rule by which a regression's coefficient is called unbounded.

Where a term separates the patients, as a level without events does, the likelihood rises for ever
along its coefficient (monotone likelihood). Newton's method then stops where the likelihood is all
but flat, and the standard error there is huge.
"""

import numpy as np

from comi_sql.numerics.arrays import Flags, Floats

_MAX_SE_PER_SD = 20


def is_bounded(se_per_sd: Floats | float) -> Flags:
    """Whether the data bound each coefficient, from its standard error per SD of its term.

    NaN, which stands for a fit that did not converge, is unbounded.
    """
    return np.asarray(se_per_sd <= _MAX_SE_PER_SD)
