-- The tables of pg_catalog for what a study does not have. Clients join them all the same.

CREATE TABLE served_pg.pg_am (oid INT, amname TEXT, amtype TEXT);
CREATE TABLE served_pg.pg_attrdef (oid INT, adrelid INT, adnum SMALLINT, adbin TEXT);
CREATE TABLE served_pg.pg_auth_members (roleid INT, member INT, grantor INT, admin_option BOOL);
CREATE TABLE served_pg.pg_collation (oid INT, collname TEXT, collnamespace INT);
CREATE TABLE served_pg.pg_constraint (
    oid INT, conname TEXT, connamespace INT, contype TEXT, condeferrable BOOL, condeferred BOOL,
    convalidated BOOL, conrelid INT, contypid INT, conindid INT, conparentid INT, confrelid INT,
    confupdtype TEXT, confdeltype TEXT, confmatchtype TEXT, conislocal BOOL, connoinherit BOOL,
    conkey SMALLINT[], confkey SMALLINT[], conbin TEXT
);
CREATE TABLE served_pg.pg_depend (
    classid INT, objid INT, objsubid INT, refclassid INT, refobjid INT, refobjsubid INT, deptype TEXT
);
CREATE TABLE served_pg.pg_enum (oid INT, enumtypid INT, enumsortorder FLOAT, enumlabel TEXT);
CREATE TABLE served_pg.pg_extension (oid INT, extname TEXT, extnamespace INT, extversion TEXT);
CREATE TABLE served_pg.pg_index (
    indexrelid INT, indrelid INT, indnatts SMALLINT, indnkeyatts SMALLINT, indisunique BOOL,
    indnullsnotdistinct BOOL, indisprimary BOOL, indisexclusion BOOL, indisclustered BOOL,
    indisvalid BOOL, indisreplident BOOL, indkey SMALLINT[], indcollation INT[], indclass INT[],
    indoption SMALLINT[], indexprs TEXT, indpred TEXT
);
CREATE TABLE served_pg.pg_inherits (inhrelid INT, inhparent INT, inhseqno INT);
CREATE TABLE served_pg.pg_matviews (schemaname TEXT, matviewname TEXT, matviewowner TEXT);
CREATE TABLE served_pg.pg_opclass (oid INT, opcname TEXT, opcnamespace INT, opcdefault BOOL);
CREATE TABLE served_pg.pg_range (rngtypid INT, rngsubtype INT, rngmultitypid INT);
CREATE TABLE served_pg.pg_rewrite (oid INT, rulename TEXT, ev_class INT, ev_enabled TEXT);
CREATE TABLE served_pg.pg_sequence (
    seqrelid INT, seqtypid INT, seqstart BIGINT, seqincrement BIGINT, seqmax BIGINT, seqmin BIGINT,
    seqcache BIGINT, seqcycle BOOL
);
CREATE TABLE served_pg.pg_shdescription (objoid INT, classoid INT, description TEXT);
CREATE TABLE served_pg.pg_stat_user_tables (
    relid INT, schemaname TEXT, relname TEXT, n_live_tup BIGINT
);
CREATE TABLE served_pg.pg_tables (schemaname TEXT, tablename TEXT, tableowner TEXT);
CREATE TABLE served_pg.pg_tablespace (oid INT, spcname TEXT, spcowner INT);
CREATE TABLE served_pg.pg_trigger (oid INT, tgrelid INT, tgname TEXT, tgisinternal BOOL);
