"""The UDF that tests whether a gene's modes differ in survival."""

import numpy as np
import pyarrow as pa

from comi_sql.catalog import (
    BIGINT,
    BOOLEAN,
    DOUBLE,
    DOUBLES,
    INTEGER,
    INTEGERS,
    TEXT,
    Analysis,
    Column,
    SqlRows,
    StandardFigure,
    columns,
    declare,
)
from comi_sql.design import parameters
from comi_sql.design.designs import Design, design
from comi_sql.design.follow_up import followed_sample_index
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.survival_model import build_cox_design
from comi_sql.numerics.arrays import Floats, Labels, Lists, constant, lists_of_matrix, runs
from comi_sql.numerics.arrow import to_arrow

from .bimodality.options import MODE_OPTIONS
from .core.declare import Columns, concatenated, struct, udf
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
    return concatenated(parts)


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


declare(
    Analysis(
        name="bimodal_survival",
        topic="bimodality",
        description="One row per confirmed gene and scale: the log-rank test between its modes, "
        "and the hazard ratio of the highest against the lowest. With adjust_for or stratify_by, "
        "the test is that ratio's. p_all_samples is the same test with every set-aside sample "
        "given to its nearest mode. Patients are compared within any batches.",
        example="FROM bimodal_survival({cohort}) ORDER BY p_value LIMIT 10",
        parameters=[
            parameters.COHORT_NAME,
            *MODE_OPTIONS,
            *parameters.MODEL,
            *parameters.FOLLOW_UP,
            *parameters.SAMPLE_CHOICE,
            parameters.UNIVERSE.with_default("expressed"),
        ],
        columns=[
            columns.COHORT,
            columns.GENE,
            columns.USE_LOG,
            Column("test", TEXT, "'logrank', or 'cox' where the test is adjusted."),
            columns.N,
            columns.EVENTS,
            columns.CHI2,
            columns.DF,
            columns.P_VALUE,
            columns.Q_VALUE,
            Column(
                "hazard_ratio", DOUBLE, "The hazard ratio of the highest mode against the lowest."
            ),
            columns.HR_LOWER,
            columns.HR_UPPER,
            columns.N_SET_ASIDE.of_type(BIGINT),
            Column(
                "p_all_samples",
                DOUBLE,
                "p_value with every set-aside sample given to its nearest mode.",
            ),
            columns.MODE_SIZES,
            Column("mode_events", INTEGERS, "Each mode's number of events."),
            Column(
                "median_months",
                DOUBLES,
                "Each mode's median survival. NULL where it is not reached.",
            ),
            columns.FEW_EVENTS,
            columns.TEST_STATUS,
            columns.EXPLAINED_BY,
            columns.P_MODEL,
            columns.ADJUSTED_FOR,
        ],
        rows=SqlRows(),
        has_view=True,
        figure=StandardFigure("kaplan-meier-grid", {"split": "mode"}),
        methods="Bimodal genes were found by peak detection in each gene's density, and confirmed "
        "with a Gaussian mixture. Survival was compared between each gene's modes by the test that "
        "the column test names. P values were corrected by the method of Benjamini and Hochberg.",
        nulls=["shuffled", "confounded_batch", "repeated_subjects"],
    )
)
