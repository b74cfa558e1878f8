"""The mutation burden, which every scan of mutations must adjust for: a tumor with many mutations
is likelier to have any one of them."""

import numpy as np

from ..numerics.arrays import Labels
from ..study.tables import BURDEN, MUTATION
from . import parameters
from .covariates import Covariates
from .request import CohortRequest
from .variables import column_names, find_column, find_variable


def burden_bands(request: CohortRequest, variable: str = "") -> Covariates:
    """The burden as a category, in bands of one doubling; or nothing, if the user wants no
    adjustment. If the tested `variable` is a mutation, it is left out of the burden."""
    if request[parameters.ADJUST_FOR] == []:
        return {}
    if variable == BURDEN or BURDEN not in column_names(request):
        return {}
    burden = np.nan_to_num(find_column(request, BURDEN).values)
    if variable.startswith(f"{MUTATION}:"):
        burden = burden - (find_variable(request, variable).values == 1)
    bands = np.floor(np.log2(np.maximum(burden, 1)))
    names = [f"from {2**band}" for band in range(int(bands.max()) + 1)]
    return {BURDEN: Labels(bands, names)}
