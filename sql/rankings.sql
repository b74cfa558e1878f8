-- Every method's ranking of the genes, and the CoMI paper's ways to judge them.

-- The methods that rank genes. t_test is the moderated t; s_mi and s_dist are CoMI's factors.
-- Example: SELECT all_methods()
CREATE MACRO all_methods() AS _comi_default_methods();

-- The default numbers of top genes at which rankings are judged.
-- Example: SELECT usual_cutoffs()
CREATE MACRO usual_cutoffs() AS _comi_default_cutoffs();

-- One row per cohort, with the methods that are asked for.
CREATE MACRO _comi_methods(_requests) AS TABLE
SELECT
    a.cohort,
    list_distinct(_comi_argument(a.request_key, 'methods')::JSON::VARCHAR[]) AS methods
FROM query_table(_requests) AS a;

-- gene_rankings' rows of the scanned genes, with the moderated t's p of each gene.
CREATE MACRO _rankings(
    cohort_name, methods, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_methods(g.stored)]) AS fit
    FROM _comi_genes(_requests, 'comparison_design') AS g
),
_gathered AS (
    -- Gathered and spread again, not joined to its tests: a filter on cohort cannot pass through
    -- two levels of CTEs that are read twice, and other analyses put one around this.
    SELECT
        d.cohort,
        _comi_s0(d.fit.estimate, sqrt(d.fit.variance * d.fit.spread)) AS s0,
        list(d) AS genes
    FROM _scanned AS d
    GROUP BY d.cohort
),
_spread AS (
    SELECT
        g.* EXCLUDE (genes),
        m.methods AS wanted,
        unnest(g.genes) AS own,
        unnest(_comi_tests(g.genes)) AS test
    FROM _gathered AS g
    JOIN _comi_methods(_requests) AS m ON m.cohort = g.cohort
),
_scores AS (
    SELECT
        g.cohort,
        g.own.gene,
        g.test.log2_fc,
        g.test.p_value,
        g.wanted,
        unnest(all_methods()) AS name,
        unnest([
            g.own.fit.comi,
            g.test.log2_fc,
            g.test.moderated_t,
            g.test.t,
            g.own.fit.welch_t,
            g.test.log2_fc / nullif(sqrt(g.own.fit.variance * g.own.fit.spread) + g.s0, 0),
            g.own.fit.copa,
            g.own.fit.s_mi,
            g.own.fit.s_dist
        ]) AS score
    FROM _spread AS g
),
_strengths AS (
    SELECT
        s.*,
        round(CASE s.name WHEN 'copa' THEN s.score ELSE abs(s.score) END, 12) AS strength
    FROM _scores AS s
    WHERE list_contains(s.wanted, s.name)
)
SELECT
    s.cohort,
    s.name AS method,
    s.gene,
    CASE WHEN s.score IS NOT NULL THEN row_number() OVER (
        PARTITION BY s.cohort, s.name ORDER BY s.strength DESC NULLS LAST, s.gene ASC
    ) END AS rank,
    s.score,
    s.strength,
    s.log2_fc,
    s.p_value
FROM _strengths AS s;

