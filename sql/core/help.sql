-- The catalogue, from the declarations in udfs/.

CREATE MACRO _comi_literal(_text) AS '''' || replace(_text, '''', '''''') || '''';

CREATE VIEW comi_help AS
WITH _cohort AS (
    SELECT arg_max(c.cohort, (c.normals > 0, len(c.endpoints) > 0, c.tumors, c.cohort)) AS name
    FROM _comi_stored_assays AS c
),
_gene AS (
    SELECT arg_max(g.gene, (g.mean, g.gene)) FILTER (g.mean IS NOT NULL) AS name
    FROM _comi_stored_genes AS g
    JOIN _cohort AS c ON c.name = g.cohort
)
SELECT
    h.name,
    h.kind,
    h.parameters,
    h.description,
    replace(
        replace(
            replace(h.example, '{gene}', _comi_literal(coalesce(g.name, 'TP53'))),
            '{gene_set}',
            _comi_literal(coalesce((SELECT min(s.gene_set) FROM _comi_stored_gene_sets AS s),
                'my_set'))
        ),
        '{cohort}',
        _comi_literal(coalesce(c.name, 'GBM'))
    ) AS example,
    h.topic,
    h.question
FROM _comi_catalog AS h, _cohort AS c, _gene AS g
ORDER BY h.place;
