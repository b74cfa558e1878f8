-- A look at the samples, before anything is tested.

-- One row per cohort, with the list of its top genes by the SD of their log2 values.
CREATE MACRO _comi_most_variable(_requests) AS TABLE
WITH _spreads AS (
    SELECT
        g.cohort,
        g.request_key,
        g.gene,
        unnest([_comi_scan_sd(g.stored)]) AS sd
    FROM _comi_genes(_requests, 'pca_design') AS g
)
SELECT
    s.cohort,
    s.request_key,
    list(s.gene ORDER BY round(s.sd, 12) DESC, s.gene ASC)
        [:_comi_argument(s.request_key, 'top')::INTEGER] AS genes
FROM _spreads AS s
WHERE s.sd > 1e-9
GROUP BY s.cohort, s.request_key;

-- One row per sample, of any state, and principal component of the top most variable genes.
-- Example: FROM sample_pca({cohort}) WHERE component = 1 ORDER BY score LIMIT 5
-- Column component: The principal component, from 1.
-- Column score here: The sample's place along the component, in log2 units.
-- Column variance_share: The component's share of these genes' variance.
CREATE MACRO sample_pca(
    cohort_name, components, top := 500, $choice, universe := 'expressed'
) AS TABLE
SELECT
    v.cohort,
    unnest(_comi_principal_scores(v.request_key, v.genes), max_depth := 2)
FROM _comi_most_variable(_requests) AS v;

CREATE VIEW sample_pca AS FROM sample_pca(all_cohorts());

-- One row per component of sample_pca and column: how much of the component the column explains.
-- Example: FROM pca_associations({cohort}) ORDER BY p_value LIMIT 10
-- Column r_squared: The share of the component's variance that the column explains, beyond chance.
-- Column n here: Samples that have a value in the column. A subject counts once for each value.
CREATE MACRO pca_associations(
    cohort_name, components, top := 500, $choice, universe := 'expressed', subject
) AS TABLE
WITH _tested AS (
    SELECT
        v.cohort,
        unnest(_comi_principal_associations(v.request_key, v.genes), max_depth := 2),
        0 AS family
    FROM _comi_most_variable(_requests) AS v
)
FROM _comi_with_q('_tested');

CREATE VIEW pca_associations AS FROM pca_associations(all_cohorts());

-- One row per sample, of any state: its depth, how like the others it is, its sex by the record and
-- by its genes, and in words what is wrong with it.
-- Example: FROM sample_quality({cohort}) ORDER BY problems, correlation LIMIT 10
-- Column depth: The sum of the sample's values as they were measured: for counts, its reads. NULL
--   for logs.
-- Column detected: Genes with a value above zero, or above the floor.
-- Column missing: Genes without a value.
-- Column correlation: Of its log2 values with the mean of the other samples of its state.
-- Column is_outlier: Whether that correlation is far below the others'.
-- Column recorded_sex: 'female' or 'male', from the column sex or gender.
-- Column inferred_sex: 'male' if the Y genes are on, and 'female' if they are off and XIST is on.
-- Column sex_mismatch: Whether the two differ. NULL if either is not known.
-- Column problems: What is wrong with the sample, in words. NULL if nothing is.
CREATE MACRO sample_quality(cohort_name, $choice, universe := 'expressed') AS TABLE
WITH _samples AS (
    SELECT
        a.cohort,
        unnest(_comi_sample_quality(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
)
SELECT
    s.*,
    s.recorded_sex <> s.inferred_sex AS sex_mismatch,
    nullif(concat_ws('; ',
        CASE WHEN s.depth < median(s.depth) OVER (PARTITION BY s.cohort) / 5
            THEN 'under a fifth of the usual depth' END,
        CASE WHEN s.is_outlier THEN 'unlike the other samples' END,
        CASE WHEN sex_mismatch
            THEN 'recorded as ' || s.recorded_sex || ', but its genes say ' || s.inferred_sex END
    ), '') AS problems
FROM _samples AS s;

CREATE VIEW sample_quality AS FROM sample_quality(all_cohorts());
