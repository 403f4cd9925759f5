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

-- What distributed tables, replicas and views share.  A relation has the same qualified name on
-- every server.

CREATE FUNCTION weir_shards.column_list(relation regclass, with_not_null boolean) RETURNS text
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT string_agg(concat_ws(' ', quote_ident(attname), format_type(atttypid, atttypmod),
                              'COLLATE ' || nullif(attcollation, typcollation)::regcollation,
                              CASE WHEN attnotnull AND with_not_null THEN 'NOT NULL' END),
                    ', ' ORDER BY attnum)
    FROM pg_attribute JOIN pg_type t ON t.oid = atttypid
   WHERE attrelid = relation AND attnum > 0 AND NOT attisdropped
$$;

CREATE FUNCTION weir_shards.is_distributed(parent regclass) RETURNS boolean
  RETURN EXISTS (SELECT FROM pg_inherits JOIN weir_shards.foreign_tables ON relation = inhrelid
                  WHERE inhparent = parent);

CREATE PROCEDURE weir_shards.create_schema_of(relation regclass)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM weir_shards.run(format(
    'DO %L', format('BEGIN IF to_regnamespace(%L) IS NULL THEN CREATE SCHEMA %1$s; END IF; END',
                    relnamespace::regnamespace)))
     FROM pg_class WHERE oid = relation;
END $$;

-- Gives the target the owner of the source, perhaps its grants too, and no default ones.
CREATE PROCEDURE weir_shards.copy_privileges(source regclass, target regclass, with_grants boolean)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  command text;
BEGIN
  EXECUTE (SELECT format('ALTER TABLE %s OWNER TO %s', target, relowner::regrole)
             FROM pg_class WHERE oid = source);
  FOR command IN
    SELECT format('REVOKE ALL ON %s FROM %s', target, coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'))
      FROM pg_class, aclexplode(relacl) WHERE oid = target AND grantee <> relowner
    UNION ALL
    SELECT format('GRANT %s %s ON %s TO %s %s', privilege_type, columns, target,
                  coalesce(nullif(grantee, 0)::regrole::text, 'PUBLIC'),
                  CASE WHEN is_grantable THEN 'WITH GRANT OPTION' END)
      FROM (SELECT relacl, NULL FROM pg_class WHERE oid = source
            UNION ALL
            SELECT attacl, format('(%I)', attname) FROM pg_attribute
             WHERE attrelid = source AND NOT attisdropped) AS lists (acl, columns),
           aclexplode(acl)
     WHERE with_grants
  LOOP
    EXECUTE command;
  END LOOP;
END $$;

-- Makes NAME_shardN for the relation on that shard.  "shape" stands between that name and SERVER.
CREATE FUNCTION weir_shards.create_foreign_table(relation regclass, shard integer, shape text,
                                                 writable boolean) RETURNS regclass
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  names record;
  created text;
BEGIN
  SELECT nspname, relname, relname || '_shard' || shard AS wanted INTO names
    FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace WHERE c.oid = relation;
  IF names.wanted <> names.wanted::name::text THEN
    CALL weir_shards.fail('42622', format('name "%s" is too long', names.wanted),
                          'Give the relation a shorter name.');
  END IF;
  created := format('%I.%I', names.nspname, names.wanted);
  EXECUTE format('CREATE FOREIGN TABLE %s %s SERVER %I OPTIONS (schema_name %L, table_name %L, updatable %L)',
                 created, shape, (SELECT server FROM weir_shards.shards WHERE number = shard),
                 names.nspname, names.relname, writable::text);
  RETURN created::regclass;
END $$;

-- A parent that is not partitioned gets children by inheritance, which are never pruned.
CREATE PROCEDURE weir_shards.create_children(parent regclass, writable boolean)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  modulus constant integer := weir_shards.shard_count();
  is_partitioned constant boolean := (SELECT relkind = 'p' FROM pg_class WHERE oid = parent);
BEGIN
  FOR shard IN 0 .. modulus - 1 LOOP
    PERFORM weir_shards.create_foreign_table(
      parent, shard,
      format(CASE WHEN is_partitioned THEN 'PARTITION OF %s FOR VALUES WITH (MODULUS %s, REMAINDER %s)'
                  ELSE '() INHERITS (%s)' END, parent, modulus, shard),
      writable);
  END LOOP;
END $$;

-- What postgres_fdw sends depends on the statistics.  It gathers them as each child's owner, and
-- only the caller's connections see this transaction's tables, so the owner changes last.
-- A child gets no grants, which would outlast a REVOKE on the parent.
CREATE PROCEDURE weir_shards.finish_children(parent regclass)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  child regclass;
BEGIN
  EXECUTE format('ANALYZE %s', parent);
  FOR child IN SELECT inhrelid FROM pg_inherits WHERE inhparent = parent LOOP
    CALL weir_shards.copy_privileges(parent, child, false);
  END LOOP;
END $$;

-- The commands that give a shard's table these constraints and indexes, and statistics
CREATE FUNCTION weir_shards.finishing_commands(relation regclass) RETURNS text[]
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp SET datestyle = ISO
  SET intervalstyle = postgres SET extra_float_digits = 3 AS $$
  SELECT ARRAY(SELECT format('ALTER TABLE %s ADD CONSTRAINT %I %s', relation, conname,
                             pg_get_constraintdef(oid))
                 FROM pg_constraint WHERE conrelid = relation AND contype IN ('c', 'p', 'u') ORDER BY oid)
      || ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index
                WHERE indrelid = relation AND indisvalid
                  AND indexrelid NOT IN (SELECT conindid FROM pg_constraint WHERE conrelid = relation)
                ORDER BY indexrelid)
      || format('ANALYZE %s', relation)
