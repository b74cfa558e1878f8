-- Every method's ranking of the genes, and the CoMI paper's ways to judge them.

-- One row per cohort, with the list of the requested methods.
CREATE MACRO _comi_methods(_requests) AS TABLE
SELECT
    a.cohort,
    list_distinct(_comi_argument(a.request_key, 'methods')::JSON::VARCHAR[]) AS methods
FROM query_table(_requests) AS a;

CREATE MACRO _comi_rows_of_rankings(_requests) AS TABLE
WITH _scanned AS (
    SELECT
        g.cohort,
        g.gene,
        unnest([_comi_scan_methods(g.stored)]) AS fit
    FROM _comi_genes(_requests, 'comparison_design') AS g
),
_gathered AS (
    -- Gathered into a list and unnested again, not joined to its tests: a filter on cohort cannot
    -- pass two levels of CTEs that are read twice, and other analyses put one around this.
    SELECT
        d.cohort,
        _comi_s0(d.fit.estimate, sqrt(d.fit.variance * d.fit.unscaled_variance)) AS s0,
        list(d) AS genes
    FROM _scanned AS d
    GROUP BY d.cohort
),
_tested AS (
    SELECT
        g.* EXCLUDE (genes),
        m.methods AS requested_methods,
        unnest(g.genes) AS scanned,
        unnest(_comi_moderated_tests(g.genes)) AS test
    FROM _gathered AS g
    JOIN _comi_methods(_requests) AS m ON m.cohort = g.cohort
),
_scores AS (
    SELECT
        g.cohort,
        g.scanned.gene,
        g.test.log2_fc,
        g.test.p_value,
        g.requested_methods,
        unnest(all_methods()) AS name,
        -- In the order of all_methods().
        unnest([
            g.scanned.fit.comi,
            g.test.log2_fc,
            g.test.moderated_t,
            g.test.t,
            g.scanned.fit.welch_t,
            g.test.log2_fc
                / nullif(sqrt(g.scanned.fit.variance * g.scanned.fit.unscaled_variance) + g.s0, 0),
            g.scanned.fit.copa,
            g.scanned.fit.s_mi,
            g.scanned.fit.s_dist
        ]) AS score
    FROM _tested AS g
),
_strengths AS (
    SELECT
        s.*,
        round(CASE s.name WHEN 'copa' THEN s.score ELSE abs(s.score) END, 12) AS strength
    FROM _scores AS s
    WHERE list_contains(s.requested_methods, s.name)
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

CREATE MACRO _comi_rows_of_gene_rankings(_requests) AS TABLE
SELECT r.* EXCLUDE (p_value)
FROM _comi_rows_of_rankings(_requests) AS r
UNION ALL BY NAME
SELECT
    u.cohort,
    unnest(m.methods) AS method,
    u.gene
FROM _comi_unread(_requests, 'comparison_design') AS u
JOIN _comi_methods(_requests) AS m ON m.cohort = u.cohort;

-- One row per cohort, with the list of cut-offs.
CREATE MACRO _comi_cutoffs(_requests) AS TABLE
SELECT
    a.cohort,
    list_distinct(_comi_argument(a.request_key, 'cutoffs')::BIGINT[]) AS cutoffs
FROM query_table(_requests) AS a;

CREATE MACRO _comi_rows_of_ranking_agreement(_requests) AS TABLE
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
        _comi_shared_top(a.ranks, b.ranks, k.cutoffs::DOUBLE[]) AS shared,
        k.cutoffs
    FROM _lists AS a
    JOIN _lists AS b ON b.cohort = a.cohort AND b.method > a.method
    JOIN _comi_cutoffs(_requests) AS k ON k.cohort = a.cohort
),
_both_ways AS (
    SELECT
        p.*,
        unnest([false, true]) AS is_swapped
    FROM _pairs AS p
)
SELECT
    p.cohort,
    CASE WHEN p.is_swapped THEN p.other ELSE p.one END AS method,
    CASE WHEN p.is_swapped THEN p.one ELSE p.other END AS rival,
    p.spearman,
    unnest(p.cutoffs) AS k,
    unnest(p.shared) AS shared
FROM _both_ways AS p;

CREATE MACRO _comi_rows_of_ranking_precision(_requests) AS TABLE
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
        coalesce(list(r.rank) FILTER (s.gene IS NOT NULL AND r.rank IS NOT NULL), []) AS set_ranks
    FROM _comi_rows_of_rankings(_requests) AS r
    LEFT JOIN _set AS s ON s.cohort = r.cohort AND s.gene = r.gene
    GROUP BY r.cohort, r.method
),
_cutoffs AS (
    SELECT
        c.cohort,
        unnest(c.cutoffs) AS k
    FROM _comi_cutoffs(_requests) AS c
),
_counted AS (
    SELECT
        r.*,
        c.k,
        least(c.k, r.ranked) AS n,
        len(list_filter(r.set_ranks, lambda _rank: _rank <= c.k)) AS hits
    FROM _ranks AS r
    JOIN _cutoffs AS c ON c.cohort = r.cohort
    WHERE len(r.set_ranks) > 0
)
SELECT
    c.cohort,
    c.method,
    c.k,
    c.n,
    c.hits,
    c.hits / c.n AS precision,
    len(c.set_ranks) / c.ranked AS background,
    len(c.set_ranks) AS set_size,
    list_avg(c.set_ranks) AS mean_rank
FROM _counted AS c;

CREATE MACRO _comi_rows_of_specificity_odds(_requests) AS TABLE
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

CREATE MACRO _comi_rows_of_ranking_prognosis(_requests) AS TABLE
WITH _median_splits AS NOT MATERIALIZED (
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
        m.top,
        s.p_value < m.alpha AS is_prognostic,
        avg((s.p_value < m.alpha)::INTEGER) OVER (PARTITION BY s.cohort) AS background
    FROM _comi_rows_of_survival_scan('_median_splits') AS s
    JOIN _median_splits AS m ON m.cohort = s.cohort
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
