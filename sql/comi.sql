-- Consensus mutual information (Huang et al. 2022), with its permutation test and its bootstrap.

CREATE MACRO _comi_rows_of_comi_symbols(_requests) AS TABLE
WITH _cells AS (
    SELECT
        g.cohort,
        g.gene,
        unnest(s.samples, max_depth := 2),
        unnest(_comi_scan_symbols(g.stored)) AS symbol
    FROM _comi_genes(_requests, 'all_genes_comparison_design') AS g
    JOIN _comi_samples(_requests, 'all_genes_comparison_design') AS s ON s.cohort = g.cohort
)
SELECT c.* EXCLUDE (scale_factor)
FROM _cells AS c;

CREATE MACRO _comi_rows_of_comi_scores(_requests) AS TABLE
WITH _scored AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_comi(g.stored)], max_depth := 2)
    FROM _comi_genes(_requests, 'comparison_design') AS g
),
_ranked AS (
    SELECT
        s.*,
        -- Rounding lets equal scores tie, whatever their last bits.
        CASE WHEN s.comi IS NOT NULL THEN row_number() OVER (
            PARTITION BY s.cohort ORDER BY round(s.comi, 12) DESC NULLS LAST, s.gene ASC
        ) END AS rank
    FROM _scored AS s
),
_cohorts AS (
    SELECT
        d.cohort,
        _comi_describe_design(d.design) AS summary,
        _comi_mean_sd(d.request_key) AS mean_sd
    FROM _comi_designs(_requests, 'comparison_design') AS d
)
SELECT
    s.cohort,
    s.gene,
    s.rank,
    s.comi,
    CASE WHEN s.log2_fc > 0 THEN 'up' WHEN s.log2_fc < 0 THEN 'down' END AS direction,
    s.log2_fc,
    s.s_mi,
    s.s_dist,
    s.comi_normalized,
    s.n_control,
    s.n_target,
    c.mean_sd,
    s.status,
    c.summary.adjusted_for
FROM _comi_completed('_ranked', _requests, 'comparison_design') AS s
JOIN _cohorts AS c ON c.cohort = s.cohort;

CREATE MACRO _comi_rows_of_comi_significance(_requests) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_permuted_comi(g.stored)]) AS score
    FROM _comi_genes(_requests, 'comparison_design') AS g
),
_permuted AS MATERIALIZED (
    SELECT
        s.*,
        s.score.ratio AS statistic,
        s.score.null_ratios AS null_values
    FROM _scanned AS s
),
_tested AS (
    SELECT
        s.cohort,
        s.gene,
        s.score.comi,
        s.score.null_mean,
        s.score.ratio,
        t.p_value,
        t.q_value,
        s.score.status
    FROM _permuted AS s
    JOIN _comi_permutation_tests('_permuted') AS t ON t.cohort = s.cohort AND t.gene = s.gene
)
FROM _comi_completed('_tested', _requests, 'comparison_design');

CREATE MACRO _comi_rows_of_signature_stability(_requests) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        _comi_scan_bootstrap_comi(g.stored) AS scores
    FROM _comi_genes(_requests, 'comparison_design') AS g
),
_arguments AS (
    SELECT
        a.cohort,
        _comi_argument(a.request_key, 'size')::INTEGER AS size,
        _comi_argument(a.request_key, 'resamples')::INTEGER AS resamples
    FROM query_table(_requests) AS a
),
_scores AS (
    -- Resample 0 is the cohort itself.
    SELECT
        a.*,
        s.gene,
        unnest(s.scores) AS score,
        generate_subscripts(s.scores, 1) - 1 AS resample
    FROM _scanned AS s
    JOIN _arguments AS a ON a.cohort = s.cohort
),
_top_genes AS (
    SELECT
        s.cohort,
        s.resamples,
        s.resample,
        unnest(arg_min(s.gene, (-round(s.score, 12), s.gene), s.size)) AS gene
    FROM _scores AS s
    WHERE s.score IS NOT NULL
    GROUP BY s.cohort, s.resamples, s.resample
)
SELECT
    t.cohort,
    t.gene,
    count(*) FILTER (t.resample > 0) / t.resamples AS frequency,
    bool_or(t.resample = 0) AS in_signature
FROM _top_genes AS t
GROUP BY t.cohort, t.resamples, t.gene;
