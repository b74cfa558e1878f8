-- Cox regression, with covariates from the sample and clinical columns.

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

-- Whether a column's name says that its numbers are labels.
CREATE MACRO _comi_is_code(_name) AS
regexp_matches(
    regexp_replace(_name, '[^a-z0-9]+', '_', 'g'),
    '(^|_)(batch|plate|site|center|centre|hospital|lab|cluster|subtype)(_?(id|no|number|code))?$'
);

-- One row per tumor with follow-up: its stratum, and its covariates as numbers with their names.
-- A category has a term for each level but its commonest. is_whole is false if a value is missing.
CREATE MACRO _comi_cox_patients(
    _cohort, _subset, _adjust_for, _stratify_by, _endpoint, _horizon
) AS TABLE
WITH _asked AS MATERIALIZED (
    SELECT
        [lower(coalesce(_name, 'NULL')) FOR _name IN coalesce(_adjust_for::VARCHAR[], [NULL])]
            AS given,
        list_distinct([regexp_replace(_name, '^factor\((.*)\)$', '\1') FOR _name IN given])
            AS adjusted,
        list_distinct(adjusted || [lower(_stratify_by::VARCHAR)]) AS needed
),
_cohorts AS (
    SELECT
        c.cohort,
        list_filter(a.needed, lambda _name: NOT list_contains(c.attributes, _name)) AS lacking
    FROM _comi_cohorts(_cohort) AS c, _asked AS a
    -- A column that no cohort has is a mistake even among all cohorts.
    WHERE _comi_usable(CASE WHEN list_has_all((
        SELECT coalesce(flatten(list(o.attributes)), [])
        FROM _comi_stored_cohorts AS o
        WHERE _cohort = all_cohorts()
    ), lacking) THEN _cohort ELSE c.cohort END, CASE WHEN len(lacking) > 0 THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has no column ' || _comi_choices(lacking)
        || '. Its columns are: ' || _comi_choices(c.attributes) || '.'
    END)
),
_followed AS MATERIALIZED (
    SELECT s.cohort, s.sample, s.patient, s.position, f.months, f.event
    FROM _cohorts AS c
    JOIN _comi_samples(_cohort, _subset) AS s ON s.cohort = c.cohort AND s.state = 'tumor'
    JOIN _comi_follow_up(_cohort, _endpoint, _horizon) AS f
        ON f.cohort = s.cohort AND f.patient = s.patient
),
_cells AS MATERIALIZED (
    SELECT
        a.cohort,
        a.sample,
        a.name,
        lower(a.text) AS level,
        CASE WHEN NOT (list_contains(k.given, 'factor(' || a.name || ')') OR _comi_is_code(a.name))
            THEN a.number
        END AS number,
        list_contains(k.adjusted, a.name) AS is_covariate
    FROM _comi_stored_attributes AS a
    SEMI JOIN _followed AS f ON f.cohort = a.cohort AND f.sample = a.sample
    CROSS JOIN _asked AS k
    WHERE _comi_wanted(a.cohort, _cohort) AND list_contains(k.needed, a.name)
        AND (len(_adjust_for::VARCHAR[]) > 0 OR _stratify_by IS NOT NULL)
    QUALIFY count(*) OVER (PARTITION BY a.cohort, a.sample) = len(k.needed)
),
_levels AS (
    SELECT
        c.cohort,
        c.name,
        CASE WHEN c.number IS NULL THEN c.level END AS level,
        count(*) AS patients
    FROM _cells AS c
    WHERE c.is_covariate
    GROUP BY ALL
),
_terms AS (
    SELECT
        l.cohort,
        l.name,
        list(l.level ORDER BY l.patients DESC, l.level ASC) AS levels,
        list(l.level ORDER BY l.level) FILTER (try_cast(l.level AS DOUBLE) IS NULL) AS words,
        CASE
            WHEN len(levels) > 10 AND 2 * len(words) BETWEEN 1 AND len(levels) - 1 THEN error(
                'Column ' || _comi_quote(l.name) || ' is mostly numbers, but also has '
                || _comi_choices(words[:5]) || '. Correct those with comi-sql import --clinical.'
            )
            WHEN len(levels) > 30 THEN error(
                'Column ' || _comi_quote(l.name) || ' has ' || len(levels) || ' levels, and '
                || 'adjust_for takes up to 30. Use stratify_by for it.'
            )
            WHEN levels[1] IS NULL THEN [NULL]
            ELSE list_sort(levels[2:])
        END AS terms
    FROM _levels AS l
    GROUP BY l.cohort, l.name
),
_values AS (
    SELECT
        c.cohort,
        c.sample,
        min(c.level) FILTER (c.name = lower(_stratify_by::VARCHAR)) AS stratum,
        flatten(list(
            [coalesce(c.number, (c.level = _term)::DOUBLE) FOR _term IN t.terms] ORDER BY c.name ASC
        )) AS covariates,
        flatten(list(
            [c.name || coalesce(' = ' || _term, '') FOR _term IN t.terms] ORDER BY c.name ASC
        )) AS terms
    FROM _cells AS c
    LEFT JOIN _terms AS t ON t.cohort = c.cohort AND t.name = c.name
    GROUP BY c.cohort, c.sample
)
SELECT
    f.*,
    v.sample IS NOT NULL OR len(a.needed) = 0 AS is_whole,
    dense_rank() OVER (PARTITION BY f.cohort ORDER BY v.stratum ASC NULLS LAST) AS stratum,
    coalesce(v.covariates, []) AS covariates,
    coalesce(v.terms, []) AS terms
