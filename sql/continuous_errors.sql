-- weir.on_error = 'skip' rejects exactly the bad rows, at a cost that does not multiply.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE FUNCTION errors(name regclass) RETURNS text LANGUAGE sql
RETURN result(format('(SELECT "offset", left(error, 21) FROM weir.rejects WHERE query = %s) r', name::oid));

-- Without the third row, the first would divide by zero.
CREATE TABLE ad (campaign int, clicks text, views int) USING weir_stream;
CREATE TABLE rate WITH (weir.continuous, weir.on_error = skip) AS
  SELECT campaign, sum(clicks::int) * 100 / sum(views) AS pct FROM ad GROUP BY 1;
CREATE TABLE guarded WITH (weir.continuous, weir.on_error = skip) AS
  SELECT sum(clicks::int) FILTER (WHERE campaign = 1), max(100 / views) FROM ad;
INSERT INTO ad VALUES (1, '5', 0), (2, 'oops', 1), (1, '0', 10);
SELECT result('rate'), errors('rate');
SELECT result('guarded'), errors('guarded');

-- The same holds when the bad row fails only in the state.
INSERT INTO ad VALUES (3, '5', 0), (4, '1', 0), (5, '1', 1), (3, '0', 10);
SELECT result('rate'), errors('rate');

-- Each side of a transfer fails alone.  No state but a balanced one is committed.
CREATE TABLE entry (amount int) USING weir_stream;
CREATE TABLE books WITH (weir.continuous, weir.on_error = skip) AS
  SELECT count(*), coalesce(sum(amount), 0) AS total FROM entry;
ALTER TABLE books ADD CHECK (total = 0);
INSERT INTO entry VALUES (5), (70), (-5), (1), (20), (-1), (-20);
SELECT result('books'), errors('books');

-- Errors of other classes
CREATE TABLE s (t text) USING weir_stream;
CREATE FUNCTION raise(t text) RETURNS text IMMUTABLE LANGUAGE plpgsql AS $$
BEGIN
    IF length(t) = 5 THEN
        RAISE 'raised %', t USING ERRCODE = t;
    END IF;
    RETURN left(t, 3);
END $$;
CREATE TABLE nan WITH (weir.continuous, weir.on_error = skip) AS SELECT t::numeric::int FROM s WHERE length(t) < 4;
CREATE TABLE deep WITH (weir.continuous, weir.on_error = skip) AS SELECT t::jsonb FROM s WHERE t ~ '^[1[]+$';
CREATE TABLE indexed WITH (weir.continuous, weir.on_error = skip) AS SELECT t FROM s WHERE t !~ '[[]';
CREATE INDEX ON indexed (t);
CREATE TABLE raised WITH (weir.continuous, weir.on_error = skip) AS SELECT raise(t) FROM s;
INSERT INTO s VALUES ('1'), ('NaN'), (repeat('[', 200000)),
  ((SELECT string_agg(md5(g::text), '') FROM generate_series(1, 400) g)), ('XX000'), ('42501'), ('U0001'), ('1');
SELECT result('nan'), rejects('nan');
SELECT result('deep'), errors('deep');
SELECT result('indexed'), rejects('indexed');
SELECT result('raised'), errors('raised');

-- A full disk is no row's fault.
INSERT INTO s VALUES ('2'), ('53100');
SELECT status('raised'), result('raised'), rejects('raised');
DROP TABLE raised;

-- Nor is an error that the step raises without any row.
CREATE TABLE empty (x int) USING weir_stream;
INSERT INTO empty VALUES (1), (-1);
CREATE TABLE undefined WITH (weir.continuous, weir.on_error = skip) AS SELECT 1 / coalesce(sum(x), 0) FROM empty;
SELECT status('undefined'), rejects('undefined');

-- Both inputs of a join and of a union, in one transaction
CREATE TABLE a (k int, x int) USING weir_stream;
CREATE TABLE b (k int, y int) USING weir_stream;
BEGIN;
INSERT INTO a VALUES (1, 1), (2, 0), (3, 5);
INSERT INTO b VALUES (1, 0), (1, 2), (3, 5), (3, 1);
CREATE TABLE joined WITH (weir.continuous, weir.on_error = skip) AS
  SELECT k, 100 / (x - y) FROM a JOIN b USING (k) WHERE 10 / x > 0 AND 10 / y > 0;
CREATE TABLE united WITH (weir.continuous, weir.on_error = skip) AS
  SELECT 10 / x FROM a UNION ALL SELECT 10 / y FROM b;
COMMIT;
SELECT result('joined'), rejects('joined');
SELECT result('united'), rejects('united');

-- Many bad rows in one commit.  Planning folds the constant call, so that counts the loads.
CREATE SEQUENCE calls;
CREATE SEQUENCE plannings;
CREATE FUNCTION counted(n int, counter regclass) RETURNS int IMMUTABLE LANGUAGE plpgsql AS
  'BEGIN PERFORM nextval(counter); RETURN n; END';
