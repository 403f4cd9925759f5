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
