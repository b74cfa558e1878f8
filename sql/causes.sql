-- Why a gene is high.

-- One row per gene and feature of another assay that is of the same gene: their correlation in the
-- tumors, by method := 'spearman' or 'pearson'. It is partial for any batches and
-- covariates.
-- Example: FROM cis_scan({cohort}, 'copy_number') ORDER BY r DESC LIMIT 10
-- Column feature: The gene, or its antibody, as the other assay names it.
-- Column lower here: The lower end of r's 95% interval.
-- Column upper here: The upper end of r's 95% interval.
-- Column n here: Tumors that have both values, and every covariate.
CREATE MACRO cis_scan(
    cohort_name, assay := $required, method := 'spearman', adjust_for, $choice,
    universe := 'expressed'
) AS TABLE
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
        unnest([_comi_scan_cis(g.stored, p.place)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'cis_design') AS g
    JOIN _pairs AS p ON p.cohort = g.cohort AND p.gene = g.gene
    UNION ALL BY NAME
    SELECT
        u.* EXCLUDE (part),
        p.feature,
        0 AS family
    FROM _comi_unread(_requests, 'cis_design') AS u
    JOIN _pairs AS p ON p.cohort = u.cohort AND p.gene = u.gene
)
SELECT
    t.* EXCLUDE (status),
    t.status,
    q.adjusted_for
FROM _comi_with_q('_tested') AS t
JOIN _comi_questions(_requests, 'cis_design') AS q ON q.cohort = t.cohort;
