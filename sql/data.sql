-- The study's data. Each _comi_stored_ view reads one folder of Parquet files.

CREATE VIEW cohorts AS
WITH _shares AS (
    SELECT
        c.*,
        CASE WHEN c.normals > 0 AND c.tumors > 0 THEN c.normals / (c.normals + c.tumors) END
            AS normal_share
    FROM _comi_stored_assays AS c
)
SELECT
    s.* EXCLUDE (normal_share, assay, attributes, has_counts, pseudocount, floor, prior),
    -- The entropy of the two groups, times the greatest distance between symbols.
    -6 * (s.normal_share * log2(s.normal_share) + (1 - s.normal_share) * log2(1 - s.normal_share))
        AS max_comi,
    s.pseudocount,
    _comi_disease(s.cohort) AS disease
FROM _shares AS s;

CREATE VIEW assays AS
SELECT
    a.cohort,
    a.assay,
    a.unit,
    a.genes,
    a.samples,
    a.has_counts,
    nullif(a.pseudocount, 'nan') AS pseudocount
FROM _comi_every_assays AS a;

CREATE VIEW features AS
SELECT g.cohort, g.assay, g.gene, g.gene_id, g.symbol, g.chromosome, g.mean
FROM _comi_every_genes AS g;

CREATE VIEW genes AS
FROM _comi_stored_genes;

CREATE VIEW samples AS
FROM _comi_wide_samples;

CREATE VIEW patients AS
FROM _comi_wide_patients;

CREATE VIEW attributes AS
FROM _comi_stored_attributes;

CREATE VIEW survival AS
FROM _comi_stored_survival;

CREATE VIEW exclusions AS
FROM _comi_stored_exclusions;

CREATE VIEW sources AS
FROM _comi_stored_sources;

-- One row per cohort and gene, with the list of its scaled values.
CREATE VIEW _comi_stored_expression AS
SELECT
    v.cohort,
    v.gene,
    _comi_unpack(_comi_study() || '/' || v.cohort, v.packed, v.checksum) AS "values"
FROM _comi_stored_values AS v;

-- A value's log2_value: log2(value / pseudocount + 1), which is the CoMI paper's scale.
CREATE MACRO _comi_log2(_value, _pseudocount) AS
log2(CASE WHEN _pseudocount > 0 THEN _value / _pseudocount + 1 ELSE _value END);

CREATE VIEW gene_vectors AS
SELECT
    v.cohort,
    v.gene,
    v."values",
    list_transform(v."values", lambda x: _comi_log2(x, c.pseudocount)) AS log2_values
FROM _comi_stored_expression AS v
JOIN _comi_stored_assays AS c ON c.cohort = v.cohort;

-- One row, which DuckDB takes for a thousand. It counts an unnested list as one row, so without
-- this it may join a large cohort's samples to its values by holding all the values in memory.
-- Were it taken for more than the genes, they would be held instead.
CREATE VIEW _comi_per_sample AS
FROM range(5000) AS r(_one)
WHERE r._one < 1;

CREATE VIEW expression AS
WITH _cells AS (
    SELECT
        v.cohort,
        v.gene,
        generate_subscripts(v."values", 1) AS position,
        unnest(v."values") AS value
    FROM _comi_stored_expression AS v, _comi_per_sample
)
SELECT
    e.cohort,
    e.gene,
    s.sample,
    s.patient,
    s.state,
    e.value,
    _comi_log2(e.value, c.pseudocount) AS log2_value
FROM _cells AS e
JOIN _comi_stored_samples AS s ON s.cohort = e.cohort AND s.position = e.position
JOIN _comi_stored_assays AS c ON c.cohort = e.cohort;

CREATE MACRO _comi_rows_of_raw_counts(_requests) AS TABLE
WITH _cells AS (
    SELECT
        g.cohort,
        g.gene,
        unnest(_comi_scan_counts(g.stored)) AS count,
        unnest(s.samples, max_depth := 2)
    FROM _comi_genes(_requests, 'raw_count_design') AS g
    JOIN _comi_samples(_requests, 'raw_count_design') AS s ON s.cohort = g.cohort
)
SELECT c.cohort, c.gene, c.sample, c.patient, c.state, c.count, c.scale_factor
FROM _cells AS c;

CREATE MACRO _comi_rows_of_assay_values(_requests) AS TABLE
WITH _cells AS (
    SELECT
        g.cohort,
        g.gene,
        unnest(_comi_scan_values(g.stored)) AS value,
        unnest(s.samples, max_depth := 2)
    FROM _comi_genes(_requests, 'all_samples_design') AS g
    JOIN _comi_samples(_requests, 'all_samples_design') AS s ON s.cohort = g.cohort
)
SELECT c.cohort, c.gene, c.sample, c.patient, c.state, c.value
FROM _cells AS c;
