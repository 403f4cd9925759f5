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
