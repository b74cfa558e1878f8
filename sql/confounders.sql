-- What, other than the cancer, may explain a gene's modes.

-- One row per usable column and row of the named table of confirmed genes.
CREATE MACRO _comi_associations(_confirmed) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_associate(b.asked, b.modes), max_depth := 2)
FROM query_table(_confirmed) AS b;

CREATE MACRO _comi_explains(_cramers_v, _p_value) AS _cramers_v >= 0.5 AND _p_value < 1e-4;

-- One row per confirmed gene and scale that a column explains, with the strongest such column.
CREATE MACRO _comi_explanations(_confirmed) AS TABLE
SELECT
    a.cohort,
    a.gene,
    a.use_log,
    arg_min(a.name, (-round(a.cramers_v, 12), length(a.name) * (a.name <> 'sex')::INTEGER, a.name))
        AS explained_by
FROM _comi_associations(_confirmed) AS a
WHERE _comi_explains(a.cramers_v, a.p_value)
GROUP BY a.cohort, a.gene, a.use_log;

-- One row per confirmed gene, scale and clinical column: the bias-corrected Cramer's V and the
-- chi-square test of the modes against it. tcga_site is the barcode's tissue source site.
-- Example: FROM bimodal_confounders({cohort}) ORDER BY cramers_v DESC LIMIT 10
-- Column cramers_v: Bias-corrected Cramer's V of the modes against the column, from 0 to 1.
-- Column explains: Whether V is 0.5 or more and p is under 0.0001.
CREATE MACRO bimodal_confounders(cohort_name, $modes, $choice, universe := 'expressed') AS TABLE
WITH _fits AS (
    FROM _comi_confirmed(_asked)
),
_tested AS (
    SELECT
        a.*,
        0 AS family
    FROM _comi_associations('_fits') AS a
)
SELECT
    t.*,
    coalesce(_comi_explains(t.cramers_v, t.p_value), false) AS explains
FROM _comi_with_q('_tested') AS t;

CREATE VIEW bimodal_confounders AS FROM bimodal_confounders(all_cohorts());

-- One row per confirmed gene and scale, with the clinical column that explains its modes, if any.
-- Example: FROM bimodal_genes({cohort}) ORDER BY bimodality_index DESC LIMIT 10
-- Column status here: Always 'confirmed'.
-- Column driven_by: The assays in which the gene's own copy number, mutations or methylation
--   separate its modes. This is a mechanism, not a confounder.
CREATE MACRO bimodal_genes(cohort_name, $modes, $choice, universe := 'expressed') AS TABLE
WITH _fits AS MATERIALIZED (
    FROM _comi_confirmed(_asked)
)
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_described(b)),
    e.explained_by,
    _comi_driven_by(b.asked, b.gene, b.modes) AS driven_by
FROM _fits AS b
LEFT JOIN _comi_explanations('_fits') AS e
    ON e.cohort = b.cohort AND e.gene = b.gene AND e.use_log = b.use_log;

CREATE VIEW bimodal_genes AS FROM bimodal_genes(all_cohorts());
