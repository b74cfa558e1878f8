-- What the one user may do: connect, look into the schemas, read the views and call the functions.
-- A test of several privileges is true if any is held. It may name the user first.

CREATE MACRO served_pg.holds_any(_asked) AS
list_has_any(
    regexp_split_to_array(upper(trim(_asked)), '\s*,\s*'),
    ['CONNECT', 'USAGE', 'SELECT', 'EXECUTE']
);

CREATE MACRO served_pg.has_table_privilege(_object, _asked) AS served_pg.holds_any(_asked),
(_user, _object, _asked) AS served_pg.holds_any(_asked);

CREATE MACRO served_pg.has_any_column_privilege(_object, _asked) AS served_pg.holds_any(_asked),
(_user, _object, _asked) AS served_pg.holds_any(_asked);

CREATE MACRO served_pg.has_schema_privilege(_object, _asked) AS served_pg.holds_any(_asked),
(_user, _object, _asked) AS served_pg.holds_any(_asked);

CREATE MACRO served_pg.has_database_privilege(_object, _asked) AS served_pg.holds_any(_asked),
(_user, _object, _asked) AS served_pg.holds_any(_asked);

CREATE MACRO served_pg.has_function_privilege(_object, _asked) AS served_pg.holds_any(_asked),
(_user, _object, _asked) AS served_pg.holds_any(_asked);

CREATE MACRO served_pg.has_column_privilege(_table, _column, _asked) AS served_pg.holds_any(_asked),
(_user, _table, _column, _asked) AS served_pg.holds_any(_asked);

CREATE MACRO served_pg.pg_has_role(_role, _asked) AS _role::VARCHAR IN ('comi', '100'),
(_user, _role, _asked) AS _role::VARCHAR IN ('comi', '100');

-- There is nothing of these kinds.
CREATE MACRO served_pg.has_sequence_privilege(_object, _asked) AS false,
(_user, _object, _asked) AS false;
CREATE MACRO served_pg.has_tablespace_privilege(_object, _asked) AS false,
(_user, _object, _asked) AS false;
CREATE MACRO served_pg.has_server_privilege(_object, _asked) AS false,
(_user, _object, _asked) AS false;
CREATE MACRO served_pg.has_language_privilege(_object, _asked) AS false,
(_user, _object, _asked) AS false;
CREATE MACRO served_pg.has_foreign_data_wrapper_privilege(_object, _asked) AS false,
(_user, _object, _asked) AS false;

CREATE VIEW served_information.table_privileges AS
SELECT
    'study_owner' AS grantor,
    'comi' AS grantee,
    served_pg.current_database() AS table_catalog,
    'public' AS table_schema,
    v.name AS table_name,
    'SELECT' AS privilege_type,
    'NO' AS is_grantable,
    'YES' AS with_hierarchy
FROM served_pg.given_views AS v;

CREATE VIEW served_information.role_table_grants AS
FROM served_information.table_privileges;

CREATE VIEW served_information.column_privileges AS
SELECT
    p.* EXCLUDE (with_hierarchy),
    c.name AS column_name
FROM served_information.table_privileges AS p
JOIN served_pg.given_views AS v ON v.name = p.table_name
JOIN served_pg.given_columns AS c ON c.view_oid = v.oid;
