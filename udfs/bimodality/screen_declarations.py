"""What the declarations of the analyses that screen for bimodal genes share."""

from typing import Any

from comi_sql.catalog import columns
from comi_sql.design import parameters

from .options import MODE_OPTIONS

SCREEN_PARAMETERS: tuple[parameters.Parameter[Any], ...] = (
    *MODE_OPTIONS,
    *parameters.SAMPLE_CHOICE,
    parameters.UNIVERSE.with_default("expressed"),
    parameters.SUBJECT,
)
# What the screen says of one gene on one scale.
SCREEN_COLUMNS = (
    columns.N,
    columns.PEAKS,
    columns.PEAKS_AFTER,
    columns.MODE_MEANS,
    columns.MODE_SIZES,
    columns.N_SET_ASIDE,
    columns.BIMODALITY_INDEX,
    columns.EVIDENCE,
)
SCREEN_METHODS = (
    "Bimodal genes were found by peak detection in each gene's density, and confirmed "
    "with a Gaussian mixture."
)
