-- Correction for multiple testing.

-- Benjamini-Hochberg q-values for a list of your own p-values, in its order. A NULL is not a test.
-- Example: SELECT fdr([0.01, 0.04, NULL, 0.3])
CREATE MACRO fdr(p_values) AS _comi_fdr(p_values::DOUBLE[]);

-- The named table's rows, with the Benjamini-Hochberg q_value of p_value among the rows of one
-- cohort and family. A NULL p is not a test.
CREATE MACRO _comi_with_q(_tests) AS TABLE
WITH _scaled AS (
    SELECT
        t.*,
        t.p_value * count(t.p_value) OVER (PARTITION BY t.cohort, t.family)
            / count(t.p_value) OVER (PARTITION BY t.cohort, t.family ORDER BY t.p_value)
            AS _bound
    FROM query_table(_tests) AS t
)
SELECT
    s.* EXCLUDE (_bound, family),
    CASE WHEN s.p_value IS NOT NULL THEN
        min(s._bound) OVER (PARTITION BY s.cohort, s.family ORDER BY s.p_value DESC)
    END AS q_value
FROM _scaled AS s;

-- The permutation p of each gene of the named table, from its statistic and its cohort's pool of
-- every gene's null values.
CREATE MACRO _comi_pooled(_genes) AS TABLE
WITH _pools AS (
    SELECT
        g.cohort,
        list({'gene': g.gene, 'statistic': g.statistic}) AS genes,
        flatten(list(g.null_values)) AS pool
    FROM query_table(_genes) AS g
    GROUP BY g.cohort
)
SELECT
    p.cohort,
    unnest(_comi_field(p.genes, 'gene')) AS gene,
    unnest(_comi_pooled_p(_comi_field(p.genes, 'statistic'), p.pool)) AS p_value,
    0 AS family
FROM _pools AS p;
