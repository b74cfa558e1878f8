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

CREATE MACRO _comi_valid_logrank_of(_patients, _least, _seed) AS
_comi_valid_logrank(
    _comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'g'),
    _least, _seed
);

-- logrank_test, whose chi-square p is far too small for a group that expects few events. With
-- under _least of them, p_value is from shuffles.
CREATE MACRO _comi_valid_test(_time, _event, _grp, _least, _seed) AS
_comi_valid_logrank_of(
    list({'t': _time::DOUBLE, 'e': _event::DOUBLE, 'g': _grp::VARCHAR}), _least, _seed
);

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
        list_contains(_comi_endpoints(_cohort), upper(_endpoint)),
        CASE
            WHEN len(_comi_endpoints(_cohort)) = 0 THEN
                'Cohort ' || _comi_quote(_cohort) || ' has no survival data. '
                || 'Give its clinical table to comi-sql import with --clinical.'
            ELSE
                'There is no endpoint ' || _comi_quote(_endpoint) || '. The endpoints are: '
                || _comi_choices(_comi_endpoints(_cohort)) || '.'
        END
    ) AS e
WHERE _comi_wanted(f.cohort, _cohort) AND f.endpoint = upper(_endpoint);

CREATE MACRO _comi_split_names() AS ['median', 'quartile', 'best'];

-- One row per gene: its split of the tumors with follow-up, and the log-rank test.
CREATE MACRO _comi_splits(_cohort, _subset, _split, _endpoint, _horizon, _universe) AS TABLE
WITH _patients AS (
    SELECT
        s.cohort,
        list(
            _comi_member(s.position, _months := f.months, _event := f.event)
            ORDER BY f.months ASC, s.position ASC
        ) FILTER (f.months IS NOT NULL AND s.state = 'tumor') AS members
    FROM _comi_samples(_cohort, _subset) AS s
    LEFT JOIN _comi_follow_up(_cohort, _endpoint, _horizon) AS f
        ON f.cohort = s.cohort AND f.patient = s.patient
    GROUP BY s.cohort
),
_followed AS MATERIALIZED (
    SELECT
        c.cohort,
        _comi_design(p.members) AS design
    FROM _comi_cohorts(_cohort) AS c
    JOIN _patients AS p ON p.cohort = c.cohort
    WHERE _comi_usable(_cohort, CASE WHEN coalesce(len(p.members), 0) < 2 THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has fewer than 2 tumors with follow-up to test.'
    END)
),
_scanned AS (
    SELECT
        v.cohort,
        v.gene,
        unnest([
            _comi_scan_split(v.packed, v.design, list_position(_comi_split_names(), _split))
        ]) AS test
    FROM _comi_vectors(_cohort, '_followed', _universe) AS v
)
SELECT
    s.cohort,
    s.gene,
    unnest(s.test),
    0 AS family
FROM _scanned AS s;

-- One row per gene: the log-rank test of the tumors above cutoff against those up to cutoff_low.
-- The split is at the 'median', the outer 'quartile's, or the 'best' cut, whose p is corrected
-- for the search. worse names the side with more events than expected.
-- Example: FROM survival_scan({cohort}) ORDER BY p_value LIMIT 10
CREATE MACRO survival_scan(
    cohort_name,
    split := 'median',
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _tested AS (
    FROM _comi_splits(cohort_name, subset, split, endpoint, horizon, universe)
)
SELECT
    t.cohort,
    t.gene,
    t.n,
    t.events,
    t.cutoff,
    t.cutoff_low,
    t.n_high,
    CASE WHEN t.chi2 > 0 THEN CASE WHEN t.excess_high > 0 THEN 'high' ELSE 'low' END END AS worse,
    t.chi2,
    t.p_value,
    t.q_value,
    t.few_events,
    t.status
FROM _comi_with_q('_tested') AS t, _comi_one_of('split', split, _comi_split_names());

CREATE VIEW survival_scan AS FROM survival_scan(all_cohorts());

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
WITH _follow_up AS MATERIALIZED (
    -- By position, as the values are. Joined by patient, they could first be paired by cohort
    -- alone: every value with every patient.
    SELECT
        f.*,
        s.position
    FROM _comi_follow_up(cohort_name, endpoint, horizon) AS f
    JOIN _comi_stored_samples AS s ON s.cohort = f.cohort AND s.patient = f.patient
    WHERE _comi_wanted(s.cohort, cohort_name)
),
_fits AS (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), 'all') AS b
    WHERE split = 'mode' AND _comi_may_be(b.gene, cohort_name, gene_name)
),
_patients AS (
    SELECT
        t.cohort,
        t.gene,
        NULL AS scale,
        CASE WHEN t.value > c.cutoff THEN 'high' ELSE 'low' END AS stratum,
        f.months,
        f.event
    FROM _comi_tumor_values(cohort_name, gene_name, subset) AS t
    JOIN _follow_up AS f ON f.cohort = t.cohort AND f.position = t.position
    JOIN _comi_splits(cohort_name, subset, split, endpoint, horizon, 'all') AS c
        ON c.cohort = t.cohort AND c.gene = t.gene
    WHERE split <> 'mode' AND _comi_may_be(c.gene, cohort_name, gene_name)
        AND (t.value > c.cutoff OR t.value <= c.cutoff_low)
    UNION ALL
    SELECT
        m.cohort,
        m.gene,
        m.use_log,
        'mode ' || m.mode,
        f.months,
        f.event
    FROM _comi_members(cohort_name, '_fits') AS m
    JOIN _follow_up AS f ON f.cohort = m.cohort AND f.position = m.position
    WHERE m.mode IS NOT NULL
),
_curves AS (
    SELECT
        p.cohort,
        p.gene,
        p.scale,
        p.stratum,
        unnest(km_curve(p.months, p.event)) AS step
    FROM _patients AS p
    GROUP BY p.cohort, p.gene, p.scale, p.stratum
)
SELECT
    g.cohort,
    g.gene,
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
LEFT JOIN _curves AS c ON c.cohort = g.cohort AND c.gene = g.gene
CROSS JOIN _comi_one_of('split', split, list_append(_comi_split_names(), 'mode'))
WHERE _comi_usable(cohort_name, CASE WHEN c.stratum IS NULL THEN
    'There is no curve for ' || _comi_quote(g.gene) || ': ' || CASE split
        WHEN 'mode' THEN
            'it is not a confirmed bimodal gene with follow-up. See its status in bimodality.'
        ELSE 'fewer than 2 tumors have both a value and follow-up.'
    END
END);
