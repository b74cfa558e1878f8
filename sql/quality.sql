-- A look at the samples, before anything is tested.

-- One row per cohort, with the list of its top genes by the SD of their log2 values.
CREATE MACRO _comi_most_variable(_requests) AS TABLE
WITH _sds AS (
    SELECT
        g.cohort,
        g.request_key,
        g.gene,
        unnest([_comi_scan_sd(g.stored)]) AS sd
    FROM _comi_genes(_requests, 'pca_design') AS g
)
SELECT
    s.cohort,
    s.request_key,
    list(s.gene ORDER BY round(s.sd, 12) DESC, s.gene ASC)
        [:_comi_argument(s.request_key, 'top')::INTEGER] AS genes
FROM _sds AS s
WHERE s.sd > 1e-9
GROUP BY s.cohort, s.request_key;

CREATE MACRO _comi_rows_of_sample_pca(_requests) AS TABLE
SELECT
    v.cohort,
    unnest(_comi_principal_scores(v.request_key, v.genes), max_depth := 2)
FROM _comi_most_variable(_requests) AS v;

CREATE MACRO _comi_rows_of_pca_associations(_requests) AS TABLE
WITH _tested AS (
    SELECT
        v.cohort,
        unnest(_comi_principal_associations(v.request_key, v.genes), max_depth := 2),
        0 AS family
    FROM _comi_most_variable(_requests) AS v
)
FROM _comi_with_q('_tested');

CREATE MACRO _comi_rows_of_sample_quality(_requests) AS TABLE
WITH _samples AS (
    SELECT
        a.cohort,
        unnest(_comi_sample_quality(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
)
SELECT
    s.*,
    s.recorded_sex <> s.inferred_sex AS sex_mismatch,
    nullif(concat_ws('; ',
        CASE WHEN s.depth < median(s.depth) OVER (PARTITION BY s.cohort) / 5
            THEN 'under a fifth of the usual depth' END,
        CASE WHEN s.is_outlier THEN 'unlike the other samples' END,
        CASE WHEN sex_mismatch
            THEN 'recorded as ' || s.recorded_sex || ', but its genes say ' || s.inferred_sex END
    ), '') AS problems
FROM _samples AS s;
