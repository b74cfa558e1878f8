-- Gene signatures, and their z-scores.

-- A cohort's genes are either ranked or given, so only one half of the union has its rows.
CREATE MACRO _comi_rows_of_signature(_requests) AS TABLE
WITH _to_rank AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_ranking_request(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_given AS (
    SELECT
        a.cohort,
        unnest(_comi_given_genes(a.request_key), max_depth := 2)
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
SELECT
    g.cohort,
    g.gene,
    g.rank,
    NULL AS score,
    NULL AS direction,
    NULL AS log2_fc
FROM _given AS g;

-- One row per cohort, with its signature's genes and their ranks as lists.
CREATE MACRO _comi_signatures(_requests) AS TABLE
WITH _choosing AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_gene_choice_request(a.request_key), max_depth := 2)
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

CREATE MACRO _comi_rows_of_signature_values(_requests) AS TABLE
WITH _genes AS (
    -- One row per gene, with the lists of the tumors and of its z-scores in them.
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
    -- One row per gene and tumor.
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
