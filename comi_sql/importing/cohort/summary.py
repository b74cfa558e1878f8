"""What all genes say of tumors against normals. An import stores it, so that a query of one gene,
or with the default arguments, need not first read the whole cohort."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...design.blocked_matrix import centred_matrix
from ...design.designs import min_n_expressed
from ...numerics.arrays import Block, Flags, Floats, Records, lists_of_matrix
from ...study.tables import SAMPLE
from ...udfs.comi import kernel, mean_of
from ...udfs.core.scan import gathered, scaled
from ...udfs.differential import fitting
from ...udfs.differential.uneven_groups import NO_GUARDS, guards_for

_SIDES = {"normal": 0, "tumor": 1, SAMPLE: 1}


class Summary:
    def __init__(
        self, states: list[str], factors: Block, pseudocount: float, level: float, has_counts: bool
    ) -> None:
        states = [state if x > 0 else "" for state, x in zip(states, factors.tolist(), strict=True)]
        self._sides = np.array([_SIDES.get(state, -1) for state in states], np.int8)
        self._places = np.flatnonzero(self._sides >= 0)
        self._factors, self._pseudocount, self._level = factors, pseudocount, level
        self._has_counts, self._is_compared = has_counts, {"normal", "tumor"} <= set(states)
        self._terms = centred_matrix([self._sides[self._places].astype(float)], 1)
        groups = self._sides[self._places].astype(float)
        self._guards = guards_for(self._terms, groups) if self._is_compared else NO_GUARDS
        self._sds: list[Floats] = []
        self._fits: list[Records] = []
        self.min_n_expressed = min_n_expressed(self._sides)
        self.is_expressed: list[Flags] = []

    def add(self, measured: Block, is_coding: Flags) -> None:
        values, is_expressed = self._expressed(measured)
        self.is_expressed.append(is_expressed)
        logs = gathered(values, self._places, self._pseudocount)
        self._sds.append(kernel.sd_rows(*lists_of_matrix(logs))[is_coding[is_expressed]])
        if self._is_compared:
            if self._has_counts:
                fits = self._fit(values)
            else:
                fits = fitting.fit(logs, self._terms, guards=self._guards)
            self._fits.append(fits.usable)

    def facts(self, again: Iterable[Block]) -> dict[str, Any]:
        """CoMI's sigma, over the expressed coding genes, and the default test's prior. For voom's,
        the expressed genes are read `again`, once their trend is known."""
        trend, fits = None, self._fits
        if self._has_counts and self._is_compared:
            trend = fitting.trend_of(fits)
            weighting = fitting.weighting_of(trend, self._factors[self._places])
            fits = [
                self._fit(self._expressed(block)[0], weighting, self._guards).usable
                for block in again
            ]
        return {"mean_sd": mean_of(self._sds), "prior": fitting.prior_of(fits), "trend": trend}

    def _expressed(self, measured: Block) -> tuple[Block, Flags]:
        # Read-only, as in scans, whose compiled kernels then serve.
        measured.flags.writeable = self._factors.flags.writeable = False
        every = np.ones(len(measured), np.bool_)
        return scaled(measured, self._factors, self._level, self._sides, every, False)

    def _fit(self, values: Block, *model: Any) -> fitting.Fits:
        return fitting.fit_counts(values, self._factors, self._places, self._terms, *model)
