-- All that the extensions consist of, as lines of text without OIDs
WITH member AS (
  SELECT classid, objid, pg_describe_object(classid, objid, 0) AS name, extname, extversion, extconfig, extcondition
    FROM pg_depend JOIN pg_extension e ON (refclassid, refobjid) = (e.tableoid, e.oid)
   WHERE deptype = 'e' AND extname IN ('weir', 'weir_shards'))
SELECT concat_ws(' ', extname, extversion, name, detail, obj_description(objid, classid::regclass::name))
  FROM member LEFT JOIN LATERAL (
    SELECT concat_ws(' ', CASE WHEN prokind <> 'a' THEN pg_get_functiondef(oid) END, proacl)
      FROM pg_proc WHERE (tableoid, oid) = (classid, objid)
    UNION ALL
    SELECT concat_ws(' ', aggtransfn, aggfinalfn, aggcombinefn, aggtranstype::regtype, agginitval)
      FROM pg_aggregate WHERE ('pg_proc'::regclass, aggfnoid::oid) = (classid, objid)
    UNION ALL
    SELECT concat_ws(' ', relacl, reloptions, relrowsecurity, pg_get_viewdef(c.oid), extcondition[array_position(extconfig, c.oid)],
             ARRAY(SELECT concat_ws(' ', attname, format_type(atttypid, atttypmod), attnotnull, attacl,
                                    pg_get_expr(adbin, adrelid))
                     FROM pg_attribute LEFT JOIN pg_attrdef ON (adrelid, adnum) = (attrelid, attnum)
                    WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped ORDER BY attnum),
             ARRAY(SELECT pg_get_constraintdef(oid) FROM pg_constraint WHERE conrelid = c.oid ORDER BY 1),
             ARRAY(SELECT pg_get_indexdef(indexrelid) FROM pg_index WHERE indrelid = c.oid ORDER BY 1),
             ARRAY(SELECT pg_get_triggerdef(oid) || tgenabled::text FROM pg_trigger WHERE tgrelid = c.oid ORDER BY 1),
             ARRAY(SELECT concat_ws(' ', polname, polcmd, polpermissive, polroles::regrole[], pg_get_expr(polqual, polrelid),
                                    pg_get_expr(polwithcheck, polrelid))
                     FROM pg_policy WHERE polrelid = c.oid ORDER BY 1))
      FROM pg_class c WHERE (c.tableoid, c.oid) = (classid, objid) OR ('pg_type'::regclass, reltype) = (classid, objid)
    UNION ALL
    SELECT amhandler::text FROM pg_am WHERE (tableoid, oid) = (classid, objid)
    UNION ALL
    SELECT concat_ws(' ', evtevent, evtfoid::regproc, evtenabled, evttags)
      FROM pg_event_trigger WHERE (tableoid, oid) = (classid, objid)) details (detail) ON true
UNION ALL
SELECT concat_ws(' ', nspname, nspacl) FROM pg_namespace WHERE nspname IN ('weir', 'weir_shards')
 ORDER BY 1;
