-- How far a CoMI result could be chance: permutations and bootstraps.

CREATE MACRO _comi_rows_of_comi_significance(_requests) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_shuffled_comi(g.stored)]) AS score
    FROM _comi_genes(_requests, 'comparison_design') AS g
),
_shuffled AS MATERIALIZED (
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
    FROM _shuffled AS s
    JOIN _comi_pooled('_shuffled') AS t ON t.cohort = s.cohort AND t.gene = s.gene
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
_settings AS (
    SELECT
        a.cohort,
        _comi_argument(a.request_key, 'size')::INTEGER AS size,
        _comi_argument(a.request_key, 'resamples')::INTEGER AS resamples
    FROM query_table(_requests) AS a
),
_scores AS (
    SELECT
        o.*,
        s.gene,
        unnest(s.scores) AS score,
        generate_subscripts(s.scores, 1) - 1 AS resample
    FROM _scanned AS s
    JOIN _settings AS o ON o.cohort = s.cohort
),
_tops AS (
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
FROM _tops AS t
GROUP BY t.cohort, t.resamples, t.gene;
