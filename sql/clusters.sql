-- The clusters of tumors that a signature gives, and their survival.

-- One row per tumor: its cluster by the signature's z-scores, numbered by falling size, and its
-- place in the dendrogram with the height at which it joins the next leaf.
-- Example: SELECT cluster, count(*) FROM signature_clusters({cohort}) GROUP BY ALL ORDER BY ALL
CREATE MACRO signature_clusters(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    clusters := 4,
    linkage := 'ward',
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _matrices AS (
    SELECT
        z.cohort,
        list(z.z ORDER BY z.gene ASC, z.sample ASC) AS matrix,
        list({'sample': z.sample, 'patient': z.patient} ORDER BY z.sample ASC)
            FILTER (z.rank = 1) AS tumors,
        _comi_whole('clusters', clusters, 2, 1000000) AS k
    FROM signature_values(
        cohort_name, size, method, genes, group_by, control, target, subset, universe
    ) AS z
    GROUP BY z.cohort
),
_usable AS (
    SELECT m.*
    FROM _matrices AS m, _comi_one_of('linkage', linkage, ['ward', 'complete', 'average', 'single'])
    WHERE _comi_usable(cohort_name, CASE
        WHEN m.k > len(m.tumors) THEN
            'There are more clusters (' || m.k || ') than patients (' || len(m.tumors)
            || ') in cohort ' || _comi_quote(m.cohort) || '.'
        WHEN len(m.tumors) > 12000 THEN
            'Clustering holds the distance of every pair of tumors, so its limit is 12,000. '
            || 'Choose some with subset.'
    END)
)
SELECT
    u.cohort,
    unnest(u.tumors, recursive := true),
    unnest(_comi_cluster(u.matrix, len(u.tumors), u.k, linkage), recursive := true)
FROM _usable AS u;

CREATE VIEW signature_clusters AS FROM signature_clusters(all_cohorts());

-- One row per clustered tumor, with its follow-up if it has any.
CREATE MACRO _comi_cluster_patients(_cohort, _clustered, _endpoint, _horizon) AS TABLE
SELECT
    c.cohort,
    c.cluster,
    f.months,
    f.event
FROM query_table(_clustered) AS c
JOIN _comi_follow_up(_cohort, _endpoint, _horizon) AS f
    ON f.cohort = c.cohort AND f.patient = c.patient;

-- One row per comparison: the log-rank test across all clusters, then each pair, whose p_adjusted
-- is Holm's over the pairs. Where a cluster expects under 20 events, p_value is from shuffles.
-- Example: FROM cluster_survival({cohort})
CREATE MACRO cluster_survival(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    clusters := 4,
    linkage := 'ward',
    endpoint := 'OS',
    horizon := NULL,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding',
    seed := 1
) AS TABLE
WITH _clustered AS (
    FROM signature_clusters(
        cohort_name, size, method, genes, clusters, linkage, group_by, control, target, subset,
        universe
    )
),
_patients AS (
    FROM _comi_cluster_patients(cohort_name, '_clustered', endpoint, horizon)
),
_comparisons AS (
    SELECT NULL AS one, NULL AS other
    UNION ALL
    SELECT a.i, b.i
    FROM
        range(1, least(clusters::BIGINT, 200) + 1) AS a(i),
        range(1, least(clusters::BIGINT, 200) + 1) AS b(i)
    WHERE a.i < b.i
),
_tests AS (
    SELECT
        p.cohort,
        c.one,
        c.other,
        unnest([_comi_valid_test(p.months, p.event, p.cluster, 20, min(_comi_seed(seed)))]) AS test
    FROM _patients AS p
    JOIN _comparisons AS c ON c.one IS NULL OR p.cluster IN (c.one, c.other)
    GROUP BY p.cohort, c.one, c.other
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
    b.test.p_chi2
FROM _bounded AS b
ORDER BY b.cohort ASC, b.one ASC NULLS FIRST, b.other ASC;

CREATE VIEW cluster_survival AS FROM cluster_survival(all_cohorts());

-- One row per cluster and step of its Kaplan-Meier curve.
-- Example: FROM cluster_curves({cohort}) ORDER BY cluster, months
CREATE MACRO cluster_curves(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    clusters := 4,
    linkage := 'ward',
    endpoint := 'OS',
    horizon := NULL,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _clustered AS (
    FROM signature_clusters(
        cohort_name, size, method, genes, clusters, linkage, group_by, control, target, subset,
        universe
    )
),
_curves AS (
    SELECT
        p.cohort,
        p.cluster,
        unnest(km_curve(p.months, p.event), recursive := true)
    FROM _comi_cluster_patients(cohort_name, '_clustered', endpoint, horizon) AS p
    GROUP BY p.cohort, p.cluster
)
SELECT c.* RENAME (time AS months)
FROM _curves AS c;

CREATE VIEW cluster_curves AS FROM cluster_curves(all_cohorts());
