-- Who is compared, and one variable in each group.

-- One row per sample of a comparison, with its side. Every analysis of two groups uses these.
-- Example: SELECT side, label, count(*) FROM compared_samples({cohort}) GROUP BY ALL ORDER BY ALL
-- Column side: 'control' or 'target'.
-- Column counted_as: The sample that stands for this one: itself, or the first of its subject's
--   repeats.
-- Column label: The side's values of group_by, or 'other' for all the rest.
CREATE MACRO compared_samples(cohort_name, $groups, paired, $choice, adjust_for) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_compared_samples(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

-- One row per group: a gene's log2 values, or any other number, in it, and a test of all the groups.
-- A gene's p is that of group_scan or differential_expression, and is not corrected.
-- Example: FROM group_summary({cohort}, {gene}, 'state')
-- Column group: The group's value of group_by.
-- Column n here: The group's samples that have a value.
-- Column mean here: The group's mean. This and the other figures are not adjusted.
-- Column min: The least value.
-- Column q1: The lower quartile.
-- Column median here: The median.
-- Column q3: The upper quartile.
-- Column max: The greatest value.
-- Column p_value here: For a gene, the moderated test's p; else rank_p_value.
-- Column rank_p_value: The p of the rank-sum test, or of Kruskal and Wallis's for more groups. With
--   covariates or pairs, that of the ranks' linear model.
-- Column samples here: The group's samples.
-- Column values here: Their values. Of a subject's repeats, the first sample has their mean.
CREATE MACRO group_summary(
    cohort_name, variable, $groups, adjust_for, levels, paired, test, $choice,
    universe := 'expressed'
) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_group_summary(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

-- One row per sample, of any state, and variable: what box plots and scatter plots draw.
-- Example: FROM sample_values({cohort}, [{gene}, 'state']) ORDER BY sample LIMIT 6
-- Column value here: The variable as a number. A gene's is on the linear scale.
-- Column log2_value here: A gene's log2 value. NULL for a column.
-- Column text here: A column's value as text. NULL for a gene.
CREATE MACRO sample_values(cohort_name, names, $choice) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_sample_values(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