$$;

-- Locks a table whose rows are to be copied, and returns its access method.
CREATE FUNCTION weir_shards.begin_copy(relation regclass, lock_mode text) RETURNS name
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
BEGIN
  PERFORM weir_shards.shard_count();

  -- An older snapshot would miss the rows that were committed before the lock.
  IF current_setting('transaction_isolation') <> 'read committed' THEN
    CALL weir_shards.fail('25000', 'a table can be copied to the shards only under READ COMMITTED',
                          'Call the function in a transaction of that level.');
  END IF;
  IF NOT EXISTS (SELECT FROM pg_class WHERE oid = relation AND relkind = 'r' AND relpersistence = 'p') OR
     EXISTS (SELECT FROM pg_inherits WHERE relation IN (inhrelid, inhparent)) THEN
    CALL weir_shards.fail('42809', format('cannot copy %s to the shards', coalesce(relation::text, 'null')),
                          'Pass a logged table that has no parent, child or partition.');
  END IF;
  EXECUTE format('LOCK TABLE %s IN %s MODE', relation, lock_mode);
  IF (SELECT relrowsecurity FROM pg_class WHERE oid = relation) THEN
    CALL weir_shards.fail('0A000', format('cannot copy %s to the shards, as it has row security', relation),
                          'The shards would not apply its policies.');
  END IF;
  RETURN (SELECT amname FROM pg_class c JOIN pg_am a ON a.oid = relam WHERE c.oid = relation);
END $$;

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

-- Turns a table or a stream into a hash-partitioned table whose partitions are on the shards.

-- postgres_fdw would update the row where it is, and pruning would then miss it.
CREATE FUNCTION weir_shards.refuse_key_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  RAISE EXCEPTION 'cannot change the distribution key of a row of "%"', TG_TABLE_NAME
    USING ERRCODE = 'feature_not_supported', HINT = 'Delete the row and insert it again.';
END $$;

-- What the table has that would be lost, or could not be enforced by each shard alone
CREATE FUNCTION weir_shards.obstacle(candidate regclass, key_numbers smallint[]) RETURNS text
  LANGUAGE sql SET search_path = pg_catalog, pg_temp AS $$
  SELECT 'it is the result of a continuous query' FROM weir.queries WHERE name = candidate
  UNION ALL
  SELECT format('it has consumer "%s"', name) FROM weir.consumers WHERE stream = candidate
  UNION ALL
  SELECT format('constraint "%s" cannot hold across shards', conname) FROM pg_constraint
   WHERE candidate IN (conrelid, confrelid) AND contype IN ('f', 'x')
  UNION ALL
  SELECT format('unique index %s lacks a column of the key', indexrelid::regclass) FROM pg_index
   WHERE indrelid = candidate AND indisunique AND NOT (indkey::smallint[])[0:indnkeyatts - 1] @> key_numbers
  UNION ALL
  SELECT format('it has trigger "%s"', tgname) FROM pg_trigger WHERE tgrelid = candidate AND NOT tgisinternal
  UNION ALL
  SELECT format('it has rule "%s"', rulename) FROM pg_rewrite WHERE ev_class = candidate
  UNION ALL
  SELECT format('column "%s" is generated', attname) FROM pg_attribute
   WHERE attrelid = candidate AND attgenerated <> '' AND NOT attisdropped
  UNION ALL
  SELECT 'it is in a publication' FROM pg_publication_rel WHERE prrelid = candidate
  LIMIT 1
