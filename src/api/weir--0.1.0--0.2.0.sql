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

-- Aggregates

DROP AGGREGATE weir.signed_sum(double precision, integer), weir.signed_real_sum(double precision, integer),
  weir.signed_avg(double precision, integer), weir.signed_sum(numeric, integer), weir.signed_avg(numeric, integer);
DROP FUNCTION weir.float_change, weir.float_sum, weir.real_sum, weir.float_avg,
  weir.numeric_change, weir.numeric_sum, weir.numeric_avg;
