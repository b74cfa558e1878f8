-- Cox regression.

CREATE MACRO _comi_cox_of(_patients) AS
_comi_cox(
    _comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'x'),
    _comi_field(_patients, 'z'), _comi_field(_patients, 's')::VARCHAR[]
);

-- The Cox model of x as an aggregate over a table of patients: beta and the hazard ratio per unit
-- of x, with Wald's test. covariates is a list of numbers. Patients with a NULL are dropped.
-- Example: SELECT unnest(cox_fit(months, event, log2_value)) FROM expression NATURAL JOIN survival
--     WHERE cohort = {cohort} AND gene = {gene} AND state = 'tumor' AND endpoint = 'OS'
CREATE MACRO cox_fit(time, event, x, covariates := [], stratum := 0) AS
_comi_cox_of(list({
    't': time::DOUBLE, 'e': event::DOUBLE, 'x': x::DOUBLE,
    'z': covariates::DOUBLE[], 's': stratum::VARCHAR
}));

-- The design and covariates of the named table's whole patients, in the Cox kernel's order: one
-- row per cohort and fold.
CREATE MACRO _comi_cox_designs(_cohort, _patients) AS TABLE
WITH _ordered AS (
    SELECT
        p.cohort,
        p.fold,
        count(*) AS followed,
        list(
            {
                'member': _comi_member(p.position, p.stratum, NULL, p.months, p.event),
                'covariates': p.covariates
            }
            ORDER BY p.stratum ASC, p.months DESC, p.event ASC, p.position ASC
        ) FILTER (p.is_whole) AS patients
    FROM query_table(_patients) AS p
    GROUP BY p.cohort, p.fold
)
SELECT
    c.cohort,
    o.fold,
    c.pseudocount,
    o.followed,
    _comi_design(_comi_field(o.patients, 'member')) AS design,
    _comi_keep(flatten(_comi_field(o.patients, 'covariates'))) AS covariates
FROM _comi_cohorts(_cohort) AS c
LEFT JOIN _ordered AS o ON o.cohort = c.cohort
WHERE _comi_usable(_cohort, CASE WHEN coalesce(len(o.patients), 0) < 2 THEN
    'Cohort ' || _comi_quote(c.cohort)
    || ' has fewer than 2 tumors with follow-up and every covariate.'
END);

-- One row per gene and row of the named table of Cox designs.
CREATE MACRO _comi_cox_genes(_cohort, _designs, _universe, _by_name := false) AS TABLE
WITH _scanned AS (
    SELECT
        v.cohort,
        v.gene,
        v.fold,
        v.followed,
        unnest([
            _comi_scan_cox(v.packed, v.design, v.covariates, v.pseudocount)
        ]) AS model
    FROM _comi_vectors(_cohort, _designs, _universe, _by_name) AS v
)
SELECT
    s.* EXCLUDE (model, followed),
    s.followed - s.model.n AS n_dropped,
    unnest(s.model),
    0 AS family
FROM _scanned AS s;

CREATE MACRO _comi_cox_tests(
    _cohort, _subset, _adjust_for, _stratify_by, _endpoint, _horizon, _universe, _by_name := false
) AS TABLE
WITH _modelled AS (
    SELECT
        p.*,
        1 AS fold
    FROM _comi_cox_patients(_cohort, _subset, _adjust_for, _stratify_by, _endpoint, _horizon) AS p
),
_models AS MATERIALIZED (
    FROM _comi_cox_designs(_cohort, '_modelled')
)
FROM _comi_cox_genes(_cohort, '_models', _universe, _by_name);

-- One row per gene: its hazard ratio per doubling, with the 95% interval and Wald's test, adjusted
-- for the columns listed. n_dropped counts patients who lack a covariate or the gene's value.
-- Example: FROM cox_scan({cohort}, adjust_for := ['age']) ORDER BY p_value LIMIT 10
CREATE MACRO cox_scan(
    cohort_name,
    adjust_for := [],
    stratify_by := NULL,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _tested AS (
    FROM _comi_cox_tests(cohort_name, subset, adjust_for, stratify_by, endpoint, horizon, universe)
)
SELECT
    t.cohort,
    t.gene,
    t.n,
    t.events,
    t.n_dropped,
    t.beta,
    t.se,
    t.hazard_ratio,
    t.hr_lower,
    t.hr_upper,
    t.p_value,
    t.q_value,
    t.status
FROM _comi_with_q('_tested') AS t;

CREATE VIEW cox_scan AS FROM cox_scan(all_cohorts());

-- One row per term of one gene's Cox model. A small ph_p_value says that the term's hazard ratio
-- changes over time, against the model's assumption.
-- Example: FROM cox_model({cohort}, {gene}, adjust_for := ['age', 'sex'])
CREATE MACRO cox_model(
    cohort_name,
    gene_name,
    adjust_for := [],
    stratify_by := NULL,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients()
) AS TABLE
WITH _patients AS (
    SELECT
        p.cohort,
        t.gene,
        count(*) AS n,
        sum(p.event)::BIGINT AS events,
        list_prepend(t.gene, any_value(p.terms)) AS terms,
        list({
            't': p.months, 'e': p.event, 'x': _comi_log2(t.value, c.pseudocount),
            'z': p.covariates, 's': p.stratum
        } ORDER BY p.position ASC) AS patients
    FROM _comi_cox_patients(cohort_name, subset, adjust_for, stratify_by, endpoint, horizon) AS p
    JOIN _comi_tumor_values(cohort_name, gene_name, all_patients()) AS t
        ON t.cohort = p.cohort AND t.position = p.position
    JOIN _comi_cohorts(cohort_name) AS c ON c.cohort = p.cohort
    WHERE p.is_whole
    GROUP BY p.cohort, t.gene
),
_fitted AS MATERIALIZED (
    SELECT
        g.*,
        p.* EXCLUDE (cohort, gene),
        _comi_cox_of(p.patients).status AS status
    FROM _comi_gene(cohort_name, gene_name) AS g
    LEFT JOIN _patients AS p ON p.cohort = g.cohort AND p.gene = g.gene
),
_sound AS MATERIALIZED (
    FROM _fitted AS f
    WHERE _comi_usable(cohort_name, CASE WHEN f.status <> 'ok' THEN
        'There is no model for ' || _comi_quote(f.gene) || ': its status is ' || f.status || '.'
    END)
)
SELECT
    s.cohort,
    unnest(s.terms) AS term,
    unnest(_comi_cox_terms(
        _comi_field(s.patients, 't'), _comi_field(s.patients, 'e'), _comi_field(s.patients, 'x'),
        flatten(_comi_field(s.patients, 'z')), _comi_field(s.patients, 's')
    ), recursive := true),
    s.n,
    s.events
FROM _sound AS s;
