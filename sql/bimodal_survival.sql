-- Whether the modes of bimodal genes differ in survival.

-- One row per confirmed gene and scale of the table _confirmed, with the test of its modes. Only
-- the cohorts in the table of requests _followed are tested.
CREATE MACRO _comi_mode_tests(_confirmed, _followed) AS TABLE
WITH _tested AS (
    SELECT
        b.cohort,
        b.gene,
        b.use_log,
        len(b.mode_sizes) AS n_modes,
        unnest([_comi_test_modes(d.request_key, b.modes, b.nearest_modes)], max_depth := 2),
        0 AS family
    FROM query_table(_confirmed) AS b
    JOIN _comi_designs(_followed, 'mode_survival_design') AS d ON d.cohort = b.cohort
)
SELECT
    t.cohort,
    t.gene,
    t.use_log,
    t.test,
    t.n,
    t.events,
    t.chi2,
    t.df,
    t.p_value,
    t.q_value,
    t.hazard_ratio,
    t.hr_lower,
    t.hr_upper,
    t.n_set_aside,
    t.p_all_samples,
    -- The UDF pads these lists to the most modes of any gene in its batch.
    list_resize(t.mode_sizes, t.n_modes) AS mode_sizes,
    list_resize(t.mode_events, t.n_modes) AS mode_events,
    list_resize(t.median_months, t.n_modes) AS median_months,
    t.few_events,
    t.status,
    t.p_model,
    t.adjusted_for
FROM _comi_with_q('_tested') AS t;

CREATE MACRO _comi_rows_of_bimodal_survival(_requests) AS TABLE
WITH _followed AS NOT MATERIALIZED (
    FROM _comi_designs(_requests, 'mode_survival_design')
),
_fits AS MATERIALIZED (
    FROM _comi_confirmed('_followed')
)
SELECT
    t.* EXCLUDE (p_model, adjusted_for),
    e.explained_by,
    t.p_model,
    t.adjusted_for
FROM _comi_mode_tests('_fits', _requests) AS t
LEFT JOIN _comi_explanations('_fits') AS e
    ON e.cohort = t.cohort AND e.gene = t.gene AND e.use_log = t.use_log;
