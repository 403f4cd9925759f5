-- What a stream does not do is an error with a hint, and there is always a way back to heap.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CALL make_twins('id int, ts timestamptz DEFAULT now()');
CALL on_both('INSERT INTO @ SELECT generate_series(1, 10000)');
CREATE TABLE keyed (id int PRIMARY KEY);
CREATE TABLE empty (id int NOT NULL) USING weir_stream;
CREATE FUNCTION nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
CREATE VIEW over_it AS SELECT id FROM empty;

CREATE FUNCTION refusal(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    error text = error_of(command);
BEGIN
    RETURN command || E'\n  ' || CASE WHEN error ~ '^0A000.*HINT' THEN replace(error, E'\n', E'\n  ') ELSE 'WRONG: ' || error END;
END $$;

SELECT refusal(c) FROM unnest(ARRAY[
    'UPDATE s SET id = 0', 'DELETE FROM s', 'UPDATE empty SET id = 0', 'DELETE FROM over_it',
    'WITH d AS (DELETE FROM s RETURNING id) TABLE d',
    'MERGE INTO s USING h ON s.id = h.id WHEN MATCHED THEN DELETE',
    'SELECT FROM s FOR UPDATE', 'SELECT FROM empty FOR KEY SHARE',
    'CREATE INDEX ON s (id)', 'CREATE INDEX ON empty USING brin (id)', 'ALTER TABLE s ADD PRIMARY KEY (id)',
    'CREATE TABLE t (id int UNIQUE) USING weir_stream', 'CREATE TABLE t (LIKE keyed INCLUDING ALL) USING weir_stream',
    'ALTER TABLE s ADD EXCLUDE (id WITH =)', 'ALTER TABLE s ADD FOREIGN KEY (id) REFERENCES keyed NOT VALID',
    'CREATE TABLE t (id int REFERENCES keyed) USING weir_stream', 'CREATE TABLE t (id int REFERENCES s (id))',
    'CREATE TRIGGER t AFTER INSERT ON s FOR EACH ROW EXECUTE FUNCTION nothing()',
    'ALTER TABLE s ALTER id TYPE bigint', 'ALTER TABLE s ADD r float DEFAULT random()', 'ALTER TABLE s ADD n serial',
    'ALTER TABLE s SET UNLOGGED', 'CREATE UNLOGGED TABLE t (id int) USING weir_stream',
    'CREATE TEMP TABLE t (id int) USING weir_stream', 'CREATE MATERIALIZED VIEW t USING weir_stream AS SELECT 1']) c;
VACUUM FULL s;
\echo :SQLSTATE
CLUSTER s;
\echo :SQLSTATE
CREATE INDEX CONCURRENTLY ON s (id);
SELECT count(*) FROM pg_index WHERE indrelid = 's'::regclass;

-- The same, by way of a partitioned table
CREATE TABLE parent (id int) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF parent DEFAULT USING weir_stream;
CREATE TABLE indexed (id int PRIMARY KEY) PARTITION BY LIST (id);
CREATE TABLE referencing (id int REFERENCES keyed) PARTITION BY LIST (id);
CREATE TABLE triggered (id int) PARTITION BY LIST (id);
CREATE TRIGGER t AFTER INSERT ON triggered FOR EACH ROW EXECUTE FUNCTION nothing();
SELECT c, left(error_of(c), 5) FROM unnest(ARRAY[
    'CREATE INDEX ON parent (id)', 'ALTER TABLE parent ADD FOREIGN KEY (id) REFERENCES keyed',
    'CREATE TRIGGER t AFTER INSERT ON parent FOR EACH ROW EXECUTE FUNCTION nothing()',
    'ALTER TABLE parent ADD r float DEFAULT random()', 'ALTER TABLE indexed ATTACH PARTITION empty DEFAULT',
    'ALTER TABLE referencing ATTACH PARTITION empty DEFAULT', 'ALTER TABLE triggered ATTACH PARTITION empty DEFAULT',
    'CREATE TABLE t PARTITION OF referencing DEFAULT USING weir_stream']) c;

-- Nor may a table that has any of these become a stream.
CREATE TABLE referrer (id int REFERENCES keyed);
CREATE UNLOGGED TABLE unlogged (id int);
CREATE TABLE watched (id int);
CREATE TRIGGER t AFTER INSERT ON watched FOR EACH ROW EXECUTE FUNCTION nothing();
SELECT t, state_of(format('ALTER TABLE %s SET ACCESS METHOD weir_stream', t))
  FROM unnest('{keyed, referrer, unlogged, watched}'::text[]) t;

-- System columns that a stream lacks, and other functions of weir's
SELECT state_of('SELECT xmin FROM s'), state_of('INSERT INTO s VALUES (0) RETURNING xmin'),
       state_of($$SELECT weir.attach('s')$$), state_of($$SELECT weir.accelerate('q', 'SELECT ts FROM s WHERE id = $1')$$);
SELECT same_rows();

-- Dropping the extension would take the rows.
SELECT error_of('DROP EXTENSION weir');
SELECT state_of('DROP EXTENSION weir CASCADE'), state_of('DROP SCHEMA weir CASCADE'),
       state_of('DROP ACCESS METHOD weir_stream CASCADE');
SELECT same_rows();

-- To heap and back, with the rows of the same transaction
ALTER TABLE s SET (weir.event_time = 'ts', weir.retention = '1 day');
SELECT weir.create_consumer('s', 'c');
CREATE VIEW total AS SELECT count(*) FROM s;
TRUNCATE h;
INSERT INTO h TABLE s;
BEGIN;
CALL on_both('INSERT INTO @ VALUES (10001)');
SELECT weir.detach('s');
CALL on_both('INSERT INTO @ VALUES (10002, NULL)');
COMMIT;
SELECT method_of('s'), same_rows(), runs('SELECT id FROM s'), (TABLE total);
SELECT count(*) FROM pg_seclabel WHERE objoid = 's'::regclass;
CALL on_both('CREATE INDEX @_id ON @ (id); DELETE FROM @ WHERE id = 1; DROP INDEX @_id; ALTER TABLE @ DROP ts');
ALTER TABLE s SET ACCESS METHOD weir_stream, SET (weir.max_size = '1 GB');
CALL tick();
SELECT method_of('s'), same_rows(), (SELECT count(*) FROM weir.consumers);
SELECT rows, first_offset, event_time, retention, max_size FROM weir.streams WHERE stream = 's'::regclass;
SELECT weir.create_consumer('s', 'c'), next_ids('s', 'c');
ALTER TABLE s SET ACCESS METHOD weir;
SELECT method_of('s'), same_rows();
ALTER TABLE s SET ACCESS METHOD weir_stream;
ALTER TABLE s SET ACCESS METHOD heap, ADD PRIMARY KEY (id);
SELECT method_of('s'), same_rows();

CREATE TABLE no_rows (id int);
ALTER TABLE no_rows SET ACCESS METHOD weir_stream;
INSERT INTO no_rows VALUES (1);
SELECT weir.create_consumer('no_rows', 'c'), next_ids('no_rows', 'c');
DROP TABLE no_rows;

-- Once every stream is detached the extension can go.
INSERT INTO parent VALUES (1);
SELECT weir.detach('parent'), weir.detach('empty');
DROP EXTENSION weir;
TABLE parent;
CREATE EXTENSION weir;
