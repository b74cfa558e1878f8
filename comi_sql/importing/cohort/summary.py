"""The statistics of tumors against normals that need all genes, such as the empirical Bayes prior.

An import stores them, so that a query of one gene, or with the default arguments, need not first
read the whole cohort.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from ...design.blocked_matrix import centred_matrix
from ...design.designs import min_n_expressed
from ...numerics.arrays import Block, Flags, Floats, Records
from ...study.tables import SAMPLE
from ...udfs.comi import kernel, mean_of_sds
from ...udfs.core.scan import gathered, scaled
from ...udfs.differential import design_fits, fitting, voom
from ...udfs.differential.uneven_groups import NO_GUARDS, guards_for

_GROUP_OF_STATE = {"normal": 0, "tumor": 1, SAMPLE: 1}


class Summary:
    """Gathers an assay's genome-wide statistics, a block of genes at a time.

    No gene is expressed in the cohort unless `min_n_expressed` samples express it.
    `is_expressed` has a mask for each block that has been added.
    """

    def __init__(
        self, states: list[str], factors: Block, pseudocount: float, level: float, has_counts: bool
    ) -> None:
        # A sample that the assay lacks has no factor, and is in no group.
        states = [
            state if factor > 0 else ""
            for state, factor in zip(states, factors.tolist(), strict=True)
        ]
        self._group_of_sample = np.array([_GROUP_OF_STATE.get(s, -1) for s in states], np.int8)
        self._sample_index = np.flatnonzero(self._group_of_sample >= 0)
        self._factors = factors
        self._pseudocount = pseudocount
        self._level = level
        self._has_counts = has_counts
        self._has_both_groups = {"normal", "tumor"} <= set(states)
        groups = self._group_of_sample[self._sample_index].astype(float)
        self._model_matrix = centred_matrix([groups.copy()], 1)
        self._guards = NO_GUARDS
        if self._has_both_groups:
            self._guards = guards_for(self._model_matrix, groups)
        self._sds: list[Floats] = []
        self._fits: list[Records] = []
        self.min_n_expressed = min_n_expressed(self._group_of_sample)
        self.is_expressed: list[Flags] = []

    def add(self, measured: Block, is_coding: Flags) -> None:
        """Take in a block of unscaled values (genes by samples)."""
        values, is_expressed = self._expressed(measured)
        self.is_expressed.append(is_expressed)
        logs = gathered(values, self._sample_index, self._pseudocount)
        self._sds.append(kernel.sd_rows(logs)[is_coding[is_expressed]])
        if self._has_both_groups:
            if self._has_counts:
                fits = self._fit_counts(values)
            else:
                fits = fitting.fit(logs, self._model_matrix, guards=self._guards)
            self._fits.append(fits.usable)

    def facts(self, expressed_blocks: Iterable[Block]) -> dict[str, Any]:
        """The columns `mean_sd`, `prior` and `trend` of the table `assays`.

        They are CoMI's sigma over the expressed coding genes, the default test's empirical Bayes
        prior, and voom's mean-variance trend. Only counts read `expressed_blocks`, since voom's
        prior needs a second fit, with the weights that the trend gives.
        """
        trend = None
        fits = self._fits
        if self._has_counts and self._has_both_groups:
            trend = voom.fit_trend(fits)
            weighting = voom.tabulate_weights(trend, self._factors[self._sample_index])
            fits = [
                self._fit_counts(self._expressed(block)[0], weighting, self._guards).usable
                for block in expressed_blocks
            ]
        return {
            "mean_sd": mean_of_sds(self._sds),
            "prior": design_fits.prior_of_batches(fits),
            "trend": trend,
        }

    def _expressed(self, measured: Block) -> tuple[Block, Flags]:
        """The scaled values of a block's expressed genes, and the mask of those genes."""
        # Scans pass read-only arrays, and numba would compile again for writable ones.
        measured.flags.writeable = False
        self._factors.flags.writeable = False
        all_genes = np.ones(len(measured), np.bool_)
        return scaled(measured, self._factors, self._level, self._group_of_sample, all_genes, False)

    def _fit_counts(self, values: Block, *weighting_and_guards: Any) -> fitting.Fits:
        return fitting.fit_counts(
            values, self._factors, self._sample_index, self._model_matrix, *weighting_and_guards
        )
