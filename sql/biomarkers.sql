-- The overviews: every gene of a cohort, and one gene in every cohort.

-- One row per cohort that has the data for a kind of design. Any other is left out, with no error.
CREATE MACRO _comi_cohorts_with_data(_requests, _kind) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_if_able(a.request_key, _kind), max_depth := 2)
FROM query_table(_requests) AS a;

CREATE MACRO _comi_rows_of_biomarkers(_requests) AS TABLE
WITH _comparisons AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_comparison_request(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_compared AS NOT MATERIALIZED (
    -- This and the next two are the requests of the cohorts that can answer each question.
    FROM _comparisons AS c
    WHERE c.why_not_compared IS NULL
),
_followed AS NOT MATERIALIZED (
    FROM _comi_followed(_requests)
),
_screened AS NOT MATERIALIZED (
    FROM _comi_cohorts_with_data(_requests, 'bimodality_designs')
),
_fits AS MATERIALIZED (
    FROM _comi_confirmed('_screened')
),
_modes AS (
    -- One row per bimodal gene.
    -- Where both scales confirm a gene, the log scale speaks for it: it sets fewer samples aside.
    SELECT
        b.cohort,
        b.gene,
        b.n,
        b.n_set_aside,
        b.bimodality_index,
        e.explained_by,
        e.driven_by,
        t.p_value,
        t.q_value,
        t.p_all_samples,
        string_agg(b.use_log, ' and ' ORDER BY b.use_log)
            OVER (PARTITION BY b.cohort, b.gene) AS scales
    FROM _fits AS b
    LEFT JOIN _comi_explanations('_fits') AS e
        ON e.cohort = b.cohort AND e.gene = b.gene AND e.use_log = b.use_log
    LEFT JOIN _comi_mode_tests('_fits', '_followed') AS t
        ON t.cohort = b.cohort AND t.gene = b.gene AND t.use_log = b.use_log
    QUALIFY row_number() OVER (PARTITION BY b.cohort, b.gene ORDER BY b.use_log ASC) = 1
)
SELECT
    c.cohort,
    g.gene,
    scores.rank AS comi_rank,
    scores.comi,
    scores.direction,
    scores.log2_fc,
    modes.scales AS bimodal_on,
    modes.bimodality_index,
    modes.explained_by,
    modes.p_value AS mode_p_value,
    modes.q_value AS mode_q_value,
    cox.hazard_ratio,
    cox.hr_lower,
    cox.hr_upper,
    cox.p_value AS cox_p_value,
    cox.q_value AS cox_q_value,
    nullif(concat_ws('; ',
        CASE
            WHEN comparison.why_not_compared = 'confounded_by_batch'
                THEN 'the groups cannot be told from the batches'
            WHEN comparison.why_not_compared = 'no_groups' THEN 'no groups to compare'
            WHEN comparison.why_not_compared IS NOT NULL THEN 'no normals to compare with'
            WHEN scores.status = 'not_coding' THEN 'not protein-coding, so not ranked by CoMI'
            WHEN scores.status = 'not_expressed' THEN 'barely expressed, so not ranked by CoMI'
            WHEN scores.n_control < 10 THEN 'CoMI rests on ' || scores.n_control || ' normals'
        END,
        CASE
            WHEN cox.gene IS NULL THEN 'no survival data'
            WHEN cox.status = 'not_expressed'
                THEN 'barely expressed in tumors, so not tested for survival'
            WHEN cox.status <> 'ok' THEN 'no hazard ratio: ' || replace(cox.status, '_', ' ')
            WHEN cox.events < 20 THEN 'the hazard ratio rests on ' || cox.events || ' events'
        END,
        CASE WHEN cox.n_dropped > cox.n / 10
            THEN cox.n_dropped || ' patients lack a value or covariate' END,
        CASE WHEN cox.p_value < 0.05 AND cox.q_value >= 0.05 THEN
            'the Cox p does not survive correction for testing every gene'
        END,
        CASE WHEN screened.cohort IS NULL THEN 'too few samples to screen for modes' END,
        'the modes follow ' || modes.explained_by,
        CASE WHEN modes.p_value < 0.05 AND modes.q_value >= 0.05 THEN
            'the modes'' p does not survive correction'
        END,
        CASE WHEN modes.p_value < 0.05 AND modes.p_all_samples >= 0.05 THEN
            'the modes'' p is lost when no sample is set aside'
        END,
        CASE WHEN modes.n_set_aside > modes.n / 10
            THEN modes.n_set_aside || ' samples fit no mode' END
    ), '') AS caveats,
    modes.driven_by
FROM _comi_designs(_requests, 'all_samples_design') AS c
JOIN _comi_every_values AS g ON g.file = c.file
JOIN _comparisons AS comparison ON comparison.cohort = c.cohort
LEFT JOIN _screened AS screened ON screened.cohort = c.cohort
LEFT JOIN _comi_rows_of_comi_scores('_compared') AS scores
    ON scores.cohort = c.cohort AND scores.gene = g.gene
LEFT JOIN _comi_rows_of_cox_scan('_followed') AS cox
    ON cox.cohort = c.cohort AND cox.gene = g.gene
LEFT JOIN _modes AS modes
    ON modes.cohort = c.cohort AND modes.gene = g.gene;

CREATE MACRO _comi_rows_of_gene_summary(_requests) AS TABLE
WITH _summaries AS MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_gene_summary(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_poolable AS (
    -- One row, with the effects of all cohorts that have one.
    SELECT
        _comi_pooled_status(list(s.request_key)) AS status,
        list({'beta': s.effect.beta, 'se': s.effect.se}) AS effects
    FROM _summaries AS s
    WHERE s.cox.status = 'ok'
),
_pooled AS (
    SELECT
        p.status,
        unnest([_comi_pool(CASE WHEN p.status = 'ok' THEN p.effects END)], max_depth := 2)
    FROM _poolable AS p
),
_numbered AS (
    -- A cohort's position finds its q in the list that fdr gives.
    SELECT
        s.*,
        row_number() OVER (ORDER BY s.cohort ASC) AS position
    FROM _summaries AS s
)
SELECT
    t.cohort,
    t.gene,
    t.tumors::BIGINT AS tumors,
    t.median,
    t.difference.n_control AS normals,
    t.difference.log2_fc,
    t.comi,
    t.difference.p_value AS difference_p_value,
    fdr(list(t.difference.p_value) OVER _all)[t.position] AS difference_q_across_cohorts,
    t.is_bimodal,
    t.bimodal_on,
    t.cox.events,
    t.cox.hazard_ratio,
    t.cox.hr_lower,
    t.cox.hr_upper,
    t.cox.p_value AS cox_p_value,
    fdr(list(t.cox.p_value) OVER _all)[t.position] AS cox_q_across_cohorts,
    coalesce(t.cox.status, 'no_survival') AS cox_status,
    t.difference.status AS difference_status,
    t.cox.per,
    t.cox.endpoint,
    t.effect.hazard_ratio AS sd_hazard_ratio,
    t.effect.hr_lower AS sd_hr_lower,
    t.effect.hr_upper AS sd_hr_upper,
    p.hazard_ratio AS pooled_hazard_ratio,
    p.hr_lower AS pooled_hr_lower,
    p.hr_upper AS pooled_hr_upper,
    p.p_value AS pooled_p_value,
    p.i2,
    p.heterogeneity_p_value,
    p.status AS pooled_status
FROM _numbered AS t, _pooled AS p
WINDOW _all AS (ORDER BY t.position ASC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
ORDER BY t.cohort ASC;
