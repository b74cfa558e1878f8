-- Consensus mutual information (Huang et al. 2022).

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
        unnest([_comi_scan_score(g.stored)], max_depth := 2)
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
_spreads AS (
    SELECT
        d.cohort,
        _comi_describe_design(d.design) AS about,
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
    m.mean_sd,
    s.status,
    m.about.adjusted_for
FROM _comi_completed('_ranked', _requests, 'comparison_design') AS s
JOIN _spreads AS m ON m.cohort = s.cohort;
