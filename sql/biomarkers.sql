-- Both papers side by side.

-- The cohorts that have the data for a kind of design. Any other is never an error.
CREATE MACRO _comi_able(_requests, _kind) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_if_able(a.request_key, _kind), max_depth := 2)
FROM query_table(_requests) AS a;

CREATE MACRO _comi_rows_of_biomarkers(_requests) AS TABLE
WITH _comparisons AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_if_compared(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_compared AS NOT MATERIALIZED (
    FROM _comparisons AS c
    WHERE c.lack IS NULL
),
_followed AS NOT MATERIALIZED (
    FROM _comi_followed(_requests)
),
_screened AS NOT MATERIALIZED (
    FROM _comi_able(_requests, 'bimodality_designs')
),
_fits AS MATERIALIZED (
    FROM _comi_confirmed('_screened')
),
_modes AS (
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
    s.rank AS comi_rank,
    s.comi,
    s.direction,
    s.log2_fc,
    m.scales AS bimodal_on,
    m.bimodality_index,
    m.explained_by,
    m.p_value AS mode_p_value,
    m.q_value AS mode_q_value,
    x.hazard_ratio,
    x.hr_lower,
    x.hr_upper,
    x.p_value AS cox_p_value,
    x.q_value AS cox_q_value,
    nullif(concat_ws('; ',
        CASE
            WHEN o.lack = 'confounded_by_batch' THEN 'the groups cannot be told from the batches'
            WHEN o.lack = 'no_groups' THEN 'no groups to compare'
            WHEN o.lack IS NOT NULL THEN 'no normals to compare with'
            WHEN s.status = 'not_coding' THEN 'not protein-coding, so not ranked by CoMI'
            WHEN s.status = 'not_expressed' THEN 'barely expressed, so not ranked by CoMI'
            WHEN s.n_control < 10 THEN 'CoMI rests on ' || s.n_control || ' normals'
        END,
        CASE
            WHEN x.gene IS NULL THEN 'no survival data'
            WHEN x.status = 'not_expressed'
                THEN 'barely expressed in tumors, so not tested for survival'
            WHEN x.status <> 'ok' THEN 'no hazard ratio: ' || replace(x.status, '_', ' ')
            WHEN x.events < 20 THEN 'the hazard ratio rests on ' || x.events || ' events'
        END,
        CASE WHEN x.n_dropped > x.n / 10
            THEN x.n_dropped || ' patients lack a value or covariate' END,
        CASE WHEN x.p_value < 0.05 AND x.q_value >= 0.05 THEN
            'the Cox p does not survive correction for testing every gene'
        END,
        CASE WHEN b.cohort IS NULL THEN 'too few samples to screen for modes' END,
        'the modes follow ' || m.explained_by,
        CASE WHEN m.p_value < 0.05 AND m.q_value >= 0.05 THEN
            'the modes'' p does not survive correction'
        END,
        CASE WHEN m.p_value < 0.05 AND m.p_all_samples >= 0.05 THEN
            'the modes'' p is lost when no sample is set aside'
        END,
        CASE WHEN m.n_set_aside > m.n / 10 THEN m.n_set_aside || ' samples fit no mode' END
    ), '') AS caveats,
    m.driven_by
FROM _comi_designs(_requests, 'all_samples_design') AS c
JOIN _comi_every_values AS g ON g.file = c.file
JOIN _comparisons AS o ON o.cohort = c.cohort
LEFT JOIN _screened AS b ON b.cohort = c.cohort
LEFT JOIN _comi_rows_of_comi_scores('_compared') AS s ON s.cohort = c.cohort AND s.gene = g.gene
LEFT JOIN _comi_rows_of_cox_scan('_followed') AS x ON x.cohort = c.cohort AND x.gene = g.gene
LEFT JOIN _modes AS m ON m.cohort = c.cohort AND m.gene = g.gene;

CREATE MACRO _comi_rows_of_gene_summary(_requests) AS TABLE
WITH _summaries AS MATERIALIZED (
    SELECT
        a.cohort,
        unnest(_comi_gene_summary(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_poolable AS (
    SELECT
        _comi_pooled_status(list(s.own)) AS status,
        list({'beta': s.effect.beta, 'se': s.effect.se}) AS effects
    FROM _summaries AS s
    WHERE s.model.status = 'ok'
),
_pooled AS (
    SELECT
        p.status,
        unnest([_comi_pool(CASE WHEN p.status = 'ok' THEN p.effects END)], max_depth := 2)
    FROM _poolable AS p
),
_tested AS (
    SELECT
        s.*,
        s.difference.p_value,
        row_number() OVER (ORDER BY s.cohort ASC) AS place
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
    t.p_value AS difference_p_value,
    fdr(list(t.p_value) OVER _all)[t.place] AS difference_q_across_cohorts,
    t.is_bimodal,
    t.bimodal_on,
    t.model.events,
    t.model.hazard_ratio,
    t.model.hr_lower,
    t.model.hr_upper,
    t.model.p_value AS cox_p_value,
    fdr(list(t.model.p_value) OVER _all)[t.place] AS cox_q_across_cohorts,
    coalesce(t.model.status, 'no_survival') AS cox_status,
    t.difference.status AS difference_status,
    t.model.per,
    t.model.endpoint,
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
FROM _tested AS t, _pooled AS p
WINDOW _all AS (ORDER BY t.place ASC ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING)
ORDER BY t.cohort ASC;
