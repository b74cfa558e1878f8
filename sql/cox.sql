-- Cox regression.

CREATE MACRO _comi_cox_of(_patients) AS
_comi_cox(
    _comi_field(_patients, 't'), _comi_field(_patients, 'e'), _comi_field(_patients, 'x'),
    _comi_field(_patients, 'z'), _comi_field(_patients, 's')::VARCHAR[]
);
