"""What all genes say of tumors against normals. An import stores it, so that a query of one gene,
or with the default arguments, need not first read the whole cohort."""

import numpy as np
from numpy.typing import NDArray

from ..differential import fit_prior
from .arrays import Floats, Records, blank, constant
from .scan import Flags, least_reach, scaled
from .stored import Block


class Summary:
    def __init__(self, states: list[str], pseudocount: float, level: float) -> None:
        self._sides = np.array([{"normal": 0, "tumor": 1}.get(s, -1) for s in states], np.int8)
        self._pseudocount, self._level = pseudocount, level
        self._sds: list[Floats] = []
        self._moments: list[Records] = []
        self.least_reach = least_reach(self._sides)
        self.is_expressed: list[Flags] = []

    def add(self, measured: Block, factors: NDArray[np.float32], is_coding: Flags) -> None:
        from ..comi import kernel as comi
        from ..differential import kernel as differential
        from . import vectors

        # Read-only, as in scans, whose compiled kernels then serve.
        measured.flags.writeable = factors.flags.writeable = False
        first, every = np.zeros(len(measured), np.int64), np.ones(len(measured), np.bool_)
        values, is_expressed = scaled(
            measured, factors, self._level, self._sides[np.newaxis], first, every, ~every
        )
        self.is_expressed.append(is_expressed)

        columns = np.flatnonzero(self._sides >= 0).astype(np.uint32)
        rows, bounds, stored = len(values), np.arange(len(values) + 1), values.ravel()
        offsets, shifts = bounds * len(columns), constant(rows, self._pseudocount)
        stored.flags.writeable = False
        logs = vectors.gather(stored, bounds * len(factors), columns, first[:rows], offsets, shifts)
        logs.flags.writeable = False
        self._sds.append(comi.sd_rows(logs, offsets)[is_coding[is_expressed]])
        moments, targets = blank(rows, differential.MOMENTS), self._sides[columns].astype(float)
        differential.moment_rows(logs, offsets, targets, first[:rows], constant(rows, 0.0), moments)
        self._moments.append(moments[moments["status"] == differential.OK])

    def mean_sd(self) -> float | None:
        """CoMI's sigma, over the expressed coding genes."""
        sds = np.concatenate(self._sds)
        known = sds[~np.isnan(sds)]
        return float(known.mean()) if len(known) else None

    def prior(self) -> dict[str, float]:
        """The moderated t's, over the expressed genes."""
        moments = np.concatenate(self._moments)
        return fit_prior(moments["variance"], moments["df"])
