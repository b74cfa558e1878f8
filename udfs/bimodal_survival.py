"""The UDF that tests whether a gene's modes differ in survival."""

import numpy as np
import pyarrow as pa

from comi_sql.design.designs import Design, design
from comi_sql.design.follow_up import followed_sample_index
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.survival_model import build_cox_design
from comi_sql.numerics.arrays import Floats, Labels, Lists, constant, lists_of_matrix, runs
from comi_sql.numerics.arrow import to_arrow

from .core.declare import BOOLEAN, DOUBLE, INTEGER, INTEGERS, TEXT, Columns, joined, struct, udf
from .cox import FIT, fits_of
from .survival import GROUP, TEST, stratified_logrank

_TESTS = struct(
    is_adjusted=BOOLEAN,
    test=struct(**TEST, p_model=DOUBLE, groups=pa.list_(GROUP)),
    model=struct(**FIT, p_model=DOUBLE),
    adjusted_for=TEXT,
    n_set_aside=INTEGER,
    p_all_samples=DOUBLE,
)


@design
def mode_survival_design(request: CohortRequest) -> Design:
    return build_cox_design(request, followed_sample_index(request))


@udf(_TESTS, request_key=TEXT, modes=INTEGERS, nearest_modes=INTEGERS)
def test_modes(asked: Labels, modes: Lists, nearest_modes: Lists) -> pa.Array:
    """The log-rank test of the modes, and the Cox model of the highest against the lowest."""
    parts = []
    for rows, key in runs(asked):
        cells, shape = slice(*modes.offsets[[rows.start, rows.stop]]), (rows.stop - rows.start, -1)
        own, nearest = (lists.values[cells].reshape(shape) for lists in (modes, nearest_modes))
        parts.append(to_arrow(_tests(find_request(key), own, nearest), _TESTS))
    return joined(parts)


def _tests(request: CohortRequest, modes: Floats, nearest: Floats) -> Columns:
    """The matrices are of genes by tumors."""
    own, rows, highest = (
        request.cached(mode_survival_design),
        len(modes),
        np.nanmax(modes, axis=1, keepdims=True),
    )
    is_adjusted = bool(request["adjust_for"]) or request["stratify_by"] is not None
    columns = np.searchsorted(independent_tumors(request), own.sample_index)
    modes, nearest = modes[:, columns], nearest[:, columns]
    times, events = (lists_of_matrix(np.tile(x, (rows, 1))) for x in own.model.follow_up.T[:2])
    names = [str(mode + 1) for mode in range(int(highest.max()))]

    def logrank(groups: Floats) -> Columns:
        labels = Lists(Labels(groups.ravel() - 1, names), times.offsets)
        return stratified_logrank(times, events, labels, np.tile(own.model.follow_up[:, 2], rows))

    def outer(groups: Floats) -> Columns:
        return fits_of(np.select([groups == 1, groups == highest], [0.0, 1.0], np.nan), own.model)

    return {
        "is_adjusted": constant(rows, float(is_adjusted)),
        "adjusted_for": [own.model.adjusted_for_text] * rows,
        "test": logrank(modes),
        "model": outer(modes),
        "n_set_aside": np.isnan(modes).sum(axis=1),
        "p_all_samples": (outer if is_adjusted else logrank)(nearest)["p_value"],
    }
