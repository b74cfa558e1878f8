-- The clusters of tumors that a signature gives, and their survival.

-- One row per tumor: its cluster by the signature's z-scores, numbered by falling size, and its
-- place in the dendrogram with the height at which it joins the next leaf.
-- Example: SELECT cluster, count(*) FROM signature_clusters({cohort}) GROUP BY ALL ORDER BY ALL
-- Column cluster: The tumor's cluster, from 1 by falling size.
-- Column leaf_order: The tumor's place in the dendrogram, from 1.
-- Column join_height: The height at which the leaf joins the next one in the dendrogram.
CREATE MACRO signature_clusters(
    cohort_name, $signature, $clustering, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
SELECT
    s.cohort,
    unnest(_comi_cluster(s.request_key, s.genes), max_depth := 2)
FROM _comi_signatures(_requests) AS s;

CREATE VIEW signature_clusters AS FROM signature_clusters(all_cohorts());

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

-- One row per comparison: the log-rank test across all clusters, then each pair, whose p_adjusted
-- is Holm's over the pairs. Patients are compared within any batches.
-- Example: FROM cluster_survival({cohort})
-- Column comparison: 'all' for the test across all clusters, else the pair compared.
-- Column p_adjusted: Holm's p over the pairs; for 'all', p_value itself.
-- Column p_chi2: The p of chi2 by the chi-square distribution, as R's survdiff gives it.
-- Column p_shuffled: Where a cluster expects under 20 events, the share of 20,000 shuffles of the
--   clusters that give as large a chi2. NULL if none does.
CREATE MACRO cluster_survival(
    cohort_name, $signature, $clustering, $follow_up, $groups, $choice, universe := 'coding', seed
) AS TABLE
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

CREATE VIEW cluster_survival AS FROM cluster_survival(all_cohorts());

-- One row per cluster and step of its Kaplan-Meier curve.
-- Example: FROM cluster_curves({cohort}) ORDER BY cluster, months
-- Column at_risk: Patients still followed just before this time.
-- Column censored: Patients whose follow-up ends at this time without an event.
-- Column survival: The Kaplan-Meier estimate of the share without an event.
-- Column std_error: Greenwood's standard error of survival.
-- Column lower: The lower end of the 95% log-log interval.
-- Column upper: The upper end of the 95% log-log interval.
CREATE MACRO cluster_curves(
    cohort_name, $signature, $clustering, $follow_up, $groups, $choice, universe := 'coding'
) AS TABLE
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

CREATE VIEW cluster_curves AS FROM cluster_curves(all_cohorts());
