"""A sample's sex as it was recorded, and as its genes tell it.

Tumors often lose XIST or the Y chromosome, so the lack of one says nothing by itself.
"""

import numpy as np

from comi_sql.design.request import CohortRequest
from comi_sql.design.variables import column_names, find_column
from comi_sql.numerics.arrays import Floats, Ints, Labels
from comi_sql.study.snapshot import EXPRESSION

_SEXES = ("female", "male")
_WORDS = {"f": 0, "female": 0, "woman": 0, "m": 1, "male": 1, "man": 1}
_Y_GENES = ("RPS4Y1", "DDX3Y", "KDM5D", "EIF1AY", "UTY", "USP9Y", "EIF2S3Y")

# In log2 values of sequenced genes, where 3.5 is the expressed level.
_ON, _OFF = 5.5, 3.5
# On an array, the sexes must lie this far apart, in doublings and in their own SDs.
_LEAST_GAP, _LEAST_SDS = 1.5, 4


def recorded_sex(request: CohortRequest, places: Ints) -> Labels:
    codes = np.full(len(places), np.nan)
    if name := next((n for n in ("sex", "gender") if n in column_names(request)), None):
        labels = find_column(request, name).labels
        assert labels
        known = np.array([*(_WORDS.get(word.lower(), np.nan) for word in labels.names), np.nan])
        codes = known[np.nan_to_num(labels.codes[places], nan=-1).astype(int)]
    return Labels(codes, _SEXES)


def inferred_sex(request: CohortRequest, places: Ints) -> Labels:
    """Male where the Y genes are on; female where XIST is on and they are off."""
    xist, y = (_level(request, names) for names in (("XIST",), _Y_GENES))
    if request.cohort.assay(EXPRESSION).facts["unit"] in ("log2", "intensity"):
        is_male, has_xist = _is_upper(y), _is_upper(xist)
        has_no_y = ~is_male & is_male.any()
    else:
        is_male, has_xist, has_no_y = y > _ON, xist > _ON, y < _OFF
    return Labels(np.select([is_male, has_xist & has_no_y], [1, 0], np.nan)[places], _SEXES)


def _level(request: CohortRequest, names: tuple[str, ...]) -> Floats:
    """Each sample's mean log2 value of those genes that the cohort has."""
    assay = request.cohort.assay(EXPRESSION)
    genes = [gene for gene in assay.genes.measured(names) if gene]
    if not genes:
        return np.full(len(assay.factors), np.nan)
    level: Floats = assay.log2(assay.values.read(genes).astype(float)).mean(axis=0)
    return level


def _is_upper(x: Floats) -> np.typing.NDArray[np.bool_]:
    """An array's levels have no fixed scale, so the values must fall into two clear groups."""
    rising = np.sort(x[~np.isnan(x)])
    if len(rising) < 4:
        return np.zeros(len(x), bool)
    n, lower, sums = len(rising), np.arange(1, len(rising)), np.cumsum(rising)[:-1]
    gaps = (rising.sum() - sums) / (n - lower) - sums / lower
    between = gaps**2 * lower * (n - lower) / n
    best = between.argmax()
    sd = np.sqrt(max(n * rising.var() - between[best], 0) / (n - 2))
    return np.asarray((x > rising[best]) & (gaps[best] > max(_LEAST_GAP, _LEAST_SDS * sd)))
