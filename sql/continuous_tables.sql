-- Continuous queries follow ordinary tables, through every way in which those change.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- How many rows a query has read since the last call.  That tells a fill from a step over the log.
CREATE TABLE counted (query regclass PRIMARY KEY, rows_in bigint);
CREATE FUNCTION rows_read(query regclass) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    before bigint = coalesce((SELECT rows_in FROM counted c WHERE c.query = rows_read.query), 0);
    now bigint;
BEGIN
    PERFORM weir.sync('1 min');
    now = (SELECT rows_in FROM weir.queries WHERE name = query);
    INSERT INTO counted VALUES (query, now) ON CONFLICT ON CONSTRAINT counted_pkey DO UPDATE SET rows_in = now;
    RETURN now - before;
END $$;
CREATE FUNCTION log_of(regclass) RETURNS regclass RETURN to_regclass('weir.changes_' || $1::oid);
CREATE FUNCTION logged_columns(rel regclass) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM weir.sync('1 min');
    RETURN (SELECT coalesce(string_agg(t.attname, ' ' ORDER BY t.attnum), CASE WHEN log_of(rel) IS NULL THEN 'no log' END)
              FROM pg_attribute t JOIN pg_attribute l ON l.attname = 'a' || t.attnum
             WHERE t.attrelid = rel AND l.attrelid = log_of(rel));
END $$;

CREATE TABLE customer (id int PRIMARY KEY, gone int, region text, note text);
ALTER TABLE customer DROP gone;
CREATE TABLE sale (id int PRIMARY KEY, customer int REFERENCES customer ON DELETE CASCADE ON UPDATE CASCADE,
                   amount numeric, remark text);
INSERT INTO customer SELECT n, 'region ' || n % 3 FROM generate_series(1, 10) n;
INSERT INTO sale SELECT n, n % 9 + 1, n FROM generate_series(1, 100) n;
CREATE VIEW large AS SELECT id, customer, amount FROM sale WHERE amount > 50;
CALL maintain($$
revenue: SELECT region, sum(amount) FROM sale JOIN customer ON customer.id = customer GROUP BY region
total: SELECT count(*) FROM sale
kept_side: SELECT c.id, count(s.id) FROM customer c LEFT JOIN sale s ON c.id = customer GROUP BY 1
both_sides: SELECT c.id AS c, s.id AS s FROM customer c FULL JOIN large s ON c.id = customer
self_join: SELECT a.id, b.amount FROM sale a JOIN sale b ON b.id = a.id + 1
of_view: SELECT max(amount), min(amount) FROM large
by_key: SELECT c.id, region, count(*) FROM customer c JOIN sale ON c.id = customer GROUP BY c.id
repeated: SELECT customer AS a, customer AS b, 1 AS one FROM sale
chained: SELECT region, sum * 2 AS twice, count(*) FROM revenue JOIN customer USING (region) GROUP BY 1, 2
$$);
SELECT differences(), result('revenue'), rows_read('revenue');
SELECT logged_columns('sale'), logged_columns('customer');

INSERT INTO sale VALUES (101, 10, 1.5);
UPDATE sale SET amount = amount + 1 WHERE id <= 2;
DELETE FROM sale WHERE id = 3;
SELECT differences(), rows_read('revenue');

-- An update of what is not read, or to the same values, is not logged.
UPDATE sale SET remark = 'seen';
UPDATE customer SET region = region, note = 'seen';
SELECT rows_read('revenue');

INSERT INTO sale VALUES (1, 1, 7), (102, 1, 7) ON CONFLICT (id) DO UPDATE SET amount = sale.amount + excluded.amount;
INSERT INTO sale VALUES (1, 1, 7) ON CONFLICT DO NOTHING;
SELECT differences(), rows_read('revenue');
MERGE INTO sale USING (VALUES (4), (5), (103)) v (id) ON v.id = sale.id
    WHEN MATCHED AND v.id = 4 THEN DELETE
    WHEN MATCHED THEN UPDATE SET customer = 10
    WHEN NOT MATCHED THEN INSERT VALUES (v.id, 2, 60);
