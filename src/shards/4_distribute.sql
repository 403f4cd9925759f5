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

