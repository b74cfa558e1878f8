-- Gene signatures, and their z-scores.

-- The default of genes: the method's top genes, rather than a list of one's own.
-- Example: FROM signature({cohort}, size := 5, genes := top_genes())
CREATE MACRO top_genes() AS _comi_default_genes();

-- One row per gene of a signature: a method's top genes with their scores, or a list of one's own.
-- Example: FROM signature({cohort}) ORDER BY rank
CREATE MACRO signature(
    cohort_name, $signature, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
WITH _to_rank AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_if_ranked(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_own AS (
    SELECT
        a.cohort,
        unnest(_comi_own_genes(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
)
SELECT
    r.cohort,
    r.gene,
    r.rank,
    r.score,
    CASE WHEN r.log2_fc > 0 THEN 'up' WHEN r.log2_fc < 0 THEN 'down' END AS direction,
    r.log2_fc
FROM _comi_rows_of_rankings('_to_rank') AS r
JOIN _to_rank AS t ON t.cohort = r.cohort
WHERE r.rank <= t.size
UNION ALL
SELECT o.cohort, o.gene, o.rank, NULL, NULL, NULL
FROM _own AS o;

CREATE VIEW signature AS FROM signature(all_cohorts());

-- One row per cohort, with its signature's genes and their ranks as lists.
CREATE MACRO _comi_signatures(_requests) AS TABLE
WITH _choosing AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_choosing_genes(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
)
SELECT
    s.cohort,
    a.request_key,
    list(s.gene ORDER BY s.rank ASC) AS genes,
    list(s.rank ORDER BY s.rank ASC) AS ranks
FROM _comi_rows_of_signature('_choosing') AS s
JOIN query_table(_requests) AS a ON a.cohort = s.cohort
GROUP BY s.cohort, a.request_key;

-- One row per gene of a signature and tumor: the z-score that is clustered, 0 if it is missing.
-- The effects of any batches and of adjust_for are taken out.
-- Example: FROM signature_values({cohort}, size := 3) ORDER BY rank, sample
-- Column z: The log2 value in SDs from the tumors' mean.
CREATE MACRO signature_values(
    cohort_name, $signature, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
WITH _genes AS (
    SELECT
        s.cohort,
        unnest(s.genes) AS gene,
        unnest(s.ranks) AS rank,
        unnest(_comi_tumor_z_scores(s.request_key, s.genes), max_depth := 2),
        t.samples
    FROM _comi_signatures(_requests) AS s
    JOIN _comi_samples(_requests, 'tumor_design') AS t ON t.cohort = s.cohort
),
_cells AS (
    SELECT
        g.cohort,
        g.gene,
        g.rank,
        unnest(g.samples, max_depth := 2),
        unnest(g.z) AS z
    FROM _genes AS g
    WHERE g.z IS NOT NULL
)
SELECT c.* EXCLUDE (state, scale_factor)
FROM _cells AS c;

-- One row per sample: the weighted sum of the genes' z-scores, taken among all the cohort's tumors.
-- Genes that the cohort lacks are left out, and listed in missing_genes; n_genes counts those
-- that the sample has a value for.
-- Example: FROM signature_scores({cohort}, [{gene}], [1.0]) ORDER BY score DESC LIMIT 10
-- Column n_genes: How many of the signature's genes were used, for the sample or in the test.
-- Column missing_genes: The signature's genes that a cohort lacks.
CREATE MACRO signature_scores(cohort_name, genes := $required, weights, $choice) AS TABLE
WITH _scores AS (
    SELECT
        a.cohort,
        unnest(_comi_signature_scores(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
)
SELECT s.* REPLACE (s.n_genes::BIGINT AS n_genes)
FROM _scores AS s;
