-- Choosing two groups of samples to compare.

CREATE MACRO _comi_sigma(_sigma) AS
_comi_checked('sigma', _sigma::DOUBLE, _sigma::DOUBLE > 0 AND isfinite(_sigma::DOUBLE), 'above 0');

CREATE MACRO _comi_matches(_text, _number, _value) AS
lower(_text) = lower(_value::VARCHAR) OR _number = try_cast(_value::VARCHAR AS DOUBLE);

CREATE MACRO _comi_is_usual(_group_by, _control, _target) AS
lower(_group_by) = 'state'
AND list_sort([lower(_control::VARCHAR), lower(_target::VARCHAR)]) = ['normal', 'tumor'];

-- One row per cohort in which two values of a column can be compared, with the key of the design.
-- A value stands for the tumors that have it or, if none does, for all samples that have it.
-- A patient counts once on each side. Paired, only patients who are on both count.
CREATE MACRO _comi_comparison(_cohort, _subset, _group_by, _control, _target, _paired) AS TABLE
WITH _column AS (
    SELECT
        a.*,
        CASE
            WHEN _comi_matches(a.text, a.number, _target) THEN 1
            WHEN _comi_matches(a.text, a.number, _control) THEN 0
        END AS side
    FROM _comi_stored_attributes AS a
    WHERE _comi_wanted(a.cohort, _cohort) AND a.name = lower(_group_by)
),
_sides AS (
    SELECT
        c.*,
        s.state = 'tumor' OR (s.state = 'repeat' AND s.original_state = 'tumor') AS is_tumor,
        -- A recurrence that stands in for a missing tumor does not shut the other recurrences out.
        is_tumor OR NOT CASE WHEN s.original_state IN ('recurrent', 'metastatic')
            THEN bool_or(s.original_state = 'tumor') OVER (PARTITION BY c.cohort, c.side)
            ELSE bool_or(is_tumor) OVER (PARTITION BY c.cohort, c.side)
        END AS eligible,
        s.position = first(s.position) OVER (
            PARTITION BY c.cohort, c.side, s.patient ORDER BY is_tumor DESC, s.position ASC
        ) AS is_first
    FROM _column AS c
    JOIN _comi_stored_samples AS s ON s.cohort = c.cohort AND s.sample = c.sample
    WHERE _comi_wanted(s.cohort, _cohort)
),
_eligible AS (
    SELECT
        g.cohort,
        g.text,
        g.side,
        s.position,
        dense_rank() OVER (PARTITION BY g.cohort ORDER BY s.patient) AS person,
        g.side IS NOT NULL
            AND (NOT _paired OR count(g.side) OVER (PARTITION BY g.cohort, s.patient) = 2)
            AS is_compared
    FROM _sides AS g
    JOIN _comi_samples(_cohort, _subset) AS s ON s.cohort = g.cohort AND s.sample = g.sample
    WHERE g.eligible AND (g.is_first OR g.side IS NULL)
),
_groups AS (
    SELECT
        e.cohort,
        list(
            _comi_member(e.position, e.side, e.person)
            ORDER BY CASE WHEN _paired THEN 2 * e.person + e.side ELSE e.position END ASC
        ) FILTER (e.is_compared) AS members,
        count(*) FILTER (e.side = 0) AS controls,
        count(*) FILTER (e.side = 1) AS targets,
        list(DISTINCT e.text ORDER BY e.text) AS choices
    FROM _eligible AS e
    GROUP BY e.cohort
)
SELECT
    c.cohort,
    c.pseudocount,
    c.mean_sd,
    c.prior,
    _comi_design(g.members) AS design
FROM _comi_cohorts(_cohort) AS c
LEFT JOIN _groups AS g ON g.cohort = c.cohort
CROSS JOIN _comi_require(
    lower(_control::VARCHAR) <> lower(_target::VARCHAR) AND _paired IS NOT NULL,
    'control and target must be two different values, and paired true or false.'
)
WHERE _comi_usable(CASE WHEN (
    -- Groups that no cohort has are a mistake even among all cohorts.
    SELECT count(DISTINCT k.side) < 2
    FROM _column AS k
    WHERE _cohort = all_cohorts() AND NOT _comi_is_usual(_group_by, _control, _target)
) AND NOT _comi_is_usual(_group_by, _control, _target) THEN c.cohort ELSE _cohort END, CASE
    WHEN NOT coalesce(list_contains(c.attributes, lower(_group_by)), false) THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has no column ' || _comi_quote(_group_by)
        || ' to group by. Its columns are: ' || _comi_choices(c.attributes) || '.'
    WHEN coalesce(g.controls, 0) = 0 OR g.targets = 0 THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has no sample whose ' || _group_by || ' is '
        || _comi_quote(CASE WHEN g.targets = 0 THEN _target::VARCHAR ELSE _control::VARCHAR END)
        || CASE WHEN _subset::VARCHAR[] = all_patients() THEN ''
            ELSE ' among the subset''s patients' END
        || '. The values are: ' || _comi_choices(g.choices)
        || '. Choose two groups with group_by, control and target.'
    WHEN _paired AND coalesce(len(g.members), 0) < 4 THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has fewer than 2 patients with a sample in each '
        || 'group, so it cannot be paired.'
END);

-- Whether the import stored what a comparison's genes say together.
CREATE MACRO _comi_is_stored(_subset, _group_by, _control, _target) AS
_comi_is_usual(_group_by, _control, _target) AND _subset::VARCHAR[] = all_patients();

-- _comi_comparison's rows with CoMI's sigma. The mean SD of tumors and normals is stored; for
-- other samples it takes a pass of its own, summed as DECIMAL so that thread order cannot move it.
CREATE MACRO _comi_settings(
    _cohort, _subset, _group_by, _control, _target, _sigma, _universe
) AS TABLE
WITH _comparisons AS MATERIALIZED (
    FROM _comi_comparison(_cohort, _subset, _group_by, _control, _target, false)
),
_spread AS (
    SELECT
        v.cohort,
        avg(_comi_scan_sd(v.packed, v.design, v.pseudocount)::DECIMAL(18, 12)) AS mean_sd
    FROM _comi_vectors(_cohort, '_comparisons', _universe) AS v
    WHERE _sigma IS NULL AND NOT (
        _comi_is_stored(_subset, _group_by, _control, _target) AND _universe = 'coding'
    )
    GROUP BY v.cohort
)
SELECT
    d.* EXCLUDE (mean_sd),
    CASE WHEN _sigma IS NULL THEN coalesce(s.mean_sd, d.mean_sd) ELSE _comi_sigma(_sigma) END
        AS mean_sd
FROM _comparisons AS d
LEFT JOIN _spread AS s ON s.cohort = d.cohort;
