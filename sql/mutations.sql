-- The stored mutation calls, and each gene's count of mutant tumors.

CREATE VIEW mutations AS
SELECT m.* EXCLUDE (reason)
FROM _comi_stored_mutations AS m
WHERE m.reason IS NULL;

CREATE VIEW rejected_mutations AS
FROM _comi_stored_mutations AS m
WHERE m.reason IS NOT NULL;

CREATE MACRO _comi_rows_of_mutation_counts(_requests) AS TABLE
WITH _counts AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_mutation_counts(g.stored)], max_depth := 2)
    FROM _comi_genes(_requests, 'sequenced_design') AS g
)
SELECT
    c.*,
    c.mutated / nullif(c.sequenced, 0) AS share
FROM _counts AS c;