SELECT differences(), rows_read('revenue');
COPY sale (id, customer, amount) FROM stdin;
104	3	70
105	\N	\N
\.
SELECT differences(), rows_read('revenue');
DELETE FROM customer WHERE id = 9;
UPDATE customer SET id = 11 WHERE id = 8;
SELECT differences(), rows_read('revenue');
SET session_replication_role = replica;
UPDATE sale SET amount = 0 WHERE id = 104;
RESET session_replication_role;
BEGIN;
UPDATE sale SET amount = 1000 WHERE id = 10;
SAVEPOINT s;
DELETE FROM sale;
TRUNCATE sale;
ROLLBACK TO s;
UPDATE sale SET amount = 2000 WHERE id = 10;
RELEASE s;
COMMIT;
BEGIN;
DELETE FROM sale;
ROLLBACK;
SELECT differences(), rows_read('revenue');

-- Rewrites change no row.
VACUUM FULL sale;
CLUSTER sale USING sale_pkey;
ALTER TABLE sale ALTER remark TYPE varchar(10), ADD serial serial, ADD flat int DEFAULT 5;
ALTER TABLE sale RENAME amount TO price;
UPDATE sale SET price = 55 WHERE id = 11;
SELECT differences(), rows_read('revenue');
ALTER TABLE sale RENAME price TO amount;

-- A column that was added with a default is not in the old rows.
ALTER TABLE customer ADD rank int DEFAULT 7;
CALL maintain('ranks: SELECT rank, count(*) FROM customer GROUP BY 1');
UPDATE customer SET rank = 8 WHERE id = 1;
SELECT differences(), logged_columns('customer');
UPDATE customer SET rank = 8 WHERE id = 2;
SELECT result('ranks');
DROP TABLE ranks;
SELECT logged_columns('customer'), rows_read('revenue');

-- After TRUNCATE a result is computed again, and only the rows that differ are written.
CREATE TABLE before AS SELECT ctid AS place, * FROM revenue;
BEGIN;
CREATE TEMP TABLE saved ON COMMIT DROP AS TABLE sale;
TRUNCATE sale;
INSERT INTO sale TABLE saved;
TRUNCATE sale;
COPY sale (id, customer, amount) FROM stdin (FREEZE);
200	3	1
\.
INSERT INTO sale TABLE saved;
COMMIT;
SELECT differences(), rows_read('revenue');
SELECT region, r.ctid = place FROM revenue r JOIN before USING (region) ORDER BY 1;
TRUNCATE customer CASCADE;
SELECT differences(), result('total');

-- When most rows change, computing again is cheaper.
INSERT INTO customer VALUES (1, 'north');
DROP TABLE kept_side, both_sides, self_join, by_key, repeated, of_view;
INSERT INTO sale SELECT n, 1, 1 FROM generate_series(1, 12000) n;
SELECT differences(), rows_read('revenue') > 0;
UPDATE sale SET amount = 2;
SELECT differences(), rows_read('revenue');

-- A paused query keeps no more of the changes than the log's bound.
SELECT format('ALTER TABLE %s SET (weir.max_size = ''1 kB'')', log_of('sale')) AS command \gset
:command;
SELECT weir.pause('revenue');
UPDATE sale SET amount = id WHERE id <= 2000;
SELECT weir.sync();
SELECT rows FROM weir.streams WHERE stream = log_of('sale');
SELECT weir.resume('revenue');
SELECT differences(), rows_read('revenue');
DROP TABLE chained, revenue, total;
SELECT logged_columns('sale'), weir.detach('sale');

-- Large values are logged whole, and one that an update leaves alone is not.
CREATE TABLE document (id int, body text, tags float8[], data json);
ALTER TABLE document ALTER body SET STORAGE EXTERNAL;
INSERT INTO document VALUES (1, repeat('a', 100000), array_fill(1, ARRAY[5000]), '{}');
CALL maintain('documents: SELECT md5(body), cardinality(tags), data::text FROM document');
SELECT differences(), rows_read('documents');
UPDATE document SET id = 2;
SELECT rows_read('documents');
UPDATE document SET body = body || 'b';
UPDATE document SET tags = tags || 2::float8;
VACUUM document;
SELECT differences(), rows_read('documents');

-- With a stream, whose rows still count when they have gone; and into a stream
CREATE TABLE account (id int, plan text, extra json);
CREATE TABLE event (account int, amount int) USING weir_stream;
INSERT INTO account VALUES (1, 'free', '1'), (3, 'idle', '2'), (3, 'idle', '2');
CREATE TABLE by_plan WITH (weir.continuous) AS
    SELECT plan, sum(amount), max(extra::text) FROM account LEFT JOIN event ON id = account GROUP BY 1;
