-- Differential expression between two groups or among many.

-- The list of moderated tests for a list of all of a cohort's genes, each with its `fit`. The cast
-- keeps the fields of moderation.FIT_FIELDS.
CREATE MACRO _comi_moderated_tests(_genes) AS
_comi_moderate(_comi_field(_genes, 'fit')::STRUCT(
    estimate DOUBLE,
    unscaled_variance DOUBLE,
    variance DOUBLE,
    df DOUBLE,
    explained DOUBLE,
    tested_df DOUBLE,
    sandwich_ratio DOUBLE,
    sandwich_df DOUBLE,
    permutation_p DOUBLE,
    count_estimate DOUBLE,
    wald_se DOUBLE
)[]);

-- One row per gene of the named table that has a fit, with its moderated test.
CREATE MACRO _comi_moderated(_fitted) AS TABLE
WITH _cohorts AS (
    SELECT
        g.cohort,
        list({'gene': g.gene, 'fit': g.fit}) AS genes
    FROM query_table(_fitted) AS g
    WHERE g.fit.df IS NOT NULL
    GROUP BY g.cohort
)
SELECT
    c.cohort,
    unnest(_comi_field(c.genes, 'gene')) AS gene,
    unnest(_comi_moderated_tests(c.genes), max_depth := 2)
FROM _cohorts AS c;

-- An aggregate over a cohort's genes: SAM's fudge factor.
CREATE MACRO _comi_s0(_difference, _error) AS
_comi_sam_s0(list({'difference': _difference, 'error': _error}) FILTER (_error IS NOT NULL));

CREATE MACRO _comi_rows_of_differential_expression(_requests) AS TABLE
WITH _genes AS MATERIALIZED (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_two_groups(g.stored)]) AS fit,
        CASE WHEN g.variant <> 'adjusted' THEN _comi_scan_welch_sam_copa(g.stored) END AS unadjusted,
        CASE WHEN g.variant = 'permuted' THEN _comi_scan_permuted_sam(g.stored) END AS sam
    FROM _comi_genes(_requests, 'differential_design') AS g
),
_fudge_factors AS (
    SELECT
        g.cohort,
        _comi_s0(g.unadjusted.difference, g.unadjusted.error) AS s0
    FROM _genes AS g
    GROUP BY g.cohort
),
_permuted AS (
    SELECT
        g.cohort,
        g.gene,
        unnest(g.sam)
    FROM _genes AS g
    WHERE g.sam.statistic IS NOT NULL
),
_tested AS (
    SELECT
        t.* EXCLUDE (cohort, gene),
        g.cohort,
        g.gene,
        g.fit,
        g.fit.status,
        g.unadjusted,
        s.q_value AS sam_q_value
    FROM _genes AS g
    LEFT JOIN _comi_moderated('_genes') AS t ON t.cohort = g.cohort AND t.gene = g.gene
    LEFT JOIN _comi_permutation_tests('_permuted') AS s ON s.cohort = g.cohort AND s.gene = g.gene
)
SELECT
    t.cohort,
    t.gene,
    t.log2_fc,
    t.t,
    t.unadjusted.welch_t,
    t.moderated_t,
    t.p_value,
    t.q_value,
    t.unadjusted.difference / nullif(t.unadjusted.error + f.s0, 0) AS sam_d,
    t.sam_q_value,
    f.s0 AS sam_s0,
    t.unadjusted.copa,
    t.fit.n_control,
    t.fit.n_target,
    t.status,
    t.se,
    t.lower,
    t.upper,
    t.fit.mean,
    t.p_wald,
    d.test,
    d.comparison,
    d.adjusted_for,
    d.confounded_by,
    d.n_dropped,
    t.p_model,
    d.averaged_by
FROM _comi_completed('_tested', _requests, 'differential_design') AS t
JOIN _comi_design_summaries(_requests, 'differential_design') AS d ON d.cohort = t.cohort
LEFT JOIN _fudge_factors AS f ON f.cohort = t.cohort;

CREATE MACRO _comi_rows_of_group_scan(_requests) AS TABLE
WITH _genes AS MATERIALIZED (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_many_groups(g.stored)]) AS fit
    FROM _comi_genes(_requests, 'many_group_design') AS g
),
_tested AS (
    SELECT
        g.cohort,
        g.gene,
        t.f,
        t.p_value,
        t.q_value,
        t.p_model,
        g.fit.highest,
        g.fit.lowest,
        g.fit.log2_range,
        g.fit.mean,
        g.fit.n,
        g.fit.tested_df::INTEGER + 1 AS groups,
        g.fit.status
    FROM _genes AS g
    LEFT JOIN _comi_moderated('_genes') AS t ON t.cohort = g.cohort AND t.gene = g.gene
)
SELECT
    t.* EXCLUDE (p_model),
    d.test,
    d.adjusted_for,
    d.confounded_by,
    d.n_dropped,
    t.p_model,
    d.averaged_by
FROM _comi_completed('_tested', _requests, 'many_group_design') AS t
JOIN _comi_design_summaries(_requests, 'many_group_design') AS d ON d.cohort = t.cohort;