$$;

CREATE PROCEDURE weir_shards.check_distributable(relation regclass, key name[])
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  key_numbers constant smallint[] :=
    ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = relation AND attname = ANY (key) AND attnum > 0);
  obstacle text;
BEGIN
  IF cardinality(key_numbers) = 0 OR cardinality(key_numbers) <> cardinality(key) THEN
    CALL weir_shards.fail('42703', format('the key must be one or more columns of %s', relation),
                          'Name each once.');
  END IF;
  obstacle := weir_shards.obstacle(relation, key_numbers);

  -- PostgreSQL knows best what depends on the table, so ask it before any row is moved.
  IF obstacle IS NULL THEN
    BEGIN
      EXECUTE format('DROP TABLE %s', relation);
      RAISE SQLSTATE 'WS001';
    EXCEPTION
      WHEN SQLSTATE 'WS001' THEN RETURN;
      WHEN dependent_objects_still_exist THEN GET STACKED DIAGNOSTICS obstacle = PG_EXCEPTION_DETAIL;
    END;
  END IF;
  CALL weir_shards.fail('0A000', format('cannot distribute %s: %s', relation, obstacle),
                        'Remove that first.  A view or a trigger can be made again afterwards.');
END $$;

CREATE FUNCTION weir_shards.stream_options(relation regclass) RETURNS text
  LANGUAGE sql SET search_path = pg_catalog, pg_temp SET intervalstyle = postgres AS $$
  SELECT ' WITH (' || string_agg(format('weir.%I = %L', key, value), ', ') || ')'
    FROM weir.streams s, jsonb_each_text(to_jsonb(s) || jsonb_build_object('max_size', max_size || ' bytes'))
   WHERE stream = relation AND value IS NOT NULL
     AND key IN ('event_time', 'lateness', 'idle_timeout', 'retention', 'max_size', 'max_future')
$$;

-- An identity column has a new sequence, and a serial one keeps its own.
CREATE PROCEDURE weir_shards.pass_sequences(source regclass, target regclass)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  owned record;
BEGIN
  FOR owned IN
    SELECT attname, attidentity <> '' AS is_identity, pg_get_serial_sequence(source::text, attname) AS sequence
      FROM pg_attribute WHERE attrelid = source AND attnum > 0 AND NOT attisdropped
  LOOP
    IF owned.is_identity THEN
      EXECUTE format('SELECT setval($1, last_value, is_called) FROM %s', owned.sequence)
        USING pg_get_serial_sequence(target::text, owned.attname)::regclass;
    ELSIF owned.sequence IS NOT NULL THEN
      EXECUTE format('ALTER SEQUENCE %s OWNED BY %s.%I', owned.sequence, target, owned.attname);
    END IF;
  END LOOP;
END $$;

CREATE FUNCTION weir_shards.distribute(relation regclass, VARIADIC key name[]) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  is_stream constant boolean := weir_shards.begin_copy(relation, 'ACCESS EXCLUSIVE') = 'weir_stream';
  qualified constant text := relation::text;
  key_list constant text := (SELECT string_agg(quote_ident(k), ', ') FROM unnest(key) k);
  finishing text[] := weir_shards.finishing_commands(relation);
