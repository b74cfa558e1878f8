-- Pathways and the subsystems above them, among each method's top genes.

-- One row per method and pathway, and if _with_systems also per subsystem and system, whose genes
-- are those of its leaf pathways. The background is the collection's genes in the universe.
--
-- The hypergeometric test takes genes for independent, and the top genes of pure noise are a few
-- correlated modules. So a top gene counts only if it differs between the groups.
CREATE MACRO _comi_top_gene_enrichment(_requests, _with_systems) AS TABLE
WITH _arguments AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        a.request_key,
        _comi_argument(a.request_key, 'top')::INTEGER AS top,
        _comi_argument(a.request_key, 'max_q')::DOUBLE AS max_q
    FROM query_table(_requests) AS a
),
_ranked AS (
    SELECT
        r.cohort,
        r.gene,
        min(r.p_value) AS p_value,
        0 AS family,
        list({'method': r.method, 'gene': r.gene}) FILTER (r.rank <= a.top) AS hits
    FROM _comi_rows_of_rankings(_requests) AS r
    JOIN _arguments AS a ON a.cohort = r.cohort
    WHERE r.log2_fc IS NOT NULL
    GROUP BY r.cohort, r.gene
),
_lists AS (
    SELECT
        r.cohort,
        a.request_key,
        list(r.gene) AS ranked,
        flatten(list(r.hits) FILTER (coalesce(r.q_value, 1) <= a.max_q)) AS hits
    FROM _comi_with_q('_ranked') AS r
    JOIN _arguments AS a ON a.cohort = r.cohort
    GROUP BY r.cohort, a.request_key
),
_counted AS (
    SELECT
        l.cohort,
        unnest(_comi_method_overlaps(l.request_key, _with_systems, l.ranked, l.hits), max_depth := 2)
    FROM _lists AS l
)
SELECT
    c.cohort,
    c.collection,
    c.gene_list AS method,
    c.level,
    c.name,
    c.size::BIGINT AS size,
    len(c.genes) AS overlap,
    c.drawn::BIGINT * c.size / c.universe AS expected,
    (overlap - expected) / nullif(sqrt(
        expected * (1 - c.size / c.universe) * (c.universe - c.drawn) / (c.universe - 1)
    ), 0) AS z,
    _comi_overlap_p(overlap, c.size, c.drawn, c.universe) AS p_value,
    c.genes,
    (c.collection, c.gene_list, c.level) AS family
FROM _counted AS c
WHERE c.size < c.universe;

CREATE MACRO _comi_rows_of_pathway_enrichment(_requests) AS TABLE
WITH _enriched AS (
    FROM _comi_top_gene_enrichment(_requests, false)
)
SELECT
    e.cohort,
    e.collection,
    e.method,
    e.name AS pathway,
    e.size,
    e.overlap,
    e.expected,
    e.z,
    e.p_value,
    e.q_value,
    e.genes
FROM _comi_with_q('_enriched') AS e;

CREATE MACRO _comi_rows_of_subsystem_scores(_requests) AS TABLE
WITH _enriched AS MATERIALIZED (
    FROM _comi_top_gene_enrichment(_requests, true)
),
_sums AS (
    SELECT
        e.cohort,
        e.collection,
        e.method,
        h.level,
        h.name,
        count(e.z) AS pathways,
        -- A sum of decimals does not depend on the order of the rows.
        sum(e.z::DECIMAL(18, 12)) / sqrt(count(e.z)) AS meta_z
    FROM _enriched AS e
    JOIN _comi_stored_hierarchy AS h ON h.collection = e.collection AND h.gene_set = e.name
    WHERE e.level = 'pathway'
    GROUP BY e.cohort, e.collection, e.method, h.level, h.name
)
SELECT
    e.cohort,
    e.collection,
    e.method,
    e.level,
    e.name,
    s.pathways,
    s.meta_z,
    e.size,
    e.overlap,
    e.p_value,
    e.q_value
FROM _comi_with_q('_enriched') AS e
JOIN _sums AS s USING (cohort, collection, method, level, name);
