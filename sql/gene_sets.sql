-- Gene sets, and matching them to a cohort's genes.

-- One row per gene set and gene, as its file named it.
-- Example: SELECT collection, gene_set, count(*) FROM gene_sets GROUP BY ALL ORDER BY ALL
-- Column collection: The collection of gene sets.
-- Column gene_set: The gene set's name.
-- Column set_id: The set's id, where its file has one.
CREATE VIEW gene_sets AS
SELECT * EXCLUDE (symbol_key, id_key)
FROM _comi_stored_gene_sets;

-- One row per leaf pathway and subsystem or system above it.
-- Example: SELECT level, name, count(*) FROM pathway_hierarchy GROUP BY ALL ORDER BY ALL
-- Column level: 'subsystem' or 'system'.
CREATE VIEW pathway_hierarchy AS
FROM _comi_stored_hierarchy;

-- One row per cohort, gene set and listed gene: the cohort's name for it, or NULL if it lacks it.
-- Example: SELECT gene_set, count(*), count(gene) FROM gene_set_members WHERE cohort = {cohort}
--     GROUP BY ALL ORDER BY ALL
CREATE VIEW gene_set_members AS
SELECT
    a.cohort,
    unnest(_comi_set_members(a.asked), max_depth := 2)
FROM (SELECT unnest(_comi_ask(_comi_study(), '{}'), max_depth := 2)) AS a;
