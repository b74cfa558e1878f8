-- Choosing cohorts, patients and genes, and refusing choices that are wrong.
--
-- Private names start with _comi_. Their parameters and CTEs start with _, so that they never
-- capture a name in a subquery that the user passed as an argument.

-- As a cohort: every cohort that has the data for the analysis.
-- Example: FROM comi_scores(all_cohorts(), sigma := 1) WHERE rank = 1
CREATE MACRO all_cohorts() AS chr(1) || 'all cohorts';

-- The default subset: no restriction.
-- Example: FROM comi_scores({cohort}, subset := all_patients()) WHERE rank = 1
CREATE MACRO all_patients() AS [chr(1) || 'all patients'];

CREATE MACRO _comi_quote(_text) AS
coalesce('''' || replace(_text::VARCHAR, '''', '''''') || '''', 'NULL');

CREATE MACRO _comi_choices(_names) AS
coalesce(
    '''' || list_aggregate(_names[:40], 'string_agg', ''', ''')
    || CASE WHEN len(_names) > 40 THEN ''' and more' ELSE '''' END,
    'none'
);

-- The value, or an error if it breaks its rule.
CREATE MACRO _comi_checked(_name, _value, _ok, _rule) AS
CASE
    WHEN _ok THEN _value
    ELSE error(_name || ' must be ' || _rule || ', not ' || _comi_quote(_value) || '.')
END;

-- One row, or an error as the query is bound. Cross join with it: a guard in WHERE can be
-- optimised away.
CREATE MACRO _comi_require(_ok, _message) AS TABLE
SELECT true AS _required
FROM range(CASE WHEN _ok THEN 1 ELSE error(_message) END);

CREATE MACRO _comi_wanted(_column, _cohort) AS
_cohort = all_cohorts() OR _column = _cohort;

-- A cohort with a problem is passed over among all cohorts, and an error when it was asked for.
CREATE MACRO _comi_usable(_cohort, _problem) AS
CASE
    WHEN _problem IS NULL THEN true
    WHEN _cohort = all_cohorts() THEN false
    ELSE error(_problem)
END;

-- One row per cohort asked for.
CREATE MACRO _comi_cohorts(_cohort) AS TABLE
SELECT c.*
FROM
    _comi_stored_assays AS c,
    _comi_require(
        (_cohort = all_cohorts() OR list_contains(_comi_cohort_names(), _cohort))
            AND _comi_damage(_cohort) IS NULL,
        coalesce(
            _comi_damage(_cohort),
            'There is no cohort ' || _comi_quote(_cohort) || '. The cohorts are: '
            || _comi_choices(_comi_cohort_names()) || '.'
        )
    )
WHERE _comi_wanted(c.cohort, _cohort);

-- One row per patient of the subset, as its id or as cohort/id. Cohorts often number their patients
-- alike, so a bare id that several have could be anyone's, unless it is a TCGA barcode.
CREATE MACRO _comi_subset(_subset) AS TABLE
WITH _listed AS (
    SELECT unnest(_subset::VARCHAR[]) AS patient
),
_names AS (
    SELECT
        s.cohort,
        unnest([s.patient, s.cohort || '/' || s.patient]) AS patient
    FROM _comi_stored_samples AS s
    WHERE _subset::VARCHAR[] <> all_patients()
),
_known AS (
    SELECT
        n.patient,
        min(n.cohort) <> max(n.cohort) AND NOT starts_with(n.patient, 'TCGA-') AS is_shared
    FROM _names AS n
    GROUP BY n.patient
),
_found AS (
    SELECT
        list(l.patient) AS patients,
        min(l.patient) FILTER (k.is_shared) AS shared,
        list(coalesce(l.patient, 'NULL') ORDER BY l.patient)
            FILTER (k.patient IS NULL AND [l.patient] <> all_patients()) AS unknown
    FROM _listed AS l
    LEFT JOIN _known AS k ON k.patient = l.patient
)
SELECT unnest(CASE
    WHEN f.patients IS NULL THEN error('The subset is empty. It takes a list of patients.')
    WHEN f.unknown IS NOT NULL THEN error(
        'The subset has ' || len(f.unknown) || ' that the study lacks: '
        || _comi_choices(f.unknown[:5]) || '. The choices are in: SELECT patient FROM patients.'
    )
    WHEN f.shared IS NOT NULL THEN error(
        'Several cohorts have a patient ' || _comi_quote(f.shared) || '. Say whose each is, as in '
        || 'subset := ARRAY(SELECT cohort || ''/'' || patient FROM patients WHERE ...).'
    )
    ELSE f.patients
END) AS patient
FROM _found AS f;

-- One row per sample that an analysis may use: those of the subset's patients.
CREATE MACRO _comi_samples(_cohort, _subset) AS TABLE
WITH _chosen AS (
    FROM _comi_subset(_subset)
),
_marked AS (
    SELECT
        s.*,
        _subset::VARCHAR[] IS NOT DISTINCT FROM all_patients()
            OR s.patient IN (FROM _chosen)
            OR s.cohort || '/' || s.patient IN (FROM _chosen) AS listed
    FROM _comi_stored_samples AS s
    WHERE _comi_wanted(s.cohort, _cohort)
),
_counted AS (
    SELECT
        m.*,
        bool_or(m.listed) OVER (PARTITION BY m.cohort) AS any_listed
    FROM _marked AS m
)
SELECT c.* EXCLUDE (listed, any_listed)
FROM _counted AS c
WHERE CASE
    WHEN c.any_listed THEN c.listed
    ELSE _comi_usable(_cohort,
        'No patient of the subset is in cohort ' || _comi_quote(c.cohort) || '.')
END;

-- A cohort's own name for a gene that is given in any letter case, or by an id, an earlier symbol
-- or an alias.
-- Example: FROM expression WHERE cohort = {cohort} AND gene = find_gene({cohort}, {gene})
CREATE MACRO find_gene(cohort_name, gene_name) AS
list_any_value(_comi_find_gene(_comi_study(), cohort_name::VARCHAR, gene_name::VARCHAR));

-- A filter that reaches the files. Cohorts may name a gene apart, so join with _comi_gene too.
CREATE MACRO _comi_may_be(_column, _cohort, _gene) AS
list_contains(
    list_distinct(_comi_find_gene(_comi_study(), _cohort::VARCHAR, _gene::VARCHAR)), _column
);

-- One row per cohort asked for that has the gene, with its name there.
CREATE MACRO _comi_gene(_cohort, _gene) AS TABLE
WITH _names AS (
    SELECT
        unnest(_comi_cohort_names()) AS cohort,
        unnest(_comi_find_gene(_comi_study(), _cohort::VARCHAR, _gene::VARCHAR)) AS gene
)
FROM _names AS n
WHERE n.gene IS NOT NULL;

-- One field of a list of structs. An aggregate gathers one such list, because two calls of
-- list() need not see the rows in the same order.
CREATE MACRO _comi_field(_rows, _name) AS
list_transform(_rows, lambda _row: struct_extract(_row, _name));

-- A parameter that must be a whole number in a range.
CREATE MACRO _comi_whole(_name, _value, _least, _most) AS
_comi_checked(
    _name, _value::DOUBLE, _value::DOUBLE BETWEEN _least AND _most AND _value::DOUBLE % 1 = 0,
    'a whole number from ' || _least || ' to ' || _most
)::BIGINT;

CREATE MACRO _comi_seed(_seed) AS _comi_whole('seed', _seed, 0, 1e15::BIGINT);

-- One row, or an error if a parameter is none of its choices.
CREATE MACRO _comi_one_of(_name, _value, _choices) AS TABLE
FROM _comi_require(
    list_contains(_choices, _value::VARCHAR),
    _name || ' must be one of ' || _comi_choices(_choices) || ', not ' || _comi_quote(_value) || '.'
);

CREATE MACRO _comi_share(_name, _value) AS
_comi_checked(_name, _value::DOUBLE, _value::DOUBLE BETWEEN 0 AND 1, 'from 0 to 1');
