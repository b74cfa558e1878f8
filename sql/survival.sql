-- Log-rank tests and Kaplan-Meier curves.

-- The log-rank test of any number of groups, from lists. Patients with a NULL are left out.
-- Example: SELECT unnest(logrank([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]))
CREATE MACRO logrank(times, events, grps) AS
_comi_logrank(times::DOUBLE[], events::DOUBLE[], grps::VARCHAR[]);

CREATE MACRO _comi_logrank_of(_patients) AS
logrank(_comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'g'));

-- The log-rank test as an aggregate over a table of patients. The group may be of any type.
-- Example: SELECT unnest(logrank_test(months, event, cohort)) FROM survival WHERE endpoint = 'OS'
CREATE MACRO logrank_test(time, event, grp) AS
_comi_logrank_of(list({'t': time::DOUBLE, 'e': event::DOUBLE, 'g': grp::VARCHAR}));

CREATE MACRO _comi_km_of(_patients) AS
_comi_km_steps(_comi_field(_patients, 't'), _comi_field(_patients, 'e'));

-- The Kaplan-Meier curve as an aggregate: a list of steps with 95% log-log intervals.
-- Example: SELECT cohort, unnest(km_curve(months, event), recursive := true)
--     FROM survival WHERE endpoint = 'OS' GROUP BY cohort
CREATE MACRO km_curve(time, event) AS
_comi_km_of(list({'t': time::DOUBLE, 'e': event::DOUBLE}));

-- One row per patient with follow-up for the endpoint, censored at the horizon.
CREATE MACRO _comi_follow_up(_cohort, _endpoint, _horizon) AS TABLE
SELECT
    f.cohort,
    f.patient,
    least(f.months, _horizon::DOUBLE) AS months,
    CASE WHEN f.months > _horizon::DOUBLE THEN 0 ELSE f.event END AS event
FROM
    _comi_stored_survival AS f,
    _comi_require(
        _horizon IS NULL OR _horizon::DOUBLE > 0,
        'horizon must be above 0 months, not ' || _horizon || '.'
    ) AS h,
    _comi_require(
        coalesce(list_contains(_comi_endpoints()[_cohort], upper(_endpoint)), _endpoint IS NOT NULL),
        CASE
            WHEN len(_comi_endpoints()[_cohort]) = 0 THEN
                'Cohort ' || _comi_quote(_cohort) || ' has no survival data. '
                || 'Give its clinical table to comi-sql import with --clinical.'
            ELSE
                'Cohort ' || _comi_quote(_cohort) || ' has no endpoint ' || _comi_quote(_endpoint)
                || '. Its endpoints are: ' || _comi_choices(_comi_endpoints()[_cohort]) || '.'
        END
    ) AS e
WHERE _comi_wanted(f.cohort, _cohort) AND f.endpoint = upper(_endpoint);

-- One row per gene: the log-rank test of the tumors above its median against the rest. worse
-- names the side with more events than expected.
-- Example: FROM survival_scan({cohort}) ORDER BY p_value LIMIT 10
CREATE MACRO survival_scan(
    cohort_name,
    split := 'median',
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients()
) AS TABLE
WITH _patients AS (
    SELECT
        s.cohort,
        list(
            {'position': s.position, 'target': NULL, 'months': f.months, 'event': f.event}
            ORDER BY f.months ASC, s.position ASC
        ) FILTER (f.months IS NOT NULL AND s.state = 'tumor') AS members
    FROM _comi_samples(cohort_name, subset) AS s
    LEFT JOIN _comi_follow_up(cohort_name, endpoint, horizon) AS f
        ON f.cohort = s.cohort AND f.patient = s.patient
    GROUP BY s.cohort
),
_designs AS MATERIALIZED (
    SELECT
        c.cohort,
        c.expressed_level,
        _comi_design(p.members) AS design
    FROM _comi_cohorts(cohort_name) AS c
    JOIN _patients AS p ON p.cohort = c.cohort
    CROSS JOIN _comi_require(
        split = 'median',
        'split must be ''median'', not ' || _comi_quote(split) || '.'
    )
    WHERE _comi_usable(cohort_name, CASE WHEN coalesce(len(p.members), 0) < 2 THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has fewer than 2 tumors with follow-up to test.'
    END)
),
_scanned AS (
    SELECT
        v.cohort,
        v.gene,
        unnest([_comi_scan_median_split(v."values", d.design, d.expressed_level)]) AS test
    FROM _comi_stored_expression AS v
    JOIN _designs AS d ON d.cohort = v.cohort
    WHERE _comi_wanted(v.cohort, cohort_name)
),
_tested AS (
    SELECT
        s.cohort,
        s.gene,
        unnest(s.test)
    FROM _scanned AS s
)
SELECT
    t.cohort,
    t.gene,
    t.n,
    t.events,
    t.cutoff,
    t.n_high,
    CASE WHEN t.chi2 > 0 THEN CASE WHEN t.excess_high > 0 THEN 'high' ELSE 'low' END END AS worse,
    t.chi2,
    t.p_value,
    t.q_value,
    t.few_events,
    t.status
