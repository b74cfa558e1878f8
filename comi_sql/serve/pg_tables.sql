-- The tables of pg_catalog that have rows. pg_catalog.py supplies given_types, given_views and
-- given_columns. As in PostgreSQL, 10 is the owner, 11 pg_catalog and 2200 the schema public.

CREATE TABLE served_pg.pg_namespace AS
SELECT
    n.*,
    10 AS nspowner,
    NULL::VARCHAR[] AS nspacl
FROM (VALUES (11, 'pg_catalog'), (2200, 'public'), (13000, 'information_schema')) AS n(oid, nspname);

CREATE TABLE served_pg.pg_roles AS
SELECT
    10 AS oid,
    'comi' AS rolname,
    false AS rolsuper,
    true AS rolinherit,
    false AS rolcreaterole,
    false AS rolcreatedb,
    true AS rolcanlogin,
    false AS rolreplication,
    false AS rolbypassrls,
    -1 AS rolconnlimit,
    NULL::TIMESTAMPTZ AS rolvaliduntil;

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
    NULL::VARCHAR[] AS datacl;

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
    if(a.is_array, 'array_in', t.name || 'in') AS typinput,
    if(a.is_array, 'array_out', t.name || 'out') AS typoutput,
    if(a.is_array, 2400, 0) AS typreceive,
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

-- Drivers know an array type by this function.
CREATE TABLE served_pg.pg_proc AS
SELECT
    2400 AS oid,
    'array_recv' AS proname,
    11 AS pronamespace,
    10 AS proowner,
    'f' AS prokind,
    false AS proretset,
    0 AS prorettype;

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
    NULL::VARCHAR[] AS relacl,
    NULL::VARCHAR[] AS reloptions,
    NULL::VARCHAR AS relpartbound
FROM served_pg.given_views AS v;

-- One row per column of a view.
CREATE TABLE served_pg.pg_attribute AS
SELECT
    c.view_oid AS attrelid,
    c.name AS attname,
    c.type_oid AS atttypid,
    -1 AS attstattarget,
    t.typlen AS attlen,
    c.place::SMALLINT AS attnum,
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
JOIN served_pg.pg_type AS t ON t.oid = c.type_oid;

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
    'comi' AS viewowner,
    '-- ' || v.description AS definition
FROM served_pg.given_views AS v;
