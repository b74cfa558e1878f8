-- Co-expression, and correlation with any other number.

-- One row per gene: its correlation with a variable in the tumors, by method := 'pearson' on log2
-- values or by 'spearman'. NULL is Pearson's, but Spearman's for a very skewed variable. It is
-- partial for any batches and for adjust_for.
-- Example: FROM correlation_scan({cohort}, {gene}) ORDER BY abs(r) DESC LIMIT 10
-- Column r: The correlation, from -1 to 1.
-- Column lower here: The lower end of r's 95% interval.
-- Column upper here: The upper end of r's 95% interval.
-- Column method here: 'pearson' or 'spearman'.
-- Column n here: Samples that have a value of the gene, the variable and every covariate.
-- Column n_dropped here: Samples that were left out for lack of a covariate.
CREATE MACRO correlation_scan(
    cohort_name, variable, method := NULL, adjust_for, $choice, universe := 'expressed'
) AS TABLE
WITH _tested AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_correlation(g.stored)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'correlation_design') AS g
),
_methods AS (
    SELECT
        d.cohort,
        unnest([_comi_correlation_method(d.design)]) AS method
    FROM _comi_designs(_requests, 'correlation_design') AS d
)
SELECT
    t.cohort,
    t.gene,
    t.r,
    t.lower,
    t.upper,
    t.n,
    t.p_value,
    t.q_value,
    t.status,
    q.variable,
    q.adjusted_for,
    q.confounded_by,
    q.n_dropped,
    t.p_model,
    m.method,
    q.averaged_by
FROM _comi_scan_with_q('_tested', _requests, 'correlation_design') AS t
JOIN _comi_questions(_requests, 'correlation_design') AS q ON q.cohort = t.cohort
JOIN _methods AS m ON m.cohort = t.cohort;

-- One row per sample: two variables, each row with the correlation that correlation_scan gives. The
-- second may be any variable too.
-- Example: FROM correlation_points({cohort}, {gene}, {gene}) LIMIT 5
-- Column x here: The first variable, not adjusted. A gene's is its log2_value.
-- Column method here: 'pearson' or 'spearman'.
-- Column y here: The second variable.
-- Column lower here: The lower end of r's 95% interval.
-- Column upper here: The upper end of r's 95% interval.
CREATE MACRO correlation_points(
    cohort_name, variable, gene_name, method := NULL, adjust_for, $choice
) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_correlation_points(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
