-- A continuous query depends on what it reads as a view does, and goes with its table.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE VIEW relations AS
  SELECT string_agg(relnamespace::regnamespace || '.' || relname, ' ' ORDER BY relname) FROM pg_class
   WHERE relnamespace::regnamespace::text IN ('scratch', 'elsewhere') AND relkind <> 'i' AND relname <> 'relations';
CREATE TABLE s (unread int, k int, v int) USING weir_stream;
CREATE TABLE t AS SELECT 1 AS k, 10 AS factor;
CREATE FUNCTION scaled(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1;
CREATE TABLE q WITH (weir.continuous, fillfactor = 70) AS
  SELECT k, sum(scaled(v) * factor) FROM s JOIN t USING (k) GROUP BY k;
TABLE relations;
SELECT reloptions FROM pg_class WHERE oid = 'q'::regclass;
INSERT INTO s VALUES (0, 1, 1);
SELECT result('q'), result('q_weir_query');

SELECT command, error_of(command) FROM unnest(ARRAY[
    'DROP TABLE s', 'DROP TABLE t', 'DROP FUNCTION scaled', 'ALTER TABLE s DROP v', 'ALTER TABLE t ALTER factor TYPE bigint']) command;

-- Whatever else is done to its parts is refused, or stops it, or ends it; it never goes on wrongly.
CREATE TABLE other (n int) USING weir_stream;
CREATE PROCEDURE upset(command text) LANGUAGE plpgsql AS $$
DECLARE
    error text;
BEGIN
    DROP TABLE other CASCADE;
    DROP TABLE IF EXISTS p;
    CREATE TABLE other (n int) USING weir_stream;
    CREATE TABLE p WITH (weir.continuous) AS SELECT sum(n) FROM other;
    INSERT INTO other VALUES (1);
    COMMIT;
    PERFORM result('p');
    COMMIT;
    error = error_of(command);
    COMMIT;
    INSERT INTO other VALUES (2);
    COMMIT;
    RAISE WARNING E'%\n%: %', error, coalesce(status('p'), 'ended'), result('p');
END $$;
SET client_min_messages = warning;
CALL upset('DROP VIEW p_weir_query');
CALL upset('DROP MATERIALIZED VIEW p_weir');
CALL upset('DROP TABLE p_weir_state');
CALL upset('DROP TABLE p_weir_rejects');
CALL upset('REFRESH MATERIALIZED VIEW p_weir WITH NO DATA');
CALL upset('CREATE OR REPLACE VIEW p_weir_query AS SELECT sum(-n) FROM other');
CALL upset('ALTER TABLE p ADD extra int');
CALL upset('ALTER TABLE p DROP sum');
CALL upset('ALTER TABLE p ALTER sum TYPE text');
CALL upset('ALTER TABLE p ALTER sum TYPE bigint USING sum + 1');
CALL upset('ALTER TABLE p SET UNLOGGED');
CALL upset('ALTER TABLE p SET ACCESS METHOD weir_stream');
CALL upset('ALTER TABLE p DISABLE TRIGGER ALL; DELETE FROM p');
CALL upset($$ SELECT weir.detach('other') $$);
DROP TABLE other, p CASCADE;
RESET client_min_messages;

-- The views that it reads are part of its definition.
CREATE VIEW positive AS SELECT k FROM s WHERE v > 0;
CREATE VIEW factors AS TABLE t;
CREATE TABLE viewed WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT sum(factor) FROM (TABLE positive) p JOIN factors USING (k);
SELECT result('viewed');
SELECT error_of('CREATE OR REPLACE VIEW positive AS SELECT k FROM s');
SELECT error_of('CREATE OR REPLACE VIEW factors AS SELECT k, 100 AS factor FROM t');
DROP TABLE viewed;
CREATE OR REPLACE VIEW positive AS SELECT k FROM s;
DROP VIEW positive, factors;

-- It follows renames, and columns that it does not read come and go.
CREATE SCHEMA elsewhere;
ALTER TABLE s DROP unread, ADD later int DEFAULT 7;
ALTER TABLE s RENAME v TO value;
ALTER TABLE s RENAME TO events;
ALTER TABLE t SET SCHEMA elsewhere;
ALTER FUNCTION scaled RENAME TO rescaled;
ALTER TABLE q RENAME sum TO total;
ALTER TABLE q RENAME TO totals;
ALTER TABLE totals SET SCHEMA elsewhere;
TABLE relations;
INSERT INTO events VALUES (1, 2);
SELECT name, status(name), result(name::text) FROM weir.queries;

-- The old name is free, and a long one does not clash with its companions.
CREATE TABLE q WITH (weir.continuous) AS SELECT k, count(*) FROM events GROUP BY k;
CREATE TABLE IF NOT EXISTS q WITH (weir.continuous) AS SELECT k FROM events;
CREATE TABLE "A name of sixty-three bytes, which leaves no room for a suffix1" WITH (weir.continuous) AS SELECT 1 FROM events;
CREATE TABLE "A name of sixty-three bytes, which leaves no room for a suffix2" WITH (weir.continuous) AS SELECT 2 FROM events;
SELECT name, result(name::text) FROM weir.queries ORDER BY name::text;
DROP TABLE "A name of sixty-three bytes, which leaves no room for a suffix1",
           "A name of sixty-three bytes, which leaves no room for a suffix2";

-- Maintenance moves the result's rows, and the query still finds them.
VACUUM FULL q;
INSERT INTO events VALUES (1, 0), (2, 0);
SELECT result('q');
CREATE INDEX CONCURRENTLY by_count ON q (count);
CLUSTER q USING by_count;
INSERT INTO events VALUES (1, 0), (2, 0);
SELECT result('q');
SELECT weir.attach('q');
VACUUM q;
INSERT INTO events VALUES (1, 0);
SELECT result('q');
REFRESH MATERIALIZED VIEW q_weir;
INSERT INTO events VALUES (2, 0);
SELECT result('q');

-- Emptying the stream, like expiry, takes nothing from a result.
TRUNCATE events;
INSERT INTO events VALUES (2, 0);
SELECT status('q'), result('q');

-- Creation and DROP are transactional.
BEGIN;
CREATE TABLE born (n int) USING weir_stream;
INSERT INTO born VALUES (1);
CREATE TABLE born_sum WITH (weir.continuous) AS SELECT sum(n) FROM born;
INSERT INTO born VALUES (2);
SAVEPOINT s;
CREATE TABLE unborn WITH (weir.continuous) AS TABLE born;
DROP TABLE q;
ROLLBACK TO s;
COMMIT;
INSERT INTO events VALUES (2, 0);
SELECT name, result(name::text) FROM weir.queries ORDER BY name::text;

-- DROP ends it, and nothing is left to hold the stream's rows.
CREATE TABLE chained WITH (weir.continuous) AS SELECT max(count) FROM q;
SELECT error_of('DROP TABLE q');
SET client_min_messages = warning;
DROP TABLE q, born CASCADE;
DROP SCHEMA elsewhere CASCADE;
TABLE relations;
SELECT count(*) FROM weir.queries;
INSERT INTO events VALUES (1, 1);
ALTER TABLE events SET (weir.retention = '1 ms');
SELECT eventually('events', 'no rows');

-- The views keep no lock on a stream that they have left, or they could deadlock with DROP.
CREATE TABLE watched (n int) USING weir_stream;
CREATE TABLE watching WITH (weir.continuous) AS SELECT sum(n) FROM watched;
SELECT weir.create_consumer('watched', 'reader');
BEGIN;
SELECT count(*) > 0 FROM (SELECT FROM weir.rejects UNION ALL SELECT FROM weir.queries
                          UNION ALL SELECT FROM weir.streams UNION ALL SELECT FROM weir.consumers) v;
SELECT count(*) FROM pg_locks JOIN pg_class c ON c.oid = relation
 WHERE pid = pg_backend_pid() AND relnamespace::regnamespace::text IN ('pg_toast', 'scratch') AND c.oid >= 16384;
COMMIT;
