-- Permutation tests whose null is pooled over all genes.

-- One row per gene of the named table, with the p and q of its statistic against the null_values of
-- all its cohort's genes.
CREATE MACRO _comi_permutation_tests(_genes) AS TABLE
WITH _cohorts AS (
    SELECT
        g.cohort,
        list({'gene': g.gene, 'statistic': g.statistic}) AS genes,
        flatten(list(g.null_values)) AS null_values
    FROM query_table(_genes) AS g
    GROUP BY g.cohort
)
SELECT
    c.cohort,
    unnest(_comi_field(c.genes, 'gene')) AS gene,
    unnest(_comi_pooled_p(_comi_field(c.genes, 'statistic'), c.null_values), max_depth := 2)
FROM _cohorts AS c;
