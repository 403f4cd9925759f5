-- Late rows count unless an option says otherwise; wrong clocks; what weir.queries says of delays.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE PROCEDURE start_again(options text = '') LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS s CASCADE;
    EXECUTE format($f$CREATE TABLE s (k int, ts timestamptz) USING weir_stream
                      WITH (weir.event_time = ts, weir.lateness = '0 s' %s)$f$, options);
END $$;
CREATE FUNCTION kept(query text) RETURNS SETOF text LANGUAGE sql AS $$
    SELECT trim(line) FROM weir.explain(query) line WHERE line ~ 'kept|Slice|Gather'
$$;
CREATE FUNCTION rejected(query regclass) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM weir.sync('1 min');
    RETURN (SELECT rejected_rows FROM weir.queries WHERE name = query);
END $$;

-- History is loaded one device at a time.  The plans keep their fast forms.
CALL start_again($$, weir.retention = '1 day'$$);
CALL maintain($$
tumbling: SELECT weir.tumble(ts, '10 s'), count(*) FROM s GROUP BY 1
hopping: SELECT k, w, count(*) FROM s, weir.hop(ts, '20 s', '5 s') w GROUP BY k, w
by_days: SELECT w, count(*) FROM s, weir.hop(ts, '2 days', '1 day', timezone => 'Asia/Tokyo') w GROUP BY w
sessions: SELECT w, count(*) FROM (SELECT weir.session(ts, '4 s') OVER (ORDER BY ts) AS w FROM s) t GROUP BY w
framed: SELECT k, ts, lag(k) OVER (ORDER BY ts, k), sum(k) OVER (ORDER BY ts) FROM s
banded: SELECT a.ts, b.k FROM s a LEFT JOIN s b ON b.k = a.k + 1 AND b.ts BETWEEN a.ts AND a.ts + interval '3 s'
chained: SELECT a.ts FROM s a, s b, s c WHERE b.k = a.k + 1 AND c.k = b.k + 1 AND b.ts BETWEEN a.ts AND a.ts + interval '5 s' AND c.ts BETWEEN b.ts AND b.ts + interval '5 s'
as_of: SELECT a.ts, b.ts AS seen FROM s a, LATERAL (SELECT ts FROM s WHERE k = 3 AND ts <= a.ts ORDER BY ts DESC LIMIT 1) b
sliding: SELECT count(*), min(ts) FROM s WHERE ts > weir.watermark('s') - interval '30 s'
$$);
INSERT INTO s SELECT 1, at(g) FROM generate_series(0, 100, 7) g;
SELECT differences();
INSERT INTO s SELECT 2, at(g) FROM generate_series(2, 100, 9) g;
SELECT differences();
CALL reload_queries();
INSERT INTO s SELECT 3, at(g) FROM generate_series(-5, 100, 11) g;
SELECT differences(), sum(rejected_rows), min(on_late) FROM weir.queries;
SELECT kept('hopping') UNION ALL SELECT kept('sessions') UNION ALL SELECT kept('banded');
SELECT watermark FROM weir.queries WHERE name = 'tumbling'::regclass;

-- A summary outlives the stream's rows.  A join's copies go with them, and a row that needs one is rejected.
CALL start_again();
CREATE TABLE sums WITH (weir.continuous) AS SELECT weir.tumble(ts, '10 s'), count(*) FROM s GROUP BY 1;
CREATE TABLE pairs WITH (weir.continuous) AS
  SELECT a.k, b.k AS partner FROM s a JOIN s b ON b.ts > a.ts AND b.ts < a.ts + interval '5 s';
INSERT INTO s VALUES (1, at(1)), (2, at(50));
SELECT state_rows('pairs');
ALTER TABLE s SET (weir.retention = '1 ms');
SELECT eventually('s', 'no rows');
ALTER TABLE s SET (weir.retention = '1 day');
INSERT INTO s VALUES (3, at(50)), (4, at(100));
SELECT state_rows('pairs');
CALL reload_queries();
INSERT INTO s VALUES (5, at(2)), (6, at(49)), (7, at(51));
SELECT result('sums'), result('pairs'), rejects('pairs'), rejected('pairs'), rejected('sums');

