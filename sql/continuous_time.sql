-- Windows, watermarks and lateness in continuous queries.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE PROCEDURE start_again(options text = '') LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS s CASCADE;
    EXECUTE format('CREATE TABLE s (ts timestamptz, v int) USING weir_stream WITH (weir.event_time = ts %s)', options);
END $$;

-- Tumbling windows.  Backfill takes rows in any order.
CALL start_again($$, weir.lateness = '5 s' $$);
INSERT INTO s VALUES (at(16), 1);
SELECT weir.sync();
INSERT INTO s VALUES (at(1), 2);
CREATE VIEW sums AS SELECT weir.tumble(ts, '10 s') AS w, sum(v) FROM s GROUP BY 1;
CREATE TABLE kept WITH (weir.continuous, weir.on_late = skip) AS TABLE sums;
CREATE TABLE closed USING weir_stream WITH (weir.continuous, weir.emit = final) AS TABLE sums;
CREATE TABLE corrected WITH (weir.continuous) AS TABLE sums;
CREATE TABLE slow WITH (weir.continuous, weir.on_late = skip) AS TABLE sums;
SELECT result('kept'), news('closed'), rejects('kept');
SELECT weir.pause('slow');

-- Behind the watermark, at 11, but in an open window; then in a closed one
INSERT INTO s VALUES (at(10), 4), (at(9), 8);
SELECT result('kept'), news('closed'), rejects('kept');

-- The rows of a transaction do not make each other late.  The watermark closes a window at its end.
INSERT INTO s VALUES (at(25), 16), (at(12), 32);
SELECT result('kept'), news('closed'), rejects('kept');
INSERT INTO s VALUES (at(19), 64);
SELECT result('kept'), news('closed'), rejects('kept');
SELECT stream, "offset", reason, error, "row", rejected_at <= now() FROM weir.rejects
 WHERE query = 'closed'::regclass ORDER BY 2;
SELECT result('corrected'), rejects('corrected');
SELECT count(*) FROM s;

-- A query that was paused judges each row by the watermark of its own tick.
SELECT weir.resume('slow');
SELECT result('slow'), rejects('slow');
SELECT watermark FROM weir.queries WHERE name = 'slow'::regclass;

-- Closing the last window leaves the results, and no state.
SELECT weir.advance('s', at(30));
SELECT result('kept'), news('closed'), state_rows('kept'), state_rows('closed');

-- In FROM it is the same window.
CREATE TABLE in_from WITH (weir.continuous, weir.emit = final) AS
  SELECT w, sum(v) FROM s, weir.tumble(ts, '20 s') w GROUP BY w;
SELECT result('in_from');

-- Hopping windows.  Without a lateness only weir.advance closes them.  A row counts in those of its
-- windows that are open, and is late once there is none.
CALL start_again();
CREATE TABLE hops WITH (weir.continuous, weir.on_late = skip) AS SELECT w, sum(v) FROM s, weir.hop(ts, '10 s', '5 s') w GROUP BY w;
CREATE TABLE peaks WITH (weir.continuous, weir.emit = final) AS
  SELECT w, max(n) FROM (SELECT w, v, count(*) AS n FROM s, weir.hop(ts, '10 s', '5 s') w GROUP BY w, v) c GROUP BY w;
INSERT INTO s VALUES (at(11), 1), (at(16), 2), (at(17), 2), (at(100), 4);
SELECT result('hops'), result('peaks');
SELECT weir.advance('s', at(15));
SELECT result('peaks');
INSERT INTO s VALUES (at(14), 8), (at(15), 16), (at(9), 32);
SELECT weir.advance('s', at(20));
SELECT result('hops'), result('peaks'), rejects('hops');

-- Sessions grow, merge and close.
CALL start_again($$, weir.lateness = '20 s' $$);
CREATE VIEW visits AS
  SELECT w, count(*) FROM (SELECT weir.session(ts, '5 s') OVER (ORDER BY ts) AS w FROM s) s GROUP BY w;
CREATE TABLE open USING weir_stream WITH (weir.continuous, weir.on_late = skip) AS TABLE visits;
CREATE TABLE ended USING weir_stream WITH (weir.continuous, weir.emit = final) AS TABLE visits;
INSERT INTO s VALUES (at(10)), (at(18)), (at(23));
SELECT news('open'), news('ended');
INSERT INTO s VALUES (at(14));
SELECT news('open'), news('ended');
SELECT weir.advance('s', at(23));
SELECT news('open'), news('ended');
INSERT INTO s VALUES (at(22)), (at(24));
SELECT news('open'), news('ended'), rejects('open');
SELECT weir.advance('s', at(29));
SELECT news('ended'), state_rows('ended');

-- Frames in event time take a row in its place, unless it is behind the watermark.
CALL start_again($$, weir.lateness = '10 s' $$);
CREATE TABLE moving WITH (weir.continuous, weir.on_late = skip) AS
  SELECT v, sum(v) OVER (ORDER BY ts RANGE '5 s' PRECEDING) AS recent, sum(v) OVER (ORDER BY ts) AS ever,
         lead(v) OVER (ORDER BY ts) FROM s;
INSERT INTO s VALUES (at(10), 1), (at(20), 2);
SELECT result('moving');
INSERT INTO s VALUES (at(15), 4), (at(9), 8);
SELECT result('moving'), rejects('moving');
SELECT weir.advance('s', at(100));
INSERT INTO s VALUES (at(100), 16);
SELECT result('moving');

-- Sliding windows.  When the 5 leaves, only the NULL is left.
CALL start_again($$, weir.lateness = '0 s' $$);
CREATE TABLE recent WITH (weir.continuous) AS
  SELECT count(*), sum(v), max(v) FROM s WHERE ts > weir.watermark('s') - interval '10 s';
