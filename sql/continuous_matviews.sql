-- A materialized view can be a continuous query's result, from its creation or later.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (k int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = 'ts', weir.lateness = '0 s');
INSERT INTO s VALUES (1, 1, at(1)), (2, 2, at(2));
CREATE FUNCTION anchor_of(view regclass) RETURNS oid LANGUAGE sql RETURN to_regclass(view || '_weir');

-- It is whole from the start, even in the transaction that makes it.
BEGIN;
INSERT INTO s VALUES (1, 10, at(3));
CREATE MATERIALIZED VIEW m (key, total) WITH (weir.continuous, weir.latency = '20 ms', fillfactor = 70) AS
    SELECT k, sum(v) FROM s GROUP BY k;
CREATE UNIQUE INDEX ON m (key);
SELECT listed(rows_of('TABLE m'));
COMMIT;
CREATE MATERIALIZED VIEW IF NOT EXISTS m WITH (weir.continuous) AS SELECT v FROM s;
SELECT relkind, reloptions, ispopulated, definition ~ 'sum\((s\.)?v\) AS total' AS has_definition
  FROM pg_class JOIN pg_matviews ON matviewname = relname WHERE oid = 'm'::regclass;
SELECT name, state, latency FROM weir.queries;
CREATE VIEW above AS SELECT max(total) FROM m;
CREATE MATERIALIZED VIEW ranked WITH (weir.continuous) AS SELECT key, rank() OVER (ORDER BY total DESC) FROM m;
CALL maintain('both_ways: SELECT (SELECT sum(total) FROM m) - sum(v) AS gap FROM s');
INSERT INTO maintained VALUES ('m'), ('ranked');
INSERT INTO s VALUES (2, 20, at(4)), (3, 3, at(5));
SELECT differences(), result('m'), result('above'), result('(SELECT total FROM m WHERE key = 2) m');
SELECT command, error_of(command) FROM unnest(ARRAY[
    'DELETE FROM m', 'REFRESH MATERIALIZED VIEW m WITH NO DATA', 'ALTER MATERIALIZED VIEW m SET (weir.colour = 1)',
    'ALTER MATERIALIZED VIEW m_weir SET (weir.continuous)',
    'CREATE MATERIALIZED VIEW refused WITH (weir.latency = 1) AS TABLE s',
    'CREATE MATERIALIZED VIEW refused WITH (weir.continuous) AS SELECT clock_timestamp() FROM s',
    'CREATE TABLE keyed (k int PRIMARY KEY, name text); CREATE MATERIALIZED VIEW refused WITH (weir.continuous) AS
       SELECT name, count(*) FROM keyed, s WHERE keyed.k = s.k GROUP BY keyed.k']) command;

-- REFRESH waits for the query, however long its latency, and leaves it alone.
ALTER MATERIALIZED VIEW m SET (weir.latency = '1 hour');
SELECT anchor_of('m') AS anchor, pg_relation_filenode('m') AS file \gset
INSERT INTO s VALUES (4, 4, at(6));
BEGIN;
REFRESH MATERIALIZED VIEW m;
SELECT listed(rows_of('TABLE m')), array_agg(mode) FROM pg_locks WHERE relation = 'm'::regclass AND pid = pg_backend_pid();
COMMIT;
INSERT INTO s VALUES (4, 40, at(7));
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
SELECT listed(rows_of('TABLE m')), anchor_of('m') = :anchor AND pg_relation_filenode('m') = :file AS is_untouched;
ALTER MATERIALIZED VIEW m RESET (weir.latency);

-- So it does in a job that has refreshed an ordinary view first.
CREATE MATERIALIZED VIEW ordinary AS SELECT 1;
BEGIN;
REFRESH MATERIALIZED VIEW ordinary;
REFRESH MATERIALIZED VIEW m;
COMMIT;
SELECT anchor_of('m') = :anchor AS is_untouched;
DROP MATERIALIZED VIEW ordinary;

-- It shows a transaction its own rows, and refreshes a paused view.  The query then starts afresh.
BEGIN;
INSERT INTO s VALUES (5, 5, at(8));
REFRESH MATERIALIZED VIEW m;
INSERT INTO s VALUES (5, 50, at(9));
REFRESH MATERIALIZED VIEW CONCURRENTLY m;
SELECT listed(rows_of('TABLE m')), listed(rows_of('TABLE both_ways')) AS follower;
INSERT INTO s VALUES (6, 6, at(10));
COMMIT;
SELECT differences();
SELECT weir.pause('m');
INSERT INTO s VALUES (7, 7, at(11));
REFRESH MATERIALIZED VIEW m;
REFRESH MATERIALIZED VIEW ranked;
SELECT result('m'), status('m');
SELECT weir.resume('m');
CLUSTER m USING m_key_idx;
INSERT INTO s VALUES (7, 1, at(12));
SELECT differences();
DROP TABLE both_ways;
DROP MATERIALIZED VIEW ranked;

-- It never throws away what was counted of rows that are gone.
CREATE TABLE brief (v int) USING weir_stream;
CREATE MATERIALIZED VIEW history WITH (weir.continuous) AS SELECT sum(v) FROM brief;
INSERT INTO brief VALUES (1), (2);
SELECT result('history');
TRUNCATE brief;
INSERT INTO brief VALUES (4);
REFRESH MATERIALIZED VIEW history;
TABLE history;
BEGIN;
INSERT INTO brief VALUES (8);
REFRESH MATERIALIZED VIEW history;
COMMIT;
SELECT result('history');
DROP MATERIALIZED VIEW history;
DROP TABLE brief;

-- A view that only gains rows is not doubled, nor seen by a follower to be.
CREATE MATERIALIZED VIEW copied WITH (weir.continuous) AS SELECT k FROM s WHERE k < 3;
CALL maintain('of_copied: SELECT count(*) FROM copied');
SELECT result('copied'), result('of_copied');
DROP MATERIALIZED VIEW copied CASCADE;
SELECT to_regclass('of_copied');

-- It does not go back to an earlier state while its query works through a backlog of several steps.
CREATE TABLE many (n int) USING weir_stream;
CREATE TABLE keeps_marks WITH (weir.continuous) AS SELECT count(*) FROM many;
SELECT weir.pause('keeps_marks');
SELECT 'INSERT INTO many SELECT generate_series(1, 70000)', 'SELECT weir.sync()' FROM generate_series(1, 3) \gexec
CREATE MATERIALIZED VIEW counted WITH (weir.continuous) AS SELECT count(*) FROM many;
SELECT result('counted'), result('(SELECT rows_out FROM weir.queries WHERE name = ''counted''::regclass) q') AS changes;
DROP MATERIALIZED VIEW counted;
DROP TABLE keeps_marks, many;

-- WITH NO DATA, it cannot be read until it is refreshed.
CREATE MATERIALIZED VIEW later WITH (weir.continuous) AS SELECT count(*) FROM s WITH NO DATA;
SELECT status('later'), error_of('TABLE later');
REFRESH MATERIALIZED VIEW later;
TABLE later;
DROP MATERIALIZED VIEW later;

-- It never shows a window that is not final, and is not stopped by a row that it is to skip.
BEGIN;
CREATE MATERIALIZED VIEW closed WITH (weir.continuous, weir.emit = 'final') AS
    SELECT weir.tumble(ts, '10 s'), count(*) FROM s GROUP BY 1;
CREATE MATERIALIZED VIEW lenient WITH (weir.continuous, weir.on_error = 'skip') AS SELECT sum(50 / (v - 1)) FROM s;
SELECT listed(rows_of('TABLE closed')), listed(rows_of('TABLE lenient'));
COMMIT;
SELECT result('closed'), result('lenient'), rejects('lenient');
DROP MATERIALIZED VIEW closed, lenient;

-- In place: its indexes, grants and dependants stay, and its old rows do until the first step.
CREATE ROLE regress_matviews_owner;
CREATE ROLE regress_matviews_reader;
GRANT ALL ON SCHEMA scratch TO regress_matviews_owner;
CREATE MATERIALIZED VIEW nightly AS SELECT k % 2 AS odd, count(*) AS n FROM s GROUP BY 1;
CREATE UNIQUE INDEX ON nightly (odd);
CREATE VIEW report AS SELECT sum(n) FROM nightly;
ALTER MATERIALIZED VIEW nightly RENAME n TO events;
ALTER MATERIALIZED VIEW nightly OWNER TO regress_matviews_owner;
GRANT SELECT ON nightly TO regress_matviews_reader;
INSERT INTO s VALUES (8, 8, at(13));
SELECT error_of('ALTER MATERIALIZED VIEW nightly SET (weir.continuous)'),
       error_of('ALTER MATERIALIZED VIEW nightly SET (weir.latency = 1)');
GRANT SELECT ON s TO regress_matviews_owner;
BEGIN;
ALTER MATERIALIZED VIEW nightly SET (weir.continuous, weir.latency = '20 ms');
SELECT listed(rows_of('TABLE nightly')), bool_or(mode = 'AccessExclusiveLock') AS blocks_readers
  FROM pg_locks WHERE relation = 'nightly'::regclass;
COMMIT;
ALTER MATERIALIZED VIEW nightly SET (weir.continuous);
SELECT result('nightly'), result('report'), owner, has_table_privilege('regress_matviews_reader', name, 'SELECT')
  FROM weir.queries WHERE name = 'nightly'::regclass;
SET ROLE regress_matviews_reader;
SELECT error_of('REFRESH MATERIALIZED VIEW nightly') ~ '^42501', error_of('ALTER MATERIALIZED VIEW nightly RESET (weir.continuous)');
RESET ROLE;

-- Its query goes where it goes.
CREATE SCHEMA regress_matviews;
ALTER MATERIALIZED VIEW nightly OWNER TO CURRENT_USER;
ALTER MATERIALIZED VIEW nightly RENAME TO live;
ALTER MATERIALIZED VIEW live SET SCHEMA regress_matviews;
INSERT INTO s VALUES (9, 9, at(14));
SELECT result('regress_matviews.live');
SELECT relname, relowner = current_user::regrole AS is_mine FROM pg_class WHERE relnamespace = 'regress_matviews'::regnamespace ORDER BY 1;
SELECT count(*) > 1 AS has_plan FROM regexp_split_to_table((SELECT string_agg(line, E'\n') FROM weir.explain('regress_matviews.live') line), '\n');

-- weir.replace changes the view's own definition too.
BEGIN;
SELECT weir.replace('regress_matviews.live', 'SELECT k % 3, count(*) FROM s GROUP BY 1');
SELECT listed(rows_of('TABLE regress_matviews.live')), pg_get_viewdef('regress_matviews.live') ~ '% 3' AS is_replaced;
COMMIT;
SELECT result('regress_matviews.live');

-- RESET leaves an ordinary materialized view.
ALTER MATERIALIZED VIEW regress_matviews.live RESET (weir.continuous);
ALTER MATERIALIZED VIEW regress_matviews.live RESET (weir.continuous, weir.latency);
INSERT INTO s VALUES (9, 9, at(15));
SELECT result('report'), array_agg(relname ORDER BY relname) FROM pg_class WHERE relnamespace = 'regress_matviews'::regnamespace;
REFRESH MATERIALIZED VIEW regress_matviews.live;
TABLE report;

SET client_min_messages = warning;
DROP SCHEMA regress_matviews CASCADE;
DROP MATERIALIZED VIEW m CASCADE;
SELECT (SELECT count(*) FROM weir.queries) AS queries, array_agg(relname) FROM pg_class WHERE relnamespace = 'scratch'::regnamespace;
DROP OWNED BY regress_matviews_owner, regress_matviews_reader;
DROP ROLE regress_matviews_owner, regress_matviews_reader;
