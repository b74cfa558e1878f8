-- The methods that CoMI is compared with.

-- One row per gene of the named table of designs: its t statistics, SAM's d, COPA and CoMI. A NULL
-- percentile skips COPA, and CoMI is computed only on request.
CREATE MACRO _comi_statistics(_cohort, _designs, _paired, _percentile, _with_comi) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_moments(g."values", g.design, g.pseudocount, _paired)]) AS moments,
        CASE WHEN _percentile IS NOT NULL THEN
            _comi_scan_copa(g."values", g.design, g.pseudocount, _percentile)
        END AS copa,
        CASE WHEN _with_comi THEN
            _comi_scan_score(g."values", g.design, g.pseudocount, g.mean_sd)
        END AS consensus
    FROM _comi_vectors(_cohort, _designs) AS g
),
_moments AS MATERIALIZED (
    SELECT
        s.* EXCLUDE (moments),
        unnest(s.moments),
        sqrt(s.moments.variance * s.moments.spread) AS error
    FROM _scanned AS s
),
_priors AS (
    SELECT
        m.cohort,
        sum(m.df) AS pooled_df,
        _comi_variance_prior(list({'x': m.variance, 'y': m.df})) AS prior,
        _comi_sam_s0(list({'x': m.log2_fc, 'y': m.error})) AS s0
    FROM _moments AS m
    WHERE m.status = 'ok'
    GROUP BY m.cohort
)
SELECT
    m.*,
    m.log2_fc / nullif(m.error, 0) AS t,
    m.log2_fc / nullif(sqrt(
        m.spread * (p.prior.df * p.prior.variance + m.df * m.variance) / (p.prior.df + m.df)
    ), 0) AS moderated_t,
    least(m.df + p.prior.df, p.pooled_df) AS moderated_df,
    m.log2_fc / nullif(m.error + p.s0, 0) AS sam_d,
    p.s0
FROM _moments AS m
LEFT JOIN _priors AS p ON p.cohort = m.cohort;

-- One row per gene: the target group against the control by fold change, Student's, Welch's and
-- the moderated t (whose p_value and q_value these are), SAM with its permutation FDR, and COPA.
-- Example: FROM differential_expression({cohort}) ORDER BY p_value LIMIT 10
CREATE MACRO differential_expression(
    cohort_name,
    paired := false,
    copa_percentile := 90,
    permutations := 100,
    seed := 1,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _compared AS MATERIALIZED (
    SELECT
        c.*,
        _comi_whole('permutations', permutations, 0, 1000) AS draws,
        _comi_whole('seed', seed, 0, 1e15::BIGINT) AS draw_seed
    FROM
        _comi_comparison(cohort_name, subset, group_by, control, target, paired) AS c,
        _comi_require(copa_percentile BETWEEN 0 AND 100, 'copa_percentile must be from 0 to 100.')
),
_tested AS MATERIALIZED (
    SELECT
        s.*,
        _comi_t_p_value(s.moderated_t, s.moderated_df) AS p_value,
        0 AS family
    FROM _comi_statistics(cohort_name, '_compared', paired, copa_percentile, false) AS s
),
_fudged AS (
    SELECT
        c.*,
        f.s0
    FROM _compared AS c
    JOIN (SELECT t.cohort, min(t.s0) AS s0 FROM _tested AS t GROUP BY t.cohort) AS f
        ON f.cohort = c.cohort
    WHERE permutations > 0
),
_nulls AS (
    SELECT
        g.cohort,
        g.gene,
        _comi_scan_shuffled_sam(
            g."values", g.design, g.pseudocount, paired, g.s0, g.draws, g.draw_seed
        ) AS null_values
    FROM _comi_vectors(cohort_name, '_fudged') AS g
),
_shuffled AS (
    SELECT
        n.*,
        abs(t.sam_d) AS statistic
    FROM _nulls AS n
    JOIN _tested AS t ON t.cohort = n.cohort AND t.gene = n.gene
    WHERE t.sam_d IS NOT NULL
),
_sam AS (
    FROM _comi_pooled('_shuffled')
),
_sam_q AS (
    -- Grouped, so that DuckDB knows that it can drop the join when no one reads its column.
    SELECT
        s.cohort,
        s.gene,
        min(s.q_value) AS q_value
    FROM _comi_with_q('_sam') AS s
    GROUP BY s.cohort, s.gene
)
SELECT
    t.cohort,
    t.gene,
    t.log2_fc,
    t.t,
    t.welch_t,
    t.moderated_t,
    t.p_value,
    t.q_value,
    t.sam_d,
    s.q_value AS sam_q_value,
    t.s0 AS sam_s0,
    t.copa,
    t.n_control,
    t.n_target,
    t.status
FROM _comi_with_q('_tested') AS t
LEFT JOIN _sam_q AS s ON s.cohort = t.cohort AND s.gene = t.gene;

CREATE VIEW differential_expression AS FROM differential_expression(all_cohorts());
