-- The study's data. Each _comi_stored_ view reads one folder of Parquet files.

-- One row per cohort: its unit, sizes, endpoints and disease, CoMI's mean SD, and the highest CoMI
-- that its share of normals allows.
-- Example: FROM cohorts
-- Column cohort: The cohort's name.
-- Column unit: The unit that the values were imported in.
-- Column genes: The number of genes.
-- Column samples: The number of samples.
-- Column tumors: The number of tumors.
-- Column normals: The number of normal samples.
-- Column patients: The number of patients.
-- Column patients_with_survival: Patients with a tumor and follow-up.
-- Column endpoints: The cohort's survival endpoints.
-- Column expressed_level: The value from which a gene counts as expressed.
-- Column mean_sd here: CoMI's sigma for tumors against normals: the mean SD of the expressed coding
--   genes.
-- Column max_comi: The highest CoMI that the cohort's share of normals allows.
-- Column pseudocount: What log2_value adds to a value: a thousandth of the upper quartile, in a
--   scaled cohort.
-- Column disease: The cohort's disease, in one spelling for the whole study. NULL if it is unknown.
CREATE VIEW cohorts AS
WITH _shares AS (
    SELECT
        c.*,
        CASE WHEN c.normals > 0 AND c.tumors > 0 THEN c.normals / (c.normals + c.tumors) END AS p
    FROM _comi_stored_assays AS c
)
SELECT
    s.* EXCLUDE (p, assay, attributes, has_counts, pseudocount, floor, prior),
    -6 * (s.p * log2(s.p) + (1 - s.p) * log2(1 - s.p)) AS max_comi,
    s.pseudocount,
    _comi_disease(s.cohort) AS disease
FROM _shares AS s;

-- One row per cohort and kind of measurement.
-- Example: FROM assays
-- Column assay: The kind of measurement, such as expression.
-- Column genes here: The number of its features.
-- Column samples here: The cohort's samples that have it.
-- Column has_counts: Whether raw_counts has the cohort's counts.
CREATE VIEW assays AS
SELECT
    a.cohort, a.assay, a.unit, a.genes, a.samples, a.has_counts,
    nullif(a.pseudocount, 'nan') AS pseudocount
FROM _comi_every_assays AS a;

-- One row per assay and gene, antibody, gene set or whatever else it measures.
-- Example: SELECT cohort, assay, count(*) FROM features GROUP BY ALL ORDER BY ALL
CREATE VIEW features AS
SELECT g.cohort, g.assay, g.gene, g.gene_id, g.symbol, g.chromosome, g.mean
FROM _comi_every_genes AS g;

-- One row per gene: its name in the study, its other names, its type and its mean value.
-- Example: FROM genes WHERE gene = {gene}
-- Column gene: The gene's name in the cohort: the file's symbol, else the symbol of its id, else
--   its id.
-- Column gene_id: The gene's id as the file gave it.
-- Column symbol here: The gene's present symbol, where one is known.
-- Column ensembl_id: The Ensembl gene id, without its version.
-- Column entrez_id: The NCBI gene id.
-- Column chromosome: The gene's chromosome, where it is known.
-- Column gene_type: Such as protein_coding, where it is known.
-- Column other_symbols: Earlier symbols of the gene.
-- Column mean: The gene's mean value over all samples.
-- Column aliases: Other names that lead to this gene alone, such as HER2.
-- Column is_expressed: Whether the gene is expressed in a tenth of the tumors and normals, or in
--   half of either.
CREATE VIEW genes AS
FROM _comi_stored_genes;

-- One row per sample: its patient, its state, its position in the gene vectors, and every column
-- of the sample table.
-- Example: SELECT cohort, state, count(*) FROM samples GROUP BY ALL ORDER BY ALL
-- Column sample: The sample's id.
-- Column patient: The patient's id.
-- Column state: tumor, normal, recurrent, metastatic, other_normal or repeat; or sample, in an
--   experiment.
-- Column original_state: The state before the sample became a repeat, or a tumor by --tumor-states.
-- Column position: The sample's place in the gene vectors, from 1.
CREATE VIEW samples AS
FROM _comi_wide_samples;