-- One row per method and gene. Ranks go by strength: the score's size, or COPA's signed score.
-- A gene outside the universe has neither.
-- Example: FROM gene_rankings({cohort}) WHERE rank <= 3 ORDER BY method, rank
-- Column method: The ranking method.
-- Column score: The method's or the signature's score.
-- Column strength: What the ranking sorts by: the score's size, or COPA's signed score.
CREATE MACRO gene_rankings(
    cohort_name, methods, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
SELECT r.* EXCLUDE (p_value)
FROM _comi_rows_of_rankings(_requests) AS r
UNION ALL BY NAME
SELECT
    u.cohort,
    unnest(m.methods) AS method,
    u.gene
FROM _comi_unread(_requests, 'comparison_design') AS u
JOIN _comi_methods(_requests) AS m ON m.cohort = u.cohort;

CREATE VIEW gene_rankings AS FROM gene_rankings(all_cohorts());

-- One row per cohort, with the list of cut-offs.
CREATE MACRO _comi_cutoffs(_requests) AS TABLE
SELECT
    a.cohort,
    list_distinct(_comi_argument(a.request_key, 'cutoffs')::BIGINT[]) AS ks
FROM query_table(_requests) AS a;

-- One row per pair of methods and cut-off: Spearman's rho of their strengths over all genes, and
-- how many of their top k genes they share.
-- Example: FROM ranking_agreement({cohort}) WHERE method = 'comi' AND k = 200
-- Column rival: The method that it is compared with.
-- Column spearman: Spearman's rho of the two methods' strengths, over the genes that have both.
-- Column k: The cut-off: how many top genes.
-- Column shared: How many top genes the two methods share.
CREATE MACRO ranking_agreement(
    cohort_name, cutoffs, methods, $groups, $choice, universe := 'coding', adjust_for, paired
) AS TABLE
WITH _lists AS MATERIALIZED (
    SELECT
        r.cohort,
        r.method,
        list(r.strength ORDER BY r.gene ASC) AS strengths,
        list(r.rank ORDER BY r.gene ASC) AS ranks
    FROM _comi_rows_of_rankings(_requests) AS r
    GROUP BY r.cohort, r.method
),
_pairs AS (
    SELECT
        a.cohort,
        a.method AS one,
        b.method AS other,
        _comi_spearman(a.strengths, b.strengths) AS spearman,
        _comi_shared_top(a.ranks, b.ranks, k.ks::DOUBLE[]) AS shared,
        k.ks
    FROM _lists AS a
    JOIN _lists AS b ON b.cohort = a.cohort AND b.method > a.method
    JOIN _comi_cutoffs(_requests) AS k ON k.cohort = a.cohort
)
SELECT
    p.cohort,
    CASE WHEN p.is_turned THEN p.other ELSE p.one END AS method,
    CASE WHEN p.is_turned THEN p.one ELSE p.other END AS rival,
    p.spearman,
    unnest(p.ks) AS k,
    unnest(p.shared) AS shared
FROM (SELECT *, unnest([false, true]) AS is_turned FROM _pairs) AS p;

CREATE VIEW ranking_agreement AS FROM ranking_agreement(all_cohorts());

-- One row per method and cut-off: the share of its top k genes that are in a gene set, beside that
-- share among all genes, and the mean rank of the set's genes.
-- Example: FROM ranking_precision({cohort}, {gene_set}) WHERE k = 200
-- Column n here: k, or the number of ranked genes if that is less.
-- Column hits: How many of the top genes are in the set.
-- Column precision: The share of the top genes that are in the set.
-- Column background: The same share among all genes.
-- Column set_size: The set's genes that the method ranks.
-- Column mean_rank: The mean rank of the set's genes.
CREATE MACRO ranking_precision(
    cohort_name, gene_set_name, cutoffs, collection, methods, $groups, $choice,
    universe := 'coding', adjust_for, paired
) AS TABLE
WITH _set AS (
    SELECT
        a.cohort,
        unnest(_comi_set_genes(a.request_key), max_depth := 2)
    FROM query_table(_requests) AS a
),
_ranks AS (
    SELECT
        r.cohort,
        r.method,
        count(r.rank) AS ranked,
        coalesce(list(r.rank) FILTER (s.gene IS NOT NULL AND r.rank IS NOT NULL), []) AS own
    FROM _comi_rows_of_rankings(_requests) AS r
    LEFT JOIN _set AS s ON s.cohort = r.cohort AND s.gene = r.gene
    GROUP BY r.cohort, r.method
),
_counted AS (
    SELECT
        r.*,
        c.k,
        least(c.k, r.ranked) AS n,
        len(list_filter(r.own, lambda _rank: _rank <= c.k)) AS hits
    FROM _ranks AS r
    JOIN (SELECT cohort, unnest(ks) AS k FROM _comi_cutoffs(_requests)) AS c ON c.cohort = r.cohort
    WHERE len(r.own) > 0
)
SELECT
    c.cohort,
    c.method,
    c.k,
    c.n,
    c.hits,
    c.hits / c.n AS precision,
    len(c.own) / c.ranked AS background,
    len(c.own) AS set_size,
    list_avg(c.own) AS mean_rank
FROM _counted AS c;

-- One row per pair of methods and cut-off: the odds that one's top k genes are in a gene set over
-- the rival's odds, and the set's mean rank under each. NULL where an odds is 0 or infinite.
-- Example: FROM specificity_odds({cohort}, {gene_set}) WHERE method = 'comi' AND k = 200
-- Column rival_hits: How many of the rival's top genes are in the set.
-- Column odds_ratio: The method's odds of a hit over the rival's.
-- Column rival_mean_rank: The mean rank of the set's genes under the rival.
CREATE MACRO specificity_odds(
    cohort_name, gene_set_name, cutoffs, collection, methods, $groups, $choice,
    universe := 'coding', adjust_for, paired
) AS TABLE
WITH _precision AS MATERIALIZED (
    FROM _comi_rows_of_ranking_precision(_requests)
)
SELECT
    a.cohort,
    a.method,
    b.method AS rival,
    a.k,
    a.hits,
    b.hits AS rival_hits,
    nullif(a.hits * (b.n - b.hits), 0) / nullif(b.hits * (a.n - a.hits), 0) AS odds_ratio,
    a.mean_rank,
    b.mean_rank AS rival_mean_rank
FROM _precision AS a
JOIN _precision AS b ON b.cohort = a.cohort AND b.k = a.k AND b.method <> a.method;

-- One row per method: how many of its top genes split survival at their median with p under
-- alpha, beside that share among all genes.
-- Example: FROM ranking_prognosis({cohort})
-- Column tested: How many of the top genes have a log-rank test.
-- Column prognostic: How many of the top genes split survival at p under alpha.
-- Column share: prognostic over tested.
-- Column prognostic_genes: The top genes that split survival.
CREATE MACRO ranking_prognosis(
    cohort_name, top := 10, alpha, $follow_up, methods, $groups, $choice, universe := 'coding'
) AS TABLE
WITH _halved AS NOT MATERIALIZED (
    SELECT
        a.cohort,
        _comi_amend(a.request_key, '{"split": "median"}') AS request_key,
        _comi_argument(a.request_key, 'alpha')::DOUBLE AS alpha,
        _comi_argument(a.request_key, 'top')::INTEGER AS top
    FROM query_table(_requests) AS a
),
_tests AS (
    SELECT
        s.cohort,
        s.gene,
        o.top,
        s.p_value < o.alpha AS is_prognostic,
        avg((s.p_value < o.alpha)::INTEGER) OVER (PARTITION BY s.cohort) AS background
    FROM _comi_rows_of_survival_scan('_halved') AS s
    JOIN _halved AS o ON o.cohort = s.cohort
)
SELECT
    r.cohort,
    r.method,
    count(t.is_prognostic) AS tested,
    count(*) FILTER (t.is_prognostic) AS prognostic,
    avg(t.is_prognostic::INTEGER) AS share,
    min(t.background) AS background,
    coalesce(list(r.gene ORDER BY r.rank) FILTER (t.is_prognostic), []) AS prognostic_genes
FROM _comi_rows_of_rankings(_requests) AS r
JOIN _tests AS t ON t.cohort = r.cohort AND t.gene = r.gene
WHERE r.rank <= t.top
GROUP BY r.cohort, r.method;

CREATE VIEW ranking_prognosis AS FROM ranking_prognosis(all_cohorts());
