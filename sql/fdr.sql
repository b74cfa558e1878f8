-- Correction for multiple testing.

-- The named table's rows, with the Benjamini-Hochberg q_value of p_value among the rows of one
-- cohort and family. A NULL p is not a test.
CREATE MACRO _comi_with_q(_tests) AS TABLE
WITH _families AS (
    -- Gathered into a list and unnested again: a filter on cohort would not pass a CTE that
    -- is read twice.
    SELECT
        _test.cohort,
        list(_test) AS tests
    FROM query_table(_tests) AS _test
    GROUP BY _test.cohort, _test.family
),
_corrected AS (
    SELECT
        f.cohort,
        unnest(f.tests) AS test,
        unnest(_comi_benjamini_hochberg(_comi_field(f.tests, 'p_value')::DOUBLE[])) AS q_value
    FROM _families AS f
)
SELECT
    c.cohort,
    test.* EXCLUDE (cohort, family),
    c.q_value
FROM _corrected AS c;

-- One row per gene: the named table's tests with their q_value, and the genes that were not scanned.
CREATE MACRO _comi_scan_with_q(_tests, _requests, _kind) AS TABLE
WITH _with_q AS (
    FROM _comi_with_q(_tests)
)
FROM _comi_completed('_with_q', _requests, _kind);
