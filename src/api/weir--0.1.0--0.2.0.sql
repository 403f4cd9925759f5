\echo Use "ALTER EXTENSION weir UPDATE" to load this file. \quit

-- Dumps

ALTER TABLE weir.dumped_position ADD checksum bigint;

-- Leaving the extension is the only way for a table to stop being dumped with it.
ALTER EXTENSION weir DROP TABLE weir.declaration;
ALTER TABLE weir.declaration RENAME TO stored_declaration;
ALTER INDEX weir.declaration_pkey RENAME TO stored_declaration_pkey;
ALTER EXTENSION weir ADD TABLE weir.stored_declaration;

-- Stays empty, as weir.dumped_position does.  The owner is text, since the role may be missing.
CREATE TABLE weir.dumped_declaration (
  name name,
  owner text,
  declined boolean,
  search_path text,
  types text[],
  sql text,
  plan text
) USING heap;
CREATE FUNCTION weir.declarations_to_dump() RETURNS SETOF weir.dumped_declaration
  AS 'MODULE_PATHNAME', 'weir_declarations_to_dump' LANGUAGE C STABLE;
SELECT pg_catalog.pg_extension_config_dump(
  'weir.dumped_declaration', 'WHERE false UNION ALL SELECT * FROM weir.declarations_to_dump()');
CREATE FUNCTION weir.restore_declaration() RETURNS trigger
  AS 'MODULE_PATHNAME', 'weir_restore_declaration' LANGUAGE C;
CREATE TRIGGER restore BEFORE INSERT ON weir.dumped_declaration
  FOR EACH ROW EXECUTE FUNCTION weir.restore_declaration();
ALTER TABLE weir.dumped_declaration ENABLE ALWAYS TRIGGER restore;

-- Dumps of 0.1.0 restore their declarations through this.
CREATE VIEW weir.declaration WITH (security_barrier) AS
  SELECT name, owner::text, declined, search_path, types, sql, plan
    FROM weir.stored_declaration
   WHERE pg_catalog.pg_has_role(owner::oid, 'USAGE')
      OR pg_catalog.has_table_privilege('weir.stored_declaration'::regclass, 'SELECT');
CREATE TRIGGER restore INSTEAD OF INSERT ON weir.declaration
  FOR EACH ROW EXECUTE FUNCTION weir.restore_declaration();
GRANT SELECT, INSERT ON weir.dumped_declaration, weir.declaration TO PUBLIC;

-- The rows of continuous materialized views.  It stays empty too.
CREATE TABLE weir.dumped_rows (view text NOT NULL, is_first boolean NOT NULL, rows text[] NOT NULL) USING heap;
CREATE FUNCTION weir.rows_to_dump() RETURNS SETOF weir.dumped_rows
  AS 'MODULE_PATHNAME', 'weir_rows_to_dump' LANGUAGE C STABLE;
SELECT pg_catalog.pg_extension_config_dump(
  'weir.dumped_rows', 'WHERE false UNION ALL SELECT * FROM weir.rows_to_dump()');
CREATE FUNCTION weir.restore_rows() RETURNS trigger
  AS 'MODULE_PATHNAME', 'weir_restore_rows' LANGUAGE C;
CREATE TRIGGER restore BEFORE INSERT ON weir.dumped_rows
  FOR EACH ROW EXECUTE FUNCTION weir.restore_rows();
ALTER TABLE weir.dumped_rows ENABLE ALWAYS TRIGGER restore;
GRANT SELECT, INSERT ON weir.dumped_rows TO PUBLIC;

-- Aggregates

DROP AGGREGATE weir.signed_sum(double precision, integer), weir.signed_real_sum(double precision, integer),
  weir.signed_avg(double precision, integer), weir.signed_sum(numeric, integer), weir.signed_avg(numeric, integer);
DROP FUNCTION weir.float_change, weir.float_sum, weir.real_sum, weir.float_avg,
  weir.numeric_change, weir.numeric_sum, weir.numeric_avg;

CREATE FUNCTION weir.first_add(internal, anyelement, "any") RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_first_add' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.last_add(internal, anyelement, "any") RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_last_add' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.first_combine(internal, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_first_combine' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.last_combine(internal, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_last_combine' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.kept_value(internal, anyelement, "any") RETURNS anyelement
  AS 'MODULE_PATHNAME', 'weir_kept_value' LANGUAGE C IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION weir.kept_serialize(internal) RETURNS bytea
  AS 'MODULE_PATHNAME', 'weir_kept_serialize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION weir.kept_deserialize(bytea, internal) RETURNS internal
  AS 'MODULE_PATHNAME', 'weir_kept_deserialize' LANGUAGE C IMMUTABLE STRICT PARALLEL SAFE;
CREATE AGGREGATE weir.first(value anyelement, ts "any") (
  stype = internal, sfunc = weir.first_add, combinefunc = weir.first_combine,
  finalfunc = weir.kept_value, finalfunc_extra,
  serialfunc = weir.kept_serialize, deserialfunc = weir.kept_deserialize, parallel = safe);
CREATE AGGREGATE weir.last(value anyelement, ts "any") (
  stype = internal, sfunc = weir.last_add, combinefunc = weir.last_combine,
  finalfunc = weir.kept_value, finalfunc_extra,
  serialfunc = weir.kept_serialize, deserialfunc = weir.kept_deserialize, parallel = safe);

-- Continuous queries

CREATE FUNCTION weir.one_row(count bigint) RETURNS boolean
  AS 'MODULE_PATHNAME', 'weir_one_row' LANGUAGE C STRICT IMMUTABLE PARALLEL SAFE;

CREATE FUNCTION weir.rewind(stream regclass, watermark timestamptz) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_rewind' LANGUAGE C STRICT;

-- The view is replaced and not dropped, so that its grants and its dependants stay.
ALTER FUNCTION weir.query_status() RENAME TO old_query_status;
CREATE FUNCTION weir.query_status()
  RETURNS TABLE (name regclass, owner regrole, state text, lag bigint, watermark timestamptz,
                 rows_in bigint, rows_out bigint, rows_per_second double precision,
                 state_rows bigint, memory_bytes bigint, workers integer, latency interval,
                 emit text, on_late text, on_error text, definition regclass, error text,
                 rejected_rows bigint, lag_seconds double precision, waits_for regclass,
                 disk_bytes bigint, on_table_change text)
  AS 'MODULE_PATHNAME', 'weir_query_status' LANGUAGE C;
CREATE OR REPLACE VIEW weir.queries AS SELECT * FROM weir.query_status();
DROP FUNCTION weir.old_query_status();

CREATE FUNCTION weir.before_refresh() RETURNS event_trigger
  AS 'MODULE_PATHNAME', 'weir_before_refresh' LANGUAGE C;
CREATE EVENT TRIGGER weir_before_refresh ON ddl_command_start
  WHEN TAG IN ('REFRESH MATERIALIZED VIEW')
  EXECUTE FUNCTION weir.before_refresh();
ALTER EVENT TRIGGER weir_before_refresh ENABLE ALWAYS;
