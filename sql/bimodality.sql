-- Bimodal genes (Justino et al. 2021).

-- The paper's parameters, checked.
CREATE MACRO _comi_mode_options(_floor, _samples, _cluster, _up, _down, _smooth, _uncertainty) AS {
    'min_expression': _floor::DOUBLE,
    'min_sample_size':
        _comi_checked('min_sample_size', _samples::DOUBLE, _samples::DOUBLE >= 3, '3 or more'),
    'min_cluster_size': _comi_share('min_cluster_size', _cluster),
    'threshold_up': _comi_share('threshold_up', _up),
    'threshold_down': _comi_share('threshold_down', _down),
    'smooth': _comi_checked('smooth', _smooth::BOOLEAN, _smooth IS NOT NULL, 'true or false'),
    'max_uncertainty': _comi_share('max_uncertainty', _uncertainty)
};

CREATE MACRO _comi_paper_options() AS _comi_mode_options(0.02, 50, 0.1, 0.1, 0.2, true, 0.45);

CREATE MACRO _comi_scale_names() AS ['none', 'log2', 'log10', 'log2p1'];

-- The options as the kernels take them, for one scale and unit. coarsest is the most that one read
-- can be worth: much, where values are per kilobase and a gene is short.
CREATE MACRO _comi_on_scale(_options, _use_log, _expressed_level, _pseudocount, _floor, _unit) AS
struct_insert(
    _options,
    use_log := coalesce(list_position(_comi_scale_names(), _use_log), error(
        'use_log must be one of ' || _comi_choices(_comi_scale_names())
        || ', not ' || _comi_quote(_use_log) || '.'
    )),
    expressed_level := _expressed_level::DOUBLE,
    pseudocount := _pseudocount::DOUBLE,
    floor := _floor::DOUBLE,
    coarsest := _expressed_level::DOUBLE
        * CASE WHEN _unit IN ('counts', 'rsem', 'intensity') THEN 0.5 ELSE 16 END
);

-- The peaks of a list's density: how many, where, and how high on a scale of 0 to 1.
-- Example: SELECT unnest(detect_peaks([1.0, 1.1, 1.2, 1.3, 5.0, 5.1, 5.2, 5.3]))
CREATE MACRO detect_peaks(value_list, threshold_up := 0.1, threshold_down := 0.2, smooth := true) AS
_comi_detect_peaks(
    value_list::DOUBLE[],
    _comi_on_scale(
        _comi_mode_options(NULL, 3, 0, threshold_up, threshold_down, smooth, 1),
        'none', 0, 1, NULL, 'rsem'
    )
);

-- Whether a list of values is bimodal and, if it is confirmed, each value's mode and uncertainty.
-- No value is dropped unless min_expression is given.
-- Example: SELECT unnest(gmm_stratify("values", use_log := 'log2p1'))
--     FROM gene_vectors WHERE cohort = {cohort} AND gene = {gene}
CREATE MACRO gmm_stratify(
    value_list,
    use_log := 'none',
    min_expression := NULL,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    expressed_level := 0
) AS
_comi_stratify(
    value_list::DOUBLE[],
    _comi_on_scale(
        _comi_mode_options(
            min_expression, min_sample_size, min_cluster_size,
            threshold_up, threshold_down, smooth, max_uncertainty
        ),
        use_log, expressed_level, 1, 0, 'rsem'
    )
);

-- gmm_stratify as an aggregate over a long table. Its lists follow the values in rising order.
-- Example: SELECT gene, modality(log2_value).status
--     FROM expression WHERE cohort = {cohort} AND gene = {gene} AND state = 'tumor' GROUP BY gene
CREATE MACRO modality(
    value,
    use_log := 'none',
    min_expression := NULL,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    expressed_level := 0
) AS
gmm_stratify(
    list_sort(list(value::DOUBLE), 'ASC', 'NULLS LAST'),
    use_log, min_expression, min_sample_size, min_cluster_size,
    threshold_up, threshold_down, smooth, max_uncertainty, expressed_level
);

-- One row per cohort and scale to screen, with the kernels' options. Values imported as log2
-- have no linear scale and no floor.
CREATE MACRO _comi_scales(_cohort, _use_log, _options) AS TABLE
WITH _asked AS (
    SELECT
        unnest(CASE _use_log::VARCHAR
            WHEN 'both' THEN ['none', 'log2p1']
            ELSE [_use_log::VARCHAR]
        END) AS use_log,
        _options AS options
    FROM _comi_one_of('use_log', _use_log, list_prepend('both', _comi_scale_names()))
)
SELECT
    c.cohort,
    a.use_log,
    _comi_on_scale(
        struct_update(
            a.options,
            min_expression := CASE WHEN c.unit <> 'log2' THEN a.options.min_expression END
        ),
        a.use_log, c.expressed_level, c.pseudocount, c.floor, c.unit
    ) AS options
FROM _comi_cohorts(_cohort) AS c, _asked AS a
WHERE CASE
    WHEN c.unit <> 'log2' OR a.use_log <> 'none' THEN true
    WHEN _use_log = 'both' THEN false
    ELSE _comi_usable(
        _cohort,
        'Cohort ' || _comi_quote(c.cohort) || ' was imported as log2, so it has no linear scale '
        || 'to screen. Leave use_log at its default.'
    )
END;

