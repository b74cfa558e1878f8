-- Consensus mutual information (Huang et al. 2022).

CREATE MACRO _comi_sigma(_sigma) AS
_comi_checked('sigma', _sigma::DOUBLE, _sigma::DOUBLE > 0 AND isfinite(_sigma::DOUBLE), 'above 0');

-- The symbol, 0 to 6, of each of a gene's log2 values. sigma is the mean SD of all genes.
-- Example: SELECT discretize([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04)
CREATE MACRO discretize(log2_values, is_tumor, sigma) AS
_comi_discretize(log2_values::DOUBLE[], is_tumor::DOUBLE[], _comi_sigma(sigma));

-- CoMI and its two factors, from a list of a gene's log2 values.
-- Example: SELECT unnest(comi([10.8, 10.0, 5.9, 5.5], [false, false, true, true], 1.04))
CREATE MACRO comi(log2_values, is_tumor, sigma) AS
_comi_score(log2_values::DOUBLE[], is_tumor::DOUBLE[], _comi_sigma(sigma));

-- CoMI as an aggregate over a long table of log2 values.
-- Example: SELECT gene, unnest(comi_score(log2_value, state = 'tumor', 1.0))
--     FROM expression WHERE cohort = {cohort} AND gene = {gene} AND state IN ('tumor', 'normal')
--     GROUP BY gene
CREATE MACRO comi_score(log2_value, is_tumor, sigma) AS
comi(
    _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'x'),
    _comi_field(list({'x': log2_value::DOUBLE, 'y': is_tumor::DOUBLE}), 'y'),
    CASE
        WHEN min(sigma::DOUBLE) <> max(sigma::DOUBLE) THEN error('sigma must be one number per group.')
        WHEN count(*) = 0 THEN 1
        ELSE min(sigma::DOUBLE)
    END
);

CREATE MACRO _comi_matches(_text, _number, _value) AS
lower(_text) = lower(_value::VARCHAR) OR _number = try_cast(_value::VARCHAR AS DOUBLE);

-- One row per cohort in which two values of a column can be compared, with the key of the design.
-- A value stands for the tumors that have it or, if none does, for all samples that have it.
CREATE MACRO _comi_comparison(_cohort, _subset, _group_by, _control, _target) AS TABLE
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
        s.state = 'tumor' OR NOT bool_or(s.state = 'tumor') OVER (PARTITION BY c.cohort, c.side)
            AS eligible
    FROM _column AS c
    JOIN _comi_stored_samples AS s ON s.cohort = c.cohort AND s.sample = c.sample
    WHERE _comi_wanted(s.cohort, _cohort)
),
_groups AS (
    SELECT
        g.cohort,
        list(
            {'position': s.position, 'target': g.side, 'months': NULL, 'event': NULL}
            ORDER BY s.position
        ) FILTER (g.eligible AND g.side IS NOT NULL) AS members,
        count(*) FILTER (g.eligible AND g.side = 0) AS controls,
        count(*) FILTER (g.eligible AND g.side = 1) AS targets,
        list(DISTINCT g.text ORDER BY g.text) FILTER (g.eligible) AS choices
    FROM _sides AS g
    JOIN _comi_samples(_cohort, _subset) AS s ON s.cohort = g.cohort AND s.sample = g.sample
    GROUP BY g.cohort
)
SELECT
    c.cohort,
    c.pseudocount,
    c.mean_sd,
    _comi_design(g.members) AS design
FROM _comi_cohorts(_cohort) AS c
LEFT JOIN _groups AS g ON g.cohort = c.cohort
CROSS JOIN _comi_require(
    lower(_control::VARCHAR) <> lower(_target::VARCHAR),
    'control and target must be two different values.'
)
WHERE _comi_usable(_cohort, CASE
    WHEN NOT coalesce(list_contains(c.attributes, lower(_group_by)), false) THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has no column ' || _comi_quote(_group_by)
        || ' to group by. Its columns are: ' || _comi_choices(c.attributes) || '.'
    WHEN coalesce(g.controls, 0) = 0 OR g.targets = 0 THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has no sample whose ' || _group_by || ' is '
        || _comi_quote(CASE WHEN g.targets = 0 THEN _target::VARCHAR ELSE _control::VARCHAR END)
        || CASE WHEN _subset::VARCHAR[] = all_patients() THEN '' ELSE ' in the subset' END
        || '. The values are: ' || _comi_choices(g.choices)
        || '. Choose two groups with group_by, control and target.'
END);

