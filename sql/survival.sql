-- Log-rank tests and Kaplan-Meier curves.

-- The log-rank test of any number of groups, from lists. Patients with a NULL are left out.
-- Example: SELECT unnest(logrank([1, 2, 3, 4, 5, 6], [1, 1, 1, 0, 0, 0], [1, 1, 1, 0, 0, 0]))
CREATE MACRO logrank(times, events, grps) AS
_comi_logrank(times::DOUBLE[], events::DOUBLE[], grps::VARCHAR[]);

CREATE MACRO _comi_logrank_of(_patients) AS
logrank(_comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'g'));

-- The log-rank test as an aggregate over a table of patients. The group may be of any type.
-- Example: SELECT unnest(logrank_test(months, event, cohort)) FROM survival WHERE endpoint = 'OS'
CREATE MACRO logrank_test(time, event, grp) AS
_comi_gathered('logrank_test', time, _comi_logrank_of(
    list({'t': time::DOUBLE, 'e': event::DOUBLE, 'g': grp::VARCHAR})
));

CREATE MACRO _comi_shuffled_logrank_of(_patients, _seed) AS
_comi_shuffled_logrank(
    _comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'g'),
    _comi_field(_patients, 's'), _seed
);

-- logrank_test within strata, with a p from shuffles too where a group expects under 20 events.
CREATE MACRO _comi_shuffled_test(_time, _event, _grp, _stratum, _seed) AS
_comi_shuffled_logrank_of(
    list({'t': _time::DOUBLE, 'e': _event::DOUBLE, 'g': _grp::VARCHAR, 's': _stratum}), _seed
);

-- One row per cohort: what its survival design of a kind allows for, and what may confound it.
CREATE MACRO _comi_survival_questions(_requests, _kind) AS TABLE
SELECT
    d.cohort,
    unnest([_comi_about_survival(d.design)], max_depth := 2)
FROM _comi_designs(_requests, _kind) AS d;

CREATE MACRO _comi_km_of(_patients) AS
_comi_km_steps(_comi_field(_patients, 't'), _comi_field(_patients, 'e'));

-- The Kaplan-Meier curve as an aggregate: a list of steps with 95% log-log intervals.
-- Example: SELECT cohort, unnest(km_curve(months, event), recursive := true)
--     FROM survival WHERE endpoint = 'OS' GROUP BY cohort
CREATE MACRO km_curve(time, event) AS
_comi_gathered('km_curve', time, _comi_km_of(list({'t': time::DOUBLE, 'e': event::DOUBLE})));

-- One row per gene: the log-rank test of the tumors above cutoff against those up to cutoff_low.
-- The split is at the 'median', the outer 'quartile's, or the 'best' cut, whose p is corrected
-- for the search. worse names the side with more events than expected. With
-- assay := 'mutation', the high group is the mutants. Patients are compared within any batches.
-- Example: FROM survival_scan({cohort}) ORDER BY p_value LIMIT 10
-- Column n: The number of samples or patients used.
-- Column events: The number of events.
-- Column cutoff: The high group has values above this, on the linear scale.
-- Column cutoff_low: The low group has values up to this, on the linear scale.
-- Column n_high: Patients in the high group.
-- Column worse: The group with more events than expected: 'high' or 'low'; 'mutant' or 'wild type'.
-- Column hazard_ratio here: The hazard ratio of the high group against the low, as Cox's. At the
--   best cut it is shrunk for the search, and has no interval.
-- Column chi2: The test's chi-square statistic.
-- Column p_value: The test's p, not corrected for the other tests.
-- Column q_value: p_value, corrected by Benjamini-Hochberg over the analysis's tests in the cohort.
-- Column few_events: Whether a group expects under 5 events, so that p_model is too small.
-- Column confounded_by here: Other columns that go with the follow-up, the strongest first. They are
--   not adjusted for.
CREATE MACRO survival_scan(cohort_name, split, $follow_up, $choice, universe := 'expressed') AS TABLE
WITH _tested AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_split(g.stored)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'survival_design') AS g
)
SELECT
    t.cohort,
    t.gene,
    t.n,
    t.events,
    t.cutoff,
    t.cutoff_low,
    t.n_high,
    t.worse,
    t.chi2,
    t.p_value,
    t.q_value,
    t.few_events,
    t.status,
    t.hazard_ratio,
    t.hr_lower,
    t.hr_upper,
    t.endpoint,
    t.p_model,
    q.adjusted_for,
    q.confounded_by
FROM _comi_scan_with_q('_tested', _requests, 'survival_design') AS t
JOIN _comi_survival_questions(_requests, 'survival_design') AS q ON q.cohort = t.cohort;

CREATE VIEW survival_scan AS FROM survival_scan(all_cohorts());

-- One row per group and step of the Kaplan-Meier curves of a gene, or of any other variable. The
-- groups are survival_scan's 'low' and 'high'; with split := 'mode', those of bimodal_survival, on
-- each confirmed scale; and for a category, such as 'stage', its levels.
-- Example: FROM kaplan_meier({cohort}, {gene}) ORDER BY stratum, months
-- Column stratum: The group: 'low' or 'high', a 'middle' mode, or a category's level.
CREATE MACRO kaplan_meier(cohort_name, gene_name, split, $modes, $follow_up, $choice) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_kaplan_meier(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

-- One row per group of kaplan_meier: its median survival, its hazard ratio against the first group
-- that has five events, and the test across all groups. Covariates bear on the ratio and the test, not on the medians.
-- Example: FROM survival_summary({cohort}, 'stage')
-- Column assay here: The assay that the variable is of. NULL for a column.
-- Column median_months here: The group's median survival. NULL where it is not reached.
-- Column median_lower: The lower end of the median's 95% interval.
-- Column median_upper: The upper end of the median's 95% interval.
-- Column hazard_ratio here: The hazard ratio against the reference group.
-- Column p_value here: The p across all groups. For a gene's split it is survival_scan's.
-- Column test here: 'logrank'; or, with covariates, 'cox' for the likelihood ratio test.
-- Column n_dropped here: Patients with follow-up who are in no group, or lack a covariate.
CREATE MACRO survival_summary(
    cohort_name, gene_name, split, $modes, $model, $follow_up, $choice
) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_survival_summary(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
