-- Fitting a signature, and testing it on patients that it has not seen.

-- One row per cohort, with a list of its training sets, each with its genes from the strongest down.
CREATE MACRO _comi_training_rankings(_requests) AS TABLE
WITH _strengths AS (
    SELECT
        g.cohort,
        g.variant AS training_set,
        g.gene,
        unnest([_comi_scan_strength(g.stored)]) AS strength
    FROM _comi_genes(_requests, 'training_designs') AS g
),
_ranked AS (
    SELECT
        s.cohort,
        s.training_set,
        list(s.gene ORDER BY round(s.strength, 12) DESC, s.gene ASC) AS genes
    FROM _strengths AS s
    WHERE s.strength IS NOT NULL
    GROUP BY s.cohort, s.training_set
)
SELECT
    a.cohort,
    a.request_key,
    list({'training_set': r.training_set, 'genes': r.genes}) AS rankings
FROM query_table(_requests) AS a
LEFT JOIN _ranked AS r ON r.cohort = a.cohort
GROUP BY a.cohort, a.request_key;

CREATE MACRO _comi_rows_of_signature_fit(_requests) AS TABLE
SELECT
    t.cohort,
    unnest(_comi_signature_fit(t.request_key, t.rankings), max_depth := 2)
FROM _comi_training_rankings(_requests) AS t;

CREATE MACRO _comi_rows_of_signature_path(_requests) AS TABLE
SELECT
    t.cohort,
    unnest(_comi_signature_path(t.request_key, t.rankings), max_depth := 2)
FROM _comi_training_rankings(_requests) AS t;

CREATE MACRO _comi_rows_of_signature_validation(_requests) AS TABLE
WITH _measures AS (
    SELECT
        t.cohort,
        unnest(_comi_signature_validation(t.request_key, t.rankings), max_depth := 2)
    FROM _comi_training_rankings(_requests) AS t
)
SELECT m.* REPLACE (m.n::BIGINT AS n, m.n_genes::BIGINT AS n_genes)
FROM _measures AS m;

CREATE MACRO _comi_rows_of_validation_scores(_requests) AS TABLE
SELECT
    t.cohort,
    unnest(_comi_validation_scores(t.request_key, t.rankings), max_depth := 2)
FROM _comi_training_rankings(_requests) AS t;
