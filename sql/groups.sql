-- Who is compared.

-- One row per sample of a comparison, with its side. Every analysis of two groups uses these.
-- Example: SELECT side, label, count(*) FROM compared_samples({cohort}) GROUP BY ALL ORDER BY ALL
-- Column side: 'control' or 'target'.
-- Column label: The side's values of group_by, or 'other' for all the rest.
CREATE MACRO compared_samples(cohort_name, $groups, paired, $choice) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_compared_samples(a.asked), max_depth := 2)
FROM query_table(_asked) AS a;
