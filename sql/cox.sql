-- Cox regression.

CREATE MACRO _comi_cox_of(_patients) AS
_comi_cox(
    _comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'x'),
    _comi_field(_patients, 'z'), _comi_field(_patients, 's')::VARCHAR[]
);

-- The Cox model of x as an aggregate over a table of patients: beta and the hazard ratio per unit
-- of x, with its p. covariates is a list of numbers. Patients with a NULL are dropped.
-- Example: SELECT unnest(cox_fit(months, event, log2_value)) FROM expression NATURAL JOIN survival
--     WHERE cohort = {cohort} AND gene = {gene} AND state = 'tumor' AND endpoint = 'OS'
CREATE MACRO cox_fit(time, event, x, covariates := [], stratum := 0) AS
_comi_gathered('cox_fit', time, _comi_cox_of(list({
    't': time::DOUBLE, 'e': event::DOUBLE, 'x': x::DOUBLE,
    'z': covariates::DOUBLE[], 's': stratum::VARCHAR
})));

-- One row per gene: its hazard ratio, per doubling of an amount, with the 95% interval and p. It is
-- adjusted for the variables listed, and stratified by any batches.
-- Example: FROM cox_scan({cohort}, adjust_for := ['age']) ORDER BY p_value LIMIT 10
-- Column n_dropped: Patients with follow-up who lack a covariate or the gene's value.
-- Column events_dropped: The events of the patients who were dropped.
-- Column confounded_by here: Other columns that go with the follow-up, the strongest first. They are
--   not adjusted for.
-- Column beta: The log hazard ratio; for a gene, per doubling of its value.
-- Column se: The standard error of beta.
-- Column hazard_ratio: The hazard ratio; for a gene, per doubling of its value.
-- Column per: What the hazard ratio is for: a doubling, a mutant against wild type, a step of copy
--   number, an SD of a gene set's score, or one unit.
-- Column hr_lower: The lower end of the hazard ratio's 95% interval.
-- Column hr_upper: The upper end of the hazard ratio's 95% interval.
CREATE MACRO cox_scan(cohort_name, $model, $follow_up, $choice, universe := 'expressed') AS TABLE
WITH _tested AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_cox(g.stored)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'cox_design') AS g
)
SELECT
    t.cohort,
    t.gene,
    t.n,
    t.events,
    t.n_dropped::BIGINT AS n_dropped,
    t.beta,
    t.se,
    t.hazard_ratio,
    t.hr_lower,
    t.hr_upper,
    t.p_value,
    t.q_value,
    t.status,
    t.per,
    t.endpoint,
    t.p_model,
    t.events_dropped,
    q.adjusted_for,
    q.confounded_by
FROM _comi_scan_with_q('_tested', _requests, 'cox_design') AS t
JOIN _comi_survival_questions(_requests, 'cox_design') AS q ON q.cohort = t.cohort;

CREATE VIEW cox_scan AS FROM cox_scan(all_cohorts());

-- One row per cohort: the covariates and the strata of cox_scan's models, batches included.
CREATE MACRO _survival_terms(cohort_name, $model, $follow_up, $choice, universe := 'expressed') AS TABLE
SELECT
    a.cohort,
    unnest(_comi_survival_terms(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

-- One row per term of the Cox model of a gene, of any other variable, or of a list of them: its
-- estimate beside the others, and alone in the same patients.
-- Example: FROM cox_model({cohort}, {gene}, adjust_for := ['age', 'sex'])
-- Column term: A variable that is a number, or one level of a category.
-- Column variable here: The variable that the term is of.
-- Column level here: The category's level, as the data spell it.
-- Column reference: The level that this one is set against.
-- Column alone_hazard_ratio: The hazard ratio in a model of this variable alone.
-- Column alone_hr_lower: The lower end of its 95% interval.
-- Column alone_hr_upper: The upper end of its 95% interval.
-- Column alone_p_value: Its p.
-- Column n_dropped here: Patients with follow-up who lack one of the variables.
-- Column stratified_by: The batches, and any variable of stratify_by. NULL if none.
-- Column variable_p_value: The likelihood ratio's p for the whole variable, with all its levels.
-- Column ph_p_value: The variable's test of proportional hazards, as R's cox.zph. A small p says
--   that its hazard ratio changes over time, against the model's assumption.
-- Column ph_global_p_value: The same test of the whole model.
-- Column concordance: Harrell's C of the whole model.
-- Column concordance_se: Its standard error.
CREATE MACRO cox_model(cohort_name, gene_name, $model, $follow_up, $choice) AS TABLE
WITH _terms AS (
    SELECT
        a.cohort,
        unnest(_comi_cox_model(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
)
SELECT t.* REPLACE (t.n::BIGINT AS n, t.events::BIGINT AS events)
FROM _terms AS t;
