-- The study's data. Each _comi_stored_ view reads one folder of Parquet files.

-- One row per cohort: its unit, sizes and endpoints, CoMI's mean SD, and the highest CoMI that
-- its share of normals allows.
-- Example: FROM cohorts
CREATE VIEW cohorts AS
WITH _shares AS (
    SELECT
        c.*,
        CASE WHEN c.normals > 0 AND c.tumors > 0 THEN c.normals / (c.normals + c.tumors) END AS p
    FROM _comi_stored_cohorts AS c
)
SELECT
    s.* EXCLUDE (p, pseudocount, attributes),
    -6 * (s.p * log2(s.p) + (1 - s.p) * log2(1 - s.p)) AS max_comi
FROM _shares AS s;

-- One row per gene: its name in the study, its id in the file, and its mean value.
-- Example: FROM genes WHERE gene = {gene}
CREATE VIEW genes AS
FROM _comi_stored_genes;

-- One row per sample: its patient, its state, its position in the gene vectors, and every column
-- of the sample table.
-- Example: SELECT cohort, state, count(*) FROM samples GROUP BY ALL ORDER BY ALL
CREATE VIEW samples AS
FROM _comi_wide_samples;

-- One row per patient with a sample: every clinical column.
-- Example: FROM patients WHERE cohort = {cohort} LIMIT 5
CREATE VIEW patients AS
FROM _comi_wide_patients;

-- One row per sample and column of the sample and clinical tables: the value as text and, in a
-- numeric column, as a number.
-- Example: SELECT DISTINCT name FROM attributes WHERE cohort = {cohort} ORDER BY name
CREATE VIEW attributes AS
FROM _comi_stored_attributes;

-- One row per patient with a tumor, and endpoint: months of follow-up, and event as 0 or 1.
-- Example: SELECT cohort, endpoint, count(*), sum(event) FROM survival GROUP BY ALL ORDER BY ALL
CREATE VIEW survival AS
FROM _comi_stored_survival;

-- One row per sample, gene or follow-up that the import left out, with the reason.
-- Example: SELECT cohort, kind, reason, count(*) FROM exclusions GROUP BY ALL ORDER BY ALL
CREATE VIEW exclusions AS
FROM _comi_stored_exclusions;

-- One row per file that a cohort was imported from, with its checksum.
-- Example: FROM sources
CREATE VIEW sources AS
FROM _comi_stored_sources;

-- One row per gene: its values as lists, in the order of samples.position.
-- Example: SELECT gene, list_max(log2_values) FROM gene_vectors WHERE gene = {gene}
CREATE VIEW gene_vectors AS
SELECT
    v.cohort,
    v.gene,
    v."values",
    list_transform(v."values", lambda x: log2(x + c.pseudocount)) AS log2_values
FROM _comi_stored_expression AS v
JOIN _comi_stored_cohorts AS c ON c.cohort = v.cohort;

-- One row, which DuckDB takes for a thousand. It counts an unnested list as one row, so without
-- this it may join a large cohort's samples to its values by holding all the values in memory.
-- Were it taken for more than the genes, they would be held instead.
CREATE VIEW _comi_per_sample AS
FROM range(5000) AS r(_one)
WHERE r._one < 1;

-- One row per gene and sample: the linear value and its log2. Both are NULL where it is missing.
-- Example: FROM expression WHERE cohort = {cohort} AND gene = {gene}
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
    log2(e.value + c.pseudocount) AS log2_value
FROM _cells AS e
JOIN _comi_stored_samples AS s ON s.cohort = e.cohort AND s.position = e.position
JOIN _comi_stored_cohorts AS c ON c.cohort = e.cohort;

-- One row per tumor of the subset that has a value for the gene.
CREATE MACRO _comi_tumor_values(_cohort, _gene, _subset) AS TABLE
WITH _cells AS (
    SELECT
        v.cohort,
        generate_subscripts(v."values", 1) AS position,
        unnest(v."values")::DOUBLE AS value
    FROM _comi_stored_expression AS v
    WHERE _comi_wanted(v.cohort, _cohort) AND v.gene = _gene
)
SELECT
    s.cohort,
    s.position,
    s.patient,
    e.value
FROM _cells AS e
JOIN _comi_samples(_cohort, _subset) AS s ON s.cohort = e.cohort AND s.position = e.position
WHERE s.state = 'tumor' AND e.value IS NOT NULL;

-- One sample of a design, as _comi_design takes it.
CREATE MACRO _comi_member(
    _position, _grp := NULL, _patient := NULL, _months := NULL, _event := NULL
) AS
{'position': _position, 'grp': _grp, 'patient': _patient, 'months': _months, 'event': _event};

-- One row per gene and row of the named table of designs, with that row's columns.
CREATE MACRO _comi_vectors(_cohort, _designs) AS TABLE
SELECT
    v.*,
    d.* EXCLUDE (cohort)
FROM _comi_stored_packed AS v
JOIN query_table(_designs) AS d ON d.cohort = v.cohort
WHERE _comi_wanted(v.cohort, _cohort);
