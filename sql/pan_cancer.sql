-- The bimodality paper's tables, across cohorts.

-- One row per cohort that has any survival data, with its request.
CREATE MACRO _comi_followed(_requests) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_if_followed(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

CREATE MACRO _comi_rows_of_bimodal_counts(_requests) AS TABLE
WITH _screened AS MATERIALIZED (
    FROM _comi_rows_of_screen(_requests)
),
_genes AS (
    SELECT
        b.cohort,
        max(b.n) AS tumors,
        bool_or(b.peaks IS NOT NULL) AS is_screened,
        bool_or(b.status = 'confirmed') AS is_bimodal
    FROM _screened AS b
    GROUP BY b.cohort, b.gene
),
_bimodal AS (
    SELECT
        g.cohort,
        max(g.tumors) AS tumors,
        count(*) FILTER (g.is_screened) AS screened,
        count(*) FILTER (g.is_bimodal) AS bimodal
    FROM _genes AS g
    GROUP BY g.cohort
),
_followed AS NOT MATERIALIZED (
    FROM _comi_followed(_requests)
),
_confirmed_genes AS (
    FROM _screened AS b
    WHERE b.status = 'confirmed'
),
_tests AS (
    SELECT
        t.cohort,
        min(t.p_value) AS p_value,
        min(t.q_value) AS q_value
    FROM _comi_mode_tests('_confirmed_genes', '_followed') AS t
    GROUP BY t.cohort, t.gene
),
_prognostic AS (
    SELECT
        d.cohort,
        count(*) FILTER (t.p_value < 0.05) AS prognostic_p05,
        count(*) FILTER (t.p_value < 0.01) AS prognostic_p01,
        count(*) FILTER (t.q_value < 0.05) AS prognostic_q05
    FROM _comi_designs('_followed', 'mode_survival_design') AS d
    LEFT JOIN _tests AS t ON t.cohort = d.cohort
    GROUP BY d.cohort
)
SELECT
    b.*,
    p.* EXCLUDE (cohort)
FROM _bimodal AS b
LEFT JOIN _prognostic AS p ON p.cohort = b.cohort;

-- The number of different items in a list. It takes much less memory than count(DISTINCT ...) does
-- for every gene of many cohorts.
CREATE MACRO _comi_count_distinct(_list) AS coalesce(list_unique(_list), 0)::BIGINT;

-- One row per gene screened in any of the cohorts, matched by name. One that they have under
-- different symbols goes by its present one.
CREATE MACRO _comi_recurrence(_requests) AS TABLE
WITH _named AS (
    SELECT
        b.cohort,
        b.gene,
        b.peaks,
        b.status,
        g.key,
        g.chromosome
    FROM _comi_rows_of_screen(_requests) AS b
    JOIN _comi_gene_keys(_requests) AS g ON g.cohort = b.cohort AND g.gene = b.gene
)
SELECT
    CASE WHEN min(g.gene) = max(g.gene) THEN min(g.gene) ELSE g.key END AS gene,
    min(g.chromosome) AS chromosome,
    _comi_count_distinct(list(g.cohort) FILTER (g.status = 'confirmed')) AS n_cohorts,
    _comi_count_distinct(list(g.cohort) FILTER (g.peaks IS NOT NULL)) AS n_screened,
    list_sort(list_distinct(list(g.cohort) FILTER (g.status = 'confirmed')), 'ASC') AS cohorts
FROM _named AS g
GROUP BY g.key;

-- One row, with the argument min_cohorts, and whether the call is of all cohorts, as a view's is.
CREATE MACRO _comi_recurrence_arguments(_requests) AS TABLE
SELECT
    min(_comi_argument(a.request_key, 'min_cohorts')::INTEGER) AS min_cohorts,
    min(_comi_argument(a.request_key, 'cohort_names')::JSON::VARCHAR[]) = [all_cohorts()] AS is_view
FROM query_table(_requests) AS a;

CREATE MACRO _comi_rows_of_bimodal_recurrence(_requests) AS TABLE
SELECT
    r.*,
    r.n_cohorts >= a.min_cohorts AS recurrent
FROM _comi_recurrence(_requests) AS r, _comi_recurrence_arguments(_requests) AS a
WHERE r.n_cohorts > 0;

CREATE MACRO _comi_rows_of_chromosome_bias(_requests) AS TABLE
WITH _counts AS (
    SELECT
        r.chromosome,
        count(*) AS screened,
        count(*) FILTER (r.n_cohorts >= a.min_cohorts) AS recurrent
    FROM _comi_recurrence(_requests) AS r, _comi_recurrence_arguments(_requests) AS a
    WHERE r.n_screened >= a.min_cohorts
    GROUP BY r.chromosome, a.is_view
    QUALIFY CASE
        WHEN count(r.chromosome) OVER () > 0 OR a.is_view THEN r.chromosome IS NOT NULL
        ELSE error('No gene has a chromosome. Import the cohorts with --genes.')
    END
),
_tested AS (
    SELECT
        NULL AS cohort,
        0 AS family,
        c.*,
        c.screened * sum(c.recurrent) OVER () / sum(c.screened) OVER () AS expected,
        _comi_overlap_p(c.recurrent, c.screened, sum(c.recurrent) OVER (), sum(c.screened) OVER ())
            AS p_value
    FROM _counts AS c
)
SELECT t.* EXCLUDE (cohort)
FROM _comi_with_q('_tested') AS t;
