-- Every method's ranking of the genes, and the CoMI paper's ways to judge them.

-- The methods that rank genes. t_test is the moderated t; s_mi and s_dist are CoMI's factors.
-- Example: SELECT all_methods()
CREATE MACRO all_methods() AS
['comi', 'fold_change', 't_test', 'student_t', 'welch_t', 'sam', 'copa', 's_mi', 's_dist'];

-- The default numbers of top genes at which rankings are judged.
-- Example: SELECT usual_cutoffs()
CREATE MACRO usual_cutoffs() AS [50, 100, 200, 300, 400, 500, 1000, 2000];

CREATE MACRO _comi_uses_comi(_methods) AS
list_has_any(_methods::VARCHAR[], ['comi', 's_mi', 's_dist']);

-- gene_rankings' rows, with the moderated t's p of each gene.
CREATE MACRO _comi_rankings(
    _cohort, _methods, _group_by, _control, _target, _subset, _universe
) AS TABLE
WITH _compared AS MATERIALIZED (
    SELECT s.*
    FROM
        _comi_settings(
            _cohort, _subset, _group_by, _control, _target,
            CASE WHEN NOT _comi_uses_comi(_methods) THEN 1 END, _universe
        ) AS s,
        _comi_require(
            len(_methods::VARCHAR[]) > 0 AND list_has_all(all_methods(), _methods::VARCHAR[])
                AND list_count(_methods::VARCHAR[]) = len(_methods::VARCHAR[]),
            'There is no such method in ' || coalesce(_methods::VARCHAR, 'NULL')
            || '. The methods are: ' || _comi_choices(all_methods()) || '.'
        )
),
_gathered AS (
    -- Gathered and spread again, not joined to its priors: a filter on cohort cannot pass through
    -- two levels of CTEs that are read twice, and other analyses put one around this.
    SELECT
        d.cohort,
        _comi_prior(d.moments) AS prior,
        _comi_s0(d.moments, d.error) AS s0,
        list(d) AS genes
    FROM _comi_differences(
        _cohort, '_compared', _universe, false,
        CASE WHEN list_contains(_methods::VARCHAR[], 'copa') THEN 90 END, _comi_uses_comi(_methods)
    ) AS d
    GROUP BY d.cohort
),
_spread AS (
    SELECT
        g.* EXCLUDE (genes),
        unnest(g.genes) AS own
    FROM _gathered AS g
),
_tested AS (
    SELECT
        g.*,
        _comi_moderated_p(g.own.moments, g.prior) AS p_value
    FROM _spread AS g
),
_scores AS (
    SELECT
        g.cohort,
        g.own.gene,
        g.own.moments.log2_fc,
        g.p_value,
        unnest(all_methods()) AS name,
        unnest([
            g.own.consensus.comi,
            g.own.moments.log2_fc,
            _comi_moderated_t(g.own.moments, g.prior),
            g.own.moments.log2_fc / nullif(g.own.error, 0),
            g.own.moments.welch_t,
            g.own.moments.log2_fc / nullif(g.own.error + g.s0, 0),
            g.own.copa,
            g.own.consensus.s_mi,
            g.own.consensus.s_dist
        ]) AS score
    FROM _tested AS g
),
_strengths AS (
    SELECT
        s.*,
        round(CASE s.name WHEN 'copa' THEN s.score ELSE abs(s.score) END, 12) AS strength
    FROM _scores AS s
    WHERE list_contains(_methods::VARCHAR[], s.name)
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
CREATE MACRO gene_rankings(
    cohort_name,
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
SELECT r.* EXCLUDE (p_value)
FROM _comi_rankings(cohort_name, methods, group_by, control, target, subset, universe) AS r;

CREATE VIEW gene_rankings AS FROM gene_rankings(all_cohorts());

CREATE MACRO _comi_cutoffs(_cutoffs) AS TABLE
SELECT DISTINCT _comi_whole('A cut-off', c.k, 1, 1000000) AS k
FROM (SELECT unnest(coalesce(nullif(_cutoffs::DOUBLE[], []), [NULL])) AS k) AS c;

-- One row per pair of methods and cut-off: Spearman's rho of their strengths over all genes, and
-- how many of their top k genes they share.
-- Example: FROM ranking_agreement({cohort}) WHERE method = 'comi' AND k = 200
CREATE MACRO ranking_agreement(
    cohort_name,
    cutoffs := usual_cutoffs(),
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _lists AS MATERIALIZED (
    SELECT
        r.cohort,
        r.method,
        list(r.strength ORDER BY r.gene ASC) AS strengths,
        list(r.rank ORDER BY r.gene ASC) AS ranks
    FROM gene_rankings(cohort_name, methods, group_by, control, target, subset, universe) AS r
    GROUP BY r.cohort, r.method
),
_pairs AS (
    SELECT
        a.cohort,
        a.method AS one,
        b.method AS other,
        _comi_spearman(a.strengths, b.strengths) AS spearman,
        _comi_shared_top(a.ranks, b.ranks, k.ks) AS shared,
        k.ks
    FROM _lists AS a
    JOIN _lists AS b ON b.cohort = a.cohort AND b.method > a.method
    CROSS JOIN (SELECT list(c.k) AS ks FROM _comi_cutoffs(cutoffs) AS c) AS k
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
CREATE MACRO ranking_precision(
    cohort_name,
    gene_set_name,
    cutoffs := usual_cutoffs(),
    collection := NULL,
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _ranks AS (
    SELECT
        r.cohort,
        r.method,
        count(r.rank) AS ranked,
        coalesce(list(r.rank) FILTER (s.gene IS NOT NULL AND r.rank IS NOT NULL), []) AS own
    FROM gene_rankings(cohort_name, methods, group_by, control, target, subset, universe) AS r
    LEFT JOIN _comi_set(cohort_name, gene_set_name, collection) AS s
        ON s.cohort = r.cohort AND s.gene = r.gene
    GROUP BY r.cohort, r.method
),
_counted AS (
    SELECT
        r.*,
        c.k,
        least(c.k, r.ranked) AS n,
        len(list_filter(r.own, lambda _rank: _rank <= c.k)) AS hits
    FROM _ranks AS r, _comi_cutoffs(cutoffs) AS c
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
CREATE MACRO specificity_odds(
    cohort_name,
    gene_set_name,
    cutoffs := usual_cutoffs(),
    collection := NULL,
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _precision AS MATERIALIZED (
    FROM ranking_precision(
        cohort_name, gene_set_name, cutoffs, collection, methods, group_by, control, target,
        subset, universe
    )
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
CREATE MACRO ranking_prognosis(
    cohort_name,
    top := 10,
    alpha := 0.01,
    endpoint := 'OS',
    horizon := NULL,
    methods := all_methods(),
    group_by := 'state',
    control := 'normal',
    target := 'tumor',
    subset := all_patients(),
    universe := 'coding'
) AS TABLE
WITH _tests AS (
    SELECT
        s.cohort,
        s.gene,
        s.p_value < _comi_share('alpha', alpha) AS is_prognostic,
        avg((s.p_value < alpha)::INTEGER) OVER (PARTITION BY s.cohort) AS background
    FROM survival_scan(cohort_name, 'median', endpoint, horizon, subset, universe) AS s
)
SELECT
    r.cohort,
    r.method,
    count(t.is_prognostic) AS tested,
    count(*) FILTER (t.is_prognostic) AS prognostic,
    avg(t.is_prognostic::INTEGER) AS share,
    min(t.background) AS background,
    coalesce(list(r.gene ORDER BY r.rank) FILTER (t.is_prognostic), []) AS prognostic_genes
FROM gene_rankings(cohort_name, methods, group_by, control, target, subset, universe) AS r
JOIN _tests AS t ON t.cohort = r.cohort AND t.gene = r.gene
WHERE r.rank <= _comi_whole('top', top, 1, 1000000)
GROUP BY r.cohort, r.method;

CREATE VIEW ranking_prognosis AS FROM ranking_prognosis(all_cohorts());
