-- Testing a signature on patients that it has not seen.

-- One row per measure of a signature on unseen patients: the AUC for tumor against normal, and a
-- risk score's concordance and log-rank chi2 at its median. Genes are chosen (by 'comi' or 'cox')
-- and weights fitted on cohort_name, and tested on test_cohort or, without one, by
-- cross-validation. One's own genes skip the choice, and one's own weights the fit.
-- Example: FROM signature_validation({cohort}, size := 10)
-- Column tested_on: The cohort on which the signature was tested.
-- Column measure: auc, concordance, hazard_ratio (high risk against low) or logrank (its chi-
--   square).
-- Column value here: The measure's value on the patients that the signature has not seen.
CREATE MACRO signature_validation(
    cohort_name, test_cohort, $signature, weights, folds, seed, $follow_up, $choice, universe
) AS TABLE
WITH _strengths AS (
    SELECT
        g.cohort,
        g.part::INTEGER AS fold,
        g.gene,
        unnest([_comi_scan_strength(g.stored)]) AS strength
    FROM _comi_genes(_asked, 'training') AS g
),
_chosen AS (
    -- As many as the largest signature has. The next step cuts the list to its size.
    SELECT
        s.cohort,
        s.fold,
        arg_min(s.gene, (-round(s.strength, 12), s.gene), 500) AS genes
    FROM _strengths AS s
    WHERE s.strength IS NOT NULL
    GROUP BY s.cohort, s.fold
),
_trial AS MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_try_signature(a.asked, list({'fold': c.fold, 'genes': c.genes})), max_depth := 2)
    FROM query_table(_asked) AS a
    LEFT JOIN _chosen AS c ON c.cohort = a.cohort
    GROUP BY a.cohort, a.asked
),
_scores AS (
    SELECT unnest(t.tested, max_depth := 2)
    FROM _trial AS t
),
_outcomes AS (
    -- An AUC is the concordance of a score with tumors "failing" before normals.
    SELECT s.fold, 'auc' AS measure, s.is_normal::DOUBLE AS t, 1 AS e, s.tumor_score AS x
    FROM _scores AS s
    UNION ALL
    SELECT s.fold, 'concordance', s.months, s.event, s.risk
    FROM _scores AS s
),
_by_fold AS (
    SELECT
        o.measure,
        count(*) AS n,
        _comi_concordance(list({'t': o.t, 'e': o.e, 'x': o.x})) AS value
    FROM _outcomes AS o
    WHERE o.t IS NOT NULL AND o.x IS NOT NULL
    GROUP BY o.measure, o.fold
),
_halves AS (
    SELECT s.months, s.event, s.risk > median(s.risk) OVER (PARTITION BY s.fold) AS is_high
    FROM _scores AS s
    WHERE s.months IS NOT NULL AND s.risk IS NOT NULL
),
_split AS (
    SELECT
        logrank_test(h.months, h.event, h.is_high) AS test,
        cox_fit(h.months, h.event, h.is_high).hazard_ratio AS hazard_ratio
    FROM _halves AS h
),
_measures AS (
    SELECT
        b.measure,
        sum(b.n)::BIGINT AS n,
        sum((b.value * b.n)::DECIMAL(30, 14)) / sum(b.n) AS value,
        NULL AS p_value
    FROM _by_fold AS b
    WHERE b.value IS NOT NULL
    GROUP BY b.measure
    UNION ALL
    SELECT 'hazard_ratio', s.test.n, s.hazard_ratio, NULL
    FROM _split AS s
    UNION ALL
    -- Folds train on one another, which up to doubles the variance of the pooled statistic.
    SELECT 'logrank', s.test.n, s.test.chi2, _comi_chi2_p_value(s.test.chi2 / least(t.folds, 2))
    FROM _split AS s, _trial AS t
)
SELECT
    t.cohort,
    t.tested_on,
    a.measure,
    m.value,
    m.p_value,
    nullif(m.n, 0) AS n,
    t.n_genes::BIGINT AS n_genes,
    t.missing_genes,
    CASE
        WHEN m.value IS NOT NULL THEN 'ok'
        WHEN a.measure = 'auc' AND NOT t.has_normals THEN 'needs_normals'
        WHEN a.measure <> 'auc' AND NOT t.has_events THEN 'needs_survival'
        ELSE 'too_few_values'
    END AS status
FROM (VALUES ('auc'), ('concordance'), ('hazard_ratio'), ('logrank')) AS a(measure)
CROSS JOIN _trial AS t
LEFT JOIN _measures AS m ON m.measure = a.measure
ORDER BY a.measure ASC;
