-- A stream's options, its event time and its watermark.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

SET TimeZone = 'UTC';
SET DateStyle = ISO;
SET IntervalStyle = postgres;
CREATE VIEW options AS
    SELECT event_time, lateness, idle_timeout, retention, max_size, max_future FROM weir.streams
     WHERE stream = to_regclass('s');

CREATE TABLE s (id int, ts timestamptz, local timestamp, day date) USING weir_stream;
TABLE options;
ALTER TABLE s SET (weir.event_time = 'ts', weir.lateness = '5 s', weir.idle_timeout = '1 h',
                   weir.retention = '1 day', weir.max_size = '1 GB', weir.max_future = '2 h');
TABLE options;
ALTER TABLE s RESET (weir.idle_timeout, weir.max_future), SET (weir.retention = '2 days', autovacuum_enabled = off);
BEGIN;
ALTER TABLE s RESET (weir.lateness);
ROLLBACK;
TABLE options;
SELECT reloptions FROM pg_class WHERE oid = 's'::regclass;

-- An option means the same under any settings.
SET IntervalStyle = sql_standard;
ALTER TABLE s SET (weir.retention = '1-2 3 4:05:06');
SET IntervalStyle = postgres;
SELECT retention FROM options;

SELECT o, error_of(format('ALTER TABLE s SET (weir.%s)', o)) FROM unnest(ARRAY[
    'colour = 1', $$event_time = 'missing'$$, $$event_time = 'id'$$, $$event_time = 'day'$$,
    $$event_time = 'ctid'$$, $$lateness = 'soon'$$, $$lateness = '-1 s'$$, $$idle_timeout = '-1 s'$$,
    $$retention = '-1 day'$$, $$max_future = '-1 day'$$, $$max_size = 'large'$$, $$max_size = '-1'$$, 'retention']) o;
SELECT state_of($$CREATE TABLE bad (id int) USING weir_stream WITH (weir.event_time = 'id')$$),
       state_of($$CREATE TABLE bad (id int) USING weir_stream WITH (weir.lateness = '1 s')$$), to_regclass('bad');
CREATE TABLE h (id int);
SELECT error_of($$CREATE TABLE bad (id int) WITH (weir.retention = '1 day')$$);
SELECT error_of($$ALTER TABLE h SET (weir.retention = '1 day')$$);

-- The longest intervals do not wrap around.
CREATE TABLE ages USING weir_stream WITH (weir.event_time = ts, weir.lateness = '178000000 years',
    weir.idle_timeout = '178000000 years', weir.retention = '178000000 years', weir.max_future = '178000000 years')
    AS SELECT timestamptz '3000-01-01' AS ts;
CALL tick();
SELECT count(*), weir.watermark('ages') < now() FROM ages;

-- IF NOT EXISTS leaves the options of the table that exists.
CREATE TABLE IF NOT EXISTS s (id int) USING weir_stream WITH (weir.max_size = '1 MB');
ALTER TABLE IF EXISTS missing SET (weir.max_size = '1 MB');
SELECT max_size FROM options;

-- A cached CREATE TABLE keeps its options.
DO $$ BEGIN
    FOR n IN 1..2 LOOP
        CREATE TABLE again (id int) USING weir_stream WITH (weir.retention = '3 h');
        RAISE NOTICE '%', (SELECT retention FROM weir.streams WHERE stream = to_regclass('again'));
        DROP TABLE again;
    END LOOP;
END $$;

-- Event times
SELECT t, state_of(format('INSERT INTO s (ts) VALUES (%L), (%s)', '2020-01-01', t))
  FROM unnest(ARRAY['NULL', $$'infinity'$$, $$'-infinity'$$, $$now() + '25 h'$$]) t;
SELECT error_of($$INSERT INTO s (ts) VALUES ('3000-01-01')$$);
SELECT error_of('INSERT INTO s (ts) VALUES (NULL)');
\set VERBOSITY sqlstate
COPY s (ts) FROM stdin;
2020-01-01
3000-01-01
\.
COPY s (id) FROM stdin (FORMAT csv);
1
\.
\set VERBOSITY default
SELECT count(*) FROM s;
BEGIN;
INSERT INTO s (ts) VALUES (now() + '23 h'), ('4713-01-01 BC');
ALTER TABLE s SET (weir.max_future = '1 year');
INSERT INTO s (ts) VALUES (now() + '25 h');
ROLLBACK;

-- The watermark is the newest event time less the lateness, and never goes back.
CREATE VIEW times AS SELECT newest_event, watermark, weir.watermark(stream) AS f FROM weir.streams WHERE stream = 's'::regclass;
CALL tick();
TABLE times;
INSERT INTO s (id, ts) VALUES (1, '2020-01-01 10:00'), (2, '2020-01-01 12:00'), (3, '2020-01-01 11:00');
CALL tick();
TABLE times;
INSERT INTO s (id, ts) VALUES (4, '2020-01-01 09:00');
BEGIN;
INSERT INTO s (id, ts) VALUES (0, '2021-01-01');
ROLLBACK;
ALTER TABLE s SET (weir.lateness = '1 h');
INSERT INTO s (id, ts) VALUES (5, '2020-01-01 12:30');
CALL tick();
TABLE times;
SELECT runs('SELECT id FROM s');

BEGIN;
SELECT weir.advance('s', '2020-06-01');
ROLLBACK;
SELECT weir.advance('s', '2019-01-01');
CALL tick();
TABLE times;
SELECT weir.advance('s', '2020-02-01');
CALL tick();
TABLE times;
TRUNCATE s;
CALL tick();
SELECT weir.watermark('s');

-- Without a lateness only weir.advance moves it.
ALTER TABLE s RESET (weir.lateness);
INSERT INTO s (id, ts) VALUES (6, '2020-03-01');
CALL tick();
TABLE times;

-- With an idle timeout it follows the clock, unasked.
ALTER TABLE s SET (weir.lateness = '1 h', weir.idle_timeout = '10 ms');
CALL await($$SELECT weir.watermark('s') > now() - interval '61 min'$$);
SELECT weir.watermark('s') <= clock_timestamp() - interval '1 h';

-- The column follows renames, and stays.
ALTER TABLE s RENAME ts TO "Event Time";
ALTER TABLE s RENAME local TO ts;
SELECT event_time FROM options;
SELECT error_of('ALTER TABLE s DROP "Event Time"');
SELECT state_of($$INSERT INTO s (ts) VALUES ('2020-01-01')$$);
CREATE DOMAIN moment AS timestamptz;
CREATE TABLE d (ts moment) USING weir_stream WITH (weir.event_time = 'ts');
SELECT state_of('DROP DOMAIN moment CASCADE');

-- Setting it checks the rows that are there.
SELECT error_of($$ALTER TABLE s SET (weir.event_time = 'ts')$$);
ALTER TABLE s RESET (weir.event_time, weir.lateness, weir.idle_timeout);
ALTER TABLE s DROP "Event Time";

-- A timestamp without a zone gives the same watermark in every session.
CREATE TABLE naive (ts timestamp) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0');
SET TimeZone = 'Asia/Tokyo';
INSERT INTO naive VALUES ('2020-01-01 12:00');
SET TimeZone = 'UTC';
CALL tick();
SELECT weir.watermark('naive');
SELECT error_of($$SELECT weir.watermark('h')$$);
SELECT weir.advance('naive', 'infinity');
CALL tick();
SELECT weir.watermark('naive');
