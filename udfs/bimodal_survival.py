"""Whether the modes of a bimodal gene differ in survival."""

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
from comi_sql.design.follow_up import FollowUp, followed_sample_index
from comi_sql.design.request import CohortRequest
from comi_sql.design.resolver import find_request
from comi_sql.design.subjects import independent_tumors
from comi_sql.design.survival_model import CoxModelSpec, build_cox_design
from comi_sql.numerics.arrays import Floats, Labels, Lists, lists_of_matrix, runs
from comi_sql.numerics.arrow import to_arrow

from .bimodality.options import MODE_OPTIONS
from .core.declare import Columns, concatenated, struct, udf
from .cox import fit_genes
from .survival.curves import kaplan_meier_steps, median_survival
from .survival.logrank import HAZARD_RATIO_COLUMNS, logrank_of_groups

_MODE_TEST = struct(
    test=TEXT,
    n=INTEGER,
    events=INTEGER,
    chi2=DOUBLE,
    df=INTEGER,
    p_value=DOUBLE,
    hazard_ratio=DOUBLE,
    hr_lower=DOUBLE,
    hr_upper=DOUBLE,
    n_set_aside=BIGINT,
    p_all_samples=DOUBLE,
    mode_sizes=INTEGERS,
    mode_events=INTEGERS,
    median_months=DOUBLES,
    few_events=BOOLEAN,
    status=TEXT,
    p_model=DOUBLE,
    adjusted_for=TEXT,
)


@design
def mode_survival_design(request: CohortRequest) -> Design:
    """The tumors that have follow-up and every covariate, however few they are."""
    return build_cox_design(request, followed_sample_index(request))


@udf(_MODE_TEST, request_key=TEXT, modes=INTEGERS, nearest_modes=INTEGERS)
def test_modes(request_keys: Labels, modes: Lists, nearest_modes: Lists) -> pa.Array:
    """Test each confirmed gene's modes. Each list has an item for each of its cohort's tumors."""
    tables = []
    for rows, key in runs(request_keys):
        cells = slice(modes.offsets[rows.start], modes.offsets[rows.stop])
        n_genes = rows.stop - rows.start
        tests = _test_genes(
            find_request(key),
            modes.values[cells].reshape(n_genes, -1),
            nearest_modes.values[cells].reshape(n_genes, -1),
        )
        tables.append(to_arrow(tests, _MODE_TEST))
    return concatenated(tables)


def _test_genes(request: CohortRequest, modes: Floats, nearest_modes: Floats) -> Columns:
    """The log-rank test of the modes, and the Cox model of the highest against the lowest.

    Both matrices are genes by tumors, with modes from 1. A tumor that was set aside is NaN in
    `modes`. With covariates or `stratify_by`, the test that counts is the Cox model's.
    """
    design = request.cached(mode_survival_design)
    spec: CoxModelSpec = design.model
    follow_up = FollowUp(*spec.follow_up.T)
    highest_mode = np.nanmax(modes, axis=1, keepdims=True)
    n_modes = int(highest_mode.max())
    patients = np.searchsorted(independent_tumors(request), design.sample_index)
    modes = modes[:, patients]
    nearest_modes = nearest_modes[:, patients]

    def fit_outer_modes(groups: Floats) -> Columns:
        is_highest = np.select([groups == 1, groups == highest_mode], [0.0, 1.0], np.nan)
        return fit_genes(is_highest, spec.follow_up, spec.matrix.values)

    logrank, by_mode = logrank_of_groups(modes - 1, n_modes, follow_up)
    cox = fit_outer_modes(modes)
    n_genes = len(modes)
    if request[parameters.ADJUST_FOR] or request[parameters.STRATIFY_BY] is not None:
        test_name = "cox"
        test = cox | {"chi2": (cox["beta"] / cox["se"]) ** 2, "df": np.ones(n_genes)}
        in_all_samples = fit_outer_modes(nearest_modes)
    else:
        test_name = "logrank"
        test = logrank
        in_all_samples, _ = logrank_of_groups(nearest_modes - 1, n_modes, follow_up)

    is_empty = by_mode["n"] == 0
    return {
        **test,
        **{name: cox[name] for name in HAZARD_RATIO_COLUMNS},
        "test": [test_name] * n_genes,
        "few_events": logrank["few_events"],
        "n_set_aside": np.isnan(modes).sum(axis=1),
        "p_all_samples": in_all_samples["p_value"],
        "mode_sizes": lists_of_matrix(np.where(is_empty, np.nan, by_mode["n"])),
        "mode_events": lists_of_matrix(np.where(is_empty, np.nan, by_mode["events"])),
        "median_months": lists_of_matrix(_median_by_mode(modes, n_modes, follow_up)),
        "adjusted_for": [spec.adjusted_for_text] * n_genes,
    }


def _median_by_mode(modes: Floats, n_modes: int, follow_up: FollowUp) -> Floats:
    """Genes by modes: the median survival, or NaN."""
    medians = np.full((len(modes), n_modes), np.nan)
    for gene, mode in np.ndindex(medians.shape):
        is_in_mode = modes[gene] == mode + 1
        steps = kaplan_meier_steps(follow_up.months[is_in_mode], follow_up.events[is_in_mode])
        medians[gene, mode] = median_survival(steps)
    return medians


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
            Column("test", TEXT, "'logrank'; or 'cox', with adjust_for or stratify_by."),
            Column(
                "n",
                INTEGER,
                "Patients in the test: of all modes or, for 'cox', of the highest and the lowest.",
            ),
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
            Column(
                "n_set_aside",
                BIGINT,
                "Patients with follow-up and every covariate whom the mixture gave to no mode.",
            ),
            Column(
                "p_all_samples",
                DOUBLE,
                "p_value with every set-aside sample given to its nearest mode.",
            ),
            Column(
                "mode_sizes",
                INTEGERS,
                "Each mode's patients with follow-up and every covariate, from the lowest mode "
                "up. NULL for a mode that has none.",
            ),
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
