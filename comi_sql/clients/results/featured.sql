-- One row per gene that a dashboard can draw, and reason: the top genes of each main analysis.
WITH _ranked AS (
    SELECT cohort, gene, 'comi' AS reason, rank
    FROM {comi_scores}
    UNION ALL
    SELECT cohort, gene, 'cox', row_number() OVER (PARTITION BY cohort ORDER BY p_value, gene)
    FROM {cox_scan}
    WHERE p_value IS NOT NULL
    UNION ALL
    SELECT g.cohort, g.gene, 'bimodal', row_number() OVER (
        PARTITION BY g.cohort
        ORDER BY min(s.p_value) ASC NULLS LAST, max(g.bimodality_index) DESC, g.gene
    )
    FROM {bimodal_genes} AS g
    LEFT JOIN {bimodal_survival} AS s USING (cohort, gene, use_log)
    GROUP BY g.cohort, g.gene
)
FROM _ranked
WHERE rank <= {top}
ORDER BY cohort, reason, rank
