-- What, other than the cancer, may explain a gene's modes.

-- One row per usable column and row of the named table of confirmed genes, with their test.
CREATE MACRO _comi_associations(_confirmed) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_associate(b.request_key, b.modes), max_depth := 2)
FROM query_table(_confirmed) AS b;

-- Whether a variable goes so closely with a gene's modes that it explains them.
CREATE MACRO _comi_explains(_cramers_v, _p_value) AS _cramers_v >= 0.5 AND _p_value < 1e-4;

-- One row per confirmed gene and scale: the strongest variable that explains its modes, and the
-- assays that drive them. A gene's own mutation or copy number is a mechanism, and no confounder.
CREATE MACRO _comi_explanations(_confirmed) AS TABLE
WITH _genes AS (
    SELECT
        b.cohort,
        b.gene,
        b.use_log,
        unnest([_comi_driven_by(b.request_key, b.gene, b.modes)]) AS driven_by,
        unnest([_comi_associate(b.request_key, b.modes)]) AS associations
    FROM query_table(_confirmed) AS b
)
SELECT
    g.cohort,
    g.gene,
    g.use_log,
    -- Of equally strong variables, sex is named first, and then the one with the shortest name.
    list_min([
        (-round(_a.cramers_v, 12), length(_a.name) * (_a.name <> 'sex')::INTEGER, _a.name)
        FOR _a IN g.associations
        IF _comi_explains(_a.cramers_v, _a.p_value)
            AND _a.name <> 'mutation:' || g.gene
            AND NOT (_a.name ^@ 'copy_number:' AND contains(coalesce(g.driven_by, ''), 'copy_number'))
    ])[3] AS explained_by,
    g.driven_by
FROM _genes AS g;

CREATE MACRO _comi_rows_of_bimodal_confounders(_requests) AS TABLE
WITH _bimodal AS (
    FROM _comi_confirmed(_requests)
),
_tested AS (
    SELECT
        a.*,
        0 AS family
    FROM _comi_associations('_bimodal') AS a
)
SELECT
    t.*,
    coalesce(_comi_explains(t.cramers_v, t.p_value), false) AS explains
FROM _comi_with_q('_tested') AS t;

CREATE MACRO _comi_rows_of_bimodal_genes(_requests) AS TABLE
WITH _bimodal AS MATERIALIZED (
    FROM _comi_confirmed(_requests)
)
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_mode_columns(b)),
    e.explained_by,
    e.driven_by
FROM _bimodal AS b
JOIN _comi_explanations('_bimodal') AS e
    ON e.cohort = b.cohort AND e.gene = b.gene AND e.use_log = b.use_log;
