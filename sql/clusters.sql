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
    SELECT
        a.cohort,
        _comi_argument(a.request_key, 'seed')::BIGINT AS seed,
        range(1, least(_comi_argument(a.request_key, 'clusters')::INTEGER, 200) + 1) AS numbers
    FROM query_table(_requests) AS a
),
_comparisons AS (
    SELECT
        s.cohort,
        s.seed,
        unnest([{'one': NULL, 'other': NULL}] || flatten([
            [{'one': _a, 'other': _b} FOR _b IN s.numbers IF _a < _b] FOR _a IN s.numbers
        ]), max_depth := 2)
    FROM _settings AS s
),
_tests AS (
    SELECT
        p.cohort,
        c.one,
        c.other,
        unnest([_comi_shuffled_test(p.months, p.event, p.cluster, p.stratum, c.seed)]) AS test
    FROM _comi_cluster_patients(_requests) AS p
    JOIN _comparisons AS c
        ON c.cohort = p.cohort AND (c.one IS NULL OR p.cluster IN (c.one, c.other))
    GROUP BY p.cohort, c.seed, c.one, c.other
),
_bounded AS (
    SELECT
        t.*,
        t.test.p_value * count(t.test.p_value) OVER (
            PARTITION BY t.cohort, t.one IS NULL ORDER BY t.test.p_value DESC
        ) AS bound
    FROM _tests AS t
)
SELECT
    b.cohort,
    coalesce(b.one || ' vs ' || b.other, 'all') AS comparison,
    b.test.n,
    b.test.events,
    b.test.chi2,
    b.test.df,
    b.test.p_value,
    CASE WHEN b.test.p_value IS NOT NULL THEN least(1, max(b.bound) OVER (
        PARTITION BY b.cohort, b.one IS NULL ORDER BY b.test.p_value ASC
    )) END AS p_adjusted,
    b.test.few_events,
    b.test.status,
    b.test.p_model AS p_chi2,
    b.test.p_shuffled
FROM _bounded AS b
ORDER BY b.cohort ASC, b.one ASC NULLS FIRST, b.other ASC;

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
