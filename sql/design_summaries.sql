-- What a scan reports of its design.

-- One row per cohort: what its linear model compares and adjusts for, and what may confound it.
CREATE MACRO _comi_design_summaries(_requests, _kind) AS TABLE
SELECT
    d.cohort,
    unnest([_comi_describe_design(d.design)], max_depth := 2),
    _comi_confounded_by(d.design) AS confounded_by
FROM _comi_designs(_requests, _kind) AS d;
