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

