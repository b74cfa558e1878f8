-- The study's data. Each _comi_stored_ view reads one folder of Parquet files.

-- One row per cohort: its unit, sizes and endpoints, CoMI's mean SD, and the highest CoMI that
-- its share of normals allows.
-- Example: FROM cohorts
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
    s.pseudocount
FROM _shares AS s;

-- One row per cohort and kind of measurement.
-- Example: FROM assays
CREATE VIEW assays AS
SELECT a.cohort, a.assay, a.unit, a.genes, a.samples, a.has_counts
FROM _comi_stored_assays AS a;

-- One row per gene: its name in the study, its other names, its type and its mean value.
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

-- One row per gene, as the UDFs take it. A scan computes the genes of the universe or, _by_name,
-- all that it is given.
CREATE MACRO _comi_packed(_universe, _by_name) AS TABLE
SELECT
    v.cohort,
    v.gene,
    {
        'source': _comi_study() || '/' || v.cohort,
        'packed': v.packed,
        'checksum': v.checksum,
        'reach': v.reach,
        'is_coding': v.is_coding,
        'universe': coalesce(_universe::VARCHAR, 'NULL'),
        'by_name': _by_name
    } AS packed
FROM _comi_stored_values AS v;

CREATE VIEW _comi_stored_expression AS
SELECT
    v.cohort,
    v.gene,
    _comi_unpack(v.packed, true) AS "values"
FROM _comi_packed('all', false) AS v;

-- On the CoMI paper's scale, where the pseudocount is 1.
CREATE MACRO _comi_log2(_value, _pseudocount) AS
log2(CASE WHEN _pseudocount > 0 THEN _value / _pseudocount + 1 ELSE _value END);

-- One row per gene: its values as lists, in the order of samples.position.
-- Example: SELECT gene, list_max(log2_values) FROM gene_vectors WHERE gene = {gene}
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
CREATE MACRO raw_counts(cohort_name, subset := all_patients()) AS TABLE
WITH _counted AS MATERIALIZED (
    SELECT s.cohort, s.position, s.sample, s.patient, s.state, f.scale_factor
    FROM _comi_samples(cohort_name, subset) AS s
    JOIN _comi_stored_scales AS f ON f.cohort = s.cohort AND f.position = s.position
    JOIN _comi_cohorts(cohort_name) AS c ON c.cohort = s.cohort
    WHERE _comi_wanted(f.cohort, cohort_name) AND _comi_usable(cohort_name, CASE
        WHEN c.has_counts THEN NULL
        WHEN c.unit = 'counts' THEN
            'Cohort ' || _comi_quote(c.cohort) || ' was imported by a release that kept no raw '
            || 'counts. Import it again, with --replace.'
        ELSE 'Cohort ' || _comi_quote(c.cohort) || ' holds ' || c.unit || ', not counts.'
    END)
),
_lists AS (
    SELECT v.cohort, v.gene, _comi_unpack(v.packed, false) AS counts
    FROM _comi_packed('all', false) AS v
    WHERE _comi_wanted(v.cohort, cohort_name)
),
_cells AS (
    SELECT
        l.cohort,
        l.gene,
        generate_subscripts(l.counts, 1) AS position,
        unnest(l.counts) AS count
    FROM _lists AS l, _comi_per_sample
)
SELECT e.cohort, e.gene, s.sample, s.patient, s.state, e.count, s.scale_factor
FROM _cells AS e
JOIN _counted AS s ON s.cohort = e.cohort AND s.position = e.position;

-- One row per tumor of the subset that has a value for the gene.
CREATE MACRO _comi_tumor_values(_cohort, _gene, _subset) AS TABLE
WITH _cells AS (
    SELECT
        v.cohort,
        v.gene,
        generate_subscripts(v."values", 1) AS position,
        unnest(v."values")::DOUBLE AS value
    FROM _comi_stored_expression AS v
    WHERE _comi_wanted(v.cohort, _cohort) AND _comi_may_be(v.gene, _cohort, _gene)
)
SELECT
    s.cohort,
    e.gene,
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
CREATE MACRO _comi_vectors(_cohort, _designs, _universe, _by_name := false) AS TABLE
SELECT
    v.*,
    d.* EXCLUDE (cohort)
FROM _comi_packed(_universe, _by_name) AS v
JOIN query_table(_designs) AS d ON d.cohort = v.cohort
WHERE _comi_wanted(v.cohort, _cohort);