FROM _comi_with_q('_tested') AS t;

CREATE VIEW survival_scan AS FROM survival_scan(all_cohorts());

-- One row per confirmed gene and scale: the log-rank test between its modes, and each mode's
-- patients, events and median survival.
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
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients()
) AS TABLE
WITH _fits AS (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    )) AS b
    WHERE list_contains(_comi_endpoints()[b.cohort], upper(endpoint))
),
_grouped AS (
    SELECT
        m.cohort,
        m.gene,
        m.use_log,
        max(m.mode) AS modes,
        count(*) FILTER (m.mode IS NULL AND f.months IS NOT NULL) AS n_set_aside,
        unnest([logrank_test(f.months, f.event, m.mode)]) AS test
    FROM _comi_members(cohort_name, '_fits') AS m
    LEFT JOIN _comi_follow_up(cohort_name, endpoint, horizon) AS f
        ON f.cohort = m.cohort AND f.patient = m.patient
    GROUP BY m.cohort, m.gene, m.use_log
),
_tested AS (
    SELECT
        g.* EXCLUDE (test),
        unnest(g.test),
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
    t.n,
    t.events,
    t.n_set_aside,
    t.chi2,
    t.df,
    t.p_value,
    t.q_value,
    _comi_field(t.by_mode, 'n') AS mode_sizes,
    _comi_field(t.by_mode, 'events') AS mode_events,
    _comi_field(t.by_mode, 'median') AS median_months,
    t.few_events,
    t.status
FROM _comi_with_q('_tested') AS t;

CREATE VIEW bimodal_survival AS FROM bimodal_survival(all_cohorts());

-- One row per group and step of a gene's Kaplan-Meier curves. The groups are survival_scan's
-- 'low' and 'high', or with split := 'mode' those of bimodal_survival, on each confirmed scale.
-- Example: FROM kaplan_meier({cohort}, {gene}) ORDER BY stratum, months
CREATE MACRO kaplan_meier(
    cohort_name,
    gene_name,
    split := 'median',
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients()
) AS TABLE
WITH _follow_up AS (
    FROM _comi_follow_up(cohort_name, endpoint, horizon)
),
_fits AS (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    )) AS b
    WHERE split = 'mode' AND b.gene = gene_name
),
_patients AS (
    SELECT
        t.cohort,
        NULL AS scale,
        CASE
            WHEN t.value > median(t.value) OVER (PARTITION BY t.cohort) THEN 'high' ELSE 'low'
        END AS stratum,
        f.months,
        f.event
    FROM _comi_tumor_values(cohort_name, gene_name, subset) AS t
    JOIN _follow_up AS f ON f.cohort = t.cohort AND f.patient = t.patient
    WHERE split = 'median'
    UNION ALL
    SELECT
        m.cohort,
        m.use_log,
        'mode ' || m.mode,
        f.months,
        f.event
    FROM _comi_members(cohort_name, '_fits') AS m
    JOIN _follow_up AS f ON f.cohort = m.cohort AND f.patient = m.patient
    WHERE m.mode IS NOT NULL
),
_curves AS (
    SELECT
        p.cohort,
        p.scale,
        p.stratum,
        unnest(km_curve(p.months, p.event)) AS step
    FROM _patients AS p
    GROUP BY p.cohort, p.scale, p.stratum
)
SELECT
    g.cohort,
    gene_name AS gene,
    c.scale AS use_log,
    c.stratum,
    c.step.time AS months,
    c.step.at_risk,
    c.step.events,
    c.step.censored,
    c.step.survival,
    c.step.std_error,
    c.step.lower,
    c.step.upper
FROM _comi_gene(cohort_name, gene_name) AS g
LEFT JOIN _curves AS c ON c.cohort = g.cohort
CROSS JOIN _comi_require(
    split IN ('median', 'mode'),
    'split must be ''median'' or ''mode'', not ' || _comi_quote(split) || '.'
)
WHERE _comi_usable(cohort_name, CASE WHEN c.stratum IS NULL THEN
    'There is no curve for ' || _comi_quote(gene_name) || ': ' || CASE split
        WHEN 'mode' THEN 'it is not a confirmed bimodal gene with follow-up. See its status in bimodality.'
        ELSE 'no tumor has both a value and follow-up.'
    END
END);
