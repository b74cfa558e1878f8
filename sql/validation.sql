-- Testing a signature on patients that it has not seen.

-- One row per fold and sample, which the fold either trains or is tested on. With a test cohort
-- there is one fold; else patients are dealt into folds, evenly by event and by having a normal.
CREATE MACRO _comi_folds(_train, _test, _folds, _seed, _subset, _endpoint, _horizon) AS TABLE
WITH _both AS (
    SELECT s.*, f.months, f.event
    FROM _comi_samples(_train, _subset) AS s
    LEFT JOIN _comi_follow_up(_comi_if_followed(_train), _endpoint, _horizon) AS f
        ON f.cohort = s.cohort AND f.patient = s.patient AND s.state = 'tumor'
    UNION ALL
    SELECT s.*, f.months, f.event
    FROM _comi_samples(_test, _subset) AS s
    LEFT JOIN _comi_follow_up(all_cohorts(), _endpoint, _horizon) AS f
        ON f.cohort = s.cohort AND f.patient = s.patient AND s.state = 'tumor'
    WHERE _test <> _train
),
_twins AS (
    -- Ids such as P1 are shared by chance, so they count only if most have the same follow-up.
    SELECT
        bool_or(starts_with(a.patient, 'TCGA-')) OR (
            count(*) FILTER (a.months = b.months AND a.event = b.event)
            > greatest(count(a.months + b.months) / 2, 4)
        ) AS are_same,
        min(a.patient) AS patient
    FROM _both AS a
    JOIN _both AS b ON b.patient = a.patient AND b.cohort > a.cohort
),
_cast AS MATERIALIZED (
    SELECT b.*
    FROM _both AS b, _twins AS t
    WHERE b.state IN ('tumor', 'normal') AND CASE
        WHEN t.are_same THEN error(
            'Patient ' || t.patient || ' is in both cohorts, so the test is not independent.'
        )
        ELSE true
    END
),
_keyed AS (
    SELECT c.*, md5(_seed || c.patient) AS lot
    FROM _cast AS c
),
_dealt AS (
    SELECT
        c.cohort,
        c.patient,
        row_number() OVER (
            ORDER BY bool_or(c.state = 'normal') ASC, max(c.event) ASC NULLS LAST, min(c.lot) ASC
        ) % _folds + 1 AS fold
    FROM _keyed AS c
    GROUP BY c.cohort, c.patient
)
SELECT
    c.*,
    k.fold,
    CASE WHEN _test <> _train THEN c.cohort = _train ELSE d.fold <> k.fold END AS trains
FROM _cast AS c
JOIN _dealt AS d ON d.cohort = c.cohort AND d.patient = c.patient
CROSS JOIN range(1, CASE WHEN _test <> _train THEN 1 ELSE _folds END + 1) AS k(fold);

-- One row per fold and gene chosen on that fold's training samples, by CoMI or by Cox p.
CREATE MACRO _comi_choose(_cohort, _roles, _method, _size, _universe) AS TABLE
WITH _training AS MATERIALIZED (
    FROM query_table(_roles) AS r
    WHERE r.trains
),
_contrasts AS MATERIALIZED (
    SELECT
        t.cohort,
        t.fold,
        min(c.pseudocount) AS pseudocount,
        min(c.mean_sd) AS mean_sd,
        _comi_design(
            list(_comi_member(t.position, (t.state = 'tumor')::INTEGER) ORDER BY t.position ASC)
        ) AS design
    FROM _training AS t
    JOIN _comi_cohorts(_cohort) AS c ON c.cohort = t.cohort
    GROUP BY t.cohort, t.fold
    HAVING _comi_usable(_cohort, CASE WHEN count(DISTINCT t.state) < 2 THEN
        'Cohort ' || _comi_quote(t.cohort) || ' has too few normals to choose genes by CoMI. '
        || 'Use method := ''cox'', or give genes.'
    END)
),
_followed AS (
    SELECT
        t.*,
        true AS is_whole,
        1 AS stratum,
        []::DOUBLE[] AS covariates
    FROM _training AS t
    WHERE t.months IS NOT NULL
),
_models AS MATERIALIZED (
    FROM _comi_cox_designs(_cohort, '_followed')
),
_scores AS (
    SELECT
        v.fold,
        v.gene,
        _comi_scan_score(v.packed, v.design, v.pseudocount, v.mean_sd).comi AS score
    FROM _comi_vectors(_cohort, '_contrasts', coalesce(_universe, 'coding')) AS v
    WHERE _method = 'comi'
    UNION ALL
    SELECT m.fold, m.gene, abs(m.beta / m.se)
    FROM _comi_cox_genes(_cohort, '_models', coalesce(_universe, 'expressed')) AS m
    WHERE _method = 'cox'
)
SELECT
    s.fold,
    unnest(arg_min(s.gene, (-round(s.score, 12), s.gene), _comi_whole('size', _size, 1, 500)))
        AS gene
