-- Options, errors, pausing and replacing of continuous queries.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (x int) USING weir_stream;

-- A bad row stops the query and loses nothing, or is set aside.
CREATE TABLE stops WITH (weir.continuous) AS SELECT sum(10 / x) FROM s;
CREATE TABLE skips WITH (weir.continuous, weir.on_error = skip) AS SELECT sum(10 / x) FROM s;
CREATE TABLE bystander WITH (weir.continuous) AS SELECT count(*) FROM s;
SELECT result('stops');
INSERT INTO s VALUES (1), (0), (2);
SELECT status('stops'), result('stops'), rejects('stops');
SELECT status('skips'), result('skips'), result('bystander');
SELECT query, stream, "offset", reason, error, "row" FROM weir.rejects;
SELECT weir.resume('stops');
SELECT status('stops');
ALTER TABLE stops SET (weir.on_error = skip);
SELECT weir.resume('stops');
SELECT status('stops'), result('stops'), rejects('stops');

-- A bad row is found among the changes of a result, too.
CREATE TABLE shares WITH (weir.continuous, weir.on_error = skip) AS
  SELECT x, count FROM s, bystander WHERE 10 / x > 1;
SELECT status('shares'), result('shares'), rejects('shares');
DROP TABLE shares;

-- A row that the result's constraint, or its unique index, refuses stops the query.
CREATE TABLE copied WITH (weir.continuous) AS SELECT x FROM s;
SELECT result('copied');
ALTER TABLE copied ADD CONSTRAINT small CHECK (x < 5);
CREATE UNIQUE INDEX once ON copied (x);
INSERT INTO s VALUES (5);
SELECT status('copied');
ALTER TABLE copied DROP CONSTRAINT small;
INSERT INTO s VALUES (5);
SELECT weir.resume('copied');
SELECT status('copied');
DROP INDEX once;
SELECT weir.resume('copied');
SELECT status('copied'), result('copied');

-- A unique index on the group's key survives updates, and finds the rows.
CREATE TABLE counts WITH (weir.continuous) AS SELECT x, count(*) FROM s GROUP BY x;
ALTER TABLE counts ADD PRIMARY KEY (x);
SELECT result('counts');
INSERT INTO s VALUES (1), (3);
SET enable_seqscan = off;
SELECT status('counts'), result('counts WHERE x IN (1, 3)');
RESET enable_seqscan;

-- Pausing is transactional, holds up those downstream, and shows as lag.
CREATE TABLE downstream WITH (weir.continuous) AS SELECT max(count) FROM bystander;
SELECT result('downstream');
BEGIN;
SELECT weir.pause('bystander');
ROLLBACK;
SELECT status('bystander');
SELECT weir.pause('bystander'), weir.pause('bystander');
INSERT INTO s VALUES (1), (1);
SELECT status('bystander'), result('bystander'), result('downstream');
SELECT lag, rows_in FROM weir.queries WHERE name = 'bystander'::regclass;
SELECT weir.resume('bystander'), weir.resume('bystander');
SELECT status('bystander'), result('bystander'), result('downstream');
SELECT lag, rows_in, rows_out > 0, rows_per_second >= 0, state_rows, memory_bytes > 0, watermark, error
  FROM weir.queries WHERE name = 'bystander'::regclass;

-- weir.sync does not wait for the latency.
ALTER TABLE bystander SET (weir.latency = '1 hour');
INSERT INTO s VALUES (1);
SELECT result('downstream');
ALTER TABLE bystander RESET (weir.latency);
INSERT INTO s VALUES (1);
SELECT eventually('downstream', '(11)');

-- State that outgrows its budget
CREATE TABLE wide (key text) USING weir_stream;
CREATE TABLE keys WITH (weir.continuous, weir.max_memory = '1 MB') AS SELECT count(DISTINCT key) FROM wide;
INSERT INTO wide VALUES ('first');
SELECT result('keys');
INSERT INTO wide SELECT md5(n::text) FROM generate_series(1, 50000) n;
SELECT status('keys'), memory_bytes < 2000000 FROM weir.queries WHERE name = 'keys'::regclass;
SELECT status('keys'), result('keys');

