-- Scoring samples by a signature.

-- _comi_own_genes' rows with their weights: all 1 where none are given.
CREATE MACRO _comi_weighted_genes(_cohort, _genes, _weights) AS TABLE
WITH _given AS (
    SELECT _weights::DOUBLE[] AS numbers
)
SELECT
    o.*,
    CASE
        WHEN typeof(_weights) = '"NULL"' THEN 1
        WHEN len(g.numbers) = count(*) OVER (PARTITION BY o.cohort) AND isfinite(g.numbers[o.place])
            THEN g.numbers[o.place]
        ELSE error('weights must be a list with one number for each of genes.')
    END AS weight
FROM _comi_own_genes(_cohort, _genes) AS o, _given AS g
QUALIFY CASE
    WHEN count(o.gene) OVER (PARTITION BY o.cohort, o.gene) > 1 THEN
        error('genes lists ' || _comi_quote(o.gene) || ' twice.')
    ELSE true
END;

-- One row per sample: the weighted sum of the genes' z-scores, taken among the cohort's tumors.
-- Genes that the cohort lacks are left out, and listed in missing_genes; n_genes counts those
-- that the sample has a value for.
-- Example: FROM signature_scores({cohort}, [{gene}], [1.0]) ORDER BY score DESC LIMIT 10
CREATE MACRO signature_scores(
    cohort_name, genes, weights := NULL, subset := all_patients()
) AS TABLE
WITH _listed AS MATERIALIZED (
    FROM _comi_weighted_genes(cohort_name, genes, weights)
),
_found AS (
    SELECT
        l.cohort,
        coalesce(list(l.name ORDER BY l.place) FILTER (l.gene IS NULL), []) AS missing_genes
    FROM _listed AS l
    GROUP BY l.cohort
    HAVING _comi_usable(cohort_name, CASE WHEN count(l.gene) = 0 THEN
        'Cohort ' || _comi_quote(l.cohort) || ' has none of the genes '
        || _comi_choices(missing_genes) || '.'
    END)
),
_scores AS (
    SELECT
        z.cohort,
        z.sample,
        z.patient,
        z.state,
        sum(z.z * z.weight ORDER BY z.place ASC) AS score,
        count(z.z) AS n_genes
    FROM _comi_z_scores(cohort_name, subset, '_listed') AS z
    GROUP BY z.cohort, z.sample, z.patient, z.state
)
SELECT
    s.*,
    f.* EXCLUDE (cohort)
FROM _found AS f
LEFT JOIN _scores AS s ON s.cohort = f.cohort;
