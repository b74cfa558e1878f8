-- The functions of pg_catalog that DuckDB lacks, or that would answer about DuckDB's own catalogue.
-- A parameter starts with _, so that it never shadows a column.

CREATE MACRO served_pg.current_setting(_name) AS
coalesce(
    map_extract_value(getvariable('settings')::MAP(VARCHAR, VARCHAR), lower(_name)),
    error('unrecognized configuration parameter "' || _name || '"')
), (_name, _missing_ok) AS
map_extract_value(getvariable('settings')::MAP(VARCHAR, VARCHAR), lower(_name));

CREATE MACRO served_pg.version() AS 'PostgreSQL 15.0 (comi-sql), 64-bit';
CREATE MACRO served_pg.current_database() AS served_pg.current_setting('database', true);
CREATE MACRO served_pg."current_catalog"() AS served_pg.current_database();
CREATE MACRO served_pg."current_schema"() AS 'public';
CREATE MACRO served_pg.current_schemas(_all) AS if(_all, ['pg_catalog', 'public'], ['public']);
CREATE MACRO served_pg."current_user"() AS 'comi';
CREATE MACRO served_pg."current_role"() AS 'comi';
CREATE MACRO served_pg."session_user"() AS 'comi';
CREATE MACRO main."user"() AS 'comi';  -- DuckDB calls it for the word, if no column has the name.
CREATE MACRO served_pg.pg_get_userbyid(_oid) AS if(_oid = 10, 'study_owner', 'comi');
CREATE MACRO served_pg.pg_backend_pid() AS served_pg.current_setting('backend_pid', true)::INTEGER;
CREATE MACRO served_pg.pg_cancel_backend(_pid) AS _comi_pg_stop(_pid::BIGINT, false);
CREATE MACRO served_pg.pg_terminate_backend(_pid) AS _comi_pg_stop(_pid::BIGINT, true);
CREATE MACRO served_pg.pg_advisory_unlock_all() AS '';  -- No lock can be taken.
CREATE MACRO served_pg.pg_is_in_recovery() AS false;
CREATE MACRO served_pg.pg_encoding_to_char(_encoding) AS 'UTF8';
CREATE MACRO served_pg.pg_client_encoding() AS 'UTF8';

-- Look-ups are through a map: in a correlated subquery, an argument such as oid would be captured.
CREATE MACRO served_pg.format_type(_oid, _modifier) AS
(SELECT map(list(oid), list(sql_name)) FROM served_pg.pg_type)[_oid::INTEGER];

CREATE MACRO served_pg.obj_description(_oid) AS
(SELECT map(list(oid), list(description)) FROM served_pg.given_views)[_oid::INTEGER],
(_oid, _catalog) AS
(SELECT map(list(oid), list(description)) FROM served_pg.given_views)[_oid::INTEGER];

CREATE MACRO served_pg.pg_get_viewdef(_oid) AS '-- ' || served_pg.obj_description(_oid),
(_oid, _pretty) AS '-- ' || served_pg.obj_description(_oid);

-- The casts to regclass, regtype and regproc: from a name to its number, and back.
CREATE MACRO served_pg.regproc_number(_name) AS replace(split_part(_name, '.', -1), '"', '');
CREATE MACRO served_pg.regproc_name(_name) AS _name;

CREATE MACRO served_pg.regproc_oid(_name) AS
(SELECT map(list(proname), list(oid)) FROM served_pg.pg_proc)[_name];

CREATE MACRO served_pg.regclass_number(_name) AS
coalesce(
    try_cast(_name AS INTEGER),
    (SELECT map(list(relname), list(oid)) FROM served_pg.pg_class)[served_pg.regproc_number(_name)],
    if(served_pg.regproc_number(_name) = 'pg_class', 1259, NULL)
);

CREATE MACRO served_pg.regclass_name(_oid) AS
coalesce(
    (SELECT map(list(oid), list(relname)) FROM served_pg.pg_class)[try_cast(_oid AS INTEGER)],
    _oid::VARCHAR
);

CREATE MACRO served_pg.regtype_number(_name) AS
coalesce(
    (SELECT map(list(typname), list(oid)) FROM served_pg.pg_type)[_name],
    (SELECT map(list(sql_name), list(oid)) FROM served_pg.pg_type)[_name]
);

CREATE MACRO served_pg.regtype_name(_oid) AS served_pg.format_type(_oid, NULL);
CREATE MACRO served_pg.to_regclass(_name) AS served_pg.regclass_number(_name);
CREATE MACRO served_pg.to_regtype(_name) AS served_pg.regtype_number(_name);

-- A study has no defaults, constraints, indexes, sequences, partitions or stored functions, and a
-- view no size.
CREATE MACRO served_pg.pg_get_expr(_tree, _oid) AS NULL::VARCHAR, (_tree, _oid, _pretty) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_get_constraintdef(_oid) AS NULL::VARCHAR, (_oid, _pretty) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_get_indexdef(_oid) AS NULL::VARCHAR, (_oid, _column, _pretty) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_get_serial_sequence(_table, _column) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_get_partkeydef(_oid) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_get_function_result(_oid) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_get_function_arguments(_oid) AS NULL::VARCHAR;
CREATE MACRO served_pg.col_description(_oid, _column) AS NULL::VARCHAR;
CREATE MACRO served_pg.pg_table_size(_oid) AS 0::BIGINT;
CREATE MACRO served_pg.pg_relation_size(_oid) AS 0::BIGINT;
CREATE MACRO served_pg.pg_total_relation_size(_oid) AS 0::BIGINT;

CREATE MACRO served_pg._pg_expandarray(_array) AS
unnest(list_transform(_array, lambda _x, _n: {'x': _x, 'n': _n}));

-- An array here has one dimension, and starts at 1.
CREATE MACRO served_pg.array_upper(_array, _dimension) AS
if(_dimension = 1, nullif(len(_array), 0)::INTEGER, NULL);

CREATE MACRO served_pg.array_lower(_array, _dimension) AS
if(_dimension = 1 AND len(_array) > 0, 1, NULL);

-- dialect.py gathers the values of format() into a list.
CREATE MACRO served_pg.format_values(_text, _values) AS _comi_pg_format(_text, _values);
CREATE MACRO served_pg.quote_literal(_value) AS
nullif(_comi_pg_format('%L', [_value::VARCHAR]), 'NULL');

CREATE MACRO served_pg.quote_nullable(_value) AS _comi_pg_format('%L', [_value::VARCHAR]);

CREATE MACRO served_pg.quote_ident(_name) AS
if(_name IS NULL, NULL, _comi_pg_format('%I', [coalesce(_name, '')]));

CREATE MACRO served_pg.parse_ident(_text) AS _comi_pg_parse_ident(_text, true),
(_text, _strict) AS _comi_pg_parse_ident(_text, _strict);

CREATE MACRO served_pg.pg_get_keywords() AS TABLE
SELECT keyword_name AS word
FROM duckdb_keywords();