FROM _followed AS f
CROSS JOIN _asked AS a
LEFT JOIN _values AS v ON v.cohort = f.cohort AND v.sample = f.sample;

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
    c.expressed_level,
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
CREATE MACRO _comi_cox_genes(_cohort, _designs) AS TABLE
WITH _scanned AS (
    SELECT
        v.cohort,
        v.gene,
        v.fold,
        v.followed,
        unnest([
            _comi_scan_cox(v.packed, v.design, v.covariates, v.pseudocount, v.expressed_level)
        ]) AS model
    FROM _comi_vectors(_cohort, _designs) AS v
)
SELECT
    s.* EXCLUDE (model, followed),
    s.followed - s.model.n AS n_dropped,
    unnest(s.model),
    0 AS family
FROM _scanned AS s;

CREATE MACRO _comi_cox_tests(
    _cohort, _subset, _adjust_for, _stratify_by, _endpoint, _horizon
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
FROM _comi_cox_genes(_cohort, '_models');

-- One row per gene: its hazard ratio per doubling, with the 95% interval and Wald's test, adjusted
-- for the columns listed. n_dropped counts patients who lack a covariate or the gene's value.
-- Example: FROM cox_scan({cohort}, adjust_for := ['age']) ORDER BY p_value LIMIT 10
CREATE MACRO cox_scan(
    cohort_name,
    adjust_for := [],
    stratify_by := NULL,
    endpoint := 'OS',
    horizon := NULL,
    subset := all_patients()
) AS TABLE
WITH _tested AS (
    FROM _comi_cox_tests(cohort_name, subset, adjust_for, stratify_by, endpoint, horizon)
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
        count(*) AS n,
        sum(p.event)::BIGINT AS events,
        list_prepend(gene_name, any_value(p.terms)) AS terms,
        list({
            't': p.months, 'e': p.event, 'x': log2(t.value + c.pseudocount),
            'z': p.covariates, 's': p.stratum
        } ORDER BY p.position ASC) AS patients
    FROM _comi_cox_patients(cohort_name, subset, adjust_for, stratify_by, endpoint, horizon) AS p
    JOIN _comi_tumor_values(cohort_name, gene_name, all_patients()) AS t
        ON t.cohort = p.cohort AND t.position = p.position
    JOIN _comi_cohorts(cohort_name) AS c ON c.cohort = p.cohort
    WHERE p.is_whole
    GROUP BY p.cohort
),
_fitted AS MATERIALIZED (
    SELECT
        p.*,
        _comi_cox_of(p.patients).status AS status
    FROM _comi_gene(cohort_name, gene_name) AS g
    LEFT JOIN _patients AS p ON p.cohort = g.cohort
),
_sound AS MATERIALIZED (
    FROM _fitted AS f
    WHERE _comi_usable(cohort_name, CASE WHEN f.status <> 'ok' THEN
        'There is no model for ' || _comi_quote(gene_name) || ': its status is ' || f.status || '.'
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
