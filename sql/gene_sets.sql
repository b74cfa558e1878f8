-- Gene sets: their genes in a cohort, their enrichment, and each sample's scores.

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

-- The default of ranking: the groups or the variable rank the genes.
-- Example: FROM gsea({cohort}, no_ranking()) ORDER BY p_value LIMIT 3
CREATE MACRO no_ranking() AS _comi_default_ranking();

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
    SELECT s.cohort, s.scanning AS request_key
    FROM _sources AS s
    WHERE s.source = 'groups'
),
_correlated AS NOT MATERIALIZED (
    SELECT s.cohort, s.scanning AS request_key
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

-- One row per gene set: whether its genes gather at the top or the bottom of a ranking, by GSEA. The
-- ranking is the moderated t of two groups (tumors and normals by default), the correlation with a
-- variable, or your own. The set's scores must also differ among the patients, which a ranking from
-- elsewhere cannot show. p is never under 1e-30, and q_value is within the collection.
-- Example: FROM gsea({cohort}) ORDER BY p_value, abs(nes) DESC LIMIT 10
-- Column size here: Its genes that are in the ranking.
-- Column es: The enrichment score: above 0 at the top of the ranking, and under 0 at the bottom.
-- Column nes: es over the mean of those of random sets of its size and sign.
-- Column leading_edge: The set's genes that make its score, the most extreme first.
-- Column p_model here: GSEA's own p, against random sets of genes alone.
-- Column tested_against: 'patients' if p_value also allows for the variation among the patients, and
--   'genes' if it is only against random genes, which finds sets in any two groups.
CREATE MACRO gsea(
    cohort_name, ranking, collection, min_size, max_size, seed, assay, $groups, variable := NULL,
    paired, adjust_for, test, $choice, universe, group_by := NULL
) AS TABLE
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

-- One row per gene of gsea's ranking: the running score for one set, which must be named.
-- Example: FROM gsea_curve({cohort}, gene_set_name := {gene_set}) WHERE in_set ORDER BY rank LIMIT 5
-- Column score here: The gene's score in the ranking.
-- Column in_set: Whether the gene is in the set.
-- Column running_score: The running sum after this gene.
CREATE MACRO gsea_curve(
    cohort_name, ranking, gene_set_name := NULL, collection, assay, $groups, variable := NULL, paired,
    adjust_for, test, $choice, universe, group_by := NULL
) AS TABLE
SELECT
    r.cohort,
    unnest(_comi_gsea_curve(r.request_key, r.scanned), max_depth := 2)
FROM _comi_scanned_rankings(_requests) AS r;

-- One row per gene set and list: their overlap, by the hypergeometric test. The lists are the raised
-- and the lowered genes of two groups or of a variable, or one of your own. Given the groups or the
-- variable, the set's scores must also differ among the patients. The background is the collection's
-- genes that are in the universe, and q_value is within the collection.
-- Example: FROM enrichment({cohort}) ORDER BY p_value LIMIT 10
-- Column listed: The list's genes that are in the background.
-- Column overlap here: How many of them are in the set.
-- Column genes here: Which they are.
-- Column direction here: Whether they are 'up' or 'down' in the target group, or with the variable.
--   NULL for a list alone.
-- Column p_model here: The hypergeometric p, against random genes alone.
CREATE MACRO enrichment(
    cohort_name, genes, collection, min_size, $choice, universe := 'expressed', $groups,
    variable := NULL, paired, adjust_for, test, max_q, group_by := NULL
) AS TABLE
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
        unnest(_comi_enrichment_of(r.request_key, u.genes, r.scanned), max_depth := 2)
    FROM _rankings AS r
    LEFT JOIN _comi_universe('_unscanned') AS u ON u.cohort = r.cohort
),
_tested AS (
    SELECT
        c.*,
        c.owner AS family
    FROM _counted AS c
)
SELECT
    t.cohort,
    t.owner AS collection,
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

-- One row per cohort, with the choice by which all its samples are scored.
CREATE MACRO _comi_scorings(_requests) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_scoring(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;

-- gene_set_scores, with a list of the scores of all the cohort's samples for each set.
CREATE MACRO _comi_score_lists(_requests) AS TABLE
WITH _scoring AS NOT MATERIALIZED (
    FROM _comi_scorings(_requests)
)
SELECT
    u.cohort,
    unnest(_comi_set_scores(u.request_key, u.genes), max_depth := 2)
FROM _comi_universe('_scoring') AS u;

-- One row per gene set and sample of any state: how active the set is. method := 'ssgsea' ranks the
-- universe's genes in each sample; 'mean_z' and 'mean' average the set's z-scores or log2 values.
-- NULL is ssGSEA, but 'mean' for collection := 'mcp_counter', the built-in immune and stromal
-- markers, all of which count. A score does not depend on subset or samples.
-- Example: FROM gene_set_scores({cohort}) WHERE gene_set = {gene_set} ORDER BY score DESC LIMIT 5
-- Column score here: The set's score in the sample.
CREATE MACRO gene_set_scores(
    cohort_name, collection, method := NULL, min_size, max_size, $choice, universe
) AS TABLE
WITH _cells AS (
    SELECT
        l.cohort,
        l.collection,
        l.gene_set,
        unnest(l.scores) AS score,
        generate_subscripts(l.scores, 1) AS place
    FROM _comi_score_lists(_requests) AS l, _comi_per_sample
),
_scoring AS NOT MATERIALIZED (
    FROM _comi_scorings(_requests)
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
        generate_subscripts(s.samples, 1) AS place
    FROM _comi_samples('_scoring', 'score_design') AS s
)
SELECT c.cohort, c.collection, c.gene_set, s.sample, s.patient, s.state, c.score
FROM _cells AS c
JOIN _samples AS s ON s.cohort = c.cohort AND s.place = c.place
JOIN _chosen AS o ON o.cohort = s.cohort AND o.sample = s.sample;
