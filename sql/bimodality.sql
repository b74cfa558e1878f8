-- Bimodal genes (Justino et al. 2021).

CREATE MACRO _comi_rows_of_screen(_requests) AS TABLE
SELECT
    g.cohort,
    g.gene,
    g.variant AS use_log,
    unnest([_comi_scan_strata(g.stored)], max_depth := 2)
FROM _comi_genes(_requests, 'bimodality_designs') AS g;

-- One row per confirmed gene and scale: its row of the screen, with its cohort's request.
CREATE MACRO _comi_confirmed(_requests) AS TABLE
SELECT
    b.*,
    a.request_key
FROM _comi_rows_of_screen(_requests) AS b
JOIN query_table(_requests) AS a ON a.cohort = b.cohort
WHERE b.status = 'confirmed';

-- The public columns of a row of the screen.
CREATE MACRO _comi_mode_columns(_row) AS {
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

CREATE MACRO _comi_rows_of_bimodality(_requests) AS TABLE
SELECT
    b.cohort,
    b.gene,
    b.use_log,
    unnest(_comi_mode_columns(b))
FROM _comi_rows_of_screen(_requests) AS b
UNION ALL BY NAME
SELECT
    u.* EXCLUDE (variant),
    u.variant AS use_log
FROM _comi_unread(_requests, 'bimodality_designs') AS u;

CREATE MACRO _comi_rows_of_strata(_requests) AS TABLE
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