CREATE TABLE plans USING weir_stream WITH (weir.continuous) AS SELECT plan FROM account;
SELECT weir.explain('plans');
INSERT INTO event VALUES (1, 10), (2, 500);
SELECT result('by_plan'), news('plans');
TRUNCATE event;
INSERT INTO account VALUES (2, 'pro');
UPDATE account SET plan = 'pro' WHERE id = 1;
SELECT result('by_plan'), news('plans');
BEGIN;
TRUNCATE account;
INSERT INTO account VALUES (2, 'pro', NULL), (1, 'gold', NULL), (3, 'idle', '2');
COMMIT;
SELECT result('by_plan'), news('plans');
CALL reload_queries();
DELETE FROM account WHERE id = 2;
SELECT result('by_plan'), news('plans');
DROP TABLE by_plan, plans, documents;

-- Partitions, whose columns are in an order of their own
CREATE TABLE reading (k int, v int) PARTITION BY RANGE (k);
CALL maintain('readings: SELECT k / 10 AS tens, sum(v) FROM reading GROUP BY 1');
SELECT differences(), rows_read('readings');
CREATE TABLE low PARTITION OF reading FOR VALUES FROM (0) TO (10);
CREATE TABLE high PARTITION OF reading FOR VALUES FROM (10) TO (30) PARTITION BY RANGE (k);
CREATE TABLE teens (v int, k int);
ALTER TABLE high ATTACH PARTITION teens FOR VALUES FROM (10) TO (20);
INSERT INTO reading SELECT n, n FROM generate_series(0, 19) n;
CALL maintain('of_part: SELECT sum(v) FROM teens');
SELECT differences(), rows_read('readings');
UPDATE reading SET k = k + 10 WHERE k = 5;
INSERT INTO teens VALUES (100, 12);
SELECT differences(), rows_read('readings');
CREATE TABLE twenties AS SELECT 25 AS k, 1000 AS v;
ALTER TABLE high ATTACH PARTITION twenties FOR VALUES FROM (20) TO (30);
SELECT differences(), result('readings');
TRUNCATE twenties;
SELECT differences(), result('readings');
ALTER TABLE reading DETACH PARTITION high;
INSERT INTO teens VALUES (100, 12);
SELECT differences(), result('readings');
SELECT error_of('ALTER TABLE low SET UNLOGGED');
SELECT error_of('ALTER TABLE low SET ACCESS METHOD heap');
SELECT error_of($$ SELECT weir.detach('reading') $$);
SELECT error_of('CREATE UNLOGGED TABLE fast PARTITION OF reading DEFAULT');
ALTER TABLE reading DETACH PARTITION low CONCURRENTLY;
DROP TABLE low;
SELECT differences(), result('readings');

-- Inheritance, with a row that has two ways up
CREATE TABLE thing (v int);
CREATE TABLE tool (x int) INHERITS (thing);
CREATE TABLE toy (y int, v int);
INSERT INTO thing VALUES (1);
INSERT INTO tool VALUES (2);
INSERT INTO toy VALUES (0, 4);
CALL maintain($$
things: SELECT (SELECT sum(v) FROM thing) AS whole, sum(v) FROM ONLY thing
$$);
SELECT differences(), result('things');
ALTER TABLE toy INHERIT thing;
CREATE TABLE both_kinds () INHERITS (tool, toy);
SELECT differences(), result('things');
INSERT INTO both_kinds (v) VALUES (8);
UPDATE thing SET v = v * 10;
SELECT differences(), result('things');
ALTER TABLE tool NO INHERIT thing;
SELECT differences(), result('things');

-- A materialized view that is refreshed
CREATE MATERIALIZED VIEW nightly AS SELECT v FROM ONLY thing;
CREATE UNIQUE INDEX ON nightly (v);
CALL maintain('of_nightly: SELECT sum(v) FROM nightly');
INSERT INTO thing VALUES (5);
REFRESH MATERIALIZED VIEW CONCURRENTLY nightly;
SELECT differences(), result('of_nightly');
DELETE FROM thing;
REFRESH MATERIALIZED VIEW nightly;
SELECT differences(), result('of_nightly');

-- The writes of the transaction that makes a query count once, before it and after.
CREATE TABLE fresh (v int);
BEGIN;
INSERT INTO fresh VALUES (1);
CALL maintain('of_fresh: SELECT sum(v) FROM fresh');
INSERT INTO fresh VALUES (2);
COMMIT;
SELECT differences(), result('of_fresh');

