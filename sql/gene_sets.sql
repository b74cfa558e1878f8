-- Gene sets, and matching them to a cohort's genes.

-- One row per gene set and gene, as its file named it.
-- Example: SELECT collection, gene_set, count(*) FROM gene_sets GROUP BY ALL ORDER BY ALL
CREATE VIEW gene_sets AS
SELECT * EXCLUDE (symbol_key, id_key)
FROM _comi_stored_gene_sets;

-- One row per leaf pathway and subsystem or system above it.
-- Example: SELECT level, name, count(*) FROM pathway_hierarchy GROUP BY ALL ORDER BY ALL
CREATE VIEW pathway_hierarchy AS
FROM _comi_stored_hierarchy;

-- One row per cohort and row of the named table of set members, with the cohort's gene or NULL.
CREATE MACRO _comi_matched(_cohort, _listed) AS TABLE
WITH _keys AS MATERIALIZED (
    SELECT
        c.cohort,
        unnest(n.names) AS key,
        unnest(_comi_find_genes(_comi_study(), c.cohort, n.names)) AS gene
    FROM
        _comi_cohorts(_cohort) AS c,
        (
            SELECT list_distinct(list(m.id_key) || list(m.symbol_key)) AS names
            FROM query_table(_listed) AS m
        ) AS n
)
SELECT
    c.cohort,
    m.collection,
    m.gene_set,
    coalesce(by_id.gene, by_symbol.gene) AS gene
FROM _comi_cohorts(_cohort) AS c
CROSS JOIN query_table(_listed) AS m
LEFT JOIN _keys AS by_id ON by_id.cohort = c.cohort AND by_id.key = m.id_key
LEFT JOIN _keys AS by_symbol ON by_symbol.cohort = c.cohort AND by_symbol.key = m.symbol_key;

-- One row per cohort, gene set and listed gene: the cohort's name for it, or NULL if it lacks it.
-- Example: SELECT gene_set, count(*), count(gene) FROM gene_set_members WHERE cohort = {cohort}
--     GROUP BY ALL ORDER BY ALL
CREATE VIEW gene_set_members AS
FROM _comi_matched(all_cohorts(), '_comi_stored_gene_sets');

-- One row per cohort and gene of the one set that has this name.
CREATE MACRO _comi_set(_cohort, _gene_set, _collection) AS TABLE
WITH _sets AS (
    SELECT
        g.collection AS owner,
        g.gene_set AS title,
        lower(g.gene_set) = lower(_gene_set) AND g.collection = coalesce(_collection, g.collection)
            AS is_named
    FROM (SELECT DISTINCT d.collection, d.gene_set FROM _comi_stored_gene_sets AS d) AS g
),
_named AS (
    SELECT
        list(s ORDER BY s.owner) FILTER (s.is_named) AS sets,
        arg_max(s.title, jaro_winkler_similarity(lower(s.title), lower(_gene_set)), 8) AS nearest
    FROM _sets AS s
),
_found AS (
    SELECT CASE
        WHEN n.sets IS NULL THEN error(
            'There is no gene set ' || _comi_quote(_gene_set)
            || coalesce(' in collection ''' || _collection || '''', '') || '. The nearest are: '
            || _comi_choices(n.nearest)
            || '. All are in: FROM gene_sets. Add more with comi-sql annotate.'
        )
        WHEN len(n.sets) > 1 THEN error(
            'There is a gene set ' || _comi_quote(_gene_set) || ' in each of '
            || _comi_choices(_comi_field(n.sets, 'owner')) || '. Choose with collection.'
        )
        ELSE n.sets[1]
    END AS chosen
    FROM _named AS n
),
_chosen AS (
    SELECT g.*
    FROM _found AS f
    LEFT JOIN _comi_stored_gene_sets AS g
        ON g.collection = f.chosen.owner AND g.gene_set = f.chosen.title
),
_by_cohort AS (
    SELECT
        m.cohort,
        list(DISTINCT m.gene) FILTER (m.gene IS NOT NULL) AS genes
    FROM _comi_matched(_cohort, '_chosen') AS m
    GROUP BY m.cohort
)
SELECT
    b.cohort,
    unnest(b.genes) AS gene
FROM _by_cohort AS b
WHERE _comi_usable(_cohort, CASE WHEN b.genes IS NULL THEN
    'Gene set ' || _comi_quote(_gene_set) || ' matches no gene of cohort ' || _comi_quote(b.cohort)
    || '. If the cohort has only ids, import it with --genes.'
END);
