-- From the sample and clinical columns to the terms of a survival model.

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
        FROM _comi_stored_assays AS o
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
