-- State is on disk, and weir.max_memory only bounds its cache.  Here that is so small that every
-- step takes many rounds, and that a key's rows are never all in memory.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- Only one runner has assistants at a time, and they are wanted below.
ALTER SYSTEM SET weir.enable_side_runners = off;
SELECT FROM pg_reload_conf();

CREATE TABLE a (id int, k int, v int, note text, ts timestamptz) USING weir_stream
  WITH (weir.event_time = ts, weir.lateness = '100 s');
CREATE TABLE b (LIKE a) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '100 s');

-- Half of the rows have one of three keys, and times are out of order by up to 90 s.
CREATE PROCEDURE feed(first int, last int) LANGUAGE sql AS $$
    INSERT INTO a SELECT n, CASE WHEN n % 2 = 0 THEN n % 3 ELSE n * 7919 % 1500 END, n * 31 % 997,
                         repeat(chr(97 + n % 26), n % 40), at(n / 4.0 - n * 13 % 90)
      FROM generate_series(first, last) n;
    INSERT INTO b SELECT n, n * 17 % 1500, n * 37 % 997, 'b' || n % 7, at(n / 4.0 - n % 50)
      FROM generate_series(first, last, 5) n;
$$;

CALL maintain($$
latest: SELECT DISTINCT ON (id % 2500) id % 2500 AS slot, k, v, note, ts FROM a ORDER BY id % 2500, id DESC
groups: SELECT k, note, count(*), sum(v), avg(v), max(ts) FROM a GROUP BY 1, 2
distincts: SELECT k % 5, count(DISTINCT v) AS v, count(DISTINCT note) AS note FROM latest GROUP BY 1
extremes: SELECT k % 2, min(v), max(note), percentile_disc(0.3) WITHIN GROUP (ORDER BY ts) FROM latest GROUP BY 1
repeated: SELECT k % 2, md5(string_agg(note, ',' ORDER BY slot)) FROM latest GROUP BY 1
spelled: SELECT v::float8, n FROM (SELECT round((v % 600)::numeric, slot % 3) AS v, count(*) AS n FROM latest GROUP BY 1) s
copies: SELECT k % 2 AS parity FROM latest
joined: SELECT a.id, b.id AS other FROM a JOIN b USING (k)
outer_join: SELECT slot, b.id FROM latest LEFT JOIN b ON b.k = latest.k AND b.v > latest.v
banded: SELECT a.id, b.id AS other FROM a LEFT JOIN b ON a.k % 2 = b.k % 2 AND b.ts BETWEEN a.ts AND a.ts + interval '2 s'
threshold: SELECT id FROM a WHERE EXISTS (SELECT FROM latest l WHERE l.slot = a.k AND l.v > a.v)
chain: SELECT a.id, b.id AS other, c.id AS third FROM a JOIN b ON a.id = b.id JOIN b c ON c.v = a.v
as_of: SELECT a.id, r.id AS other FROM a, LATERAL (SELECT id FROM b WHERE b.k % 3 = a.k % 3 AND b.ts <= a.ts ORDER BY b.ts DESC LIMIT 1) r
top: SELECT * FROM (SELECT slot, k % 4 AS k, row_number() OVER (PARTITION BY k % 4 ORDER BY v, slot) AS place FROM latest) s WHERE place <= 40
running: SELECT slot, sum(v) OVER (PARTITION BY k % 2 ORDER BY v, slot) FROM latest
frames: SELECT id, sum(v) OVER (PARTITION BY k % 3 ORDER BY ts, id ROWS 3 PRECEDING) FROM a
whole_frames: SELECT slot, max(v) OVER (PARTITION BY k % 2) FROM latest
sessions: SELECT k, w, count(*) FROM (SELECT k, weir.session(ts, '20 s') OVER (PARTITION BY k ORDER BY ts) AS w FROM a) s GROUP BY 1, 2
hops: SELECT k % 50 AS k, w, count(*) FROM a, weir.hop(ts, '60 s', '20 s') w GROUP BY 1, 2
sliding: SELECT k, count(*), min(ts) FROM a WHERE ts > weir.watermark('a') - interval '300 s' GROUP BY 1
except_all: SELECT v, k % 3 AS k FROM a EXCEPT ALL SELECT v, k % 3 FROM latest
$$);
CREATE TABLE closed WITH (weir.continuous, weir.emit = 'final') AS
  SELECT k, weir.tumble(ts, '500 s') AS w, sum(v) FROM a GROUP BY 1, 2;
CREATE TABLE closed_sessions WITH (weir.continuous, weir.emit = 'final') AS
  SELECT k, w, count(*) FROM (SELECT k, weir.session(ts, '20 s') OVER (PARTITION BY k ORDER BY ts) AS w FROM a) s
   GROUP BY 1, 2;
CREATE TABLE closed_top WITH (weir.continuous, weir.emit = 'final') AS
  SELECT DISTINCT ON (k, w) k, w, id FROM a, weir.tumble(ts, '500 s') w ORDER BY k, w, id;
CREATE TABLE totals USING weir_stream WITH (weir.continuous) AS
  SELECT id % 3000 AS slot, count(*) FROM a GROUP BY 1;
DO $$
DECLARE
    query regclass;
BEGIN
    FOR query IN SELECT name FROM weir.queries LOOP
        EXECUTE format('ALTER TABLE %s SET (weir.max_memory = ''64 kB'')', query);
    END LOOP;
END $$;

CALL feed(1, 6000);
SELECT differences();

-- The rounds of one step do not show: each slot has one change, though its two rows were far apart.
SELECT count(*), min(count), min(weir_diff) FROM totals;

-- Enough steps for runs to be merged, and a load in the middle of them
\set ECHO none
SELECT format('CALL feed(%s, %s)', n, n + 99), 'SELECT FROM weir.sync()',
       CASE WHEN n = 6501 THEN 'CALL reload_queries()' END
  FROM generate_series(6001, 7000, 100) n \gexec
\set ECHO all
SELECT differences();

-- Split among workers, each of which reads all the runs.  Earlier tests' workers may have their slots.
SET client_min_messages = error;
SELECT FROM (SELECT count(pg_terminate_backend(pid, 60000)) FROM weir.workers WHERE role IN ('server', 'tuner')) ended;
RESET client_min_messages;
ALTER SYSTEM SET weir.min_split_rows = 0;
ALTER SYSTEM SET weir.enable_sharing = off;
SELECT FROM pg_reload_conf();
CALL reload_queries();
CALL feed(7001, 9000);
SELECT FROM weir.sync();
SELECT name, workers FROM weir.queries WHERE name::text ~ '^(closed|groups|joined)' ORDER BY name::text;
SELECT differences();
SELECT FROM weir.advance('a', at(10000));
SELECT differences();
ALTER SYSTEM RESET weir.min_split_rows;
ALTER SYSTEM RESET weir.enable_sharing;
ALTER SYSTEM RESET weir.enable_side_runners;
SELECT FROM pg_reload_conf();

-- All windows have closed, each once, and nothing is left of them.
SELECT name, listed(rows_of('TABLE ' || name)) = listed(rows_of('TABLE ' || name || '_weir_query')) AS agrees,
       state_rows
  FROM weir.queries WHERE name::text ~ '^closed' ORDER BY name::text;

-- The state can be read as rows: the watermark's, and those of one store.
SELECT count(*) > 0 AS has_rows, count(DISTINCT store) AS stores FROM groups_weir_state;
