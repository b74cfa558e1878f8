-- The methods that CoMI is compared with.

CREATE MACRO _comi_error(_moments) AS sqrt(_moments.variance * _moments.spread);

-- An aggregate: what a cohort's genes lend one another, for the moderated t and for SAM.
CREATE MACRO _comi_prior(_moments) AS
_comi_variance_prior(
    list({'x': _moments.variance, 'y': _moments.df}) FILTER (_moments.status = 'ok')
);

CREATE MACRO _comi_s0(_moments, _error) AS
_comi_sam_s0(list({'x': _moments.log2_fc, 'y': _error}) FILTER (_moments.status = 'ok'));

CREATE MACRO _comi_moderated_t(_moments, _prior) AS
_moments.log2_fc / nullif(sqrt(
    _moments.spread * (_prior.df * _prior.variance + _moments.df * _moments.variance)
    / (_prior.df + _moments.df)
), 0);

CREATE MACRO _comi_moderated_p(_moments, _prior) AS
_comi_t_p_value(
    _comi_moderated_t(_moments, _prior), least(_moments.df + _prior.df, _prior.pooled_df)
);

-- One row per gene: the target group against the control by fold change, Student's, Welch's and
-- the moderated t (whose p_value and q_value these are), SAM with its permutation FDR, and COPA.
-- permutations := 0 leaves out sam_q_value, which takes most of the time.
-- Example: FROM differential_expression({cohort}) ORDER BY p_value LIMIT 10
-- Column t: Student's t.
-- Column welch_t: Welch's t.
-- Column moderated_t: The t statistic with limma's moderated variance.
-- Column sam_d: SAM's d: the difference over its standard error plus sam_s0.
-- Column sam_q_value: The false discovery rate of sam_d, by permutation.
-- Column sam_s0: SAM's fudge factor, one for the cohort.
-- Column copa: Cancer outlier profile score. NULL where the gene's MAD is 0.
CREATE MACRO differential_expression(
    cohort_name, paired, copa_percentile, permutations, seed, $groups, $choice,
    universe := 'expressed'
) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_moments(g.stored)]) AS moments,
        _comi_scan_copa(g.stored) AS copa
    FROM _comi_genes(_asked, 'comparison') AS g
),
_genes AS MATERIALIZED (
    SELECT
        s.*,
        _comi_error(s.moments) AS error
    FROM _scanned AS s
),
_priors AS NOT MATERIALIZED (
    -- Read twice, and a filter on cohort would stop at a second level of shared CTEs.
    SELECT
        g.cohort,
        _comi_prior(g.moments) AS prior,
        _comi_s0(g.moments, g.error) AS s0
    FROM _genes AS g
    GROUP BY g.cohort
),
_tested AS (
    SELECT
        g.*,
        p.s0,
        _comi_moderated_t(g.moments, p.prior) AS moderated_t,
        _comi_moderated_p(g.moments, p.prior) AS p_value,
        0 AS family
    FROM _genes AS g
    JOIN _priors AS p ON p.cohort = g.cohort
),
_nulls AS (
    SELECT
        g.cohort,
        g.gene,
        p.s0,
        _comi_scan_shuffled_sam(g.stored, p.s0) AS null_values
    FROM _comi_genes(_asked, 'comparison_if_shuffled') AS g
    JOIN _priors AS p ON p.cohort = g.cohort
),
_shuffled AS (
    SELECT
        n.*,
        abs(g.moments.log2_fc) / nullif(g.error + n.s0, 0) AS statistic
    FROM _nulls AS n
    JOIN _genes AS g ON g.cohort = n.cohort AND g.gene = n.gene
    WHERE statistic IS NOT NULL
),
_sam AS (
    FROM _comi_pooled('_shuffled')
)
SELECT
    t.cohort,
    t.gene,
    t.moments.log2_fc,
    t.moments.log2_fc / nullif(t.error, 0) AS t,
    t.moments.welch_t,
    t.moderated_t,
    t.p_value,
    t.q_value,
    t.moments.log2_fc / nullif(t.error + t.s0, 0) AS sam_d,
    s.q_value AS sam_q_value,
    t.s0 AS sam_s0,
    t.copa,
    t.moments.n_control,
    t.moments.n_target,
    t.moments.status
FROM _comi_with_q('_tested') AS t
LEFT JOIN _comi_with_q('_sam') AS s ON s.cohort = t.cohort AND s.gene = t.gene;

CREATE VIEW differential_expression AS FROM differential_expression(all_cohorts());
