-- Consensus mutual information (Huang et al. 2022).

-- The symbol, 0 to 6, of each of a gene's log2 values. sigma is the mean SD of all genes.
-- Example: SELECT discretize([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04)
CREATE MACRO discretize(log2_values, is_tumor, sigma) AS
_comi_discretize(log2_values::DOUBLE[], is_tumor::DOUBLE[], _comi_sigma(sigma));

-- CoMI and its two factors, from a list of a gene's log2 values.
-- Example: SELECT unnest(comi([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04))
CREATE MACRO comi(log2_values, is_tumor, sigma) AS
_comi_score(log2_values::DOUBLE[], is_tumor::DOUBLE[], _comi_sigma(sigma));

-- CoMI as an aggregate over a long table of log2 values.
-- Example: SELECT gene, unnest(comi_score(log2_value, state = 'tumor', 1.0))
--     FROM expression WHERE cohort = {cohort} AND gene = {gene} AND state IN ('tumor', 'normal')
--     GROUP BY gene
CREATE MACRO comi_score(log2_value, is_tumor, sigma) AS
comi(
    _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'x'),
    _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'y'),
    CASE
        WHEN min(sigma::DOUBLE) <> max(sigma::DOUBLE)
            THEN error('sigma must be one number per group.')
        WHEN count(*) = 0 THEN 1
        ELSE min(sigma::DOUBLE)
    END
);

-- One row per gene and sample of the two groups: the symbol, 0 to 6, of its log2 value. Every
-- gene has symbols; the universe gives their width.
-- Example: FROM comi_symbols({cohort}) WHERE gene = {gene}
CREATE MACRO comi_symbols(
    cohort_name,
    sigma := NULL,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _compared AS MATERIALIZED (
    FROM _comi_settings(cohort_name, subset, group_by, control, target, sigma, universe)
),
_symbols AS (
    SELECT
        g.cohort,
        g.gene,
        unnest(_comi_scan_symbols(g.packed, g.design, g.pseudocount, g.mean_sd)) AS cell
    FROM _comi_vectors(cohort_name, '_compared', 'all') AS g, _comi_per_sample
)
SELECT
    y.cohort,
    y.gene,
    s.sample,
    s.patient,
    s.state,
    y.cell.symbol
FROM _symbols AS y
JOIN _comi_stored_samples AS s ON s.cohort = y.cohort AND s.position = y.cell.position
WHERE _comi_wanted(s.cohort, cohort_name);

CREATE VIEW comi_symbols AS FROM comi_symbols(all_cohorts());

-- One row per gene: its CoMI between two groups (tumors and normals by default), the two factors,
-- its direction in the target group, and its rank.
-- Example: FROM comi_scores({cohort}) ORDER BY rank LIMIT 10
CREATE MACRO comi_scores(
    cohort_name,
    sigma := NULL,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _compared AS MATERIALIZED (
    FROM _comi_settings(cohort_name, subset, group_by, control, target, sigma, universe)
),
_scored AS (
    -- unnest([...]) keeps DuckDB from running the UDF again for each field that a WHERE names.
    SELECT
        g.cohort,
        g.gene,
        g.mean_sd,
        unnest([_comi_scan_score(g.packed, g.design, g.pseudocount, g.mean_sd)]) AS score
    FROM _comi_vectors(cohort_name, '_compared', universe) AS g
)
SELECT
    s.cohort,
    s.gene,
    CASE WHEN s.score.comi IS NOT NULL THEN
        -- Rounding lets equal scores tie, whatever their last bits.
        row_number() OVER (
            PARTITION BY s.cohort ORDER BY round(s.score.comi, 12) DESC NULLS LAST, s.gene ASC
        )
    END AS rank,
    s.score.comi,
    CASE WHEN s.score.log2_fc > 0 THEN 'up' WHEN s.score.log2_fc < 0 THEN 'down' END AS direction,
    s.score.log2_fc,
    s.score.s_mi,
    s.score.s_dist,
    s.score.comi_normalized,
    s.score.n_control,
    s.score.n_target,
    s.mean_sd,
    s.score.status
FROM _scored AS s;

CREATE VIEW comi_scores AS FROM comi_scores(all_cohorts());