BEGIN
  CALL weir_shards.check_distributable(relation, key);
  CALL weir_shards.create_schema_of(relation);
  PERFORM weir_shards.run(format(
    'CREATE TABLE %s (%s) USING %s', qualified, weir_shards.column_list(relation, true),
    CASE WHEN is_stream THEN concat('weir_stream', weir_shards.stream_options(relation)) ELSE 'weir' END));
  IF NOT is_stream THEN
    finishing := finishing || format(
      'CREATE TRIGGER key_is_fixed AFTER UPDATE ON %s FOR EACH ROW WHEN (%s) '
      'EXECUTE FUNCTION weir_shards.refuse_key_change()', qualified,
      (SELECT string_agg(format('record_ne(ROW(OLD.%I), ROW(NEW.%1$I))', k), ' OR ') FROM unnest(key) k));
  END IF;

  EXECUTE format('ALTER TABLE %s RENAME TO %I', qualified, 'distributing_' || relation::oid);
  EXECUTE format('CREATE TABLE %s (LIKE %s INCLUDING DEFAULTS INCLUDING IDENTITY INCLUDING COMMENTS) '
                 'PARTITION BY HASH (%s)', qualified, relation, key_list);
  EXECUTE format('COMMENT ON TABLE %s IS %L', qualified, obj_description(relation, 'pg_class'));
  CALL weir_shards.copy_privileges(relation, qualified::regclass, true);
  CALL weir_shards.pass_sequences(relation, qualified::regclass);
  CALL weir_shards.create_children(qualified::regclass, true);

  EXECUTE format('INSERT INTO %s OVERRIDING SYSTEM VALUE SELECT * FROM %s', qualified, relation);
  EXECUTE format('DROP TABLE %s', relation);
  PERFORM weir_shards.run(command) FROM unnest(finishing) command;
  CALL weir_shards.finish_children(qualified::regclass);
  PERFORM weir_shards.refresh();
END $$;

-- Keeps a copy of a small table on every shard.  The coordinator's stays, and takes the writes.

-- Its arguments are the foreign tables.  It uses nothing of this schema, which a writer may lack.
CREATE FUNCTION weir_shards.copy_changes() RETURNS trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  has_key constant text :=
    (SELECT string_agg(format('%I OPERATOR(%s.%s) ($1::%s).%1$I', attname, oprnamespace::regnamespace,
                              oprname, TG_RELID::regclass), ' AND ')
       FROM pg_index, unnest(indkey::smallint[], indclass::oid[]) AS k (attnum, class)
       JOIN pg_attribute a ON a.attrelid = TG_RELID AND a.attnum = k.attnum
       JOIN pg_opclass c ON c.oid = k.class
       JOIN pg_amop ON (amopfamily, amoplefttype, amoprighttype, amopstrategy) = (opcfamily, opcintype, opcintype, 3)
       JOIN pg_operator o ON o.oid = amopopr
      WHERE indrelid = TG_RELID AND indisprimary);
  replica text;
  gone record;
  deleted bigint;
BEGIN
  IF has_key IS NULL THEN
    RAISE EXCEPTION 'replicated table "%" has no primary key', TG_TABLE_NAME
      USING ERRCODE = 'object_not_in_prerequisite_state', HINT = 'Add one.';
  END IF;
  FOREACH replica IN ARRAY TG_ARGV LOOP
    IF TG_OP = 'TRUNCATE' THEN
      EXECUTE format('TRUNCATE %s', replica::regclass);
    END IF;
    IF TG_OP IN ('UPDATE', 'DELETE') THEN
      FOR gone IN EXECUTE format('SELECT ROW(o.*)::%s AS whole FROM old_rows o', TG_RELID::regclass) LOOP
        EXECUTE format('DELETE FROM %s WHERE %s', replica::regclass, has_key) USING gone.whole;
        GET DIAGNOSTICS deleted = ROW_COUNT;

        -- The shard's snapshot is as old as this transaction's first use of it.
        IF deleted <> 1 THEN
          RAISE EXCEPTION 'replica % lacks a row that is to be changed', replica
            USING ERRCODE = 'serialization_failure',
                  HINT = 'Try again.  If that fails, weir_shards.replicate copies the table afresh.';
        END IF;
      END LOOP;
    END IF;
    IF TG_OP IN ('UPDATE', 'INSERT') THEN
      EXECUTE format('INSERT INTO %s SELECT * FROM new_rows', replica::regclass);
    END IF;
  END LOOP;
  RETURN NULL;
END $$;

CREATE FUNCTION weir_shards.is_replicated(relation regclass) RETURNS boolean
  RETURN EXISTS (SELECT FROM pg_trigger WHERE tgrelid = relation AND tgfoid = 'weir_shards.copy_changes'::regproc);

