-- Both papers side by side.

-- The rows of an analysis over all cohorts are filtered to one, so that a cohort that lacks the
-- data for it gets NULLs, not an error.

-- One row per gene: its CoMI, its bimodality, its prognosis by Cox regression and by its modes, and
-- in words what to be wary of.
-- Example: FROM biomarkers({cohort}) WHERE cox_q_value < 0.05 OR comi_rank <= 5 ORDER BY comi_rank
CREATE MACRO biomarkers(
    cohort_name,
    adjust_for := [],
    stratify_by := NULL,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := NULL
) AS TABLE
WITH _cohorts AS MATERIALIZED (
    SELECT
        c.cohort,
        count(*) FILTER (s.state = 'tumor') AS tumors
    FROM _comi_cohorts(cohort_name) AS c
    JOIN _comi_samples(cohort_name, subset) AS s ON s.cohort = c.cohort
    GROUP BY c.cohort
),
_comi AS (
    FROM comi_scores(all_cohorts(), subset := subset, universe := coalesce(universe, 'coding')) AS s
    WHERE _comi_wanted(s.cohort, cohort_name)
),
_cox AS (
    FROM cox_scan(_comi_if_followed(cohort_name), adjust_for, stratify_by, endpoint, horizon,
        subset, coalesce(universe, 'expressed')) AS s
    WHERE _comi_wanted(s.cohort, cohort_name)
),
_fits AS MATERIALIZED (
    FROM _comi_screen(
        all_cohorts(), subset, 'both', _comi_paper_options(), coalesce(universe, 'expressed')
    ) AS b
    WHERE _comi_wanted(b.cohort, cohort_name) AND b.fit.status = 'confirmed'
),
_modes AS (
    -- Where both scales confirm a gene, the log scale speaks for it: it sets fewer samples aside.
    SELECT
        b.*,
        e.explained_by,
        t.p_value,
        t.q_value,
        t.p_all_samples,
        string_agg(b.use_log, ' and ' ORDER BY b.use_log)
            OVER (PARTITION BY b.cohort, b.gene) AS scales
    FROM _comi_described('_fits') AS b
    LEFT JOIN _comi_explanations(cohort_name, subset, '_fits') AS e
        ON e.cohort = b.cohort AND e.gene = b.gene AND e.use_log = b.use_log
    LEFT JOIN _comi_mode_tests(
        _comi_if_followed(cohort_name), subset, '_fits', adjust_for, stratify_by, endpoint, horizon
    ) AS t ON t.cohort = b.cohort AND t.gene = b.gene AND t.use_log = b.use_log
    QUALIFY row_number() OVER (PARTITION BY b.cohort, b.gene ORDER BY b.use_log ASC) = 1
)
SELECT
    g.cohort,
    g.gene,
    s.rank AS comi_rank,
    s.comi,
    s.direction,
    s.log2_fc,
    m.scales AS bimodal_on,
    m.bimodality_index,
    m.explained_by,
    m.p_value AS mode_p_value,
    m.q_value AS mode_q_value,
    x.hazard_ratio,
    x.hr_lower,
    x.hr_upper,
    x.p_value AS cox_p_value,
    x.q_value AS cox_q_value,
    nullif(concat_ws('; ',
        CASE
            WHEN s.gene IS NULL THEN 'no normals to compare with'
            WHEN s.status = 'not_coding' THEN 'not protein-coding, so not ranked by CoMI'
            WHEN s.status = 'not_expressed' THEN 'barely expressed, so not ranked by CoMI'
            WHEN s.n_control < 10 THEN 'CoMI rests on ' || s.n_control || ' normals'
        END,
        CASE
            WHEN x.gene IS NULL THEN 'no survival data'
            WHEN x.status = 'not_expressed'
                THEN 'barely expressed in tumors, so not tested for survival'
            WHEN x.status <> 'ok' THEN 'no hazard ratio: ' || replace(x.status, '_', ' ')
            WHEN x.events < 20 THEN 'the hazard ratio rests on ' || x.events || ' events'
        END,
        CASE WHEN x.n_dropped > x.n / 10
            THEN x.n_dropped || ' patients lack a value or covariate' END,
        CASE WHEN x.p_value < 0.05 AND x.q_value >= 0.05 THEN
            'the Cox p does not survive correction for testing every gene'
        END,
        CASE WHEN c.tumors < _comi_paper_options().min_sample_size THEN
            'too few tumors to screen for modes'
        END,
        'the modes follow ' || m.explained_by,
        CASE WHEN m.p_value < 0.05 AND m.q_value >= 0.05 THEN
            'the modes'' p does not survive correction'
        END,
        CASE WHEN m.p_value < 0.05 AND m.p_all_samples >= 0.05 THEN
            'the modes'' p is lost when no sample is set aside'
        END,
        CASE WHEN m.n_set_aside > m.n / 10 THEN m.n_set_aside || ' samples fit no mode' END
    ), '') AS caveats
