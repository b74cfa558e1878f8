-- Justino et al., "An integrated approach to identify bimodal genes associated with prognosis in
-- cancer", Genet. Mol. Biol. 2021, doi:10.1590/1678-4685-GMB-2021-0109, figure by figure.
--
-- On the simulated demo:
--   comi-sql demo
--   comi-sql shell demo-study -f examples/bimodality_paper.sql
--
-- On TCGA in the paper's unit, FPKM (it used 25 cohorts):
--   comi-sql fetch tcga-fpkm --source gdc TCGA-BRCA TCGA-GBM TCGA-LIHC TCGA-LUAD TCGA-KIRC
-- and then set the cohort to one of those.
SET VARIABLE cohort = 'DEMO_A';

-- The paper screens linear values. 'both', the default, adds the log scale, which finds far more.
SET VARIABLE scale = 'none';

-- It screens every gene, where the default is the expressed ones.
SET VARIABLE universe = 'all';

-- Figure 1: how many genes pass peak detection, the mixture and confirmation.
SELECT status, count(*) AS genes
FROM bimodality(getvariable('cohort'), use_log := getvariable('scale'), universe := getvariable('universe'))
GROUP BY status
ORDER BY genes DESC;

-- Table 1: each cohort's bimodal genes, and how many are prognostic. The paper stops at p; the
-- last column corrects for testing them all.
FROM bimodal_counts(all_cohorts(), use_log := getvariable('scale'), universe := getvariable('universe'))
ORDER BY cohort;

-- Table 2: the genes that are bimodal in more than one cohort, and their chromosomes.
SELECT gene, chromosome, n_cohorts, cohorts
FROM bimodal_recurrence(use_log := getvariable('scale'), universe := getvariable('universe'))
WHERE recurrent
ORDER BY n_cohorts DESC, gene;

FROM chromosome_bias(use_log := getvariable('scale'), universe := getvariable('universe'))
ORDER BY p_value, chromosome
LIMIT 3;

-- The paper calls the genes on Y unexpected. Their modes are the patients' sex.
SELECT gene, use_log, explained_by
FROM bimodal_genes(getvariable('cohort'))
WHERE explained_by IS NOT NULL
ORDER BY gene, use_log;

-- Figure 3: the genes whose modes differ most in survival.
CREATE OR REPLACE TEMP TABLE prognostic AS
FROM bimodal_survival(getvariable('cohort'), use_log := getvariable('scale'), universe := getvariable('universe'));

SELECT gene, mode_sizes, median_months, p_value, q_value, p_all_samples, explained_by
FROM prognostic
ORDER BY p_value, gene
LIMIT 5;

SET VARIABLE gene = (SELECT gene FROM prognostic ORDER BY p_value, gene LIMIT 1);

SELECT stratum, months, at_risk, survival, lower, upper
FROM kaplan_meier(getvariable('cohort'), getvariable('gene'), 'mode', getvariable('scale'))
WHERE events > 0
ORDER BY stratum, months;

-- Figure 2: that gene's peaks, and its tumors by mode. A NULL mode was set aside.
SELECT x, height
FROM density(getvariable('cohort'), getvariable('gene'), getvariable('scale'))
WHERE is_peak
ORDER BY x;

SELECT mode, count(*) AS tumors, max(uncertainty) AS most_uncertain
FROM strata(getvariable('cohort'), getvariable('scale'), universe := getvariable('universe'))
WHERE gene = getvariable('gene')
GROUP BY mode
ORDER BY mode;
