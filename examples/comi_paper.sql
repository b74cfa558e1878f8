-- Huang et al., "CoMI: consensus mutual information for tissue-specific gene signatures",
-- BMC Bioinformatics 2022, doi:10.1186/s12859-022-04682-2, figure by figure.
--
-- On the simulated demo:
--   comi-sql demo
--   comi-sql shell demo-study -f examples/comi_paper.sql
--
-- On the paper's cohorts, with the Protein Atlas's and Reactome's downloads:
--   comi-sql fetch tcga --source legacy TCGA-LIHC TCGA-GBM TCGA-BLCA TCGA-BRCA TCGA-COAD
--   comi-sql annotate tcga --gene-sets proteinatlas.tsv.zip
--   comi-sql annotate tcga --gene-sets ReactomePathways.gmt.zip \
--       --hierarchy ReactomePathways.txt --hierarchy ReactomePathwaysRelation.txt
-- and then set these to 'TCGA-LIHC' and 'liver', or to 'TCGA-GBM' and the Atlas's name for the brain.
SET VARIABLE cohort = 'DEMO_A';
SET VARIABLE tissue = 'tissue-specific';

-- The paper ranks every row of its 20,531 genes, which are mostly coding. The default, 'coding', is
-- the nearest to that in any matrix; 'all' is the paper's literal rule.
SET VARIABLE universe = 'coding';

-- The scores. The paper calls a gene significant above 0.6.
SELECT rank, gene, comi, s_mi, s_dist, direction
FROM comi_scores(getvariable('cohort'), universe := getvariable('universe'))
WHERE rank <= 10
ORDER BY rank;

-- Figure 1: the share of cancer-related genes among each method's top genes, averaged over cohorts.
SELECT k, method, avg(precision) AS precision, avg(background) AS by_chance
FROM ranking_precision(all_cohorts(), 'cancer-related', methods := ['comi', 'fold_change', 't_test', 'sam'],
    universe := getvariable('universe'))
GROUP BY k, method
ORDER BY k, method;

-- Figure S1: how far the other methods' rankings agree with CoMI's.
SELECT rival, avg(spearman) AS spearman
FROM ranking_agreement(all_cohorts(), universe := getvariable('universe'))
WHERE method = 'comi' AND k = 200
GROUP BY rival
ORDER BY spearman DESC;

-- Figure 2: the odds of a tissue-specific gene among CoMI's top genes, over a rival's odds.
SELECT rival, k, hits, rival_hits, odds_ratio, mean_rank, rival_mean_rank
FROM specificity_odds(getvariable('cohort'), getvariable('tissue'), universe := getvariable('universe'))
WHERE method = 'comi' AND rival IN ('t_test', 'fold_change', 'copa')
ORDER BY rival, k;

-- Figure S8: the same for CoMI's two factors alone.
SELECT method, hits, mean_rank
FROM ranking_precision(getvariable('cohort'), getvariable('tissue'), [200], methods := ['comi', 's_mi', 's_dist'],
    universe := getvariable('universe'))
ORDER BY method;

-- Figure 3: the subsystems that the top 200 genes fall in. The paper marks a meta-z above 2, and
-- counts every top gene, whether or not it differs: max_q := 1.
SELECT method, name, meta_z, q_value
FROM subsystem_scores(getvariable('cohort'), methods := ['comi', 't_test'], max_q := 1,
    universe := getvariable('universe'))
WHERE level = 'subsystem' AND meta_z > 2
ORDER BY method, meta_z DESC;

-- Table 1: the 50-gene signature.
FROM signature(getvariable('cohort'), universe := getvariable('universe'))
ORDER BY rank;

-- Figure 4: four clusters of tumors by that signature, and their survival over 12 months. The paper
-- reports its best pair; its p is p_chi2. Read the row 'all' first, and a pair's p_adjusted.
SELECT cluster, count(*) AS tumors
FROM signature_clusters(getvariable('cohort'), universe := getvariable('universe'))
GROUP BY cluster
ORDER BY cluster;

FROM cluster_survival(getvariable('cohort'), horizon := 12, universe := getvariable('universe'));

SELECT cluster, arg_max(survival, months) AS survival_at_12_months
FROM cluster_curves(getvariable('cohort'), horizon := 12, universe := getvariable('universe'))
GROUP BY cluster
ORDER BY cluster;

-- Figure S6: how many of each method's top 10 genes split survival at p < 0.01.
SELECT method, prognostic, tested, background
FROM ranking_prognosis(getvariable('cohort'), universe := getvariable('universe'))
ORDER BY method;

-- Figure 5: the symbols of the top gene, in normals and in tumors.
SET VARIABLE gene = (SELECT gene FROM comi_scores(getvariable('cohort'), universe := getvariable('universe')) WHERE rank = 1);

SELECT state, symbol, count(*) AS samples
FROM comi_symbols(getvariable('cohort'), universe := getvariable('universe'))
WHERE gene = getvariable('gene')
GROUP BY state, symbol
ORDER BY state, symbol;