FROM _cohorts AS c
JOIN _comi_stored_genes AS g ON g.cohort = c.cohort
LEFT JOIN _comi AS s ON s.cohort = g.cohort AND s.gene = g.gene
LEFT JOIN _cox AS x ON x.cohort = g.cohort AND x.gene = g.gene
LEFT JOIN _modes AS m ON m.cohort = g.cohort AND m.gene = g.gene
WHERE _comi_wanted(g.cohort, cohort_name);

CREATE VIEW biomarkers AS FROM biomarkers(all_cohorts());

-- One row per cohort that has the gene: tumors against normals by the moderated t and CoMI,
-- bimodality, and the Cox model. Each p is the one that the genome-wide scan gives. Each q is
-- across this gene's cohorts only: for a gene that a scan found, report the scan's q. A gene
-- outside the universe is scored too, and its status says so.
-- Example: FROM gene_summary({gene})
CREATE MACRO gene_summary(
    gene_name,
    adjust_for := [],
    stratify_by := NULL,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := NULL
) AS TABLE
WITH _compared AS MATERIALIZED (
    FROM _comi_settings(
        all_cohorts(), subset, 'state', 'normal', 'tumor', NULL, coalesce(universe, 'coding')
    )
),
_unstored AS MATERIALIZED (
    FROM _compared
    WHERE NOT _comi_is_stored(subset, 'state', 'normal', 'tumor')
        OR coalesce(universe, 'expressed') <> 'expressed'
),
_priors AS (
    SELECT d.cohort, _comi_prior(d.moments) AS prior
    FROM _comi_differences(
        all_cohorts(), '_unstored', coalesce(universe, 'expressed'), false, NULL, false
    ) AS d
    GROUP BY d.cohort
),
_genes AS MATERIALIZED (
    FROM _comi_gene(all_cohorts(), gene_name)
),
_scanned AS (
    SELECT
        g.cohort,
        g.gene,
        g.prior,
        _comi_scan_moments(g.packed, g.design, g.pseudocount, false) AS moments,
        _comi_scan_score(g.packed, g.design, g.pseudocount, g.mean_sd).comi AS comi
    FROM _comi_vectors(all_cohorts(), '_compared', coalesce(universe, 'expressed'), true) AS g
    WHERE _comi_may_be(g.gene, all_cohorts(), gene_name)
),
_differences AS (
    SELECT
        s.* RENAME (cohort AS name),
        _comi_moderated_p(s.moments, coalesce(p.prior, s.prior)) AS p_value,
        NULL AS cohort,
        0 AS family
    FROM _scanned AS s
    SEMI JOIN _genes AS g ON g.cohort = s.cohort AND g.gene = s.gene
    LEFT JOIN _priors AS p ON p.cohort = s.cohort
),
_hazards AS (
    SELECT x.* RENAME (cohort AS name), NULL AS cohort
    FROM _comi_cox_tests(
        all_cohorts(), subset, adjust_for, stratify_by, endpoint, horizon,
        coalesce(universe, 'expressed'), true
    ) AS x
    SEMI JOIN _genes AS g ON g.cohort = x.cohort AND g.gene = x.gene
    WHERE _comi_may_be(x.gene, all_cohorts(), gene_name)
),
_modes AS (
    SELECT
        b.cohort,
        b.gene,
        string_agg(b.use_log, ' and ' ORDER BY b.use_log)
            FILTER (b.fit.status = 'confirmed') AS scales
    FROM _comi_screen(
        all_cohorts(), subset, 'both', _comi_paper_options(), coalesce(universe, 'expressed')
    ) AS b
    WHERE _comi_may_be(b.gene, all_cohorts(), gene_name)
    GROUP BY b.cohort, b.gene
),
_levels AS (
    SELECT t.cohort, t.gene, count(*) AS tumors, median(t.value) AS median
    FROM _comi_tumor_values(all_cohorts(), gene_name, subset) AS t
    GROUP BY t.cohort, t.gene
)
SELECT
    g.cohort,
    g.gene,
    l.tumors,
    l.median,
    d.moments.n_control AS normals,
    d.moments.log2_fc,
    d.comi,
    d.p_value AS difference_p_value,
    d.q_value AS difference_q_across_cohorts,
    CASE WHEN m.cohort IS NOT NULL THEN m.scales IS NOT NULL END AS is_bimodal,
    m.scales AS bimodal_on,
    x.events,
    x.hazard_ratio,
    x.hr_lower,
    x.hr_upper,
    x.p_value AS cox_p_value,
    x.q_value AS cox_q_across_cohorts,
    coalesce(x.status, 'no_survival_or_covariate') AS cox_status,
    coalesce(d.moments.status, 'no_normals') AS difference_status
FROM _genes AS g
LEFT JOIN _levels AS l ON l.cohort = g.cohort AND l.gene = g.gene
LEFT JOIN _comi_with_q('_differences') AS d ON d.name = g.cohort
LEFT JOIN _comi_with_q('_hazards') AS x ON x.name = g.cohort
LEFT JOIN _modes AS m ON m.cohort = g.cohort AND m.gene = g.gene
ORDER BY g.cohort ASC;
