-- The coordinator's declarations.  Each shard accelerates what postgres_fdw sends it for them.

CREATE TYPE weir_shards.statement AS (name name, owner regrole, search_path text, types text[], sql text);

CREATE TABLE weir_shards.declaration (
  LIKE weir_shards.statement,
  PRIMARY KEY (name),
  sent jsonb NOT NULL -- an array of what the shards were given, each with "shard", "name" and "sql"
) USING heap;
SELECT pg_catalog.pg_extension_config_dump(
  'weir_shards.declaration', 'WHERE owner IN (SELECT oid FROM pg_catalog.pg_roles)');

CREATE FUNCTION weir_shards.remote_statements(owner regrole, search_path text, types text[], sql text)
  RETURNS TABLE (server_oid oid, remote_sql text, reads_all_rows boolean)
  AS 'MODULE_PATHNAME', 'weir_remote_statements' LANGUAGE C STRICT ROWS 10;

-- Returns NULL if the statement reads no shard.  A copy of a whole table would only cost memory.
CREATE FUNCTION weir_shards.plan_declaration(declared weir_shards.statement) RETURNS jsonb
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT jsonb_agg(jsonb_build_object(
           'shard', number, 'sql', remote_sql,
           'name', CASE WHEN NOT reads_all_rows THEN concat(declared.name, '/' || nullif(place, 1)) END)
         ORDER BY number, place)
    FROM (SELECT number, remote_sql, reads_all_rows,
                 row_number() OVER (PARTITION BY number ORDER BY reads_all_rows, min(ordinality)) AS place
            FROM weir_shards.remote_statements(declared.owner, declared.search_path, declared.types,
                                               declared.sql) WITH ORDINALITY
            JOIN weir_shards.shards USING (server_oid)
           GROUP BY number, remote_sql, reads_all_rows) AS distinct_statements
$$;

CREATE FUNCTION weir_shards.withdraw(withdrawn name) RETURNS boolean
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  was_sent jsonb;
BEGIN
  DELETE FROM weir_shards.declaration WHERE name = withdrawn RETURNING sent INTO was_sent;
  PERFORM weir_shards.run(format('SELECT weir.decelerate(name) FROM weir.statements WHERE name = %L', name),
                          shard)
     FROM jsonb_to_recordset(was_sent) AS (shard integer, name text) WHERE name IS NOT NULL;
  RETURN was_sent IS NOT NULL;
END $$;

CREATE PROCEDURE weir_shards.send(declared weir_shards.statement, planned jsonb)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  unfiltered text;
BEGIN
  PERFORM weir_shards.withdraw(declared.name);
  INSERT INTO weir_shards.declaration SELECT (declared).*, planned;
  PERFORM weir_shards.run(format('SELECT weir.accelerate(%L, %L)', name, sql), shard)
     FROM jsonb_to_recordset(planned) AS (shard integer, name text, sql text) WHERE name IS NOT NULL;

  FOR unfiltered IN
    SELECT DISTINCT sql FROM jsonb_to_recordset(planned) AS (name text, sql text) WHERE name IS NULL
  LOOP
    RAISE WARNING 'statement "%" fetches a whole table from the shards', declared.name
      USING DETAIL = format('They are sent: %s', unfiltered),
            HINT = 'Rewrite it over weir_shards.create_view, or group it by the distribution key.';
  END LOOP;
END $$;

CREATE FUNCTION weir_shards.store_declaration(name text, sql text, types regtype[], schemas name[])
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  declared weir_shards.statement;
  planned jsonb;
BEGIN
  IF sql IS NULL OR coalesce(octet_length(name), 0) NOT BETWEEN 1 AND 60 THEN
    CALL weir_shards.fail('22023', 'a declaration needs a name and a statement', 'A name has 1 to 60 bytes.');
  END IF;
  declared := ROW(name, quote_ident(current_user)::regrole,
                  array_to_string(ARRAY(SELECT quote_ident(s) FROM unnest(schemas) s WHERE s !~ '^pg_temp'), ', '),
                  coalesce(types::text[], '{}'), sql);
  planned := weir_shards.plan_declaration(declared);
  IF planned IS NULL THEN
    CALL weir_shards.fail('0A000', format('statement "%s" reads nothing from the shards', name),
                          'Declare it with weir.accelerate.');
  END IF;
  CALL weir_shards.send(declared, planned);
END $$;

CREATE FUNCTION weir_shards.accelerate(name text, sql text, types regtype[] DEFAULT NULL) RETURNS void
  RETURN weir_shards.store_declaration(name, sql, types, current_schemas(false));

CREATE FUNCTION weir_shards.decelerate(name text) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT weir_shards.withdraw(name::name) THEN
    CALL weir_shards.fail('42704', format('accelerated statement "%s" does not exist', name),
                          'The table weir_shards.declaration lists them.');
  END IF;
END $$;

-- Moves a declaration of weir.accelerate's to the shards
CREATE PROCEDURE weir_shards.adopt(declared weir_shards.statement, planned jsonb)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF EXISTS (SELECT FROM weir_shards.declaration WHERE name = declared.name) THEN
    CALL weir_shards.fail('42710', 'the shards already have a statement of that name',
                          'Declare it under another.');
  END IF;
  PERFORM weir.decelerate(declared.name);
  CALL weir_shards.send(declared, planned);
END $$;

-- Plans each declaration again, weir.accelerate's too, and tells the shards what has changed.
CREATE FUNCTION weir_shards.refresh() RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  known record;
  planned jsonb;
BEGIN
  FOR known IN
    SELECT ROW(name, owner, search_path, types, sql)::weir_shards.statement AS declared, sent
      FROM weir_shards.declaration
    UNION ALL
    SELECT ROW(name, owner, search_path, types, sql)::weir_shards.statement, NULL
      FROM weir.declaration WHERE NOT declined
  LOOP
    -- Any role can write a statement that fails, and that must not stop the others.
    BEGIN
      planned := weir_shards.plan_declaration(known.declared);
      IF planned IS NOT NULL AND known.sent IS NULL THEN
        CALL weir_shards.adopt(known.declared, planned);
      END IF;
    EXCEPTION WHEN OTHERS OR assert_failure THEN
      RAISE WARNING 'statement "%" is left as it was: %', (known.declared).name, SQLERRM;
      CONTINUE;
    END;
    IF planned <> known.sent THEN
      CALL weir_shards.send(known.declared, planned);
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION weir_shards.statement_status()
  RETURNS TABLE (shard integer, name text, state text, reason text, hits bigint, fallbacks bigint,
                 last_fallback text, bytes bigint, sql text)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  FOR number IN 0 .. weir_shards.shard_count() - 1 LOOP
    RETURN QUERY EXECUTE format('SELECT %s, * FROM weir_shards.statements_%1$s', number);
  END LOOP;
END $$;
CREATE VIEW weir_shards.statements AS SELECT * FROM weir_shards.statement_status();

