-- Differential expression between two groups or among many, and the methods that CoMI is compared
-- with.

-- The moderated tests of a list of all of a cohort's genes, each with its `fit`.
CREATE MACRO _comi_tests(_genes) AS
_comi_moderate(_comi_field(_genes, 'fit')::STRUCT(
    estimate DOUBLE, spread DOUBLE, variance DOUBLE, df DOUBLE, explained DOUBLE, tested_df DOUBLE,
    sandwich_ratio DOUBLE, sandwich_df DOUBLE, p_shuffled DOUBLE, count_estimate DOUBLE,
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
    unnest(_comi_tests(c.genes), max_depth := 2)
FROM _cohorts AS c;

-- An aggregate: SAM's fudge factor.
CREATE MACRO _comi_s0(_difference, _error) AS
_comi_sam_s0(list({'x': _difference, 'y': _error}) FILTER (_error IS NOT NULL));

-- One row per cohort: what its design of a kind compares, and what may confound that.
CREATE MACRO _comi_questions(_requests, _kind) AS TABLE
SELECT
    d.cohort,
    unnest([_comi_describe_design(d.design)], max_depth := 2),
    _comi_confounded_by(d.design) AS confounded_by
FROM _comi_designs(_requests, _kind) AS d;

CREATE MACRO _comi_rows_of_differential_expression(_requests) AS TABLE
WITH _genes AS MATERIALIZED (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_difference(g.stored)]) AS fit,
        CASE WHEN g.variant <> 'adjusted' THEN _comi_scan_rivals(g.stored) END AS rivals,
        CASE WHEN g.variant = 'shuffled' THEN _comi_scan_shuffled_sam(g.stored) END AS sam
    FROM _comi_genes(_requests, 'permutation_design') AS g
),
_fudges AS (
    SELECT
        g.cohort,
        _comi_s0(g.rivals.difference, g.rivals.error) AS s0
    FROM _genes AS g
    GROUP BY g.cohort
),
_shuffled AS (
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
        g.rivals,
        s.q_value AS sam_q_value
    FROM _genes AS g
    LEFT JOIN _comi_moderated('_genes') AS t ON t.cohort = g.cohort AND t.gene = g.gene
    LEFT JOIN _comi_pooled('_shuffled') AS s ON s.cohort = g.cohort AND s.gene = g.gene
)
SELECT
    t.cohort,
    t.gene,
    t.log2_fc,
    t.t,
    t.rivals.welch_t,
    t.moderated_t,
    t.p_value,
    t.q_value,
    t.rivals.difference / nullif(t.rivals.error + p.s0, 0) AS sam_d,
    t.sam_q_value,
    p.s0 AS sam_s0,
    t.rivals.copa,
    t.fit.n_control,
    t.fit.n_target,
    t.status,
    t.se,
    t.lower,
    t.upper,
    t.fit.mean,
    t.p_wald,
    q.test,
    q.comparison,
    q.adjusted_for,
    q.confounded_by,
    q.n_dropped,
    t.p_model,
    q.averaged_by
FROM _comi_completed('_tested', _requests, 'permutation_design') AS t
JOIN _comi_questions(_requests, 'permutation_design') AS q ON q.cohort = t.cohort
LEFT JOIN _fudges AS p ON p.cohort = t.cohort;

CREATE MACRO _comi_rows_of_group_scan(_requests) AS TABLE
WITH _genes AS MATERIALIZED (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_groups(g.stored)]) AS fit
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
    q.test,
    q.adjusted_for,
    q.confounded_by,
    q.n_dropped,
    t.p_model,
    q.averaged_by
FROM _comi_completed('_tested', _requests, 'many_group_design') AS t
JOIN _comi_questions(_requests, 'many_group_design') AS q ON q.cohort = t.cohort;
