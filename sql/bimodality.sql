-- Bimodal genes (Justino et al. 2021).

-- The peaks of a list's density: how many, where, and how high on a scale of 0 to 1.
-- Example: SELECT unnest(detect_peaks([1.0, 1.1, 1.2, 1.3, 5.0, 5.1, 5.2, 5.3]))
CREATE MACRO detect_peaks(value_list, threshold_up, threshold_down, smooth) AS
_comi_detect_peaks(value_list::DOUBLE[], $arguments);

-- Whether a list of values is bimodal and, if it is confirmed, each value's mode and uncertainty.
-- No value is dropped unless min_expression is given.
-- Example: SELECT unnest(gmm_stratify("values", use_log := 'log2p1'))
--     FROM gene_vectors WHERE cohort = {cohort} AND gene = {gene}
CREATE MACRO gmm_stratify(
    value_list, $modes, expressed_level, use_log := 'none', min_expression := NULL
) AS
_comi_stratify(value_list::DOUBLE[], $arguments);

-- gmm_stratify as an aggregate over a long table. Its lists follow the values in rising order.
-- Example: SELECT gene, modality(log2_value).status
--     FROM expression WHERE cohort = {cohort} AND gene = {gene} AND state = 'tumor' GROUP BY gene
CREATE MACRO modality(
    value, $modes, expressed_level, use_log := 'none', min_expression := NULL
) AS
_comi_stratify(list_sort(list(value::DOUBLE), 'ASC', 'NULLS LAST'), $arguments);

-- One row per scanned gene and scale, with the kernel's whole result. Its lists follow the tumors.
CREATE MACRO _screen(cohort_name, $modes, $choice, universe := 'expressed', subject) AS TABLE
SELECT
    g.cohort,
    g.gene,
    g.part AS use_log,
    unnest([_comi_scan_strata(g.stored)], max_depth := 2)
FROM _comi_genes(_requests, 'bimodality_designs') AS g;

-- The screen's confirmed rows, each with the key of its cohort.
CREATE MACRO _comi_confirmed(_requests) AS TABLE
SELECT
    b.*,
    a.request_key
FROM _comi_rows_of_screen(_requests) AS b
JOIN query_table(_requests) AS a ON a.cohort = b.cohort
WHERE b.status = 'confirmed';

-- The public columns of a row of the screen.
CREATE MACRO _comi_described(_row) AS {
    'status': _row.status,
    'n': _row.n,
    'peaks': _row.peaks,
    'peaks_after': _row.peaks_after,
    'mode_means': nullif(_row.mode_means, []),
    'mode_sizes': nullif(_row.mode_sizes, []),
    'n_set_aside': _row.n_set_aside,
    'bimodality_index': _row.bimodality_index,
    'evidence': _row.evidence
};

-- One row per gene and scale: how far it got through peak detection, mixture and confirmation in
-- the tumors. A confirmed gene has its modes' means, on that scale, and sizes.
-- Example: SELECT use_log, status, count(*) FROM bimodality({cohort}) GROUP BY ALL ORDER BY ALL
-- Column use_log: The scale: 'none' (linear), 'log2', 'log10' or 'log2p1', which is log2_value.
-- Column status here: 'confirmed', or the step at which the gene dropped out.
-- Column peaks: Peaks of the density of all tumors.
-- Column peaks_after: Peaks of the density of the tumors that the mixture kept.
-- Column mode_means: Each mode's mean, on the scale of use_log.
-- Column mode_sizes: Each mode's number of patients.
-- Column n_set_aside: Tumors that the mixture gave to no mode.
-- Column bimodality_index: How well the modes separate: their distance in SDs, weighted by their
--   balance.
-- Column evidence: Twice the log likelihood ratio of the modes against one mode of any skew. Under
--   min_evidence, the status is 'within_noise'.
CREATE MACRO bimodality(cohort_name, $modes, $choice, universe := 'expressed', subject) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_described(b))
FROM _comi_rows_of_screen(_requests) AS b
UNION ALL BY NAME
SELECT
    u.* EXCLUDE (part),
    u.part AS use_log
FROM _comi_unread(_requests, 'bimodality_designs') AS u;

CREATE VIEW bimodality AS FROM bimodality(all_cohorts());

-- One row per confirmed gene, scale and tumor: its mode, from 1 by rising mean, or NULL where it
-- was set aside; nearest_mode places those too.
-- Example: SELECT gene, use_log, mode, count(*) FROM strata({cohort}) GROUP BY ALL ORDER BY ALL
-- Column mode: The tumor's mode, from 1 by rising mean. NULL where it was set aside.
-- Column nearest_mode: The tumor's mode or, if it was set aside, the nearest one.
-- Column uncertainty: 1 less the tumor's highest posterior probability.
CREATE MACRO strata(cohort_name, $modes, $choice, universe := 'expressed', subject) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_field(s.samples, 'sample')) AS sample,
    unnest(_comi_field(s.samples, 'patient')) AS patient,
    unnest(b.modes) AS mode,
    unnest(b.nearest_modes) AS nearest_mode,
    unnest(b.uncertainties) AS uncertainty
FROM _comi_rows_of_screen(_requests) AS b
JOIN _comi_samples(_requests, 'tumor_design') AS s ON s.cohort = b.cohort
WHERE b.status = 'confirmed';

CREATE VIEW strata AS FROM strata(all_cohorts());

-- One row per scale and point of a gene's density in the tumors. height runs from 0 to 1, as the
-- thresholds do.
-- Example: FROM density({cohort}, {gene}) WHERE is_peak
-- Column x: The expression, on the scale of use_log.
-- Column density: The kernel density at x.
-- Column height: The density on a scale of 0 to 1.
-- Column is_peak: Whether the point is a peak that passes the thresholds.
CREATE MACRO density(
    cohort_name, gene_name, use_log, min_expression, threshold_up, threshold_down, smooth, $choice,
    subject
) AS TABLE
SELECT
    a.cohort,
    unnest(_comi_density(a.request_key), max_depth := 2)
FROM query_table(_requests) AS a;