-- One row per patient with a sample: every clinical column.
-- Example: FROM patients WHERE cohort = {cohort} LIMIT 5
CREATE VIEW patients AS
FROM _comi_wide_patients;

-- One row per sample and column of the sample and clinical tables: the value as text and, in a
-- numeric column, as a number.
-- Example: SELECT DISTINCT name FROM attributes WHERE cohort = {cohort} ORDER BY name
-- Column text: The value as text.
-- Column number: The value as a number, in a numeric column.
CREATE VIEW attributes AS
FROM _comi_stored_attributes;

-- One row per patient with a tumor, and endpoint: months of follow-up, and event as 0 or 1.
-- Example: SELECT cohort, endpoint, count(*), sum(event) FROM survival GROUP BY ALL ORDER BY ALL
-- Column endpoint: The survival endpoint, such as OS or PFS.
-- Column months: Months of follow-up.
-- Column event: 1 if the event happened, 0 if follow-up was censored.
CREATE VIEW survival AS
FROM _comi_stored_survival;

-- One row per sample, gene or follow-up that the import left out, with the reason.
-- Example: SELECT cohort, kind, reason, count(*) FROM exclusions GROUP BY ALL ORDER BY ALL
-- Column id: The sample, gene or patient that was left out.
-- Column reason: Why the row is here.
CREATE VIEW exclusions AS
FROM _comi_stored_exclusions;

-- One row per file that a cohort was imported from, with its checksum.
-- Example: FROM sources
-- Column role: What the file gave, such as expression or clinical data.
-- Column file: The file's name.
-- Column sha256: The file's SHA-256 checksum. NULL for a data frame.
CREATE VIEW sources AS
FROM _comi_stored_sources;

CREATE VIEW _comi_stored_expression AS
SELECT
    v.cohort,
    v.gene,
    _comi_unpack(_comi_study() || '/' || v.cohort, v.packed, v.checksum) AS "values"
FROM _comi_stored_values AS v;

-- On the CoMI paper's scale, where the pseudocount is 1.
CREATE MACRO _comi_log2(_value, _pseudocount) AS
log2(CASE WHEN _pseudocount > 0 THEN _value / _pseudocount + 1 ELSE _value END);

-- One row per gene: its values as lists, in the order of samples.position.
-- Example: SELECT gene, list_max(log2_values) FROM gene_vectors WHERE gene = {gene}
-- Column values: The linear values, in the order of samples.position.
-- Column log2_values: The log2 values, in the order of samples.position.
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

-- One row per gene and sample: the linear value and its log2. Both are NULL where it is missing.
-- Example: FROM expression WHERE cohort = {cohort} AND gene = {gene}
-- Column value: The expression in the cohort's unit, on the linear scale, comparable across
--   samples.
-- Column log2_value: log2(value / pseudocount + 1), or the value as given where the unit is log2.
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

-- One row per gene and sample of a cohort that was imported as counts: the count as the file had
-- it, and the factor that makes it the value.
-- Example: FROM raw_counts({cohort}) WHERE gene = {gene}
-- Column count: The count as the file had it.
-- Column scale_factor: What the sample's counts are multiplied by to give value.
CREATE MACRO raw_counts(cohort_name, $choice) AS TABLE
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

-- One row per feature of an assay and sample that has the assay.
-- Example: FROM assay_values({cohort}, assay := 'expression') WHERE gene = {gene}
-- Column value here: The value, scaled if its unit is. For a mutation, 1 is mutant and 0 wild type.
CREATE MACRO assay_values(cohort_name, $choice) AS TABLE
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

-- One row per cohort: whether the import equalised its samples' depths.
CREATE MACRO _depth_scaling(cohort_name, assay) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_depth_scaling(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