-- One row per gene, with what the kernels need. The mean SD of tumors and normals is stored; for
-- other samples it takes a pass of its own, summed as DECIMAL so that thread order cannot move it.
CREATE MACRO _comi_compared_genes(_cohort, _subset, _group_by, _control, _target, _sigma) AS TABLE
WITH _designs AS MATERIALIZED (
    FROM _comi_comparison(_cohort, _subset, _group_by, _control, _target)
),
_spread AS (
    SELECT
        v.cohort,
        avg(_comi_scan_sd(v."values", d.design, d.pseudocount)::DECIMAL(18, 12)) AS mean_sd
    FROM _comi_stored_expression AS v
    JOIN _designs AS d ON d.cohort = v.cohort
    WHERE _comi_wanted(v.cohort, _cohort) AND _sigma IS NULL AND NOT (
        lower(_group_by) = 'state'
        AND list_sort([lower(_control::VARCHAR), lower(_target::VARCHAR)]) = ['normal', 'tumor']
        AND _subset::VARCHAR[] = all_patients()
    )
    GROUP BY v.cohort
),
_settings AS (
    SELECT
        d.cohort,
        d.design,
        d.pseudocount,
        CASE WHEN _sigma IS NULL THEN coalesce(s.mean_sd, d.mean_sd) ELSE _comi_sigma(_sigma) END
            AS sigma
    FROM _designs AS d
    LEFT JOIN _spread AS s ON s.cohort = d.cohort
)
SELECT
    v.*,
    s.* EXCLUDE (cohort)
FROM _comi_stored_expression AS v
JOIN _settings AS s ON s.cohort = v.cohort
WHERE _comi_wanted(v.cohort, _cohort);

-- One row per gene and sample of the two groups: the symbol, 0 to 6, of its log2 value.
-- Example: FROM comi_symbols({cohort}) WHERE gene = {gene}
CREATE MACRO comi_symbols(
    cohort_name,
    sigma := NULL,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _symbols AS (
    SELECT
        g.cohort,
        g.gene,
        unnest(_comi_scan_symbols(g."values", g.design, g.pseudocount, g.sigma)) AS cell
    FROM _comi_compared_genes(cohort_name, subset, group_by, control, target, sigma) AS g
)
SELECT
    y.cohort,
    y.gene,
    s.sample,
    s.patient,
    s.state,
    y.cell.symbol
FROM _symbols AS y
JOIN _comi_stored_samples AS s ON s.cohort = y.cohort AND s.position = y.cell.position
WHERE _comi_wanted(s.cohort, cohort_name);

CREATE VIEW comi_symbols AS FROM comi_symbols(all_cohorts());

-- One row per gene: its CoMI between two groups (tumors and normals by default), the two factors,
-- its direction in the target group, and its rank.
-- Example: FROM comi_scores({cohort}) ORDER BY rank LIMIT 10
CREATE MACRO comi_scores(
    cohort_name,
    sigma := NULL,
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients()
) AS TABLE
WITH _scored AS (
    -- unnest([...]) keeps DuckDB from running the UDF again for each field that a WHERE names.
    SELECT
        g.cohort,
        g.gene,
        g.sigma AS mean_sd,
        unnest([_comi_scan_score(g."values", g.design, g.pseudocount, g.sigma)]) AS score
    FROM _comi_compared_genes(cohort_name, subset, group_by, control, target, sigma) AS g
)
SELECT
    s.cohort,
    s.gene,
    CASE WHEN s.score.comi IS NOT NULL THEN
        -- Rounding lets equal scores tie, whatever their last bits.
        row_number() OVER (
            PARTITION BY s.cohort ORDER BY round(s.score.comi, 12) DESC NULLS LAST, s.gene ASC
        )
    END AS rank,
    s.score.comi,
    CASE WHEN s.score.log2_fc > 0 THEN 'up' WHEN s.score.log2_fc < 0 THEN 'down' END AS direction,
    s.score.log2_fc,
    s.score.s_mi,
    s.score.s_dist,
    s.score.comi_normalized,
    s.score.n_control,
    s.score.n_target,
    s.mean_sd,
    s.score.status
FROM _scored AS s;

CREATE VIEW comi_scores AS FROM comi_scores(all_cohorts());
