-- Gene signatures, and their z-scores.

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
        c.cohort,
        generate_subscripts(g.names, 1) AS place,
        unnest(g.names) AS name,
        unnest(_comi_find_genes(_comi_study(), c.cohort, g.names)) AS gene
    FROM _comi_cohorts(_cohort) AS c, _given AS g
)
SELECT i.* REPLACE (coalesce(i.name, 'NULL') AS name)
FROM _items AS i;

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
    subset := all_patients(),
    universe := 'coding'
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
FROM gene_rankings(cohort_name, [method], group_by, control, target, subset, universe) AS r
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
_gathered AS (
    -- As a list, the genes look few. Else DuckDB may hold the whole matrix in the join's memory.
    SELECT
        g.cohort,
        list(struct_pack(*COLUMNS(g.* EXCLUDE (cohort)))) AS genes
    FROM query_table(_genes) AS g
    GROUP BY g.cohort
),
_wanted AS (
    SELECT
        e.*,
        unnest(g.genes, max_depth := 2)
    FROM _gathered AS g
    JOIN _everyone AS e ON e.cohort = g.cohort
),
_cells AS (
    SELECT
        w.* EXCLUDE (design, pseudocount),
        unnest(_comi_scan_z(v.packed, w.design, w.pseudocount), recursive := true)
    FROM _comi_packed('all', false) AS v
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

-- One row per gene of a signature and tumor: the z-score that is clustered, 0 if it is missing.
-- Example: FROM signature_values({cohort}, size := 3) ORDER BY rank, sample
CREATE MACRO signature_values(
    cohort_name,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _signature AS (
    SELECT s.cohort, s.gene, s.rank
    FROM signature(
        cohort_name, size, method, genes, group_by, control, target, subset, universe
    ) AS s
)
SELECT
    z.cohort,
    z.gene,
    z.rank,
    z.sample,
    z.patient,
    coalesce(z.z, 0) AS z
FROM _comi_z_scores(cohort_name, subset, '_signature') AS z
WHERE z.state = 'tumor';