-- One row per gene and scale, with the kernel's whole result over the tumors.
CREATE MACRO _comi_screen(_cohort, _subset, _use_log, _options, _universe) AS TABLE
WITH _tumors AS (
    SELECT
        s.cohort,
        list(_comi_member(s.position) ORDER BY s.position ASC)
            FILTER (s.state = 'tumor') AS members,
        count(*) FILTER (s.state = 'tumor') AS n
    FROM _comi_samples(_cohort, _subset) AS s
    GROUP BY s.cohort
),
_screens AS MATERIALIZED (
    SELECT
        c.*,
        _comi_design(t.members) AS design
    FROM _comi_scales(_cohort, _use_log, _options) AS c
    JOIN _tumors AS t ON t.cohort = c.cohort
    WHERE _comi_usable(_cohort, CASE WHEN t.n < c.options.min_sample_size THEN
        'Cohort ' || _comi_quote(c.cohort) || ' has ' || t.n || ' tumors to screen, and '
        || 'min_sample_size asks for ' || ceil(c.options.min_sample_size)::BIGINT || '.'
    END)
)
SELECT
    v.cohort,
    v.gene,
    v.use_log,
    unnest([_comi_scan_strata(v.packed, v.design, v.options)]) AS fit
FROM _comi_vectors(_cohort, '_screens', _universe) AS v;

-- The public columns of a table of _comi_screen's rows.
CREATE MACRO _comi_described(_screened) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    b.fit.status,
    b.fit.n,
    b.fit.peaks,
    b.fit.peaks_after,
    nullif(b.fit.mode_means, []) AS mode_means,
    nullif(b.fit.mode_sizes, []) AS mode_sizes,
    b.fit.n_set_aside,
    b.fit.bimodality_index
FROM query_table(_screened) AS b;

-- One row per confirmed gene, scale and tumor, from a table of _comi_screen's rows.
CREATE MACRO _comi_members(_cohort, _screened) AS TABLE
WITH _members AS (
    SELECT
        b.cohort,
        b.gene,
        b.use_log,
        unnest(b.fit.positions) AS position,
        unnest(b.fit.modes) AS mode,
        unnest(b.fit.nearest_modes) AS nearest_mode,
        unnest(b.fit.uncertainties) AS uncertainty
    FROM query_table(_screened) AS b, _comi_per_sample
)
SELECT
    m.cohort,
    m.gene,
    m.use_log,
    m.position,
    s.sample,
    s.patient,
    m.mode,
    m.nearest_mode,
    m.uncertainty
FROM _members AS m
JOIN _comi_stored_samples AS s ON s.cohort = m.cohort AND s.position = m.position
WHERE _comi_wanted(s.cohort, _cohort);

-- One row per gene and scale: how far it got through peak detection, mixture and confirmation in
-- the tumors. A confirmed gene has its modes' means, on that scale, and sizes.
-- Example: SELECT use_log, status, count(*) FROM bimodality({cohort}) GROUP BY ALL ORDER BY ALL
CREATE MACRO bimodality(
    cohort_name,
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _fits AS (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe)
)
FROM _comi_described('_fits');

CREATE VIEW bimodality AS FROM bimodality(all_cohorts());

-- One row per confirmed gene, scale and tumor: its mode, from 1 by rising mean, or NULL where it
-- was set aside; nearest_mode places those too.
-- Example: SELECT gene, use_log, mode, count(*) FROM strata({cohort}) GROUP BY ALL ORDER BY ALL
CREATE MACRO strata(
    cohort_name,
    use_log := 'both',
    min_expression := 0.02,
    min_sample_size := 50,
    min_cluster_size := 0.1,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    max_uncertainty := 0.45,
    subset := all_patients(),
    universe := 'expressed'
) AS TABLE
WITH _fits AS (
    FROM _comi_screen(cohort_name, subset, use_log, _comi_mode_options(
        min_expression, min_sample_size, min_cluster_size,
        threshold_up, threshold_down, smooth, max_uncertainty
    ), universe)
)
SELECT m.* EXCLUDE (position)
FROM _comi_members(cohort_name, '_fits') AS m;

CREATE VIEW strata AS FROM strata(all_cohorts());

-- One row per scale and point of a gene's density in the tumors. height runs from 0 to 1, as the
-- thresholds do.
-- Example: FROM density({cohort}, {gene}) WHERE is_peak
CREATE MACRO density(
    cohort_name,
    gene_name,
    use_log := 'both',
    min_expression := 0.02,
    threshold_up := 0.1,
    threshold_down := 0.2,
    smooth := true,
    subset := all_patients()
) AS TABLE
WITH _lists AS (
    SELECT
        t.cohort,
        t.gene,
        list(t.value ORDER BY t.position) AS tumors
    FROM _comi_tumor_values(cohort_name, gene_name, subset) AS t
    GROUP BY t.cohort, t.gene
),
_curves AS (
    SELECT
        c.cohort,
        g.gene,
        c.use_log,
        _comi_density_curve(l.tumors, c.options) AS curve
    FROM _comi_scales(
        cohort_name,
        use_log,
        _comi_mode_options(min_expression, 3, 0, threshold_up, threshold_down, smooth, 1)
    ) AS c
    JOIN _comi_gene(cohort_name, gene_name) AS g ON g.cohort = c.cohort
    LEFT JOIN _lists AS l ON l.cohort = g.cohort AND l.gene = g.gene
)
SELECT
    c.cohort,
    c.gene,
    c.use_log,
    unnest(c.curve, recursive := true)
FROM _curves AS c
WHERE _comi_usable(cohort_name, CASE WHEN len(c.curve) = 0 AND use_log <> 'both' THEN
    'Fewer than 2 tumors have a value of ' || _comi_quote(c.gene) || ' on this scale.'
END);