CREATE FUNCTION weir_shards.replica_names(relation regclass) RETURNS text[]
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT array_agg(format('%s.%I', relnamespace::regnamespace, relname || '_shard' || number) ORDER BY number)
    FROM pg_class, weir_shards.shards WHERE oid = relation
$$;

CREATE PROCEDURE weir_shards.create_replicas(relation regclass)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  arguments constant text :=
    (SELECT string_agg(quote_literal(name), ', ') FROM unnest(weir_shards.replica_names(relation)) name);
BEGIN
  CALL weir_shards.create_schema_of(relation);
  PERFORM weir_shards.run(format('CREATE TABLE %s (%s) USING weir', relation,
                                 weir_shards.column_list(relation, true)));
  PERFORM weir_shards.run(command) FROM unnest(weir_shards.finishing_commands(relation)) command;

  -- A trigger that has transition tables can have only one event.
  EXECUTE (SELECT string_agg(format('CREATE TRIGGER %I AFTER %s ON %s %s FOR EACH STATEMENT '
                                    'EXECUTE FUNCTION weir_shards.copy_changes(%s)',
                                    'weir_shards_' || event, event, relation, 'REFERENCING ' || tables,
                                    arguments), ';')
             FROM (VALUES ('insert', 'NEW TABLE new_rows'), ('update', 'OLD TABLE old_rows NEW TABLE new_rows'),
                          ('delete', 'OLD TABLE old_rows'), ('truncate', NULL)) AS events (event, tables));
END $$;

-- The table's owner can rename it, and point its foreign tables anywhere, so neither is trusted.
CREATE PROCEDURE weir_shards.empty_replicas(relation regclass)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  replicas constant text[] := weir_shards.replica_names(relation);
BEGIN
  IF NOT EXISTS (SELECT FROM pg_trigger
                  WHERE tgrelid = relation AND tgfoid = 'weir_shards.copy_changes'::regproc
                    AND position(convert_to(replicas[1], getdatabaseencoding()) || decode('00', 'hex') IN tgargs) = 1) THEN
    CALL weir_shards.fail('55000', format('%s had another name when it was replicated', relation),
                          'Give it that name again.');
  END IF;
  EXECUTE format('DROP FOREIGN TABLE IF EXISTS %s', array_to_string(replicas, ', '));

  -- After TRUNCATE, the shards' running readers would find no rows.
  PERFORM weir_shards.run(format('DELETE FROM %s', relation));
END $$;

CREATE FUNCTION weir_shards.replicate(relation regclass) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  replica regclass;
BEGIN
  PERFORM weir_shards.begin_copy(relation, 'SHARE ROW EXCLUSIVE');
  IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = relation AND indisprimary) THEN
    CALL weir_shards.fail('55000', format('cannot replicate %s, as it has no primary key', relation),
                          'Add one, by which the shards can find a changed row.');
  END IF;
  IF weir_shards.is_replicated(relation) THEN
    CALL weir_shards.empty_replicas(relation);
  ELSE
    CALL weir_shards.create_replicas(relation);
  END IF;
  FOR shard IN 0 .. weir_shards.shard_count() - 1 LOOP
    replica := weir_shards.create_foreign_table(
      relation, shard, format('(%s)', weir_shards.column_list(relation, false)), true);
    EXECUTE format('INSERT INTO %s SELECT * FROM %s', replica, relation);
    CALL weir_shards.copy_privileges(relation, replica, true);
  END LOOP;
  PERFORM weir_shards.run(format('ANALYZE %s', relation));
END $$;
-- A SELECT that each shard runs on its own rows, as a view or as a continuous query, and the
-- coordinator's table of all their results.

CREATE TYPE weir_shards.description AS (
  definition text,
  tables regclass[],
  origin_tables regclass[],  -- of each column, or 0
  origin_columns smallint[]
);
CREATE FUNCTION weir_shards.describe_select(sql text) RETURNS weir_shards.description
  AS 'MODULE_PATHNAME', 'weir_describe_select' LANGUAGE C STRICT;

