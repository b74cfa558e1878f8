-- The tables of pg_catalog that have rows. pg_catalog.py supplies given_types, given_views and
-- given_columns. As in PostgreSQL, 10 is the owner, 11 pg_catalog and 2200 the schema public.
-- The user is not the owner, because drivers report that an owner may write.

CREATE TABLE served_pg.pg_namespace AS
SELECT
    n.*,
    10 AS nspowner,
    ['comi=U/study_owner'] AS nspacl
FROM (VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')) AS n(oid, nspname);

CREATE TABLE served_pg.pg_roles AS
SELECT
    r.*,
    false AS rolsuper,
    true AS rolinherit,
    false AS rolcreaterole,
    false AS rolcreatedb,
    r.rolname = 'comi' AS rolcanlogin,
    false AS rolreplication,
    false AS rolbypassrls,
    -1 AS rolconnlimit,
    NULL::TIMESTAMPTZ AS rolvaliduntil
FROM (VALUES (10, 'study_owner'), (100, 'comi')) AS r(oid, rolname);

CREATE TABLE served_pg.pg_user AS
SELECT
    rolname AS usename,
    oid AS usesysid,
    rolcreatedb AS usecreatedb,
    rolsuper AS usesuper
FROM served_pg.pg_roles;

-- One row per setting of the connection.
CREATE VIEW served_pg.pg_settings WITH (defer_binding) AS
SELECT
    unnest(map_keys(getvariable('settings'))) AS name,
    unnest(map_values(getvariable('settings'))) AS setting;

-- The one database has whatever name the client asked for.
CREATE VIEW served_pg.pg_database WITH (defer_binding) AS
SELECT
    1 AS oid,
    getvariable('settings')['database'] AS datname,
    10 AS datdba,
    6 AS encoding,
    'c' AS datlocprovider,
    false AS datistemplate,
    true AS datallowconn,
    -1 AS datconnlimit,
    0 AS dattablespace,
    'C' AS datcollate,
    'C' AS datctype,
    NULL::VARCHAR AS daticulocale,
    ['comi=c/study_owner'] AS datacl;

-- One row per scalar type, and one for its array.
CREATE TABLE served_pg.pg_type AS
SELECT
    if(a.is_array, t.array_oid, t.oid) AS oid,
    if(a.is_array, '_', '') || t.name AS typname,
    11 AS typnamespace,
    10 AS typowner,
    if(a.is_array, -1, t.length)::SMALLINT AS typlen,
    typlen BETWEEN 1 AND 8 AS typbyval,
    'b' AS typtype,
    if(a.is_array, 'A', t.category) AS typcategory,
    false AS typispreferred,
    true AS typisdefined,
    ',' AS typdelim,
    0 AS typrelid,
    if(a.is_array, t.oid, 0) AS typelem,
    if(a.is_array, 0, t.array_oid) AS typarray,
    if(a.is_array, 'array_', t.routines) || 'in' AS typinput,
    if(a.is_array, 'array_', t.routines) || 'out' AS typoutput,
    if(a.is_array, 'array_', t.routines) || 'recv' AS typreceive,
    if(a.is_array, 'array_', t.routines) || 'send' AS typsend,
    'i' AS typalign,
    'p' AS typstorage,
    false AS typnotnull,
    0 AS typbasetype,
    -1 AS typtypmod,
    0 AS typndims,
    0 AS typcollation,
    NULL::VARCHAR AS typdefault,
    NULL::VARCHAR[] AS typacl,
    t.sql_name || if(a.is_array, '[]', '') AS sql_name
FROM served_pg.given_types AS t, (VALUES (false), (true)) AS a(is_array);

-- One row per function that reads or writes a type. Drivers know the types by these.
CREATE TABLE served_pg.pg_proc AS
SELECT
    (2400 + row_number() OVER (ORDER BY f.name))::INTEGER AS oid,
    f.name AS proname,
    11 AS pronamespace,
    10 AS proowner,
    'f' AS prokind,
    false AS proretset,
    0 AS prorettype,
    0::SMALLINT AS pronargs,
    []::INTEGER[] AS proargtypes,
    NULL::INTEGER[] AS proallargtypes,
    NULL::VARCHAR[] AS proargmodes,
    NULL::VARCHAR[] AS proargnames
FROM (
    SELECT DISTINCT unnest([typinput, typoutput, typreceive, typsend]) AS name
    FROM served_pg.pg_type
) AS f;

-- One row per connection.
CREATE VIEW served_pg.pg_stat_activity AS
SELECT
    1 AS datid,
    100 AS usesysid,
    'comi' AS usename,
    'client backend' AS backend_type,
    NULL::VARCHAR AS wait_event_type,
    NULL::VARCHAR AS wait_event,
    unnest(from_json(_comi_pg_activity(), '[{
        "pid": "INTEGER", "datname": "TEXT", "application_name": "TEXT", "client_addr": "TEXT",
        "client_port": "INTEGER", "backend_start": "TIMESTAMPTZ", "query_start": "TIMESTAMPTZ",
        "state": "TEXT", "query": "TEXT"
    }]'), recursive := true);

-- One row per view.
CREATE TABLE served_pg.pg_class AS
SELECT
    v.oid,
    v.name AS relname,
    2200 AS relnamespace,
    0 AS reltype,
    0 AS reloftype,
    10 AS relowner,
    0 AS relam,
    0 AS relfilenode,
    0 AS reltablespace,
    0 AS relpages,
    -1::FLOAT AS reltuples,
    0 AS reltoastrelid,
    false AS relhasindex,
    false AS relisshared,
    'p' AS relpersistence,
    'v' AS relkind,
    (SELECT count(*) FROM served_pg.given_columns WHERE view_oid = v.oid)::SMALLINT AS relnatts,
    0::SMALLINT AS relchecks,
    false AS relhasrules,
    false AS relhastriggers,
    false AS relhassubclass,
    false AS relrowsecurity,
    false AS relforcerowsecurity,
    true AS relispopulated,
    'n' AS relreplident,
    false AS relispartition,
    ['comi=r'] AS relacl,  -- psqlODBC would read the letters of a grantor's name as privileges.
    NULL::VARCHAR[] AS reloptions,
    NULL::VARCHAR AS relpartbound
FROM served_pg.given_views AS v;

-- One row per column of a view.
CREATE TABLE served_pg.pg_attribute AS
SELECT
    c.view_oid AS attrelid,
    c.name AS attname,
    c.type_oid::UINTEGER AS atttypid,
    -1 AS attstattarget,
    t.typlen AS attlen,
    c.column_number::SMALLINT AS attnum,
    (t.typelem <> 0)::INTEGER AS attndims,
    -1 AS atttypmod,
    if(t.typlen < 0, 'x', 'p') AS attstorage,
    '' AS attcompression,
    false AS attnotnull,
    false AS atthasdef,
    '' AS attidentity,
    '' AS attgenerated,
    false AS attisdropped,
    true AS attislocal,
    0 AS attinhcount,
    0 AS attcollation,
    NULL::VARCHAR[] AS attacl,
    NULL::VARCHAR[] AS attoptions,
    NULL::VARCHAR[] AS attfdwoptions
FROM served_pg.given_columns AS c
JOIN served_pg.pg_type AS t ON t.oid = c.type_oid
ORDER BY c.view_oid, c.column_number;

-- One row per view. 1259 is the number of pg_class.
CREATE TABLE served_pg.pg_description AS
SELECT
    v.oid AS objoid,
    1259 AS classoid,
    0 AS objsubid,
    v.description
FROM served_pg.given_views AS v;

CREATE TABLE served_pg.pg_views AS
SELECT
    'public' AS schemaname,
    v.name AS viewname,
    'study_owner' AS viewowner,
    '-- ' || v.description AS definition
FROM served_pg.given_views AS v;
