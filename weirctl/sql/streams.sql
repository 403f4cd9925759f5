-- A stream that is dropped with another relation, and is no partition, belongs to a continuous query.
SELECT stream AS name, rows, pending_rows, next_offset + pending_rows AS arrived,
       extract(epoch FROM now()) - extract(epoch FROM watermark) AS watermark_age,
       bytes, memory_bytes, extract(epoch FROM retention) * 1000 AS retention_ms, error,
       EXISTS (SELECT FROM pg_depend d JOIN pg_class c ON c.oid = d.objid
                WHERE d.classid = 'pg_class'::regclass AND d.objid = stream AND d.deptype = 'a'
                  AND d.refclassid = d.classid AND NOT c.relispartition) AS is_internal
  FROM weir.streams ORDER BY stream::text
