-- Gene signatures, and the clusters of tumors that they give.

-- The default of genes: the method's top genes, rather than a list of one's own.
-- Example: FROM signature({cohort}, size := 5, genes := top_genes())
CREATE MACRO top_genes() AS chr(1) || 'top genes';

-- By its type first, which is known even when the argument is a subquery.
CREATE MACRO _comi_is_top(_genes) AS
typeof(_genes) = 'VARCHAR' AND _genes::VARCHAR IS NOT DISTINCT FROM top_genes();

-- One row per cohort and item of a user's list of genes, with the cohort's gene or NULL.
CREATE MACRO _comi_own_genes(_cohort, _genes) AS TABLE
WITH _given AS (
    SELECT coalesce(
        nullif(try_cast(_genes AS VARCHAR[]), []),
        error('genes must be a list with a gene or more, as in [''TP53'', ''EGFR''].')
    ) AS names
    WHERE NOT _comi_is_top(_genes)
),
_items AS (
    SELECT
        unnest(g.names) AS name,
        generate_subscripts(g.names, 1) AS place
    FROM _given AS g
)
SELECT
    c.cohort,
    i.place,
    coalesce(i.name, 'NULL') AS name,
    k.gene
FROM _comi_cohorts(_cohort) AS c
CROSS JOIN _items AS i
LEFT JOIN _comi_gene_keys(_cohort) AS k
    ON k.cohort = c.cohort AND k.key = regexp_replace(upper(i.name), '^(ENS[A-Z]*G\d+)\.\d+$', '\1');

-- One row per gene of a signature: a method's top genes with their scores, or a list of one's own.
-- Example: FROM signature({cohort}) ORDER BY rank
CREATE MACRO signature(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _own AS (
    SELECT
        o.cohort,
        list(o.gene ORDER BY o.place) AS found,
        list(o.name ORDER BY o.place) FILTER (o.gene IS NULL) AS missing
    FROM _comi_own_genes(cohort_name, genes) AS o
    SEMI JOIN _comi_samples(cohort_name, subset) AS s ON s.cohort = o.cohort
    GROUP BY o.cohort
),
_listed AS (
    SELECT
        o.cohort,
        unnest(o.found) AS gene,
        generate_subscripts(o.found, 1) AS place
    FROM _own AS o
    WHERE _comi_usable(cohort_name, CASE WHEN o.missing IS NOT NULL THEN
        'Cohort ' || _comi_quote(o.cohort) || ' has no gene ' || _comi_choices(o.missing)
        || '. The choices are in: FROM genes.'
    END)
)
SELECT
    r.cohort,
    r.gene,
    r.rank,
    r.score,
    CASE WHEN r.log2_fc > 0 THEN 'up' WHEN r.log2_fc < 0 THEN 'down' END AS direction,
    r.log2_fc
FROM gene_rankings(cohort_name, [method], group_by, control, target, subset) AS r
WHERE _comi_is_top(genes) AND r.rank <= _comi_whole('size', size, 1, 5000)
UNION ALL
SELECT l.cohort, l.gene, min(l.place), NULL, NULL, NULL
FROM _listed AS l
GROUP BY l.cohort, l.gene;

CREATE VIEW signature AS FROM signature(all_cohorts());

-- One row per sample and row of the named table of genes: its z-score among the subset's tumors.
CREATE MACRO _comi_z_scores(_cohort, _subset, _genes) AS TABLE
WITH _everyone AS MATERIALIZED (
    SELECT
        s.cohort,
        min(c.pseudocount) AS pseudocount,
        _comi_design(
            list(_comi_member(s.position, (s.state = 'tumor')::INTEGER) ORDER BY s.position ASC)
        ) AS design
    FROM _comi_samples(_cohort, _subset) AS s
    JOIN _comi_cohorts(_cohort) AS c ON c.cohort = s.cohort
    GROUP BY s.cohort
    HAVING _comi_usable(_cohort, CASE WHEN count(*) FILTER (s.state = 'tumor') < 2 THEN
        'Cohort ' || _comi_quote(s.cohort) || ' has fewer than 2 tumors, so it has no z-scores.'
    END)
),
_wanted AS (
    SELECT
        g.*,
        e.* EXCLUDE (cohort)
    FROM query_table(_genes) AS g
    JOIN _everyone AS e ON e.cohort = g.cohort
),
_cells AS (
    SELECT
        w.* EXCLUDE (design, pseudocount),
        unnest(_comi_scan_z(v."values", w.design, w.pseudocount), recursive := true)
    FROM _comi_stored_expression AS v
    JOIN _wanted AS w ON w.cohort = v.cohort AND w.gene = v.gene
    WHERE _comi_wanted(v.cohort, _cohort)
)
SELECT
    z.*,
    s.sample,
    s.patient,
    s.state
FROM _cells AS z
JOIN _comi_stored_samples AS s ON s.cohort = z.cohort AND s.position = z.position
WHERE _comi_wanted(s.cohort, _cohort);

-- One row per gene of a signature and tumor: the z-score that is clustered.
-- Example: FROM signature_values({cohort}, size := 3) ORDER BY rank, sample
CREATE MACRO signature_values(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _signature AS (
    SELECT s.cohort, s.gene, s.rank
    FROM signature(cohort_name, size, method, genes, group_by, control, target, subset) AS s
)
SELECT
    z.cohort,
    z.gene,
    z.rank,
    z.sample,
    z.patient,
    z.z
FROM _comi_z_scores(cohort_name, subset, '_signature') AS z
WHERE z.state = 'tumor';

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
    subset := all_patients()
) AS TABLE
WITH _matrices AS (
    SELECT
        z.cohort,
        list(z.z ORDER BY z.gene ASC, z.sample ASC) AS matrix,
        list({'sample': z.sample, 'patient': z.patient} ORDER BY z.sample ASC)
            FILTER (z.rank = 1) AS tumors,
        _comi_whole('clusters', clusters, 2, 1000000) AS k
    FROM signature_values(cohort_name, size, method, genes, group_by, control, target, subset) AS z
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
-- is Holm's over the pairs.
-- Example: FROM cluster_survival({cohort})
CREATE MACRO cluster_survival(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    clusters := 4,
    linkage := 'ward',
    endpoint := 'OS',
    horizon := 12,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _clustered AS (
    FROM signature_clusters(
        cohort_name, size, method, genes, clusters, linkage, group_by, control, target, subset
    )
),
_patients AS (
    FROM _comi_cluster_patients(cohort_name, '_clustered', endpoint, horizon)
),
_comparisons AS (
    SELECT NULL AS one, NULL AS other
    UNION ALL
    SELECT a.i, b.i
    FROM range(1, least(clusters::BIGINT, 200) + 1) AS a(i), range(1, least(clusters::BIGINT, 200) + 1) AS b(i)
    WHERE a.i < b.i
),
_tests AS (
    SELECT
        p.cohort,
        c.one,
        c.other,
        unnest([logrank_test(p.months, p.event, p.cluster)]) AS test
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
    b.test.status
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
    horizon := 12,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _clustered AS (
    FROM signature_clusters(
        cohort_name, size, method, genes, clusters, linkage, group_by, control, target, subset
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
