-- weirctl: generates SQL
-- Up to 1,000 rows of $1, sorted by the column $2, downwards if $3.  Of a stream, they are the
-- newest.  If no column is named, a stream's or a continuous query's latest times come first.
WITH relation AS (
  SELECT c.oid, c.reltype, a.amname = 'weir_stream' AS is_stream
    FROM pg_class c LEFT JOIN pg_am a ON a.oid = c.relam WHERE c.oid = $1::regclass
), attribute AS (
  SELECT attname, attnum, atttypid,
         atttypid = ANY ('{int2, int4, int8, float4, float8, numeric, bool, date, timestamp,
                           timestamptz, tstzrange}'::regtype[]) AS is_short
    FROM pg_attribute WHERE attrelid = $1::regclass AND attnum > 0 AND NOT attisdropped
), sort AS (
  SELECT format('ORDER BY r.%I %s NULLS LAST', attname,
                CASE WHEN $3::boolean OR $2 = '' THEN 'DESC' END) AS clause
    FROM attribute
   WHERE attname::text = $2
      OR $2 = '' AND atttypid = ANY ('{timestamp, timestamptz, tstzrange}'::regtype[])
                 AND ((SELECT is_stream FROM relation) OR $1::regclass IN (SELECT name FROM weir.queries))
   ORDER BY attnum LIMIT 1
)
SELECT format(
  'SELECT %s FROM %s r %s LIMIT 1000',
  (SELECT string_agg(format(CASE WHEN is_short THEN 'r.%I' ELSE
                            'pg_catalog.left(r.%1$I::pg_catalog.text, 500) AS %1$I' END, attname),
                     ', ' ORDER BY attnum)
     FROM attribute),
  CASE WHEN is_stream THEN
         format('weir.slice(NULL::%s, %L)', reltype::regtype,
                (SELECT CASE WHEN next_offset - 1000 > first_offset THEN next_offset - 1000 END
                   FROM weir.streams WHERE stream = relation.oid))
       ELSE oid::regclass::text END,
  (TABLE sort))
  FROM relation
