-- Correction for multiple testing.

-- The named table's rows, with the Benjamini-Hochberg q_value of p_value within each cohort. A
-- NULL p is not a test.
CREATE MACRO _comi_with_q(_tests) AS TABLE
WITH _scaled AS (
    SELECT
        t.*,
        t.p_value * count(t.p_value) OVER (PARTITION BY t.cohort)
            / count(t.p_value) OVER (PARTITION BY t.cohort ORDER BY t.p_value) AS _bound
    FROM query_table(_tests) AS t
)
SELECT
    s.* EXCLUDE (_bound),
    CASE WHEN s.p_value IS NOT NULL THEN
        min(s._bound) OVER (PARTITION BY s.cohort ORDER BY s.p_value DESC)
    END AS q_value
FROM _scaled AS s;
