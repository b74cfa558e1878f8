"""A sample's sex as it was recorded, and as its genes tell it.

Tumors often lose XIST or the Y chromosome, so the lack of one says nothing by itself.
"""

import numpy as np

from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import column_names, find_column
from comi_sql.numerics.arrays import Flags, Floats, Ints, Labels
from comi_sql.study.snapshot import EXPRESSION

_SEXES = ("female", "male")
_CODE_OF_WORD = {"f": 0, "female": 0, "woman": 0, "m": 1, "male": 1, "man": 1}
_Y_GENES = ("RPS4Y1", "DDX3Y", "KDM5D", "EIF1AY", "UTY", "USP9Y", "EIF2S3Y")

# In log2 values of sequenced genes, where 3.5 is the expressed level.
_ON = 5.5
_OFF = 3.5
# On an array, the sexes must lie this far apart, in doublings and in their own SDs.
_LEAST_GAP = 1.5
_LEAST_SDS = 4


def recorded_sex(request: CohortRequest, sample_index: Ints) -> Labels:
    """Each sample's sex by the column `sex` or `gender`, where that is a word for one."""
    codes = np.full(len(sample_index), np.nan)
    if name := next((n for n in ("sex", "gender") if n in column_names(request)), None):
        labels = find_column(request, name).labels
        assert labels
        code_of_label = np.array(
            [*(_CODE_OF_WORD.get(word.lower(), np.nan) for word in labels.names), np.nan]
        )
        codes = code_of_label[np.nan_to_num(labels.codes[sample_index], nan=-1).astype(int)]
    return Labels(codes, _SEXES)


def inferred_sex(request: CohortRequest, sample_index: Ints) -> Labels:
    """Each sample is male if the Y genes are on, and female if they are off and XIST is on."""
    xist = _mean_log2(request, ("XIST",))
    y_genes = _mean_log2(request, _Y_GENES)
    if request.cohort.assay(EXPRESSION).facts["unit"] in ("log2", "intensity"):
        is_male = _is_in_upper_cluster(y_genes)
        has_xist = _is_in_upper_cluster(xist)
        has_no_y = ~is_male & is_male.any()
    else:
        is_male = y_genes > _ON
        has_xist = xist > _ON
        has_no_y = y_genes < _OFF
    return Labels(np.select([is_male, has_xist & has_no_y], [1, 0], np.nan)[sample_index], _SEXES)


def _mean_log2(request: CohortRequest, names: tuple[str, ...]) -> Floats:
    """Each sample's mean log2 value of those genes that the cohort has."""
    assay = request.cohort.assay(EXPRESSION)
    genes = [gene for gene in assay.genes.measured(names) if gene]
    if not genes:
        return np.full(len(assay.factors), np.nan)
    means: Floats = assay.log2(assay.values.read(genes).astype(float)).mean(axis=0)
    return means


def _is_in_upper_cluster(x: Floats) -> Flags:
    """Whether each value is in the upper of two clear clusters. None is if there are no such two.

    An array's levels have no fixed scale, so the cut is that with the greatest sum of squares
    between its two sides.
    """
    rising = np.sort(x[~np.isnan(x)])
    n = len(rising)
    if n < 4:
        return np.zeros(len(x), bool)
    n_lower = np.arange(1, n)
    lower_sums = np.cumsum(rising)[:-1]
    gaps = (rising.sum() - lower_sums) / (n - n_lower) - lower_sums / n_lower
    between = gaps**2 * n_lower * (n - n_lower) / n
    best = between.argmax()
    within_sd = np.sqrt(max(n * rising.var() - between[best], 0) / (n - 2))
    is_clear = gaps[best] > max(_LEAST_GAP, _LEAST_SDS * within_sd)
    return np.asarray((x > rising[best]) & is_clear)