CREATE TABLE overdue WITH (weir.continuous) AS SELECT v FROM s WHERE ts < weir.watermark('s') - interval '10 s';
INSERT INTO s VALUES (at(1), 5), (at(2), NULL);
SELECT result('recent'), result('overdue');
SELECT weir.advance('s', at(11));
SELECT result('recent'), result('overdue');
SELECT weir.advance('s', at(12));
SELECT result('recent'), result('overdue');

-- The clock moves them with no input.
CALL start_again();
CREATE TABLE fresh WITH (weir.continuous) AS SELECT v FROM s WHERE ts > now() - interval '1 hour';
CREATE TABLE stale WITH (weir.continuous) AS SELECT v FROM s WHERE ts < now() - interval '1 hour';
INSERT INTO s VALUES (now() - interval '2 hours', 1), (now() - interval '59 min 59.7 s', 2), (now(), 3);
SELECT eventually('fresh', '(3)'), eventually('stale', '(1) (2)');

-- So does an idle stream's watermark.
CALL start_again($$, weir.lateness = '0 s' $$);
CREATE TABLE lonely USING weir_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT weir.tumble(ts, '10 s'), count(*) FROM s GROUP BY 1;
INSERT INTO s VALUES (at(1), 1);
SELECT result('lonely');
ALTER TABLE s SET (weir.idle_timeout = '50 ms');
SELECT eventually('lonely', '([00:00,00:10),1)');

-- A query's watermark is the least of its streams'.
CALL start_again($$, weir.lateness = '0 s' $$);
CREATE TABLE other (ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE together WITH (weir.continuous, weir.emit = final) AS
  SELECT weir.tumble(ts, '10 s'), count(*) FROM (SELECT ts FROM s UNION ALL TABLE other) u GROUP BY 1;
INSERT INTO s VALUES (at(1)), (at(50));
INSERT INTO other VALUES (at(2));
SELECT result('together');
INSERT INTO s VALUES (at(3));
SELECT result('together'), rejects('together');
INSERT INTO other VALUES (at(10));
SELECT result('together');
SELECT watermark FROM weir.queries WHERE name = 'together'::regclass;

-- Local days, of a timestamp column, across a change of the clocks
CREATE TABLE plain (ts timestamp) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE days WITH (weir.continuous, weir.emit = final) AS
  SELECT weir.tumble(ts, '1 day', timezone => 'America/New_York'), count(*) FROM plain GROUP BY 1;
INSERT INTO plain VALUES ('2020-11-01 04:00'), ('2020-11-02 04:30');
SELECT result('days');
INSERT INTO plain VALUES ('2020-11-02 04:59'), ('2020-11-02 05:00');
SELECT result('days');

-- Closed windows expire from a result, and open ones do not.
CALL start_again($$, weir.lateness = '0 s' $$);
CREATE TABLE brief WITH (weir.continuous, weir.retention = '20 s') AS
  SELECT weir.tumble(ts, '10 s'), count(*) FROM s GROUP BY 1;
INSERT INTO s VALUES (at(1)), (at(11)), (at(21));
SELECT result('brief');
INSERT INTO s VALUES (at(35));
SELECT eventually('brief', '([00:10,00:20),1) ([00:20,00:30),1) ([00:30,00:40),1)');
ALTER TABLE brief SET (weir.retention = '1 s');
INSERT INTO s VALUES (at(36));
SELECT eventually('brief', '([00:30,00:40),2)');

-- Results outlive the stream's rows, which wait for a query that has yet to read them.
CALL start_again($$, weir.retention = '1 ms' $$);
CREATE TABLE counted WITH (weir.continuous) AS SELECT count(*) FROM s;
INSERT INTO s VALUES (at(1)), (at(2)), (at(3));
SELECT eventually('s', 'no rows');
SELECT result('counted');
SELECT weir.pause('counted');
INSERT INTO s VALUES (at(4));
SELECT result('s');
SELECT weir.resume('counted');
SELECT result('counted');

-- A running total goes on from its checkpoints, and keeps no row that the watermark has passed.
CREATE TABLE entry (amount bigint, ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
CREATE TABLE balance WITH (weir.continuous, weir.on_late = skip) AS
    SELECT amount, sum(amount) OVER w, rank() OVER w, dense_rank() OVER w FROM entry WINDOW w AS (ORDER BY ts);
SELECT weir.explain('balance');
INSERT INTO entry VALUES (1, at(1)), (2, at(3)), (4, at(3)), (8, at(5));
SELECT result('balance');
INSERT INTO entry VALUES (16, at(2)), (32, at(5));
SELECT result('balance');
SELECT weir.advance('entry', at(10));
SELECT state_rows('balance');
SELECT pg_terminate_backend(pid, 60000) FROM weir.workers WHERE database = current_database() AND role = 'runner';
INSERT INTO entry VALUES (64, at(11)), (128, at(9));
SELECT result('balance WHERE rank > 4'), rejects('balance'), state_rows('balance');

-- Sessions that are only counted keep a row each, and a row between two joins them.
CREATE TABLE ping (ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
CREATE TABLE stays WITH (weir.continuous, weir.on_late = skip) AS
    SELECT w, count(*) FROM (SELECT weir.session(ts, '10 s') OVER (ORDER BY ts) AS w FROM ping) p GROUP BY w;
SELECT weir.explain('stays');
INSERT INTO ping VALUES (at(1)), (at(2)), (at(2)), (at(12)), (at(25)), (at(40));
SELECT result('stays'), state_rows('stays');
INSERT INTO ping VALUES (at(0)), (at(9)), (at(31)), (at(40));
SELECT result('stays'), state_rows('stays');
