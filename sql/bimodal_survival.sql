-- Whether the modes of bimodal genes differ in survival.

-- One row per row of the named table of confirmed genes, in the cohorts of the other table.
CREATE MACRO _comi_mode_tests(_confirmed, _followed) AS TABLE
WITH _grouped AS (
    SELECT
        b.cohort,
        b.gene,
        b.use_log,
        len(b.mode_sizes) AS modes,
        unnest([_comi_test_modes(d.request_key, b.modes, b.nearest_modes)], max_depth := 2)
    FROM query_table(_confirmed) AS b
    JOIN _comi_designs(_followed, 'mode_survival_design') AS d ON d.cohort = b.cohort
),
_tested AS (
    SELECT
        g.*,
        CASE WHEN g.is_adjusted THEN g.model.p_value ELSE g.test.p_value END AS p_value,
        0 AS family,
        -- A mode may have no patient with follow-up; its place in the lists is kept.
        [
            list_filter(g.test.groups, lambda _group: _group.name = _mode::VARCHAR)[1]
            FOR _mode IN generate_series(1, g.modes)
        ] AS by_mode
    FROM _grouped AS g
)
SELECT
    t.cohort,
    t.gene,
    t.use_log,
    CASE WHEN t.is_adjusted THEN 'cox' ELSE 'logrank' END AS test,
    CASE WHEN t.is_adjusted THEN t.model.n ELSE t.test.n END AS n,
    CASE WHEN t.is_adjusted THEN t.model.events ELSE t.test.events END AS events,
    CASE WHEN t.is_adjusted THEN (t.model.beta / t.model.se) ** 2 ELSE t.test.chi2 END AS chi2,
    CASE WHEN t.is_adjusted THEN 1 ELSE t.test.df END AS df,
    t.p_value,
    t.q_value,
    t.model.hazard_ratio,
    t.model.hr_lower,
    t.model.hr_upper,
    t.n_set_aside::BIGINT AS n_set_aside,
    t.p_all_samples,
    _comi_field(t.by_mode, 'n') AS mode_sizes,
    _comi_field(t.by_mode, 'events') AS mode_events,
    _comi_field(t.by_mode, 'median') AS median_months,
    t.test.few_events,
    CASE WHEN t.is_adjusted THEN t.model.status ELSE t.test.status END AS status,
    CASE WHEN t.is_adjusted THEN t.model.p_model ELSE t.test.p_model END AS p_model,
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
