"""The vectorised UDFs that the SQL calls. All are private; macros give them their public names."""

from . import bimodality, comi, design, survival
from .declare import Udf

UDFS = tuple(
    declared
    for module in (bimodality, comi, design, survival)
    for declared in vars(module).values()
    if isinstance(declared, Udf)
)
