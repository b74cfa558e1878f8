-- Correction for multiple testing.

-- The named table's rows, with the Benjamini-Hochberg q_value of p_value among the rows of one
-- cohort and family. A NULL p is not a test.
CREATE MACRO _comi_with_q(_tests) AS TABLE
WITH _families AS (
    -- Gathered and spread again: a filter on cohort would not pass a CTE that is read twice.
    SELECT
        _test.cohort,
        list(_test) AS tests
    FROM query_table(_tests) AS _test
    GROUP BY _test.cohort, _test.family
),
_corrected AS (
    SELECT
        f.cohort,
        unnest(f.tests) AS test,
        unnest(_comi_corrected(_comi_field(f.tests, 'p_value')::DOUBLE[])) AS q_value
    FROM _families AS f
)
SELECT
    c.cohort,
    test.* EXCLUDE (cohort, family),
    c.q_value
FROM _corrected AS c;

-- The named table of a scan's tests with their q_value, completed with the other genes.
CREATE MACRO _comi_scan_with_q(_tests, _requests, _kind) AS TABLE
WITH _with_q AS (
    FROM _comi_with_q(_tests)
)
FROM _comi_completed('_with_q', _requests, _kind);

-- The permutation p and q of each gene of the named table, from its statistic and its cohort's pool of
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
    unnest(_comi_pooled_p(_comi_field(p.genes, 'statistic'), p.pool), max_depth := 2)
FROM _pools AS p;
