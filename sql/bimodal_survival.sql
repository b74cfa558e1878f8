-- Whether the modes of bimodal genes differ in survival.

-- An aggregate: the Cox model of the highest mode against the lowest.
CREATE MACRO _comi_outer_modes(_patient, _mode) AS
_comi_cox_of(
    list({
        't': _patient.months, 'e': _patient.event, 'x': (_mode > 1)::INTEGER,
        'z': _patient.covariates, 's': _patient.stratum
    } ORDER BY _patient.sample ASC) FILTER (_patient.is_whole AND _mode IN (1, _patient.modes))
);

-- One row per row of the named table of confirmed genes, in cohorts that have the endpoint.
CREATE MACRO _comi_mode_tests(
    _cohort, _subset, _confirmed, _adjust_for, _stratify_by, _endpoint, _horizon
) AS TABLE
WITH _rows AS (
    SELECT
        m.*,
        p.* EXCLUDE (cohort, position, sample, patient, months),
        CASE WHEN p.is_whole THEN p.months END AS months,
        max(m.mode) OVER (PARTITION BY m.cohort, m.gene, m.use_log) AS modes
    FROM _comi_members(_cohort, _confirmed) AS m
    LEFT JOIN _comi_cox_patients(_cohort, _subset, _adjust_for, _stratify_by, _endpoint, _horizon)
        AS p
        ON p.cohort = m.cohort AND p.sample = m.sample
    WHERE list_contains(_comi_endpoints(m.cohort), upper(_endpoint))
),
_grouped AS (
    SELECT
        r.cohort,
        r.gene,
        r.use_log,
        r.modes,
        count(*) FILTER (r.mode IS NULL AND r.months IS NOT NULL) AS n_set_aside,
        len(_adjust_for::VARCHAR[]) > 0 OR _stratify_by IS NOT NULL AS is_adjusted,
        CASE
            WHEN is_adjusted THEN _comi_outer_modes(r, r.nearest_mode).p_value
            ELSE _comi_valid_test(r.months, r.event, r.nearest_mode, 5, 1).p_value
        END AS p_all_samples,
        unnest([_comi_valid_test(r.months, r.event, r.mode, 5, 1)]) AS test,
        unnest([_comi_outer_modes(r, r.mode)]) AS model
    FROM _rows AS r
    GROUP BY r.cohort, r.gene, r.use_log, r.modes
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
    t.n_set_aside,
    t.p_all_samples,
    _comi_field(t.by_mode, 'n') AS mode_sizes,
    _comi_field(t.by_mode, 'events') AS mode_events,
    _comi_field(t.by_mode, 'median') AS median_months,
    t.test.few_events,
    CASE WHEN t.is_adjusted THEN t.model.status ELSE t.test.status END AS status
FROM _comi_with_q('_tested') AS t;

-- One row per confirmed gene and scale: the log-rank test between its modes, and the hazard ratio
-- of the highest against the lowest. With adjust_for or stratify_by, the test is that ratio's.
-- p_all_samples is the same test with every set-aside sample given to its nearest mode. Where a
-- mode expects under 5 events, the log-rank p is from shuffles.
-- Example: FROM bimodal_survival({cohort}) ORDER BY p_value LIMIT 10
CREATE MACRO bimodal_survival(
    cohort_name,
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    adjust_for := [],
    stratify_by := NULL,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _fits AS MATERIALIZED (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe) AS b
    WHERE b.fit.status = 'confirmed'
)
SELECT
    t.*,
    e.explained_by
FROM _comi_mode_tests(cohort_name, subset, '_fits', adjust_for, stratify_by, endpoint, horizon) AS t
LEFT JOIN _comi_explanations(cohort_name, subset, '_fits') AS e
    ON e.cohort = t.cohort AND e.gene = t.gene AND e.use_log = t.use_log;

CREATE VIEW bimodal_survival AS FROM bimodal_survival(all_cohorts());
