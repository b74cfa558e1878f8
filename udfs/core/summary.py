"""What all genes say of tumors against normals. An import stores it, so that a query of one gene,
or with the default arguments, need not first read the whole cohort."""

import numpy as np

from comi_sql.design.designs import least_reach

from ..comi import kernel, mean_of
from ..differential import moments_of, prior_of
from .arrays import Block, Flags, Floats, Records, lists_of_matrix
from .scan import gathered, scaled


class Summary:
    def __init__(self, states: list[str], pseudocount: float, level: float) -> None:
        self._sides = np.array([{"normal": 0, "tumor": 1}.get(s, -1) for s in states], np.int8)
        self._pseudocount, self._level = pseudocount, level
        self._sds: list[Floats] = []
        self._moments: list[Records] = []
        self.least_reach = least_reach(self._sides)
        self.is_expressed: list[Flags] = []

    def add(self, measured: Block, factors: Block, is_coding: Flags) -> None:
        # Read-only, as in scans, whose compiled kernels then serve.
        measured.flags.writeable = factors.flags.writeable = False
        every, places = np.ones(len(measured), np.bool_), np.flatnonzero(self._sides >= 0)
        values, is_expressed = scaled(measured, factors, self._level, self._sides, every, False)
        self.is_expressed.append(is_expressed)
        logs = gathered(values, places, self._pseudocount)
        self._sds.append(kernel.sd_rows(*lists_of_matrix(logs))[is_coding[is_expressed]])
        self._moments.append(moments_of(logs, self._sides[places].astype(float), False))

    def mean_sd(self) -> float | None:
        """CoMI's sigma, over the expressed coding genes."""
        return mean_of(self._sds)

    def prior(self) -> dict[str, float]:
        """The moderated t's, over the expressed genes."""
        return prior_of(self._moments)
