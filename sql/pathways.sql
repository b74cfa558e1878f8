-- Pathways and the subsystems above them, among each method's top genes.

CREATE MACRO _comi_has_set(_cohort, _own, _largest, _min_size) AS
_comi_usable(_cohort, CASE
    WHEN coalesce(_largest, 0) < _comi_whole('min_size', _min_size, 1, 100000) THEN
        'No gene set matches ' || _min_size || ' genes of the universe in cohort '
        || _comi_quote(_own) || '. Lower min_size or, if the cohort has only ids, import it with '
        || '--genes.'
END);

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
_sets AS (
    SELECT
        m.cohort,
        m.collection AS owner,
        m.gene_set,
        list(DISTINCT m.gene) FILTER (m.gene IS NOT NULL) AS genes
    FROM _comi_matched(_cohort, '_listed') AS m
    GROUP BY m.cohort, m.collection, m.gene_set
    QUALIFY _comi_has_set(_cohort, m.cohort, max(len(genes)) OVER (PARTITION BY m.cohort), _min_size)
),
_parents AS (
    SELECT
        h.collection AS owner,
        h.gene_set,
        list({'level': h.level, 'name': h.name}) AS groups
    FROM _comi_stored_hierarchy AS h
    WHERE _levels
    GROUP BY h.collection, h.gene_set
),
_ranked AS (
    SELECT
        r.cohort,
        r.gene,
        min(r.p_value) AS p_value,
        0 AS family,
        list(r.method) FILTER (r.rank <= _comi_whole('top', _top, 1, 1000000)) AS tops
    FROM _comi_rankings(_cohort, _methods, _group_by, _control, _target, _subset, _universe) AS r
    WHERE r.log2_fc IS NOT NULL
    GROUP BY r.cohort, r.gene
),
_members AS (
    SELECT
        s.*,
        CASE WHEN coalesce(r.q_value, 1) <= _comi_share('max_q', _max_q) THEN r.tops END AS tops,
        count(*) OVER (PARTITION BY s.cohort, s.owner, s.gene_set) AS size
    FROM (SELECT * EXCLUDE (genes), unnest(genes) AS gene FROM _sets) AS s
    JOIN _comi_with_q('_ranked') AS r ON r.cohort = s.cohort AND r.gene = s.gene
),
_memberships AS (
    SELECT
        m.cohort,
        m.owner,
        m.gene,
        m.tops,
        unnest([{'level': 'universe', 'name': ''}] || CASE
            WHEN m.size < _min_size THEN []
            ELSE [{'level': 'pathway', 'name': m.gene_set}] || coalesce(p.groups, [])
        END, recursive := true)
    FROM _members AS m
    LEFT JOIN _parents AS p ON p.owner = m.owner AND p.gene_set = m.gene_set
),
_groups AS (
    SELECT
        m.cohort,
        m.owner,
        m.level,
        m.name,
        count(DISTINCT m.gene) AS size,
        coalesce(list({'gene': m.gene, 'tops': m.tops}) FILTER (m.tops IS NOT NULL), []) AS hits
    FROM _memberships AS m
    GROUP BY m.cohort, m.owner, m.level, m.name
    QUALIFY _comi_has_set(
        _cohort, m.cohort, max(size) FILTER (m.level = 'pathway') OVER (PARTITION BY m.cohort),
        _min_size
    )
),
_overlaps AS (
    SELECT
        g.* EXCLUDE (hits),
        list_sort(list_distinct(
            [_hit.gene FOR _hit IN g.hits IF list_contains(_hit.tops, g.method)]
        )) AS genes
    FROM (SELECT *, unnest(list_distinct(_methods::VARCHAR[])) AS method FROM _groups) AS g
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
