-- Fitting a signature, and testing it on patients that it has not seen.

-- One row per cohort: for each set of training samples, its genes from the strongest down.
CREATE MACRO _comi_training(_requests) AS TABLE
WITH _strengths AS (
    SELECT
        g.cohort,
        g.part,
        g.gene,
        unnest([_comi_scan_strength(g.stored)]) AS strength
    FROM _comi_genes(_requests, 'training_designs') AS g
),
_ranked AS (
    SELECT
        s.cohort,
        s.part,
        list(s.gene ORDER BY round(s.strength, 12) DESC, s.gene ASC) AS genes
    FROM _strengths AS s
    WHERE s.strength IS NOT NULL
    GROUP BY s.cohort, s.part
)
SELECT
    a.cohort,
    a.request_key,
    list({'part': r.part, 'genes': r.genes}) AS ranked
FROM query_table(_requests) AS a
LEFT JOIN _ranked AS r ON r.cohort = a.cohort
GROUP BY a.cohort, a.request_key;

-- One row per gene of a signature for survival or, with group_by, for two groups. It is chosen among
-- the genes that all test_cohorts have, whose outcomes are not looked at. Give its rows as genes to
-- signature_scores and signature_validation. With method := 'cox' or 'comi', it is the top genes
-- with ridge weights.
-- Example: FROM signature_fit({cohort})
-- Column weight: The gene's weight, per SD of its log2 value. Above 0, it raises the risk, or the
--   odds of the target group.
-- Column penalty: The lasso's penalty.
-- Column outcome: The endpoint, or the groups.
-- Column status here: 'ok' if the genes helped in the lasso's cross-validation, and else
--   'no_better_than_none'. It is 'not_assessed' without that, and for your own genes unless they are
--   prespecified.
-- Column method here: How the genes and weights were chosen: 'lasso', 'cox' or 'comi'.
CREATE MACRO signature_fit(
    cohort_name, test_cohorts, $signature, $lasso, folds := 10, seed, $follow_up, $groups, $choice,
    universe, prespecified, method := 'lasso', group_by := NULL, size := NULL
) AS TABLE
SELECT
    t.cohort,
    unnest(_comi_signature_fit(t.request_key, t.ranked), max_depth := 2)
FROM _comi_training(_requests) AS t;

-- One row per penalty that signature_fit's cross-validation tries.
-- Example: FROM signature_path({cohort}) ORDER BY deviance LIMIT 5
-- Column n_genes here: The genes that have a weight at this penalty.
-- Column deviance: The deviance of the held-out samples, per sample. Less is better.
-- Column se here: Its standard error, over the folds.
-- Column status here: That of signature_fit.
-- Column is_chosen: Whether signature_fit takes this penalty.
CREATE MACRO signature_path(
    cohort_name, test_cohorts, $signature, $lasso, folds := 10, seed, $follow_up, $groups, $choice,
    universe, prespecified, method := 'lasso', group_by := NULL, size := NULL
) AS TABLE
SELECT
    t.cohort,
    unnest(_comi_signature_path(t.request_key, t.ranked), max_depth := 2)
FROM _comi_training(_requests) AS t;

-- One row per test cohort and measure of a signature on unseen patients. Genes are chosen (by
-- 'lasso', 'cox' or 'comi') and weights fitted on cohort_name, as signature_fit does, and tested on
-- each test_cohort or, without one, by nested cross-validation. One's own genes skip the choice, and
-- one's own weights the fit. adjust_for adds the gain over those variables.
-- Example: FROM signature_validation({cohort}, size := 10)
-- Column tested_on: The cohort on which the signature was tested.
-- Column measure: What is measured. The page on signatures lists them.
-- Column value here: The measure's value on the patients that the signature has not seen.
-- Column lower here: The lower end of its 95% interval; for random signatures, of 95% of them.
-- Column upper here: The upper end.
-- Column se here: The standard error of the value or, for a ratio, of its logarithm.
-- Column n_genes here: The signature's genes that were used; in cross-validation, the folds' median.
-- Column genes here: The genes that were used. Empty in cross-validation, where each fold has its own.
-- Column weights: Their weights.
-- Column method here: How they were chosen: 'lasso', 'cox' or 'comi'; or 'given' for your own weights.
-- Column n_dropped here: Patients with an outcome who lack the signature's values or a covariate.
-- Column adjusted_for here: The batches within which the genes were centred. NULL if none.
-- Column status here: 'ok'; 'genes_missing' if the value is of a part of the signature;
--   'patients_missing' if over a fifth lack its values; or why there is none,
--   such as 'too_many_genes_missing' for over half of the genes or of their weight.
CREATE MACRO signature_validation(
    cohort_name, test_cohort, $signature, weights, folds, seed, $follow_up, $choice, universe,
    prespecified, adjust_for, times, $lasso, $groups, test_adjust_for, group_by := NULL,
    method := 'lasso', size := NULL
) AS TABLE
WITH _measures AS (
    SELECT
        t.cohort,
        unnest(_comi_signature_validation(t.request_key, t.ranked), max_depth := 2)
    FROM _comi_training(_requests) AS t
)
SELECT m.* REPLACE (m.n::BIGINT AS n, m.n_genes::BIGINT AS n_genes)
FROM _measures AS m;

-- One row per sample that signature_validation tests, with the score that it was given unseen.
-- Example: FROM validation_scores({cohort}, size := 10) ORDER BY z DESC LIMIT 5
-- Column fold: The fold of cross-validation that held the sample out.
-- Column z here: The score in SDs from the mean of its test cohort, or of its fold.
-- Column risk_group: 'high' above their median score, and else 'low'.
CREATE MACRO validation_scores(
    cohort_name, test_cohort, $signature, weights, folds, seed, $follow_up, $choice, universe,
    prespecified, $lasso, $groups, group_by := NULL, method := 'lasso', size := NULL
) AS TABLE
SELECT
    t.cohort,
    unnest(_comi_validation_scores(t.request_key, t.ranked), max_depth := 2)
FROM _comi_training(_requests) AS t;

-- One row per time and point of a variable's time-dependent ROC curve: how well high values tell the
-- patients who have the event by that time from those who are followed past it.
-- Example: SELECT DISTINCT months, auc, lower, upper FROM time_roc({cohort}, {gene}) ORDER BY months
-- Column months here: The time.
-- Column threshold here: From this value on, an event is predicted. A gene's is its log2_value.
-- Column sensitivity here: The share of the patients with an event who reach the threshold.
-- Column auc here: The chance that a patient with an event by then has the higher value.
-- Column lower here: The lower end of auc's 95% interval.
-- Column upper here: The upper end.
-- Column se here: The standard error of auc.
-- Column adjusted_for here: The batches whose means were taken out of the variable. NULL if none.
-- Column n_target here: Patients with an event by then.
-- Column n_control here: Patients who are followed past it.
CREATE MACRO time_roc(cohort_name, variable, times, $follow_up, $choice) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_time_roc(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
