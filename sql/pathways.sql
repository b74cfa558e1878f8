-- Pathways and the subsystems above them, among each method's top genes.

-- One row per method and pathway, and with _levels also per subsystem and system, whose genes are
-- those of its leaf pathways. The background is the collection's genes that are in the universe.
--
-- The hypergeometric test takes genes for independent, and the top genes of pure noise are a few
-- correlated modules. So a top gene counts only if it differs between the groups.
CREATE MACRO _comi_enrichment(
    _cohort, _collection, _top, _min_size, _methods, _group_by, _control, _target, _subset,
    _universe, _max_q, _levels
) AS TABLE
WITH _collections AS (
    SELECT list(DISTINCT g.collection ORDER BY g.collection) AS names
    FROM _comi_stored_gene_sets AS g
    WHERE NOT _levels OR g.collection IN (SELECT h.collection FROM _comi_stored_hierarchy AS h)
),
_usable AS (
    SELECT unnest(c.names) AS name
    FROM _collections AS c
    WHERE _comi_usable(_cohort, CASE
        WHEN NOT coalesce(list_contains(c.names, coalesce(_collection, c.names[1])), false) THEN
            'There is no collection ' || coalesce('''' || _collection || ''' ', '')
            || 'of gene sets'
            || CASE WHEN _levels THEN ' with a hierarchy' ELSE '' END || '. The choices are: '
            || _comi_choices(c.names) || '. Add one with comi-sql annotate.'
    END)
),
_listed AS (
    SELECT g.*
    FROM _usable AS u
    LEFT JOIN _comi_stored_gene_sets AS g ON g.collection = u.name
    WHERE u.name = coalesce(_collection, u.name)
),
_ranked AS (
    SELECT
        r.*,
        r.method AS family
    FROM _comi_rankings(_cohort, _methods, _group_by, _control, _target, _subset, _universe) AS r
    WHERE r.log2_fc IS NOT NULL
),
_tops AS MATERIALIZED (
    SELECT
        r.cohort,
        r.method,
        list(r.gene) AS background,
        coalesce(list(r.gene) FILTER (
            r.rank <= _comi_whole('top', _top, 1, 1000000)
            AND coalesce(r.q_value, 1) <= _comi_share('max_q', _max_q)
        ), []) AS genes
    FROM _comi_with_q('_ranked') AS r
    GROUP BY r.cohort, r.method
),
_background AS (
    SELECT t.cohort, unnest(any_value(t.background)) AS gene
    FROM _tops AS t
    GROUP BY t.cohort
),
_sets AS MATERIALIZED (
    SELECT
        m.cohort,
        m.collection AS owner,
        m.gene_set,
        list(DISTINCT b.gene) FILTER (b.gene IS NOT NULL) AS genes
    FROM _comi_matched(_cohort, '_listed') AS m
    LEFT JOIN _background AS b ON b.cohort = m.cohort AND b.gene = m.gene
    GROUP BY m.cohort, m.collection, m.gene_set
    QUALIFY _comi_usable(_cohort, CASE
        WHEN coalesce(max(len(genes)) OVER (PARTITION BY m.cohort), 0)
            < _comi_whole('min_size', _min_size, 1, 100000) THEN
            'No gene set matches ' || _min_size || ' genes of cohort ' || _comi_quote(m.cohort)
            || '. Lower min_size or, if the cohort has only ids, import it with --genes.'
    END)
),
_pathways AS MATERIALIZED (
    FROM _sets AS s
    WHERE len(s.genes) >= _min_size
),
_groups AS (
    SELECT p.cohort, p.owner, 'universe' AS level, '' AS name, flatten(list(p.genes)) AS genes
    FROM _sets AS p
    GROUP BY p.cohort, p.owner
    UNION ALL
    SELECT p.cohort, p.owner, 'pathway', p.gene_set, p.genes
    FROM _pathways AS p
    UNION ALL
    SELECT p.cohort, p.owner, h.level, h.name, flatten(list(p.genes))
    FROM _pathways AS p
    JOIN _comi_stored_hierarchy AS h ON h.collection = p.owner AND h.gene_set = p.gene_set
    WHERE _levels
    GROUP BY p.cohort, p.owner, h.level, h.name
),
_overlaps AS (
    SELECT
        g.* EXCLUDE (genes),
        t.method,
        list_sort(list_intersect(g.genes, t.genes)) AS genes
    FROM (SELECT *, list_unique(genes) AS size FROM _groups) AS g
    JOIN _tops AS t ON t.cohort = g.cohort
),
_counted AS (
    SELECT
        o.*,
        max(o.size) OVER (PARTITION BY o.cohort, o.owner, o.method) AS universe,
        max(len(o.genes)) OVER (PARTITION BY o.cohort, o.owner, o.method) AS drawn
    FROM _overlaps AS o
)
SELECT
    c.cohort,
    c.owner,
    c.method,
    c.level,
    c.name,
    c.size,
    len(c.genes) AS overlap,
    c.drawn * c.size / c.universe AS expected,
    (overlap - expected) / nullif(sqrt(
        expected * (1 - c.size / c.universe) * (c.universe - c.drawn) / (c.universe - 1)
    ), 0) AS z,
    _comi_overlap_p(overlap, c.size, c.drawn, c.universe) AS p_value,
    c.genes,
    (c.owner, c.method, c.level) AS family
FROM _counted AS c
WHERE c.size < c.universe;

-- One row per method and pathway: its overlap with those of the method's top genes that differ
-- between the groups (the moderated t's q is max_q or less), as a z-score and a hypergeometric
-- test. q_value is within the method and collection.
-- Example: FROM pathway_enrichment({cohort}, methods := ['comi']) ORDER BY z DESC LIMIT 10
CREATE MACRO pathway_enrichment(
    cohort_name,
    collection := NULL,
    top := 200,
    min_size := 10,
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding',
    max_q := 0.05
) AS TABLE
WITH _enriched AS (
    FROM _comi_enrichment(
        cohort_name, collection, top, min_size, methods, group_by, control, target, subset,
        universe, max_q, false
    )
)
SELECT
    e.cohort,
    e.owner AS collection,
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

CREATE VIEW pathway_enrichment AS FROM pathway_enrichment(all_cohorts());

-- One row per method and subsystem or system: meta_z, the sum of its k leaf pathways' z over
-- sqrt(k). Pathways overlap, so p_value tests the union of their genes instead.
-- Example: FROM subsystem_scores({cohort}, methods := ['comi']) ORDER BY meta_z DESC LIMIT 10
CREATE MACRO subsystem_scores(
    cohort_name,
    collection := NULL,
    top := 200,
    min_size := 10,
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding',
    max_q := 0.05
) AS TABLE
WITH _enriched AS MATERIALIZED (
    FROM _comi_enrichment(
        cohort_name, collection, top, min_size, methods, group_by, control, target, subset,
        universe, max_q, true
    )
),
_sums AS (
    SELECT
        e.cohort,
        e.owner,
        e.method,
        h.level,
        h.name,
        count(e.z) AS pathways,
        sum(e.z::DECIMAL(18, 12)) / sqrt(count(e.z)) AS meta_z
    FROM _enriched AS e
    JOIN _comi_stored_hierarchy AS h ON h.collection = e.owner AND h.gene_set = e.name
    WHERE e.level = 'pathway'
    GROUP BY e.cohort, e.owner, e.method, h.level, h.name
)
SELECT
    e.cohort,
    e.owner AS collection,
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
JOIN _sums AS s USING (cohort, owner, method, level, name);

CREATE VIEW subsystem_scores AS FROM subsystem_scores(all_cohorts());