CREATE TABLE many (n int) USING weir_stream;
CREATE TABLE screened WITH (weir.continuous, weir.on_error = skip) AS
  SELECT n % 3, count(*), sum(counted(1, 'plannings') * 1000 / (counted(n, 'calls') % 100)) FROM many GROUP BY 1;
SELECT status('screened');
SELECT nextval('plannings') / 2 AS per_load \gset
SELECT setval('plannings', 1);
INSERT INTO many SELECT generate_series(1, 20000);
SELECT result('screened') = result('(SELECT n % 3, count(*), sum(1000 / (n % 100)) FROM many WHERE n % 100 > 0 GROUP BY 1) r');
SELECT count(*), bool_and(("row" ->> 'n')::int % 100 = 0) FROM weir.rejects WHERE query = 'screened'::regclass;
SELECT nextval('calls') < 12 * 20000 AS few_calls, nextval('plannings') <= 2 + 2 * :per_load AS few_loads;

-- More of them cost no load at all.
SELECT setval('plannings', 1);
INSERT INTO many VALUES (100), (1);
SELECT status('screened'), nextval('plannings');
DROP TABLE screened, many;

CREATE TABLE many (n int) USING weir_stream;
CREATE TABLE tried WITH (weir.continuous, weir.on_error = skip) AS SELECT counted(n, 'calls') AS n, count(*) FROM many GROUP BY 1;
ALTER TABLE tried ADD CHECK (n % 100 > 0);
SELECT setval('calls', 1);
INSERT INTO many SELECT generate_series(1, 4000);
SELECT result('(SELECT count(*), sum(n) FROM tried) r'), count(*), sum(n) FROM many WHERE n % 100 > 0;
SELECT count(*), count(DISTINCT "offset") FROM weir.rejects WHERE query = 'tried'::regclass;
SELECT nextval('calls') < 12 * 4000 AS few_calls;

-- A join's condition sees no two rows that were never there together.
SET client_min_messages = warning;
CREATE TABLE part (k int, n int);
CREATE TABLE whole (k int, d int);
CREATE TABLE seen (k int) USING weir_stream;
INSERT INTO seen SELECT generate_series(1, 3);
INSERT INTO part VALUES (2, 1);
INSERT INTO whole VALUES (1, 0), (3, 0);
CREATE VIEW seen_part AS SELECT * FROM part JOIN seen USING (k);
CALL maintain($$
inner_pair: SELECT k FROM whole JOIN seen_part USING (k) WHERE n / d > 0
left_pair: SELECT p.k, d FROM seen_part p LEFT JOIN whole w ON p.k = w.k AND n / d > 0
right_pair: SELECT w.k, n FROM whole w LEFT JOIN seen_part p ON p.k = w.k AND n / d > 0
semi_pair: SELECT k FROM whole w WHERE EXISTS (SELECT FROM seen_part p WHERE p.k = w.k AND n / d > 0)
group_pair: SELECT w.k, n FROM (SELECT k, sum(d) d FROM whole GROUP BY k) w LEFT JOIN seen_part p ON p.k = w.k AND n / d > 0
dependent_pair: SELECT k, (SELECT max(n / d) FROM part p WHERE p.k = w.k AND n > d - 9) FROM whole w
plain_pair: SELECT k, n / d AS ratio FROM part JOIN whole USING (k)
pairs: SELECT k, n, d FROM part JOIN whole USING (k)
of_pairs: SELECT n / d AS ratio FROM pairs
$$);
SELECT differences();
BEGIN;
INSERT INTO part VALUES (1, 1);
UPDATE whole SET d = 1 WHERE k = 1;
DELETE FROM part WHERE k = 2;
INSERT INTO whole VALUES (2, 0), (1, 0);
DELETE FROM whole WHERE k = 1 AND d = 0;
COMMIT;
SELECT differences();

-- Once a bad row is mended the queries go on, even if they are resumed before that has reached them.
INSERT INTO part VALUES (3, 1);
SELECT status('of_pairs'), status('left_pair');
BEGIN;
UPDATE whole SET d = 1 WHERE k = 3;
SELECT count(weir.resume(name::regclass)) FROM maintained WHERE name ~ 'pair';
COMMIT;
SELECT differences();

-- So they do if more than a step's rows lie between the two.
INSERT INTO part VALUES (2, 1);
SELECT status('left_pair');
INSERT INTO seen SELECT NULL FROM generate_series(1, 1100000);
SELECT status('left_pair');
DELETE FROM part WHERE k = 2;
SELECT count(weir.resume(name::regclass)) FROM maintained WHERE name ~ 'pair';
SELECT status('left_pair'), result('left_pair'), result('of_pairs');
