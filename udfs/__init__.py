"""The vectorised UDFs that the SQL calls. All are private; macros give them their public names."""

from . import (
    bimodality,
    comi,
    confounders,
    cox,
    differential,
    rankings,
    resampling,
    signatures,
    survival,
)
from .core import design, gene_names, stored
from .core.declare import Udf

_MODULES = (
    *(bimodality, comi, confounders, cox, design),
    *(differential, gene_names, rankings, resampling, signatures, stored, survival),
)
UDFS = tuple(item for module in _MODULES for item in vars(module).values() if isinstance(item, Udf))
