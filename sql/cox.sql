-- Cox regression.

-- The result of cox_fit, from the list of structs that it gathers for one group of patients.
CREATE MACRO _comi_cox_of(_patients) AS
_comi_cox(
    _comi_field(_patients, 'time'),
    _comi_field(_patients, 'event'),
    _comi_field(_patients, 'x'),
    _comi_field(_patients, 'covariates'),
    _comi_field(_patients, 'stratum')::VARCHAR[]
);