-- The count outlasts the rejects themselves, which are bounded.
SELECT retention, max_size FROM weir.streams WHERE stream = 'pairs_weir_rejects'::regclass;
TRUNCATE pairs_weir_rejects;
SELECT pg_terminate_backend(pid, 60000) FROM weir.workers WHERE database = current_database() AND role = 'runner';
SELECT rejected('pairs');

-- A summary goes with its row of the result.  A longer retention does not bring it back.
ALTER TABLE sums SET (weir.retention = '45 s');
INSERT INTO s VALUES (8, at(101));
SELECT result('sums'), state_rows('sums');
ALTER TABLE sums SET (weir.retention = '1 day');
INSERT INTO s VALUES (9, at(49)), (10, at(50));
SELECT result('sums'), rejects('sums');

-- A row that a window of the result can no longer take is rejected, and not just left out of it.
CALL start_again($$, weir.retention = '1 ms'$$);
CREATE VIEW medians AS SELECT w, count(*), percentile_disc(0.5) WITHIN GROUP (ORDER BY k)
  FROM s, weir.hop(ts, '20 s', '10 s') w GROUP BY w;
CREATE TABLE all_medians WITH (weir.continuous) AS TABLE medians;
CREATE TABLE open_medians WITH (weir.continuous, weir.retention = '1 s') AS TABLE medians;
INSERT INTO s VALUES (1, at(5)), (2, at(25));
SELECT eventually('s', 'no rows');
INSERT INTO s VALUES (3, at(26));
SELECT eventually('s', 'no rows');
INSERT INTO s VALUES (4, at(15));
SELECT result('all_medians'), rejected('all_medians');
SELECT result('open_medians'), rejected('open_medians');

-- The producers are down for longer than the retention, and the idle watermark goes on to today.
CALL start_again($$, weir.retention = '1 ms', weir.idle_timeout = '10 ms'$$);
CREATE TABLE sums WITH (weir.continuous) AS SELECT weir.tumble(ts, '10 s'), count(*) FROM s GROUP BY 1;
CREATE TABLE pairs WITH (weir.continuous) AS
  SELECT a.k, b.k AS partner FROM s a JOIN s b ON b.ts > a.ts AND b.ts < a.ts + interval '5 s';
INSERT INTO s VALUES (1, at(1));
SELECT eventually('s', 'no rows'), eventually($$(SELECT bool_and(watermark > '2021-01-01') FROM weir.queries) q$$, '(t)');
INSERT INTO s VALUES (2, at(2));
SELECT result('sums'), result('pairs');

-- One clock is eight hours fast.
CALL start_again();
ALTER TABLE s SET (weir.lateness = '1 hour');
CREATE TABLE strict WITH (weir.continuous, weir.on_late = skip) AS SELECT weir.tumble(ts, '1 s'), count(*) FROM s GROUP BY 1;
INSERT INTO s VALUES (0, now() + interval '8 hours');
SELECT weir.watermark('s') < now();
SELECT rejected('strict');
INSERT INTO s VALUES (1, now());
SELECT result('(SELECT sum(count) FROM strict) t'), weir.watermark('s') < now();

-- An owner moves a watermark back.  Queries take rows again, unless a final window would come twice.
CALL start_again();
CREATE VIEW counts AS SELECT weir.tumble(ts, '10 s') AS w, count(*) FROM s GROUP BY 1;
CREATE TABLE updated WITH (weir.continuous) AS TABLE counts;
CREATE TABLE skipping WITH (weir.continuous, weir.on_late = skip) AS TABLE counts;
CREATE TABLE closed USING weir_stream WITH (weir.continuous, weir.emit = final) AS TABLE counts;
CREATE TABLE closed_table WITH (weir.continuous, weir.emit = final) AS TABLE counts;
CREATE TABLE above WITH (weir.continuous, weir.on_late = skip) AS SELECT w, sum(count) FROM updated GROUP BY w;
CREATE TABLE recent WITH (weir.continuous) AS SELECT k FROM s WHERE ts > weir.watermark('s') - interval '10 s';
INSERT INTO s VALUES (1, at(1)), (2, at(500));
SELECT news('closed'), result('recent');
INSERT INTO s VALUES (3, at(2));
SELECT rejected('skipping'), rejected('above');
BEGIN;
SELECT weir.advance('s', at(600));
SELECT weir.rewind('s', at(5));
COMMIT;
SELECT eventually('(SELECT max(watermark) FROM weir.queries) q', '(00:05)');
INSERT INTO s VALUES (4, at(3)), (5, at(12));
SELECT result('updated') = result('counts'), result('skipping') = result('counts'), result('above') = result('counts'),
       result('recent'), weir.watermark('s');
