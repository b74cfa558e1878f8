-- Mutations.

-- One row per mutation in a sample of the cohort, silent ones too.
-- Example: SELECT gene, protein_change, count(*) FROM mutations GROUP BY ALL ORDER BY 3 DESC LIMIT 10
-- Column effect: The class of the mutation, as its file gave it.
-- Column is_silent: Whether it makes no mutant: it leaves the protein as it is, and is not in TERT's
--   promoter. NULL if its class does not tell.
-- Column protein_change: Such as p.R132H.
-- Column start: Its place on the chromosome, in the file's genome build.
-- Column reference_allele: The reference genome's bases.
-- Column tumor_allele: The tumor's bases.
-- Column filter: The caller's FILTER, as the file gave it.
-- Column mutation_status: Such as Somatic or Germline, as the file gave it.
-- Column validation_status: Such as Valid or Untested, as the file gave it.
CREATE VIEW mutations AS
SELECT m.* EXCLUDE (reason)
FROM _comi_stored_mutations AS m
WHERE m.reason IS NULL;

-- One row per call that the import rejected, as failed, germline or uncalled. It makes no mutant.
-- Example: SELECT count(*), list(DISTINCT reason) FROM rejected_mutations WHERE gene = 'TP53'
CREATE VIEW rejected_mutations AS
FROM _comi_stored_mutations AS m
WHERE m.reason IS NOT NULL;

-- One row per gene that has a mutation: in how many of the sequenced tumors it is mutant.
-- Example: FROM mutation_counts({cohort}) ORDER BY mutated DESC, gene LIMIT 10
-- Column mutated: Tumors with a mutation that changes the protein.
-- Column sequenced: Tumors in which the gene was sequenced.
-- Column share here: mutated over sequenced.
CREATE MACRO mutation_counts(cohort_name, $choice) AS TABLE
WITH _counts AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_mutated(g.stored)], max_depth := 2)
    FROM _comi_genes(_requests, 'sequenced_design') AS g
)
SELECT
    c.*,
    c.mutated / nullif(c.sequenced, 0) AS share
FROM _counts AS c;

CREATE VIEW mutation_counts AS FROM mutation_counts(all_cohorts());

-- One row per gene: whether it is mutant more often in the target group, by the exact test within
-- strata of the mutation burden, of any batches and of adjust_for. adjust_for := [] is Fisher's test.
-- Example: FROM mutation_scan({cohort}, 'sex', target := 'Male') ORDER BY p_value LIMIT 10
-- Column mutated_control: The control group's mutants.
-- Column mutated_target: The target group's mutants.
-- Column odds_ratio here: The odds of a mutant in the target group over those in the control.
-- Column lower here: The lower end of its exact 95% interval.
-- Column upper here: The upper end.
-- Column comparison here: The target group and the control, in words.
-- Column n_dropped here: Samples that were left out for lack of a covariate.
CREATE MACRO mutation_scan(
    cohort_name, $groups, adjust_for, $choice, universe := 'expressed', group_by := $required
) AS TABLE
WITH _tested AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_mutation(g.stored)], max_depth := 2),
        0 AS family
    FROM _comi_genes(_requests, 'sequenced_groups_design') AS g
)
SELECT
    t.* EXCLUDE (status),
    t.status,
    q.comparison,
    q.adjusted_for,
    q.confounded_by,
    q.n_dropped
FROM _comi_scan_with_q('_tested', _requests, 'sequenced_groups_design') AS t
JOIN _comi_questions(_requests, 'sequenced_groups_design') AS q ON q.cohort = t.cohort;
