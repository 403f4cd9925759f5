-- weir.monitor
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE FUNCTION figures(name text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT concat_ws(' | ', node, parent, operator, rows_in, rows_out, round(selectivity::numeric, 2)) FROM weir.monitor(name, '1 min')
$$;

-- Nothing is gathered before a subscription, and all of its first requests are.
CREATE TABLE t AS SELECT n % 10 AS k, n AS v FROM generate_series(1, 1000) n;
CALL accelerate('sums', E'SELECT sum(v) FROM t WHERE k = $1 AND v % $2 = 0 AND v::text <> \'a\nb\' || $2');
PREPARE sums (int, int) AS SELECT sum(v) FROM t WHERE k = $1 AND v % $2 = 0 AND v::text <> E'a\nb' || $2;
SET weir.require = on;
EXECUTE sums (0, 4);
SELECT sum(rows_out), sum(time_ms) FROM weir.monitor('sums', '1 min');
EXECUTE sums (0, 4);
SET weir.placement = worker;
EXECUTE sums (2, 4);
RESET weir.placement;
SELECT figures('sums');
SELECT bool_and(time_ms >= 0), sum(time_ms) > 0, bool_and(seconds > 0), sum(rows_per_second) > 0 FROM weir.monitor('sums', '1 min');

-- Later ones are sampled.
DO $$ BEGIN FOR i IN 1 .. 30000 LOOP EXECUTE 'EXECUTE sums (1, 3)'; END LOOP; END $$;
SELECT rows_out BETWEEN 29000 AND 31000 FROM weir.monitor('sums', '1 min') WHERE node = 1;

-- Once it has lapsed, the next starts from nothing.
SELECT count(*) > 0 FROM weir.monitor('sums', '0 s');
EXECUTE sums (0, 4);
SELECT sum(rows_out) FROM weir.monitor('sums', '0 s');
RESET weir.require;

CREATE TABLE s (k int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 h');
CREATE TABLE counts WITH (weir.continuous) AS SELECT k, count(*) FROM s WHERE v % 4 = 0 GROUP BY k;
INSERT INTO s VALUES (0, 1, at(0));
SELECT weir.sync();
BEGIN READ ONLY;
SELECT sum(rows_out) FROM weir.monitor('counts', '1 min');
COMMIT;
INSERT INTO s SELECT n / 8, n, at(n / 1000.0) FROM generate_series(0, 39999) n;
SELECT weir.sync();
SELECT figures('counts');
SELECT memory_bytes > 5000 * 100 FROM weir.monitor('counts') WHERE operator LIKE 'Group%';

SELECT error_of($$ SELECT weir.monitor('nothing') $$);
SELECT error_of($$ SELECT weir.monitor('counts', '2 h') $$);
CREATE ROLE regress_weir_watcher;
SET ROLE regress_weir_watcher;
SELECT error_of($$ SELECT weir.monitor('sums') $$);
SELECT error_of($$ SELECT weir.monitor('counts') $$);
RESET ROLE;
DROP ROLE regress_weir_watcher;
