-- Log-rank tests and Kaplan-Meier curves, as aggregates. Each gathers one list of structs.

-- The result of logrank_test, from the list of one group of patients.
CREATE MACRO _comi_logrank_of(_patients) AS
logrank(
    _comi_field(_patients, 'time'),
    _comi_field(_patients, 'event'),
    _comi_field(_patients, 'grp')
);

-- The result of km_curve, from the list of one group of patients.
CREATE MACRO _comi_km_of(_patients) AS
_comi_km_steps(_comi_field(_patients, 'time'), _comi_field(_patients, 'event'));

-- The result of _comi_shuffled_logrank_test, from the list of one group of patients.
CREATE MACRO _comi_shuffled_logrank_of(_patients, _seed) AS
_comi_shuffled_logrank(
    _comi_field(_patients, 'time'),
    _comi_field(_patients, 'event'),
    _comi_field(_patients, 'grp'),
    _comi_field(_patients, 'stratum'),
    _seed
);

-- logrank_test within strata, with a permutation p too where a group expects under 20 events.
CREATE MACRO _comi_shuffled_logrank_test(_time, _event, _grp, _stratum, _seed) AS
_comi_shuffled_logrank_of(
    list({'time': _time::DOUBLE, 'event': _event::DOUBLE, 'grp': _grp::VARCHAR, 'stratum': _stratum}),
    _seed
);
