-- Log-rank tests and Kaplan-Meier curves.

CREATE MACRO _comi_logrank_of(_patients) AS
logrank(_comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'g'));

CREATE MACRO _comi_shuffled_logrank_of(_patients, _seed) AS
_comi_shuffled_logrank(
    _comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'g'),
    _comi_field(_patients, 's'), _seed
);

-- logrank_test within strata, with a p from shuffles too where a group expects under 20 events.
CREATE MACRO _comi_shuffled_test(_time, _event, _grp, _stratum, _seed) AS
_comi_shuffled_logrank_of(
    list({'t': _time::DOUBLE, 'e': _event::DOUBLE, 'g': _grp::VARCHAR, 's': _stratum}), _seed
);

-- One row per cohort: what its survival design of a kind allows for, and what may confound it.
CREATE MACRO _comi_survival_questions(_requests, _kind) AS TABLE
SELECT
    d.cohort,
    unnest([_comi_describe_survival_design(d.design)], max_depth := 2)
FROM _comi_designs(_requests, _kind) AS d;

CREATE MACRO _comi_km_of(_patients) AS
_comi_km_steps(_comi_field(_patients, 't'), _comi_field(_patients, 'e'));
