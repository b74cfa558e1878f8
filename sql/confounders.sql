-- What, other than the cancer, may explain a gene's modes.

-- Outcomes and dates describe what came after the sample, so they cannot explain it.
CREATE MACRO _comi_is_outcome_or_date(_name) AS
regexp_matches(
    regexp_replace(_name, '[^a-z0-9]+', '_', 'g'),
    '(^|_)(os|dss|dfs|dfi|pfs|pfi|rfs|efs|event|date|dead|died|alive)(_|$)|^(time|days?|months|year)(_|$)'
    || '|vital|death|surviv|censor|follow|outcome|progression|relapse|recurrence'
    || '|(tumor|cancer)_status'
);

-- One row per cohort: the names of its usable columns, and the key of their matrix of levels.
-- A number with over 10 values is cut at its quartiles. Levels with under 5 patients are pooled,
-- which keeps the chi-square test sound and turns identifiers into one level.
CREATE MACRO _comi_levels(_cohort, _subset) AS TABLE
WITH _tumors AS MATERIALIZED (
    FROM _comi_samples(_cohort, _subset) AS s
    WHERE s.state = 'tumor'
),
_cells AS (
    SELECT t.cohort, t.position, a.name, lower(a.text) AS text, a.number
    FROM _comi_stored_attributes AS a
    JOIN _tumors AS t ON t.cohort = a.cohort AND t.sample = a.sample
    WHERE _comi_wanted(a.cohort, _cohort) AND NOT _comi_is_outcome_or_date(a.name)
        AND NOT regexp_matches(a.text, '^\d+[-/.]\d+[-/.]\d+')
),
_binned AS (
    SELECT
        c.cohort,
        c.position,
        c.name,
        CASE
            WHEN count(DISTINCT c.number) OVER (PARTITION BY c.cohort, c.name) > 10 THEN
                ceil(4 * cume_dist()
                    OVER (PARTITION BY c.cohort, c.name ORDER BY c.number))::VARCHAR
            ELSE c.text
        END AS level
    FROM _cells AS c
),
_pooled AS (
    SELECT
        b.* EXCLUDE (level),
        CASE WHEN count(*) OVER (PARTITION BY b.cohort, b.name, b.level) >= 5 THEN b.level END
            AS level
    FROM _binned AS b
),
_coded AS (
    SELECT
        p.*,
        dense_rank() OVER (PARTITION BY p.cohort, p.name ORDER BY p.level ASC NULLS LAST) - 1
            AS code
    FROM _pooled AS p
),
_columns AS (
    SELECT
        c.cohort,
        c.name,
        list({'position': c.position, 'code': c.code::INTEGER}) AS codes
    FROM _coded AS c
    GROUP BY c.cohort, c.name
    HAVING max(c.code) > 0
)
SELECT
    c.cohort,
    list(c.name ORDER BY c.name ASC) AS names,
    _comi_keep_levels(list(c.codes ORDER BY c.name ASC), min(o.samples)) AS levels
FROM _columns AS c
JOIN _comi_cohorts(_cohort) AS o ON o.cohort = c.cohort
GROUP BY c.cohort;

-- One row per usable column and row of the named table of confirmed genes.
CREATE MACRO _comi_associations(_cohort, _subset, _confirmed) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(l.names) AS name,
    unnest(_comi_associate(b.fit.modes, b.fit.positions, l.levels, len(l.names)), recursive := true)
FROM query_table(_confirmed) AS b
JOIN _comi_levels(_cohort, _subset) AS l ON l.cohort = b.cohort;

CREATE MACRO _comi_explains(_cramers_v, _p_value) AS _cramers_v >= 0.5 AND _p_value < 1e-4;

-- One row per confirmed gene and scale that a column explains, with the strongest such column.
CREATE MACRO _comi_explanations(_cohort, _subset, _confirmed) AS TABLE
SELECT
    a.cohort,
    a.gene,
    a.use_log,
    arg_min(a.name, (-round(a.cramers_v, 12), length(a.name) * (a.name <> 'sex')::INTEGER, a.name))
        AS explained_by
FROM _comi_associations(_cohort, _subset, _confirmed) AS a
WHERE _comi_explains(a.cramers_v, a.p_value)
GROUP BY a.cohort, a.gene, a.use_log;

-- One row per confirmed gene, scale and clinical column: the bias-corrected Cramer's V and the
-- chi-square test of the modes against it. tcga_site is the barcode's tissue source site.
-- Example: FROM bimodal_confounders({cohort}) ORDER BY cramers_v DESC LIMIT 10
CREATE MACRO bimodal_confounders(
    cohort_name,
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
WITH _fits AS MATERIALIZED (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe) AS b
    WHERE b.fit.status = 'confirmed'
),
_tested AS (
    SELECT
        a.*,
        0 AS family
    FROM _comi_associations(cohort_name, subset, '_fits') AS a
)
SELECT
    t.*,
    coalesce(_comi_explains(t.cramers_v, t.p_value), false) AS explains
FROM _comi_with_q('_tested') AS t;

CREATE VIEW bimodal_confounders AS FROM bimodal_confounders(all_cohorts());

-- One row per confirmed gene and scale, with the clinical column that explains its modes, if any.
-- Example: FROM bimodal_genes({cohort}) ORDER BY bimodality_index DESC LIMIT 10
CREATE MACRO bimodal_genes(
    cohort_name,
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
WITH _fits AS MATERIALIZED (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe) AS b
    WHERE b.fit.status = 'confirmed'
)
SELECT
    b.*,
    e.explained_by
FROM _comi_described('_fits') AS b
LEFT JOIN _comi_explanations(cohort_name, subset, '_fits') AS e
    ON e.cohort = b.cohort AND e.gene = b.gene AND e.use_log = b.use_log;

CREATE VIEW bimodal_genes AS FROM bimodal_genes(all_cohorts());
