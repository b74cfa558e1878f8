-- The clusters of tumors that a signature gives, and their survival.

CREATE MACRO _comi_rows_of_signature_clusters(_requests) AS TABLE
SELECT
    s.cohort,
    unnest(_comi_cluster(s.request_key, s.genes), max_depth := 2)
FROM _comi_signatures(_requests) AS s;

-- One row per clustered tumor that has follow-up.
CREATE MACRO _comi_cluster_patients(_requests) AS TABLE
WITH _followed AS NOT MATERIALIZED (
    FROM _comi_designs(_requests, 'survival_design')
),
_follow_up AS (
    SELECT
        f.cohort,
        unnest(_comi_follow_up_of(f.request_key), max_depth := 2)
    FROM _followed AS f
)
SELECT
    c.cohort,
    c.cluster,
    f.months,
    f.event,
    f.stratum
FROM _comi_rows_of_signature_clusters('_followed') AS c
JOIN _follow_up AS f ON f.cohort = c.cohort AND f.sample = c.sample;

CREATE MACRO _comi_rows_of_cluster_survival(_requests) AS TABLE
WITH _settings AS (
    -- A log-rank test refuses over 200 groups, so no more pairs than theirs are listed.
    SELECT
        a.cohort,
        _comi_argument(a.request_key, 'seed')::BIGINT AS seed,
        range(1, least(_comi_argument(a.request_key, 'clusters')::INTEGER, 200) + 1) AS clusters
    FROM query_table(_requests) AS a
),
_comparisons AS (
    -- One row per pair of clusters, and one of NULLs for the test across all.
    SELECT
        s.cohort,
        s.seed,
        unnest([{'one': NULL, 'other': NULL}] || flatten([
            [{'one': _a, 'other': _b} FOR _b IN s.clusters IF _a < _b] FOR _a IN s.clusters
        ]), max_depth := 2)
    FROM _settings AS s
),
_tests AS (
    SELECT
        p.cohort,
        c.one,
        c.other,
        unnest([
            _comi_shuffled_logrank_test(p.months, p.event, p.cluster, p.stratum, c.seed)
        ]) AS test
    FROM _comi_cluster_patients(_requests) AS p
    JOIN _comparisons AS c
        ON c.cohort = p.cohort AND (c.one IS NULL OR p.cluster IN (c.one, c.other))
    GROUP BY p.cohort, c.seed, c.one, c.other
),
_multiplied AS (
    -- Holm's first step: each p times the number of the family's that are at least as large.
    SELECT
        t.*,
        t.test.p_value * count(t.test.p_value) OVER (
            PARTITION BY t.cohort, t.one IS NULL ORDER BY t.test.p_value DESC
        ) AS multiplied_p
    FROM _tests AS t
),
_adjusted AS (
    -- Holm's second step: the running maximum, from the smallest p up.
    SELECT
        m.*,
        max(m.multiplied_p) OVER (
            PARTITION BY m.cohort, m.one IS NULL ORDER BY m.test.p_value ASC
        ) AS holm_p
    FROM _multiplied AS m
)
SELECT
    t.cohort,
    coalesce(t.one || ' vs ' || t.other, 'all') AS comparison,
    t.test.n,
    t.test.events,
    t.test.chi2,
    t.test.df,
    t.test.p_value,
    CASE WHEN t.test.p_value IS NOT NULL THEN least(1, t.holm_p) END AS p_adjusted,
    t.test.few_events,
    t.test.status,
    t.test.p_model AS p_chi2,
    t.test.p_shuffled
FROM _adjusted AS t
ORDER BY t.cohort ASC, t.one ASC NULLS FIRST, t.other ASC;

CREATE MACRO _comi_rows_of_cluster_curves(_requests) AS TABLE
WITH _curves AS (
    SELECT
        p.cohort,
        p.cluster,
        unnest(km_curve(p.months, p.event), recursive := true)
    FROM _comi_cluster_patients(_requests) AS p
    GROUP BY p.cohort, p.cluster
)
SELECT c.* RENAME (time AS months)
FROM _curves AS c;