-- A new definition leaves the old rows for readers, until the new ones are complete.
SELECT weir.pause('of_fresh');
BEGIN;
SELECT weir.replace('of_fresh', 'SELECT sum(v * 10) FROM fresh');
TABLE of_fresh;
COMMIT;
SELECT result('of_fresh');

-- A few rows are logged without an image.  More rows, or a value that is not flat, make a block.
CREATE TABLE varied (n int, flag boolean, small smallint, big bigint, u uuid, label name, span interval,
                     words text, vector int2vector, late text);
CALL maintain($$of_varied: SELECT n, flag, small, big, u, label, span, words, vector::text FROM varied$$);
CREATE PROCEDURE add_varied(count int, words text) LANGUAGE sql AS $$
    INSERT INTO varied
    SELECT -n, n % 2 = 0, nullif(-n, -2), n * -5000000000, md5(n::text)::uuid, n::text, n * interval '1 day 1 s', words, '1 2', n
      FROM generate_series(1, count) n $$;
CREATE VIEW unsealed AS SELECT rows, bytes > 0 AS has_image FROM weir.blocks(log_of('varied')) WHERE NOT sealed;
SELECT differences();
BEGIN;
CALL add_varied(2, 'short');
CALL add_varied(1, repeat('long header ', 12));
TABLE unsealed;
SAVEPOINT lost;
CALL add_varied(1, 'lost');
ROLLBACK TO lost;
CALL add_varied(1, NULL);
RELEASE lost;
TABLE unsealed;
CALL add_varied(20, '');
TABLE unsealed;
COMMIT;
SELECT differences();
CALL add_varied(1, repeat('compressed ', 1000));
SELECT differences();
BEGIN;
CALL add_varied(1, 'flat');
DELETE FROM varied WHERE words LIKE 'compressed%';
TABLE unsealed;
COMMIT;
DO $$ BEGIN
    FOR length IN 800..900 LOOP
        CALL add_varied(1, repeat('x', length));
        COMMIT;
    END LOOP;
END $$;
SELECT differences();

-- The log gains a column while such rows wait.
BEGIN;
CALL add_varied(1, 'before');
CALL maintain($$of_late: SELECT late, count(*) FROM varied GROUP BY late$$);
CALL add_varied(1, 'after');
COMMIT;
SELECT differences();
DROP VIEW unsealed;

-- What cannot be followed
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE far (v int) SERVER nowhere;
CREATE UNLOGGED TABLE fast (v int);
CREATE TEMP TABLE private (v int);
CREATE SEQUENCE numbers;
SELECT error_of(format('CREATE TABLE refused WITH (weir.continuous) AS SELECT 1 FROM %s', name))
  FROM unnest(ARRAY['far', 'fast', 'private', 'pg_class', 'numbers']) name;
SELECT error_of('ALTER FOREIGN TABLE far INHERIT fresh');
SELECT error_of('CREATE TABLE refused WITH (weir.continuous) AS SELECT ctid AS place FROM fresh');
SELECT error_of('CREATE TABLE refused WITH (weir.continuous, weir.on_table_change = ignore) AS TABLE fresh');
SELECT error_of('CREATE TABLE refused WITH (weir.continuous, weir.on_table_change = maybe) AS TABLE fresh');
SELECT error_of('ALTER TABLE of_fresh SET (weir.on_table_change = ignore)');
SELECT error_of($$ CREATE TABLE refused WITH (weir.continuous, weir.retention = '1 day') AS TABLE fresh $$);
SET client_min_messages = warning;
DROP FOREIGN DATA WRAPPER nowhere CASCADE;

-- Queries that come and go do not use up the log's columns.
SET client_min_messages = warning;
CREATE TABLE deployed AS SELECT 1 AS k, 2 AS v, 3 AS w;
CREATE TABLE lasting WITH (weir.continuous) AS SELECT sum(k) FROM deployed;
CREATE TABLE passing WITH (weir.continuous) AS SELECT sum(v) FROM deployed;
UPDATE deployed SET v = 20;
DROP TABLE passing;
SELECT logged_columns('deployed');
CREATE TABLE passing WITH (weir.continuous) AS SELECT sum(w) FROM deployed;
SELECT result('passing');
UPDATE deployed SET v = 200, w = 30;
SELECT result('passing'), logged_columns('deployed'), relnatts FROM pg_class WHERE oid = log_of('deployed');
