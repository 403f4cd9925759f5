\echo Use "CREATE EXTENSION weir_shards" to load this file. \quit

-- The list of shards, and how a command reaches them.
--
-- A command is a row that postgres_fdw inserts into the shard's view below.  So it runs in
-- postgres_fdw's own transaction there, and an error on any server undoes it on all.
--
-- PUBLIC has no use of this schema, and every function runs with its caller's privileges.

CREATE FUNCTION weir_shards.check_installation(regnamespace) RETURNS void
  AS 'MODULE_PATHNAME', 'weir_check_installation' LANGUAGE C STRICT;
SELECT weir_shards.check_installation('weir_shards'::regnamespace);
DROP FUNCTION weir_shards.check_installation(regnamespace);

CREATE PROCEDURE weir_shards.fail(code text, message text, hint text)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  RAISE EXCEPTION USING ERRCODE = code, MESSAGE = message, HINT = hint;
END $$;

CREATE VIEW weir_shards.command AS SELECT NULL::text AS sql WHERE false;

CREATE FUNCTION weir_shards.obey() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  EXECUTE NEW.sql;
  RETURN NEW;
END $$;
CREATE TRIGGER obey INSTEAD OF INSERT ON weir_shards.command
  FOR EACH ROW EXECUTE FUNCTION weir_shards.obey();

-- A shard is a server that has such a foreign table, so dumps and renames need no care.
CREATE VIEW weir_shards.shards AS
  SELECT substr(c.relname, length('command_') + 1)::integer AS number, s.srvname AS server,
         s.oid AS server_oid
    FROM pg_class c
    JOIN pg_foreign_table f ON f.ftrelid = c.oid
    JOIN pg_foreign_server s ON s.oid = f.ftserver
   WHERE c.relnamespace = 'weir_shards'::regnamespace AND c.relname ~ '^command_[0-9]+$';

CREATE FUNCTION weir_shards.shard_count() RETURNS integer
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  found_shards integer;
  last_number integer;
BEGIN
  SELECT count(*), max(number) INTO found_shards, last_number FROM weir_shards.shards;
  IF found_shards = 0 OR last_number <> found_shards - 1 THEN
    CALL weir_shards.fail('55000', 'the list of shards is empty or has lost a server',
                          'Call weir_shards.use_servers.');
  END IF;
  RETURN found_shards;
END $$;

CREATE FUNCTION weir_shards.run(sql text, shard integer DEFAULT NULL) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  last_shard constant integer := weir_shards.shard_count() - 1;
BEGIN
  IF sql IS NULL OR shard NOT BETWEEN 0 AND last_shard THEN
    CALL weir_shards.fail('22023', 'there is no such command or shard',
                          'The view weir_shards.shards lists the shards.');
  END IF;
  FOR number IN coalesce(shard, 0) .. coalesce(shard, last_shard) LOOP
    EXECUTE format('INSERT INTO weir_shards.command_%s VALUES ($1)', number) USING sql;
  END LOOP;
END $$;

CREATE FUNCTION weir_shards.sync() RETURNS void
  RETURN weir_shards.run('SELECT weir.sync()');

-- Two connections to one database would later wait for each other, unseen by the deadlock detector.
CREATE FUNCTION weir_shards.claim_database() RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  IF NOT pg_try_advisory_xact_lock('weir_shards.command'::regclass::integer, 0) THEN
    CALL weir_shards.fail('22023', format('database "%s" is given twice', current_database()),
                          'The coordinator and each shard need a database of their own.');
  END IF;
END $$;

-- The foreign tables that stand for the shards' tables, views and results
CREATE VIEW weir_shards.foreign_tables AS
  SELECT f.ftrelid::regclass AS relation, s.number AS shard
    FROM pg_foreign_table f
    JOIN weir_shards.shards s ON s.server_oid = f.ftserver
    JOIN pg_class c ON c.oid = f.ftrelid
   WHERE c.relnamespace <> 'weir_shards'::regnamespace;

CREATE PROCEDURE weir_shards.add_server(number integer, server name)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  given text[];
  setting record;
BEGIN
  SELECT srvoptions INTO given
    FROM pg_foreign_server s JOIN pg_foreign_data_wrapper w ON w.oid = s.srvfdw
   WHERE srvname = server AND fdwname = 'postgres_fdw';
  IF NOT FOUND THEN
    CALL weir_shards.fail('42704', format('postgres_fdw has no server "%s"', server),
                          'Make it with CREATE SERVER, and give it a user mapping.');
  END IF;

  FOR setting IN
    SELECT * FROM (VALUES ('async_capable', 'true'), ('parallel_commit', 'true'), ('batch_size', '1000'),
                          ('fetch_size', '1000'), ('connect_timeout', '10')) AS defaults (name, value)
     WHERE name NOT IN (SELECT option_name FROM pg_options_to_table(given))
  LOOP
    EXECUTE format('ALTER SERVER %I OPTIONS (ADD %I %L)', server, setting.name, setting.value);
  END LOOP;

  EXECUTE format($sql$CREATE FOREIGN TABLE weir_shards.command_%s (sql text) SERVER %I
                      OPTIONS (table_name 'command')$sql$, number, server);
  EXECUTE format($sql$CREATE FOREIGN TABLE weir_shards.statements_%s (
                        name text, state text, reason text, hits bigint, fallbacks bigint,
                        last_fallback text, bytes bigint, sql text)
                      SERVER %I OPTIONS (schema_name 'weir', table_name 'statements')$sql$,
                 number, server);
END $$;

CREATE FUNCTION weir_shards.use_servers(VARIADIC servers name[]) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  shard record;
BEGIN
  IF coalesce(cardinality(servers), 0) = 0 OR
     cardinality(servers) <> (SELECT count(DISTINCT server) FROM unnest(servers) server) THEN
    CALL weir_shards.fail('22023', 'the servers must be one or more, and all different',
                          'Pass the name of each shard''s foreign server.');
  END IF;
  IF EXISTS (SELECT FROM weir_shards.foreign_tables) THEN
    CALL weir_shards.fail('55000', 'the shards cannot change while foreign tables use them',
                          'ALTER SERVER moves a shard.  To change their number, load a new coordinator.');
  END IF;

  PERFORM weir_shards.claim_database();
  FOR shard IN SELECT number FROM weir_shards.shards LOOP
    EXECUTE format('DROP FOREIGN TABLE weir_shards.command_%s, weir_shards.statements_%1$s', shard.number);
  END LOOP;
  FOR shard IN SELECT * FROM unnest(servers) WITH ORDINALITY AS given (server, place) LOOP
    CALL weir_shards.add_server(shard.place::integer - 1, shard.server);
    BEGIN
      PERFORM weir_shards.run('SELECT weir_shards.claim_database()', shard.place::integer - 1);
    EXCEPTION WHEN undefined_table OR invalid_schema_name THEN
      CALL weir_shards.fail('55000', format('server "%s" lacks the extension weir_shards', shard.server),
                            'Run CREATE EXTENSION weir_shards CASCADE in its database.');
    END;
  END LOOP;
END $$;

