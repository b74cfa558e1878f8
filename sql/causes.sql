-- Cis effects: each gene's expression against the same gene in another assay.

CREATE MACRO _comi_rows_of_cis_scan(_requests) AS TABLE
WITH _pairs AS (
    SELECT
        a.cohort,
        unnest(_comi_cis_pairs(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_tested AS (
    SELECT
        g.cohort,
        g.gene,
        p.feature,
        unnest([_comi_scan_cis(g.stored, p.feature_row)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'cis_design') AS g
    JOIN _pairs AS p ON p.cohort = g.cohort AND p.gene = g.gene
    UNION ALL BY NAME
    SELECT
        u.* EXCLUDE (variant),
        p.feature,
        0 AS family
    FROM _comi_unread(_requests, 'cis_design') AS u
    JOIN _pairs AS p ON p.cohort = u.cohort AND p.gene = u.gene
)
SELECT
    t.* EXCLUDE (status),
    t.status,
    d.adjusted_for
FROM _comi_with_q('_tested') AS t
JOIN _comi_design_summaries(_requests, 'cis_design') AS d ON d.cohort = t.cohort;
