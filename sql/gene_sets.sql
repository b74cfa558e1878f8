-- Gene sets: their genes in a cohort, their enrichment, and each sample's scores.

CREATE VIEW gene_sets AS
SELECT * EXCLUDE (symbol_key, id_key)
FROM _comi_stored_gene_sets;

CREATE VIEW pathway_hierarchy AS
FROM _comi_stored_hierarchy;

CREATE VIEW gene_set_members AS
SELECT
    a.cohort,
    unnest(_comi_set_members(a.request_key), max_depth := 2)
FROM (SELECT unnest(_comi_ask(_comi_study(), '{}'), max_depth := 2)) AS a;

-- One row per cohort, with the list of the genes of its universe.
CREATE MACRO _comi_universe(_requests) AS TABLE
SELECT
    g.cohort,
    g.request_key,
    list(g.gene) AS genes
FROM _comi_genes(_requests, 'score_design') AS g
WHERE _comi_scan_is_in_universe(g.stored)
GROUP BY g.cohort, g.request_key;

-- One row per cohort, with the list of the genes as its groups or its variable rank them. That is
-- NULL beside a bare ranking or list of the user's.
CREATE MACRO _comi_scanned_rankings(_requests) AS TABLE
WITH _sources AS MATERIALIZED (
    SELECT
        a.cohort,
        a.request_key,
        unnest(_comi_ranking_source(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_compared AS NOT MATERIALIZED (
    SELECT s.cohort, s.scan_request_key AS request_key
    FROM _sources AS s
    WHERE s.source = 'groups'
),
_correlated AS NOT MATERIALIZED (
    SELECT s.cohort, s.scan_request_key AS request_key
    FROM _sources AS s
    WHERE s.source = 'variable'
),
_scores AS (
    SELECT d.cohort, d.gene, d.moderated_t AS score, d.q_value
    FROM _comi_rows_of_differential_expression('_compared') AS d
    UNION ALL
    SELECT c.cohort, c.gene, c.r, c.q_value
    FROM _comi_rows_of_correlation_scan('_correlated') AS c
)
SELECT
    s.cohort,
    s.request_key,
    s.source,
    list({'gene': g.gene, 'score': g.score, 'q_value': g.q_value}) FILTER (g.q_value IS NOT NULL)
        AS scanned
FROM _sources AS s
LEFT JOIN _scores AS g ON g.cohort = s.cohort
GROUP BY s.cohort, s.request_key, s.source;

CREATE MACRO _comi_rows_of_gsea(_requests) AS TABLE
WITH _scored AS (
    SELECT
        r.cohort,
        unnest(_comi_gsea(r.request_key, r.scanned), max_depth := 2)
    FROM _comi_scanned_rankings(_requests) AS r
),
_tested AS (
    SELECT
        s.*,
        s.collection AS family
    FROM _scored AS s
)
SELECT
    t.* EXCLUDE (leading_edge, p_model, tested_against),
    t.leading_edge,
    t.p_model,
    t.tested_against
FROM _comi_with_q('_tested') AS t;

CREATE MACRO _comi_rows_of_gsea_curve(_requests) AS TABLE
SELECT
    r.cohort,
    unnest(_comi_gsea_curve(r.request_key, r.scanned), max_depth := 2)
FROM _comi_scanned_rankings(_requests) AS r;

CREATE MACRO _comi_rows_of_enrichment(_requests) AS TABLE
WITH _rankings AS MATERIALIZED (
    FROM _comi_scanned_rankings(_requests)
),
_unscanned AS NOT MATERIALIZED (
    SELECT r.cohort, r.request_key
    FROM _rankings AS r
    WHERE r.source IS NULL
),
_counted AS (
    SELECT
        r.cohort,
        unnest(_comi_enrichment(r.request_key, u.genes, r.scanned), max_depth := 2)
    FROM _rankings AS r
    LEFT JOIN _comi_universe('_unscanned') AS u ON u.cohort = r.cohort
),
_tested AS (
    SELECT
        c.*,
        c.collection AS family
    FROM _counted AS c
)
SELECT
    t.cohort,
    t.collection,
    t.name AS gene_set,
    t.size,
    t.drawn AS listed,
    len(t.genes) AS overlap,
    t.drawn::BIGINT * t.size / t.universe AS expected,
    t.p_value,
    t.q_value,
    t.genes,
    t.direction,
    t.p_model,
    t.tested_against
FROM _comi_with_q('_tested') AS t;

-- One row per cohort, with the request by which all its samples are scored.
CREATE MACRO _comi_scoring_requests(_requests) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_scoring_request(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

-- One row per cohort and gene set, with the list of the scores of all the cohort's samples.
CREATE MACRO _comi_score_lists(_requests) AS TABLE
WITH _scoring AS NOT MATERIALIZED (
    FROM _comi_scoring_requests(_requests)
)
SELECT
    u.cohort,
    unnest(_comi_set_scores(u.request_key, u.genes), max_depth := 2)
FROM _comi_universe('_scoring') AS u;

CREATE MACRO _comi_rows_of_gene_set_scores(_requests) AS TABLE
WITH _cells AS (
    SELECT
        l.cohort,
        l.collection,
        l.gene_set,
        unnest(l.scores) AS score,
        generate_subscripts(l.scores, 1) AS position
    FROM _comi_score_lists(_requests) AS l, _comi_per_sample
),
_scoring AS NOT MATERIALIZED (
    FROM _comi_scoring_requests(_requests)
),
_chosen AS (
    SELECT
        s.cohort,
        unnest(_comi_field(s.samples, 'sample')) AS sample
    FROM _comi_samples(_requests, 'score_design') AS s
),
_samples AS (
    SELECT
        s.cohort,
        unnest(s.samples, max_depth := 2),
        generate_subscripts(s.samples, 1) AS position
    FROM _comi_samples('_scoring', 'score_design') AS s
)
SELECT c.cohort, c.collection, c.gene_set, s.sample, s.patient, s.state, c.score
FROM _cells AS c
JOIN _samples AS s ON s.cohort = c.cohort AND s.position = c.position
JOIN _chosen AS o ON o.cohort = s.cohort AND o.sample = s.sample;