SELECT weir.advance('s', at(510));
SELECT news('closed'), rejected('closed'), result('closed_table');

-- It does not go forward so, nor back past rows that a sliding window cannot have again.
SELECT weir.rewind('s', at(900));
SELECT weir.watermark('s');
SELECT weir.rewind('closed', at(0));
ALTER TABLE s SET (weir.retention = '1 ms');
SELECT eventually('s', 'no rows');
SELECT weir.rewind('s', at(0));

-- What holds a query up
CALL start_again();
CREATE TABLE quiet (LIKE s) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE lower WITH (weir.continuous) AS
  SELECT weir.tumble(ts, '10 s') AS w, count(*) FROM (TABLE s UNION ALL TABLE quiet) u GROUP BY 1;
CREATE TABLE upper WITH (weir.continuous, weir.emit = final) AS TABLE lower;
CREATE VIEW delays AS SELECT name, lag_seconds > 0 AS lags, waits_for FROM weir.queries;
INSERT INTO s VALUES (1, at(1)), (2, at(20));
SELECT result('delays'), result('upper');
INSERT INTO quiet VALUES (3, at(20));
SELECT result('delays'), result('upper');
SELECT weir.pause('lower');
INSERT INTO s VALUES (4, at(20));
SELECT result('delays');
SELECT weir.resume('lower');
SELECT result('delays');

-- With skip or final, a row counts in its session while that is open.  Key 1's is long, 2's has closed
-- at 45, and 3 has had none.  The watermark is at 50.
CALL start_again();
CREATE VIEW visits AS SELECT k, ts, weir.session(ts, '10 s') OVER (PARTITION BY k ORDER BY ts) AS w FROM s;
CREATE TABLE counted WITH (weir.continuous, weir.on_late = skip) AS SELECT k, w, count(*) FROM visits GROUP BY k, w;
CREATE TABLE ended WITH (weir.continuous, weir.emit = final) AS SELECT k, w, count(*) FROM visits GROUP BY k, w;
CREATE TABLE listed WITH (weir.continuous, weir.emit = final) AS SELECT k, w, cardinality(array_agg(ts)) FROM visits GROUP BY k, w;
INSERT INTO s SELECT 1, at(g) FROM generate_series(10, 50, 8) g UNION ALL VALUES (2, at(35));
SELECT result('ended');
CALL reload_queries();
INSERT INTO s VALUES (1, at(12)), (1, at(5)), (2, at(44)), (2, at(45)), (3, at(40)), (3, at(41)), (NULL, at(49));
SELECT weir.advance('s', at(70));
SELECT name, result(name::text), rejects(name), state_rows(name) FROM weir.queries ORDER BY name::text;

-- A query without a format is from 0.1.0.  It skips, and goes on doing so when it is replaced.
CALL start_again();
BEGIN;
CREATE TABLE old WITH (weir.continuous) AS SELECT weir.tumble(ts, '10 s'), k FROM s;
SELECT format('SECURITY LABEL FOR weir ON MATERIALIZED VIEW old_weir IS %L', label::jsonb - 'format') AS relabel
  FROM pg_seclabel WHERE objoid = 'old_weir'::regclass \gset
:relabel;
COMMIT;
SELECT on_late FROM weir.queries;
SELECT weir.replace('old', $$SELECT weir.tumble(ts, '10 s'), max(k) FROM s GROUP BY 1$$);
SELECT on_late FROM weir.queries;
