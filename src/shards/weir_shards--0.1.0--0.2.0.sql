\echo Use "ALTER EXTENSION weir_shards UPDATE" to load this file. \quit

-- Declarations are dumped as weir's own are, with the owner as text, since the role may be missing.

ALTER EXTENSION weir_shards DROP TABLE weir_shards.declaration;
ALTER EXTENSION weir_shards ADD TABLE weir_shards.declaration;

CREATE TABLE weir_shards.dumped_declaration (
  name name,
  owner text,
  search_path text,
  types text[],
  sql text,
  sent jsonb
) USING heap;
SELECT pg_catalog.pg_extension_config_dump(
  'weir_shards.dumped_declaration',
  'WHERE false UNION ALL SELECT name, owner::pg_catalog.text, search_path, types, sql, sent'
  ' FROM weir_shards.declaration WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

CREATE FUNCTION weir_shards.restore_declaration() RETURNS trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  INSERT INTO weir_shards.declaration
    VALUES (NEW.name, coalesce(to_regrole(NEW.owner), quote_ident(current_user)::regrole),
            NEW.search_path, NEW.types, NEW.sql, NEW.sent);
  RETURN NULL;
END $$;
CREATE TRIGGER restore BEFORE INSERT ON weir_shards.dumped_declaration
  FOR EACH ROW EXECUTE FUNCTION weir_shards.restore_declaration();
ALTER TABLE weir_shards.dumped_declaration ENABLE ALWAYS TRIGGER restore;