CREATE PROCEDURE weir_shards.check_tables(tables regclass[])
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  missing constant regclass :=
    (SELECT t FROM unnest(tables) t
      WHERE NOT weir_shards.is_distributed(t) AND NOT weir_shards.is_replicated(t) LIMIT 1);
BEGIN
  IF missing IS NOT NULL THEN
    CALL weir_shards.fail('55000', format('the shards do not have %s', missing),
                          'Call weir_shards.distribute or weir_shards.replicate for it.');
  END IF;
  IF NOT EXISTS (SELECT FROM unnest(tables) t WHERE weir_shards.is_distributed(t)) THEN
    CALL weir_shards.fail('0A000', 'the SELECT reads no distributed table',
                          'Every shard would return the same rows.  Use a plain view.');
  END IF;
END $$;

-- The result's columns that are the whole key of a table that it reads, or NULL
CREATE FUNCTION weir_shards.inherited_key(described weir_shards.description, shape regclass) RETURNS text
  LANGUAGE sql STABLE SET search_path = pg_catalog, pg_temp AS $$
  SELECT string_agg(quote_ident(attname), ', ' ORDER BY k.place)
    FROM pg_partitioned_table p
   CROSS JOIN unnest(p.partattrs::smallint[]) WITH ORDINALITY AS k (key_column, place)
    JOIN pg_attribute ON attrelid = shape AND attnum = (
           SELECT min(o.place)
             FROM unnest(described.origin_tables, described.origin_columns) WITH ORDINALITY AS o (origin, number, place)
            WHERE origin = p.partrelid AND number = key_column)
   WHERE p.partrelid = ANY (described.origin_tables)
   GROUP BY p.partrelid, p.partnatts HAVING count(*) = p.partnatts
   ORDER BY p.partrelid LIMIT 1
$$;

CREATE FUNCTION weir_shards.qualify(name text, default_schema name) RETURNS text
  LANGUAGE plpgsql STABLE SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  parts text[] := parse_ident(name);
BEGIN
  IF cardinality(parts) = 1 THEN
    parts := default_schema::text || parts;
  END IF;
  IF cardinality(parts) IS DISTINCT FROM 2 OR parts[1] IS NULL THEN
    CALL weir_shards.fail('42602', format('invalid name: %s', coalesce(name, 'null')),
                          'Give a name, or a schema and a name.');
  END IF;
  RETURN format('%I.%I', parts[1], parts[2]);
END $$;

-- Without options it is a view.
CREATE FUNCTION weir_shards.create_result(qualified text, described weir_shards.description, options jsonb)
  RETURNS void LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  columns text;
  key_list text;
BEGIN
  CALL weir_shards.check_tables(described.tables);
  EXECUTE format('CREATE VIEW %s AS %s', qualified, described.definition);
  columns := weir_shards.column_list(qualified::regclass, false);
  key_list := weir_shards.inherited_key(described, qualified::regclass);
  EXECUTE format('DROP VIEW %s', qualified);

  EXECUTE format(CASE WHEN key_list IS NULL
                      THEN 'CREATE TABLE %s (%s, CONSTRAINT rows_are_on_shards CHECK (false) NO INHERIT) USING heap'
                      ELSE 'CREATE TABLE %s (%s) PARTITION BY HASH (%s)' END, qualified, columns, key_list);
  CALL weir_shards.create_schema_of(qualified::regclass);
  PERFORM weir_shards.run(format(
    CASE WHEN options IS NULL THEN 'CREATE VIEW %s AS %3$s' ELSE 'CREATE TABLE %s WITH (weir.continuous%s) AS %s' END,
    qualified, (SELECT string_agg(format(', weir.%I = %L', key, value), '') FROM jsonb_each_text(options)),
    described.definition));
  CALL weir_shards.create_children(qualified::regclass, false);
  CALL weir_shards.finish_children(qualified::regclass);
END $$;

CREATE FUNCTION weir_shards.create_view(name text, sql text) RETURNS void
  RETURN weir_shards.create_result(weir_shards.qualify(name, current_schema),
                                   weir_shards.describe_select(sql), NULL);

CREATE FUNCTION weir_shards.create_query(name text, sql text, options jsonb DEFAULT '{}') RETURNS void
  RETURN weir_shards.create_result(weir_shards.qualify(name, current_schema),
                                   weir_shards.describe_select(sql), coalesce(options, '{}'));
