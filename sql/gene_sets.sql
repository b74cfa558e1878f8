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
    unnest(_comi_set_members(a.asked), max_depth := 2)
FROM (SELECT unnest(_comi_ask(_comi_study(), '{}'), max_depth := 2)) AS a;

-- One row per cohort, with the list of the genes of its universe.
CREATE MACRO _comi_universe(_asked) AS TABLE
SELECT
    g.cohort,
    g.asked,
    list(g.gene) AS genes
FROM _comi_genes(_asked, 'scored') AS g
WHERE _comi_scan_is_in_universe(g.stored)
GROUP BY g.cohort, g.asked;

-- One row per gene set: whether its genes gather at the top or the bottom of any ranking, by GSEA.
-- The p is against random sets of genes, not against shuffled patients, and is never under 1e-30.
-- q_value is within the collection.
-- Example: FROM gsea({cohort}, ARRAY(SELECT {'gene': gene, 'score': r}
--     FROM correlation_scan({cohort}, {gene}))) ORDER BY p_value, abs(nes) DESC LIMIT 10
-- Column size here: Its genes that are in the ranking.
-- Column es: The enrichment score: above 0 at the top of the ranking, and under 0 at the bottom.
-- Column nes: es over the mean of those of random sets of its size and sign.
-- Column leading_edge: The set's genes that make its score, the most extreme first.
CREATE MACRO gsea(cohort_name, ranking, collection, min_size, max_size, seed, assay) AS TABLE
WITH _scored AS (
    SELECT
        a.cohort,
        unnest(_comi_gsea(a.asked), max_depth := 2)
    FROM query_table(_asked) AS a
),
_tested AS (
    SELECT
        s.*,
        s.collection AS family
    FROM _scored AS s
)
SELECT
    t.* EXCLUDE (leading_edge),
    t.leading_edge
FROM _comi_with_q('_tested') AS t;

-- One row per gene of a ranking: GSEA's running score for one set.
-- Example: FROM gsea_curve({cohort}, ARRAY(SELECT {'gene': gene, 'score': r}
--     FROM correlation_scan({cohort}, {gene})), {gene_set}) WHERE in_set ORDER BY rank LIMIT 5
-- Column score here: The gene's score in the ranking.
-- Column in_set: Whether the gene is in the set.
-- Column running_score: The running sum after this gene.
CREATE MACRO gsea_curve(cohort_name, ranking, gene_set_name, collection, assay) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_gsea_curve(a.asked), max_depth := 2)
FROM query_table(_asked) AS a;

-- One row per gene set: its overlap with a list of your own, by the hypergeometric test. The
-- background is the collection's genes that are in the universe. q_value is within the collection.
-- Example: FROM enrichment({cohort}, ARRAY(SELECT gene FROM comi_scores({cohort})
--     WHERE rank <= 200 AND direction = 'up')) ORDER BY p_value LIMIT 10
-- Column listed: Your genes that are in the background.
-- Column overlap here: How many of them are in the set.
-- Column genes here: Which they are.
CREATE MACRO enrichment(
    cohort_name, genes := $required, collection, min_size, $choice, universe := 'expressed'
) AS TABLE
WITH _counted AS (
    SELECT
        u.cohort,
        unnest(_comi_listed_overlaps(u.asked, u.genes), max_depth := 2)
    FROM _comi_universe(_asked) AS u
),
_tested AS (
    SELECT
        c.cohort,
        c.owner AS collection,
        c.name AS gene_set,
        c.size,
        c.drawn AS listed,
        len(c.genes) AS overlap,
        c.drawn::BIGINT * c.size / c.universe AS expected,
        c.genes,
        _comi_overlap_p(overlap, c.size, c.drawn, c.universe) AS p_value,
        c.owner AS family
    FROM _counted AS c
)
SELECT
    t.* EXCLUDE (genes),
    t.genes
FROM _comi_with_q('_tested') AS t;

-- gene_set_scores, with a list of scores for each set.
CREATE MACRO _comi_score_lists(_asked) AS TABLE
SELECT
    u.cohort,
    unnest(_comi_set_scores(u.asked, u.genes), max_depth := 2)
FROM _comi_universe(_asked) AS u;

-- One row per gene set and sample of any state: how active the set is. method := 'ssgsea' ranks the
-- universe's genes in each sample; 'mean_z' and 'mean' average the set's z-scores or log2 values.
-- NULL is ssGSEA, but 'mean' for collection := 'mcp_counter', the built-in immune and stromal
-- markers.
-- Example: FROM gene_set_scores({cohort}) WHERE gene_set = {gene_set} ORDER BY score DESC LIMIT 5
-- Column score here: The set's score in the sample.
CREATE MACRO gene_set_scores(
    cohort_name, collection, method := NULL, min_size, max_size, $choice, universe := 'expressed'
) AS TABLE
WITH _cells AS (
    SELECT
        l.cohort,
        l.collection,
        l.gene_set,
        unnest(l.scores) AS score,
        generate_subscripts(l.scores, 1) AS place
    FROM _comi_score_lists(_asked) AS l, _comi_per_sample
),
_samples AS (
    SELECT
        s.cohort,
        unnest(s.samples, max_depth := 2),
        generate_subscripts(s.samples, 1) AS place
    FROM _comi_samples(_asked, 'scored') AS s
)
SELECT c.cohort, c.collection, c.gene_set, s.sample, s.patient, s.state, c.score
FROM _cells AS c
JOIN _samples AS s ON s.cohort = c.cohort AND s.place = c.place;
