-- How well a gene tells two groups apart.

-- One row per gene: the area under its ROC curve with its interval, and the rank-sum test.
-- It is adjusted for any batches and for adjust_for.
-- Example: FROM roc_scan({cohort}) ORDER BY abs(auc - 0.5) DESC LIMIT 10
-- Column auc: The chance that a target has a higher value than a control. Under 0.5, the targets
--   are lower.
-- Column lower here: The lower end of auc's 95% interval.
-- Column upper here: The upper end of auc's 95% interval.
-- Column comparison here: The target group and the control, in words.
-- Column n_dropped here: Samples that were left out for lack of a covariate.
CREATE MACRO roc_scan(cohort_name, $groups, adjust_for, $choice, universe := 'expressed') AS TABLE
WITH _tested AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_area(g.stored)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'two_group_design') AS g
)
SELECT
    t.cohort,
    t.gene,
    t.auc,
    t.lower,
    t.upper,
    t.p_value,
    t.q_value,
    t.n_control,
    t.n_target,
    t.status,
    q.comparison,
    q.adjusted_for,
    q.confounded_by,
    q.n_dropped,
    t.p_model,
    q.averaged_by
FROM _comi_scan_with_q('_tested', _requests, 'two_group_design') AS t
JOIN _comi_questions(_requests, 'two_group_design') AS q ON q.cohort = t.cohort;

CREATE VIEW roc_scan AS FROM roc_scan(all_cohorts());

-- One row per point of a variable's ROC curve, each with the area and test that roc_scan gives.
-- Example: FROM roc_curve({cohort}, {gene}) ORDER BY sensitivity + specificity DESC LIMIT 3
-- Column variable: The variable's name.
-- Column threshold: From this value on, a sample is called a target. A gene's is its log2_value,
--   less the effects of any covariates. NULL at the first point, where none is called.
-- Column sensitivity: The share of the targets that reach the threshold.
-- Column specificity: The share of the controls that do not.
-- Column lower here: The lower end of auc's 95% interval.
-- Column upper here: The upper end of auc's 95% interval.
CREATE MACRO roc_curve(cohort_name, variable, $groups, adjust_for, $choice) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_roc_points(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
