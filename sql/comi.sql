-- Consensus mutual information (Huang et al. 2022).

-- The symbol, 0 to 6, of each of a gene's log2 values. sigma is the mean SD of all genes.
-- Example: SELECT discretize([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04)
CREATE MACRO discretize(log2_values, is_tumor, sigma) AS
_comi_discretize(log2_values::DOUBLE[], is_tumor::DOUBLE[], sigma::DOUBLE);

-- CoMI and its two factors, from a list of a gene's log2 values.
-- Example: SELECT unnest(comi([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04))
CREATE MACRO comi(log2_values, is_tumor, sigma) AS
_comi_score(log2_values::DOUBLE[], is_tumor::DOUBLE[], sigma::DOUBLE);

-- CoMI as an aggregate over a long table of log2 values.
-- Example: SELECT gene, unnest(comi_score(log2_value, state = 'tumor', 1.0))
--     FROM expression WHERE cohort = {cohort} AND gene = {gene} AND state IN ('tumor', 'normal')
--     GROUP BY gene
CREATE MACRO comi_score(log2_value, is_tumor, sigma) AS
_comi_gathered('comi_score', log2_value, comi(
    _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'x'),
    _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'y'),
    CASE
        WHEN min(sigma::DOUBLE) <> max(sigma::DOUBLE)
            THEN error('sigma must be one number per group.')
        WHEN count(*) = 0 THEN 1
        ELSE min(sigma::DOUBLE)
    END
));

-- One row per gene and sample of the two groups: the symbol, 0 to 6, of its log2 value. Every
-- gene has symbols; the universe gives their width.
-- Example: FROM comi_symbols({cohort}) WHERE gene = {gene}
-- Column symbol: CoMI's symbol, from 0 to 6.
CREATE MACRO comi_symbols(
    cohort_name, sigma, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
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

CREATE VIEW comi_symbols AS FROM comi_symbols(all_cohorts());

-- One row per gene: its CoMI between two groups (tumors and normals by default), the two factors,
-- its direction in the target group, and its rank. The effects of batches, of adjust_for and of
-- pairs are taken out of the values first.
-- Example: FROM comi_scores({cohort}) ORDER BY rank LIMIT 10
-- Column rank: The gene's place in the ranking; 1 is the top.
-- Column comi: Consensus mutual information: s_mi times the size of s_dist.
-- Column direction: 'up' or 'down' in the target group.
-- Column log2_fc: The target group's mean log2 value less the control group's.
-- Column s_mi: The mutual information of symbol and group, in bits.
-- Column s_dist: The control group's mean symbol less the target group's.
-- Column comi_normalized: CoMI over the entropy of the group labels, so that cohorts compare.
-- Column n_control: Samples of the control group that have a value.
-- Column n_target: Samples of the target group that have a value.
-- Column adjusted_for: The covariates that were taken into account. NULL if none.
-- Column mean_sd: The mean, over the universe's genes, of the SD of log2 values: CoMI's sigma.
-- Column status: 'ok', or why there is no result, such as not_expressed or not_coding for a gene
--   outside the universe.
CREATE MACRO comi_scores(
    cohort_name, sigma, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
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
        _comi_about(d.design) AS about,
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

CREATE VIEW comi_scores AS FROM comi_scores(all_cohorts());