-- Replacing keeps the result's indexes, grants and consumers.  A stream goes on from where it was.
GRANT SELECT ON counts TO pg_monitor;
CREATE TABLE largest WITH (weir.continuous) AS SELECT max(count) FROM counts;
CREATE TABLE feed USING weir_stream WITH (weir.continuous) AS SELECT x FROM s WHERE x = 3;
SELECT result('counts'), result('largest'), news('feed');
SELECT error_of($$ SELECT weir.replace('counts', 'SELECT x, count(*) FROM s GROUP BY x') $$);
DROP TABLE largest;
SELECT weir.replace('counts', 'SELECT x, count(*) FROM s WHERE x > 1 GROUP BY x');
SELECT weir.replace('feed', 'SELECT x FROM s WHERE x = 4');
SELECT result('counts'), news('feed');
INSERT INTO s VALUES (1), (3), (4), (5);
SELECT result('counts'), news('feed');
SELECT has_table_privilege('pg_monitor', 'counts', 'SELECT'), 'counts_pkey'::regclass;
BEGIN;
SELECT weir.replace('counts', 'SELECT x, count(*) FROM s GROUP BY x');
ROLLBACK;
SELECT error_of($$ SELECT weir.replace('counts', 'SELECT x FROM s') $$);
SELECT error_of($$ SELECT weir.replace('counts', 'SELECT x, avg(x) AS count FROM s GROUP BY x') $$);
SELECT error_of($$ SELECT weir.replace('counts', 'SELECT x, count(random()) FROM s GROUP BY x') $$);
SELECT error_of($$ SELECT weir.replace('feed', 'SELECT max(x) AS x FROM s') $$);
SELECT error_of($$ SELECT weir.replace('feed', 'SELECT length(key) AS x FROM wide') $$);
SELECT error_of($$ SELECT weir.replace('counts', 'TABLE counts') $$);
SELECT error_of($$ SELECT weir.replace('counts', 'DROP TABLE s') $$);
SELECT error_of($$ SELECT weir.replace('counts', 'SELECT x, count(*) FROM s GROUP BY x; SELECT 1') $$);
INSERT INTO s VALUES (1), (2);
SELECT status('counts'), result('counts');

-- The settings at creation stay with the query.
CREATE TABLE moment (ts timestamptz) USING weir_stream;
SET timezone = 'Asia/Tokyo';
CREATE TABLE dates WITH (weir.continuous) AS SELECT ts::date FROM moment;
SET timezone = UTC;
INSERT INTO moment VALUES ('2020-06-01 23:30');
SELECT result('dates');

-- Only the query writes to its result.
SELECT command, error_of(command) FROM unnest(ARRAY[
    'INSERT INTO counts VALUES (9, 9)', 'UPDATE counts SET count = 0', 'DELETE FROM counts', 'TRUNCATE counts',
    'MERGE INTO counts USING (SELECT) o ON true WHEN MATCHED THEN DELETE',
    'WITH d AS (DELETE FROM counts RETURNING x) SELECT * FROM d',
    'CREATE VIEW through AS TABLE counts; DELETE FROM through',
    'SET LOCAL session_replication_role = replica; DELETE FROM counts',
    $$COPY counts FROM '/dev/null'$$,
    'INSERT INTO feed VALUES (9, 1)', 'TRUNCATE feed', 'TRUNCATE counts_weir_state',
    'INSERT INTO counts_weir_state DEFAULT VALUES']) command;
SELECT result('counts');

-- Bad options, and things that are not queries
SELECT options, error_of(format('CREATE TABLE bad WITH (%s) AS SELECT x FROM s', options)) FROM unnest(ARRAY[
    'weir.continuous = perhaps', 'weir.latency = ''1 s''', 'weir.continuous, weir.latency = ''-1 s''',
    'weir.continuous, weir.latency = soon', 'weir.continuous, weir.emit = some_rows',
    'weir.continuous, weir.on_late = stop', 'weir.continuous, weir.on_error = update',
    'weir.continuous, weir.max_memory = ''-1''', 'weir.continuous, weir.colour = red',
    'weir.continuous, weir.retention = ''1 day''',
    'weir.continuous, weir.lateness = ''1 s''']) options;
CREATE TABLE once_only WITH (weir.continuous = false) AS SELECT count(*) FROM s;
SELECT command, error_of(command) FROM unnest(ARRAY[
    'ALTER TABLE counts SET (weir.emit = final)', 'ALTER TABLE counts SET (weir.on_late = skip)',
    'ALTER TABLE counts RESET (weir.continuous)', 'ALTER TABLE once_only SET (weir.continuous)',
    'ALTER TABLE s SET (weir.latency = ''1 s'')', 'CREATE TABLE bad (x int) WITH (weir.continuous)',
    $$SELECT weir.pause('once_only')$$, $$SELECT weir.resume('s')$$, $$SELECT weir.replace('s', 'TABLE s')$$,
    'SELECT weir.pause(0)']) command;
