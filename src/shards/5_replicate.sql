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

CREATE PROCEDURE weir_shards.create_replicas(relation regclass)
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  replicas text[];
BEGIN
  CALL weir_shards.create_schema_of(relation);
  PERFORM weir_shards.run(format('CREATE TABLE %s (%s) USING weir', relation,
                                 weir_shards.column_list(relation, true)));
  PERFORM weir_shards.run(command) FROM unnest(weir_shards.finishing_commands(relation)) command;
  FOR shard IN 0 .. weir_shards.shard_count() - 1 LOOP
    replicas := replicas || quote_literal(weir_shards.create_foreign_table(
      relation, shard, format('(%s)', weir_shards.column_list(relation, false)), true));
  END LOOP;

  -- A trigger that has transition tables can have only one event.
  EXECUTE (SELECT string_agg(format('CREATE TRIGGER %I AFTER %s ON %s %s FOR EACH STATEMENT '
                                    'EXECUTE FUNCTION weir_shards.copy_changes(%s)',
                                    'weir_shards_' || event, event, relation, 'REFERENCING ' || tables,
                                    array_to_string(replicas, ', ')), ';')
             FROM (VALUES ('insert', 'NEW TABLE new_rows'), ('update', 'OLD TABLE old_rows NEW TABLE new_rows'),
                          ('delete', 'OLD TABLE old_rows'), ('truncate', NULL)) AS events (event, tables));
END $$;

CREATE FUNCTION weir_shards.replicate(relation regclass) RETURNS void
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
  replica text;
BEGIN
  PERFORM weir_shards.begin_copy(relation, 'SHARE ROW EXCLUSIVE');
  IF NOT EXISTS (SELECT FROM pg_index WHERE indrelid = relation AND indisprimary) THEN
    CALL weir_shards.fail('55000', format('cannot replicate %s, as it has no primary key', relation),
                          'Add one, by which the shards can find a changed row.');
  END IF;

  -- After TRUNCATE, the shards' running readers would find no rows.
  IF weir_shards.is_replicated(relation) THEN
    PERFORM weir_shards.run(format('DELETE FROM %s', relation));
  ELSE
    CALL weir_shards.create_replicas(relation);
  END IF;
  FOR shard IN 0 .. weir_shards.shard_count() - 1 LOOP
    replica := (SELECT format('%s.%I', relnamespace::regnamespace, relname || '_shard' || shard)
                  FROM pg_class WHERE oid = relation);
    EXECUTE format('INSERT INTO %s SELECT * FROM %s', replica, relation);
  END LOOP;
  PERFORM weir_shards.run(format('ANALYZE %s', relation));
END $$;

