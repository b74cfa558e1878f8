-- The standard catalogue, from the tables of pg_catalog.

CREATE VIEW served_information.schemata AS
SELECT
    served_pg.current_database() AS catalog_name,
    n.nspname AS schema_name,
    'study_owner' AS schema_owner
FROM served_pg.pg_namespace AS n;

CREATE VIEW served_information.tables AS
SELECT
    served_pg.current_database() AS table_catalog,
    'public' AS table_schema,
    v.name AS table_name,
    'VIEW' AS table_type,
    'NO' AS is_insertable_into
FROM served_pg.given_views AS v;

CREATE VIEW served_information.views AS
SELECT
    served_pg.current_database() AS table_catalog,
    v.schemaname AS table_schema,
    v.viewname AS table_name,
    v.definition AS view_definition,
    'NO' AS is_updatable
FROM served_pg.pg_views AS v;

CREATE VIEW served_information.columns AS
SELECT
    served_pg.current_database() AS table_catalog,
    'public' AS table_schema,
    v.name AS table_name,
    c.name AS column_name,
    c.column_number AS ordinal_position,
    NULL::VARCHAR AS column_default,
    'YES' AS is_nullable,
    if(t.typelem = 0, t.sql_name, 'ARRAY') AS data_type,
    NULL::INTEGER AS character_maximum_length,
    NULL::INTEGER AS character_octet_length,
    MAP {'int2': 16, 'int4': 32, 'int8': 64, 'float4': 24, 'float8': 53}[t.typname]
        AS numeric_precision,
    if(numeric_precision IS NULL, NULL, 2) AS numeric_precision_radix,
    if(t.typname IN ('int2', 'int4', 'int8'), 0, NULL) AS numeric_scale,
    NULL::INTEGER AS datetime_precision,
    NULL::VARCHAR AS collation_name,
    NULL::VARCHAR AS domain_name,
    served_pg.current_database() AS udt_catalog,
    'pg_catalog' AS udt_schema,
    t.typname AS udt_name,
    'NO' AS is_identity,
    'NEVER' AS is_generated,
    'NO' AS is_updatable
FROM served_pg.given_columns AS c
JOIN served_pg.given_views AS v ON v.oid = c.view_oid
JOIN served_pg.pg_type AS t ON t.oid = c.type_oid
ORDER BY c.view_oid, c.column_number;

CREATE TABLE served_information.character_sets AS
SELECT 'UTF8' AS character_set_name;

-- A view has no keys.
CREATE TABLE served_information.table_constraints (
    constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, table_catalog TEXT,
    table_schema TEXT, table_name TEXT, constraint_type TEXT
);
CREATE TABLE served_information.key_column_usage (
    constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT, table_catalog TEXT,
    table_schema TEXT, table_name TEXT, column_name TEXT, ordinal_position INT,
    position_in_unique_constraint INT
);
CREATE TABLE served_information.referential_constraints (
    constraint_catalog TEXT, constraint_schema TEXT, constraint_name TEXT,
    unique_constraint_catalog TEXT, unique_constraint_schema TEXT, unique_constraint_name TEXT,
    update_rule TEXT, delete_rule TEXT
);