FROM _scores AS s
WHERE s.score IS NOT NULL
GROUP BY s.fold;

-- One row per measure of a signature on unseen patients: the AUC for tumor against normal, and a
-- risk score's concordance and log-rank chi2 at its median. Genes are chosen (by 'comi' or 'cox')
-- and weights fitted on cohort_name, and tested on test_cohort or, without one, by
-- cross-validation. One's own genes skip the choice, and one's own weights the fit.
-- Example: FROM signature_validation({cohort}, size := 10)
CREATE MACRO signature_validation(
    cohort_name,
    test_cohort := NULL,
    size := 50,
    method := 'comi',
    genes := top_genes(),
    weights := NULL,
    folds := 5,
    seed := 1,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := NULL
) AS TABLE
WITH _roles AS MATERIALIZED (
    SELECT f.*
    FROM
        _comi_folds(
            cohort_name, coalesce(test_cohort, cohort_name),
            CASE WHEN weights IS NULL THEN _comi_whole('folds', folds, 2, 20) ELSE 1 END,
            _comi_seed(seed), subset, endpoint, horizon
        ) AS f,
        _comi_one_of('method', method, ['comi', 'cox']) AS m,
        _comi_one_of('cohort_name', cohort_name, study_cohorts()) AS c,
        _comi_one_of('test_cohort', coalesce(test_cohort, cohort_name), study_cohorts()) AS t,
        _comi_require(weights IS NULL OR NOT _comi_is_top(genes), 'weights needs genes.') AS w
),
_named AS MATERIALIZED (
    SELECT
        c.fold,
        c.gene AS name,
        c.gene AS trained,
        NULL AS tested,
        NULL AS weight
    FROM _comi_choose(cohort_name, '_roles', method, size, universe) AS c
    WHERE _comi_is_top(genes)
    UNION ALL
    SELECT r.fold, a.name, a.gene, b.gene, CASE WHEN weights IS NOT NULL THEN b.weight END
    FROM _comi_weighted_genes(cohort_name, genes, NULL) AS a
    JOIN _comi_weighted_genes(coalesce(test_cohort, cohort_name), genes, weights) AS b
        ON b.place = a.place
    CROSS JOIN (SELECT DISTINCT r.fold FROM _roles AS r) AS r
),
_found AS (
    SELECT
        n.*,
        _comi_find_genes(_comi_study(), coalesce(test_cohort, cohort_name), [n.trained])[1] AS twin
    FROM _named AS n
),
_matched AS (
    SELECT
        n.* EXCLUDE (tested, twin),
        coalesce(n.tested, n.twin) AS tested,
        coalesce(n.tested, n.twin) IS NOT NULL AND (n.trained IS NOT NULL OR n.weight IS NOT NULL)
            AS is_used
    FROM _found AS n
),
_paired AS MATERIALIZED (
    -- Gathered into one row, so that DuckDB expects few. Expecting many, it would hold a whole
    -- cohort's values in memory to join them to these.
    SELECT unnest(list(m), recursive := true)
    FROM _matched AS m
),
_to_train AS (
    SELECT
        cohort_name AS cohort,
        p.trained AS gene,
        p.fold,
        p.name
    FROM _paired AS p
    WHERE p.is_used AND p.weight IS NULL
),
_to_test AS (
    SELECT
        coalesce(test_cohort, cohort_name) AS cohort,
        p.tested AS gene,
        p.fold,
        p.name,
        p.weight
    FROM _paired AS p
    WHERE p.is_used
),
_training AS (
    SELECT
        z.fold,
        z.name,
        coalesce(z.z, 0) AS z,
        r.position,
        r.state,
        r.months,
        r.event,
        z.name = min(z.name) OVER (PARTITION BY z.fold) AS is_first
    FROM _comi_z_scores(cohort_name, subset, '_to_train') AS z
    JOIN _roles AS r ON r.cohort = z.cohort AND r.position = z.position AND r.fold = z.fold
    WHERE r.trains
),
_fitted AS (
    SELECT
        t.fold,
        unnest(list(DISTINCT t.name ORDER BY t.name ASC)) AS name,
        unnest(_comi_classifier_weights(
            list(t.z ORDER BY t.name ASC, t.position ASC),
            list((t.state = 'tumor')::INTEGER ORDER BY t.position ASC) FILTER (t.is_first)
        )) AS for_state,
        unnest(_comi_risk_weights(
            list(t.z ORDER BY t.name ASC, t.position ASC),
            list(t.months ORDER BY t.position ASC) FILTER (t.is_first),
            list(t.event ORDER BY t.position ASC) FILTER (t.is_first)
        )) AS for_risk
    FROM _training AS t
    GROUP BY t.fold
),
_scores AS MATERIALIZED (
    SELECT
        r.fold,
        r.state,
        r.months,
        r.event,
        sum(z.z * coalesce(z.weight, f.for_state) ORDER BY z.name ASC) AS tumor_score,
        sum(z.z * coalesce(z.weight, f.for_risk) ORDER BY z.name ASC) AS risk
    FROM _comi_z_scores(coalesce(test_cohort, cohort_name), subset, '_to_test') AS z
    JOIN _roles AS r ON r.cohort = z.cohort AND r.position = z.position AND r.fold = z.fold
    LEFT JOIN _fitted AS f ON f.fold = z.fold AND f.name = z.name
    WHERE NOT r.trains
    GROUP BY r.fold, r.position, r.state, r.months, r.event
    -- A value filled in would be tested as if it had been measured.
    HAVING count(z.z) = count(*)
),
_outcomes AS (
    -- An AUC is the concordance of a score with tumors "failing" before normals.
    SELECT
        s.fold,
        'auc' AS measure,
        (s.state = 'normal')::DOUBLE AS t,
        1 AS e,
        s.tumor_score AS x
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
    SELECT
        'logrank',
        s.test.n,
        s.test.chi2,
        _comi_chi2_p_value(s.test.chi2 / (SELECT least(max(r.fold), 2) FROM _roles AS r))
    FROM _split AS s
),
_sides AS (
    SELECT
        bool_or(r.state = 'normal') AS has_normals,
        coalesce(bool_or(r.event = 1), false) AS has_events
    FROM _roles AS r
    WHERE NOT r.trains OR weights IS NULL
    GROUP BY r.trains
),
_genes AS (
    SELECT
        CASE WHEN bool_or(p.is_used) THEN count(*) FILTER (p.is_used AND p.fold = 1) ELSE error(
            'No gene of the signature is in both cohorts. '
            || 'If one has only ids, import it with --genes.'
        ) END AS n_genes,
        coalesce(list(DISTINCT p.name ORDER BY p.name) FILTER (NOT p.is_used), []) AS missing_genes
    FROM _paired AS p
)
SELECT
    cohort_name AS cohort,
    coalesce(test_cohort, cohort_name) AS tested_on,
    a.measure,
    m.value,
    m.p_value,
    nullif(m.n, 0) AS n,
    g.*,
    CASE
        WHEN m.value IS NOT NULL THEN 'ok'
        WHEN a.measure = 'auc' AND false IN (SELECT has_normals FROM _sides) THEN 'needs_normals'
        WHEN a.measure <> 'auc' AND false IN (SELECT has_events FROM _sides) THEN 'needs_survival'
        ELSE 'too_few_values'
    END AS status
FROM (VALUES ('auc'), ('concordance'), ('hazard_ratio'), ('logrank')) AS a(measure)
CROSS JOIN _genes AS g
LEFT JOIN _measures AS m ON m.measure = a.measure
ORDER BY a.measure ASC;
