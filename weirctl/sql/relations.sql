-- What the role may read, less the parts of continuous queries and of extensions
SELECT c.oid::regclass AS name,
       CASE WHEN c.oid IN (SELECT name FROM weir.queries) THEN 'result'
            WHEN a.amname = 'weir_stream' THEN 'stream' ELSE 'table' END AS kind
  FROM pg_class c LEFT JOIN pg_am a ON a.oid = c.relam
 WHERE c.relkind IN ('r', 'p', 'v', 'm') AND c.relpersistence <> 't'
   AND c.relnamespace::regnamespace::text NOT IN ('pg_catalog', 'information_schema')
   AND has_schema_privilege(c.relnamespace, 'USAGE') AND has_table_privilege(c.oid, 'SELECT')
   AND NOT EXISTS (SELECT FROM pg_depend d
                    WHERE d.classid = 'pg_class'::regclass AND d.objid = c.oid
                      AND (d.deptype = 'e' OR d.deptype = 'a' AND d.refclassid = d.classid))
 ORDER BY kind, c.oid::regclass::text LIMIT 2000
