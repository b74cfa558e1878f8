-- Meta-analysis over cohorts, and the replication of one cohort's hits in others.

-- One row per cohort and gene, with the key by which cohorts match it: its present symbol.
CREATE MACRO _comi_gene_keys(_requests) AS TABLE
WITH _assays AS (
    -- Unnested, or DuckDB could move the UDF into a join, and call it for every gene.
    SELECT
        a.cohort,
        unnest([lower(_comi_argument(a.request_key, 'assay')::JSON::VARCHAR ->> '$')]) AS assay
    FROM query_table(_requests) AS a
)
SELECT
    a.cohort,
    g.gene,
    CASE WHEN list_contains(g.other_symbols, g.gene) THEN g.symbol ELSE g.gene END AS key,
    g.chromosome,
    g.mean
FROM _assays AS a
JOIN _comi_every_genes AS g ON g.cohort = a.cohort AND lower(g.assay) = a.assay;

-- One row per cohort and gene that has a hazard ratio. Where two genes of a cohort have one key,
-- the one with the higher mean keeps it, and the other's is NULL.
CREATE MACRO _comi_effects(_requests) AS TABLE
WITH _fitted AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_effect(g.stored)], max_depth := 2)
    FROM _comi_genes(_requests, 'pooled_designs') AS g
),
_keys AS (
    SELECT
        k.cohort,
        k.key,
        arg_max(k.gene, (k.mean, k.gene)) AS gene
    FROM _comi_gene_keys(_requests) AS k
    WHERE k.mean IS NOT NULL
    GROUP BY k.cohort, k.key
)
SELECT
    f.*,
    k.key
FROM _fitted AS f
LEFT JOIN _keys AS k ON k.cohort = f.cohort AND k.gene = f.gene
WHERE f.status = 'ok';

-- One row per key of the named table of effects, pooled over its cohorts.
CREATE MACRO _comi_pooled_effects(_effects) AS TABLE
SELECT
    e.key,
    CASE WHEN min(e.gene) = max(e.gene) THEN min(e.gene) ELSE e.key END AS gene,
    unnest([_comi_pool(list({'beta': e.beta, 'se': e.se}))], max_depth := 2),
    sum(e.n)::BIGINT AS n,
    sum(e.events)::BIGINT AS events,
    string_agg(e.cohort, ', ' ORDER BY e.cohort) AS tested_in,
    min(e.per) AS per,
    CASE WHEN min(e.endpoint) = max(e.endpoint) THEN min(e.endpoint) ELSE 'mixed' END AS endpoint
FROM query_table(_effects) AS e
WHERE e.key IS NOT NULL
GROUP BY e.key;

CREATE MACRO _comi_rows_of_meta_scan(_requests) AS TABLE
WITH _cohort_effects AS (
    FROM _comi_effects(_requests)
),
_tested AS (
    SELECT
        NULL AS cohort,
        0 AS family,
        p.*
    FROM _comi_pooled_effects('_cohort_effects') AS p
    WHERE p.cohorts > 1
)
SELECT
    t.gene,
    t.hazard_ratio,
    t.hr_lower,
    t.hr_upper,
    t.p_value,
    t.q_value,
    t.i2,
    t.tau2,
    t.heterogeneity_p_value,
    t.cohorts,
    t.agreeing,
    t.n,
    t.events,
    t.per,
    t.endpoint,
    t.tested_in
FROM _comi_with_q('_tested') AS t;

CREATE MACRO _comi_rows_of_replication(_requests) AS TABLE
WITH _discovery AS MATERIALIZED (
    -- One row: the discovery cohort, with the arguments that choose its hits.
    SELECT
        a.cohort,
        a.request_key,
        _comi_argument(a.request_key, 'hits')::JSON::INTEGER AS hits,
        _comi_argument(a.request_key, 'max_q')::DOUBLE AS max_q,
        _comi_argument(a.request_key, 'prespecified')::BOOLEAN AS is_prespecified,
        _comi_given_genes(a.request_key) AS given_genes
    FROM query_table(_requests) AS a
),
_cohort_requests AS MATERIALIZED (
    SELECT unnest(_comi_discovery_and_test_requests(d.request_key), max_depth := 2)
    FROM _discovery AS d
),
_cohort_effects AS MATERIALIZED (
    FROM _comi_effects('_cohort_requests')
),
_discovery_effects AS (
    SELECT
        e.*,
        0 AS family
    FROM _cohort_effects AS e
    JOIN _discovery AS d ON d.cohort = e.cohort
),
_discovery_scan AS MATERIALIZED (
    FROM _comi_with_q('_discovery_effects')
),
_hit_genes AS (
    -- The top genes by hits or else by max_q, unless the user gives the genes.
    SELECT
        s.cohort,
        s.gene
    FROM _discovery_scan AS s, _discovery AS d
    WHERE len(d.given_genes) = 0
    QUALIFY coalesce(row_number() OVER (ORDER BY s.p_value, s.gene) <= d.hits, s.q_value <= d.max_q)
    UNION ALL
    SELECT
        d.cohort,
        unnest(d.given_genes).gene
    FROM _discovery AS d
),
_hits AS MATERIALIZED (
    -- A given gene that has no hazard ratio keeps its row.
    SELECT
        h.cohort,
        h.gene,
        s.* EXCLUDE (cohort, gene)
    FROM _hit_genes AS h
    LEFT JOIN _discovery_scan AS s ON s.gene = h.gene
),
_test_effects AS (
    SELECT e.*
    FROM _cohort_effects AS e
    JOIN _hits AS h ON h.key = e.key AND h.cohort <> e.cohort
),
_tested AS (
    -- One row per hit, beside its effect pooled over the test cohorts.
    SELECT
        h.cohort,
        0 AS family,
        h AS hit,
        p AS pooled,
        p.p_value,
        p.beta * h.beta > 0 AS is_same_direction,
        CASE WHEN d.is_prespecified THEN h.p_value < 0.05 ELSE h.q_value <= 0.05 END
            AS is_discovered
    FROM _hits AS h
    JOIN _discovery AS d ON d.cohort = h.cohort
    LEFT JOIN _comi_pooled_effects('_test_effects') AS p ON p.key = h.key
)
SELECT
    t.cohort,
    t.hit.gene,
    t.hit.hazard_ratio,
    t.hit.hr_lower,
    t.hit.hr_upper,
    t.hit.p_value,
    t.hit.q_value,
    t.pooled.hazard_ratio AS test_hazard_ratio,
    t.pooled.hr_lower AS test_hr_lower,
    t.pooled.hr_upper AS test_hr_upper,
    t.p_value AS test_p_value,
    t.q_value AS test_q_value,
    t.pooled.i2,
    coalesce(t.pooled.cohorts, 0) AS cohorts,
    CASE
        WHEN t.is_same_direction THEN t.pooled.agreeing
        ELSE t.pooled.cohorts - t.pooled.agreeing
    END AS agreeing,
    CASE
        WHEN t.q_value IS NOT NULL THEN t.is_discovered AND t.is_same_direction AND t.q_value < 0.05
    END AS replicated,
    CASE
        WHEN t.q_value IS NULL THEN 'not_tested'
        WHEN NOT t.is_discovered THEN 'not_discovered'
        WHEN t.q_value >= 0.05 THEN 'not_replicated'
        WHEN t.is_same_direction THEN 'replicated'
        ELSE 'reversed'
    END AS status,
    t.hit.per,
    t.hit.endpoint,
    t.pooled.endpoint AS test_endpoint,
    t.pooled.tested_in
FROM _comi_with_q('_tested') AS t;
