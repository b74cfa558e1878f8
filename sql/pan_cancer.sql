-- The bimodality paper's tables, across cohorts.

-- A cohort that has no survival data at all stands for any, so that only a wrong endpoint is
-- an error.
CREATE MACRO _comi_if_followed(_cohort) AS
CASE WHEN len(_comi_endpoints(_cohort)) = 0 THEN all_cohorts() ELSE _cohort END;

-- One row per cohort: its bimodal genes, on any scale screened, and how many of them are
-- prognostic at three thresholds. Those counts are NULL without survival data.
-- Example: FROM bimodal_counts({cohort})
CREATE MACRO bimodal_counts(
    cohort_name,
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _screened AS MATERIALIZED (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe)
),
_genes AS (
    SELECT
        b.cohort,
        max(b.fit.n) AS tumors,
        bool_or(b.fit.peaks IS NOT NULL) AS is_screened,
        bool_or(b.fit.status = 'confirmed') AS is_bimodal
    FROM _screened AS b
    GROUP BY b.cohort, b.gene
),
_bimodal AS (
    SELECT
        g.cohort,
        max(g.tumors) AS tumors,
        count(*) FILTER (g.is_screened) AS screened,
        count(*) FILTER (g.is_bimodal) AS bimodal,
        CASE WHEN list_contains(_comi_endpoints(g.cohort), upper(endpoint)) THEN 0 END AS none
    FROM _genes AS g
    GROUP BY g.cohort
),
_tests AS (
    SELECT
        t.cohort,
        min(t.p_value) AS p_value,
        min(t.q_value) AS q_value
    FROM _comi_mode_tests(
        _comi_if_followed(cohort_name), subset, '_screened', [], NULL, endpoint, horizon
    ) AS t
    GROUP BY t.cohort, t.gene
),
_prognostic AS (
    SELECT
        t.cohort,
        count(*) FILTER (t.p_value < 0.05) AS p_05,
        count(*) FILTER (t.p_value < 0.01) AS p_01,
        count(*) FILTER (t.q_value < 0.05) AS q_05
    FROM _tests AS t
    GROUP BY t.cohort
)
SELECT
    b.* EXCLUDE (none),
    coalesce(p.p_05, b.none) AS prognostic_p05,
    coalesce(p.p_01, b.none) AS prognostic_p01,
    coalesce(p.q_05, b.none) AS prognostic_q05
FROM _bimodal AS b
LEFT JOIN _prognostic AS p ON p.cohort = b.cohort;

CREATE VIEW bimodal_counts AS FROM bimodal_counts(all_cohorts());

-- One row per gene screened in any of the cohorts, matched by name. One that they have under
-- different symbols goes by its present one.
CREATE MACRO _comi_recurrence(_cohorts, _subset, _use_log, _options, _universe) AS TABLE
WITH _fits AS (
    SELECT b.cohort, b.gene, b.fit.peaks, b.fit.status
    FROM
        _comi_screen(all_cohorts(), _subset, _use_log, _options, _universe) AS b,
        _comi_require(
            _cohorts::VARCHAR[] = [all_cohorts()] OR (
                list_unique(_cohorts::VARCHAR[]) > 1
                AND list_has_all(_comi_cohort_names(), _cohorts::VARCHAR[])
            ),
            'cohort_names must list two or more of ' || _comi_choices(_comi_cohort_names())
            || ', not ' || coalesce(_cohorts::VARCHAR, 'NULL') || '.'
        )
    WHERE list_has_any(_cohorts::VARCHAR[], [all_cohorts(), b.cohort])
),
_named AS (
    SELECT
        f.*,
        CASE WHEN list_contains(g.other_symbols, g.gene) THEN g.symbol ELSE g.gene END AS key,
        g.chromosome
    FROM _fits AS f
    JOIN _comi_stored_genes AS g ON g.cohort = f.cohort AND g.gene = f.gene
    WHERE list_has_any(_cohorts::VARCHAR[], [all_cohorts(), g.cohort])
)
SELECT
    CASE WHEN min(f.gene) = max(f.gene) THEN min(f.gene) ELSE f.key END AS gene,
    min(f.chromosome) AS chromosome,
    count(DISTINCT f.cohort) FILTER (f.status = 'confirmed') AS n_cohorts,
    count(DISTINCT f.cohort) FILTER (f.peaks IS NOT NULL) AS n_screened,
    list(DISTINCT f.cohort ORDER BY f.cohort ASC) FILTER (f.status = 'confirmed') AS cohorts
FROM _named AS f
GROUP BY f.key;

-- The names of the study's cohorts.
-- Example: SELECT study_cohorts()
CREATE MACRO study_cohorts() AS _comi_cohort_names();

-- One row per gene that is bimodal anywhere: in how many cohorts, on either scale, and which.
-- Example: FROM bimodal_recurrence() WHERE recurrent ORDER BY n_cohorts DESC
CREATE MACRO bimodal_recurrence(
    cohort_names := study_cohorts(),
    min_cohorts := 2,
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
SELECT
    r.*,
    r.n_cohorts >= _comi_whole('min_cohorts', min_cohorts, 1, 10000) AS recurrent
FROM _comi_recurrence(cohort_names, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe) AS r
WHERE r.n_cohorts > 0;

-- bimodal_recurrence() with its defaults.
-- Example: FROM bimodal_recurrence WHERE recurrent
CREATE VIEW bimodal_recurrence AS FROM bimodal_recurrence([all_cohorts()]);

-- One row per chromosome: its recurrent bimodal genes against its share of the genes screened in
-- enough cohorts, by Fisher's one-sided test.
-- Example: FROM chromosome_bias() ORDER BY p_value
CREATE MACRO chromosome_bias(
    cohort_names := study_cohorts(),
    min_cohorts := 2,
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _counts AS (
    SELECT
        r.chromosome,
        count(*) AS screened,
        count(*) FILTER (r.n_cohorts >= min_cohorts) AS recurrent
    FROM _comi_recurrence(cohort_names, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe) AS r
    WHERE r.n_screened >= _comi_whole('min_cohorts', min_cohorts, 1, 10000)
    GROUP BY r.chromosome
    QUALIFY CASE
        WHEN count(r.chromosome) OVER () > 0 THEN r.chromosome IS NOT NULL
        ELSE _comi_usable(
            (cohort_names::VARCHAR[])[1],
            'No gene has a chromosome. Import the cohorts with --genes.'
        )
    END
),
_tested AS (
    SELECT
        NULL AS cohort,
        0 AS family,
        c.*,
        c.screened * sum(c.recurrent) OVER () / sum(c.screened) OVER () AS expected,
        _comi_overlap_p(c.recurrent, c.screened, sum(c.recurrent) OVER (), sum(c.screened) OVER ())
            AS p_value
    FROM _counts AS c
)
SELECT t.* EXCLUDE (cohort)
FROM _comi_with_q('_tested') AS t;

-- chromosome_bias() with its defaults.
-- Example: FROM chromosome_bias ORDER BY p_value
CREATE VIEW chromosome_bias AS FROM chromosome_bias([all_cohorts()]);
