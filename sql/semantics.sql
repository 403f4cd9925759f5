-- Inputs on which a shortcut gives a different answer from PostgreSQL's.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

-- A value that is absent from old rows is the default, and a null is not absent.
CREATE TABLE grown AS SELECT n AS id FROM generate_series(1, 3) n;
ALTER TABLE grown ADD v int DEFAULT 7;
CALL accelerate('grown', 'SELECT count(v), sum(v) FROM grown WHERE id > $1');
SELECT ask('SELECT count(v), sum(v) FROM grown WHERE id > 0');
UPDATE grown SET v = NULL;
SELECT weir.sync();
SELECT ask('SELECT count(v), sum(v) FROM grown WHERE id > 0');

-- Partitions number their columns differently.
CREATE TABLE parted (junk text, k int, v int) PARTITION BY LIST (k);
CREATE TABLE parted_before PARTITION OF parted FOR VALUES IN (1);
ALTER TABLE parted DROP junk;
CREATE TABLE parted_after PARTITION OF parted FOR VALUES IN (2);
INSERT INTO parted VALUES (1, 10), (2, 20);
CALL verify('SELECT sum(v) FROM parted WHERE k > $1', '0; 1');
SELECT ask('SELECT sum(v) FROM parted WHERE k > 0');

-- So do inheritance children, which ONLY leaves out.
CREATE TABLE base (k int, v int);
CREATE TABLE heir (extra text, v int, k int);
ALTER TABLE heir INHERIT base;
INSERT INTO base VALUES (1, 10);
INSERT INTO heir VALUES ('x', 20, 1);
CALL verify('SELECT * FROM base WHERE k = $1', '1');
SELECT ask('SELECT * FROM ONLY base WHERE k = 1');
CALL verify('SELECT * FROM ONLY base WHERE k = $1', '1');

-- NaN equals itself and is above all numbers; the two zeros are equal.
CREATE TABLE floats (v float8);
INSERT INTO floats VALUES (2), (4), ('NaN');
CALL accelerate('average', 'SELECT avg(v) FROM floats WHERE v <> $1');
SELECT ask($$ SELECT avg(v) FROM floats WHERE v <> 'NaN' $$);
INSERT INTO floats VALUES (0), ('-0'), ('Infinity'), (-'NaN'::float8);
CALL verify('SELECT v FROM floats WHERE v = $1', $$ 'NaN'; 0; '-0' $$);
CALL verify('SELECT v FROM floats WHERE v > $1', $$ 'NaN'; 'Infinity'; '-0' $$);
CALL verify('SELECT count(*) FROM floats WHERE v >= $1 GROUP BY v ORDER BY v', '0', ordered => true);

-- Equal values with different bytes
CREATE TABLE equal (n numeric, i interval, c bpchar, j jsonb);
INSERT INTO equal VALUES (1.0, '1 day', 'a', '1.0'), (1.00, '24 hours', 'a  ', '1');
CALL verify('SELECT * FROM equal WHERE n = $1', '1');
CALL verify('SELECT * FROM equal WHERE i = $1', $$ '1440 min' $$);
CALL verify('SELECT * FROM equal WHERE c = $1', $$ 'a ' $$);
CALL verify('SELECT * FROM equal WHERE j = $1', $$ '1.000' $$);

-- A parameter wider than its key is not truncated.
CREATE TABLE small (k smallint);
INSERT INTO small VALUES (1), (32767), (-32768);
CALL accelerate('small', 'SELECT k FROM small WHERE k = $1');
PREPARE small (int) AS SELECT k FROM small WHERE k = $1;
SELECT k, ask(format('EXECUTE small(%s)', k)) FROM unnest('{1, 32767, 32768, 65537}'::int[]) k;

-- Settings are the caller's, at each call.
CREATE TABLE event (id int, at timestamptz, f float8, b bytea);
INSERT INTO event VALUES (1, '2020-01-01 23:30 UTC', 0.1::float8 + 0.2::float8, 'a');
CALL accelerate('by_date', 'SELECT count(*) FROM event WHERE at::date = $1');
PREPARE by_date AS SELECT count(*) FROM event WHERE at::date = $1;
SET plan_cache_mode = force_generic_plan;
SET weir.placement = worker;
SET TimeZone = 'UTC';
SELECT ask($$ EXECUTE by_date('2020-01-01') $$);
SET TimeZone = 'Asia/Tokyo';
SELECT ask($$ EXECUTE by_date('2020-01-01') $$);
CALL verify('SELECT id FROM event WHERE at > $1::timestamp', $$ '2020-01-02 08:00'; '2020-01-02 09:00' $$);
\set as_text 'SELECT f::text, b::text, at::text FROM event WHERE id = $1'
CALL verify(:'as_text', '1');
SET extra_float_digits = -5;
SET bytea_output = escape;
SET DateStyle = German;
CALL compare(:'as_text', '1');

-- Duplicates in a semi-join
CREATE TABLE outer_side (v) AS VALUES (1), (2);
CREATE TABLE inner_side (v) AS VALUES (1), (1), (NULL);
CALL verify('SELECT v FROM outer_side WHERE v > $1 AND v IN (SELECT v FROM inner_side)', '0');
SELECT ask('SELECT v FROM outer_side WHERE v > 0 AND v IN (SELECT v FROM inner_side)');

-- A row that would raise an error harms only the call that asks for it.
CREATE TABLE divisor (id, d) AS VALUES (1, 1), (2, 0);
CALL verify('SELECT 1 / d FROM divisor WHERE id = $1', '1');
SELECT error_of('SELECT 1 / d FROM divisor WHERE id = 2');
CALL verify('SELECT sum(1 / d) FROM divisor WHERE id = $1 GROUP BY id', '1');
CALL verify('SELECT id FROM divisor WHERE id > $1 AND CASE WHEN d <> 0 THEN 1 / d > 0 END', '0');

-- An empty grouping set has its row for no input too, and an aggregate sees the keys as they were.
CREATE TABLE sold AS SELECT n % 3 AS shop, nullif(n % 4, 0) AS item, n AS amount FROM generate_series(1, 30) n;
CALL accelerate('cube', 'SELECT shop, item, sum(item), grouping(item, shop) FROM sold WHERE amount > $1 GROUP BY CUBE (shop, item)');
CALL accelerate('totals', 'SELECT shop, count(*) FROM sold GROUP BY ROLLUP (shop)');
SELECT ask('SELECT shop, item, sum(item), grouping(item, shop) FROM sold WHERE amount > 99 GROUP BY CUBE (shop, item)');
DELETE FROM sold WHERE shop = 1;
SELECT weir.sync();
SELECT ask('SELECT shop, count(*) FROM sold GROUP BY ROLLUP (shop)');
SELECT ask('SELECT shop, count(*) FROM sold GROUP BY GROUPING SETS (shop, (), ())');
CALL verify('SELECT shop, item, sum(item), grouping(item, shop) FROM sold WHERE amount > $1 GROUP BY CUBE (shop, item)', '0; 28; 99');
CALL verify('SELECT item, count(DISTINCT amount) FROM sold WHERE shop = $1 GROUP BY GROUPING SETS (item, shop) HAVING shop IS NULL', '0; 1');
CALL verify('SELECT * FROM (SELECT shop, max(amount) FROM sold GROUP BY ROLLUP (shop)) s WHERE shop = $1', '0; 1');

-- Set-returning functions run side by side, and after grouping.
CALL verify('SELECT generate_series(1, generate_series(1, item)), generate_series(0, shop) FROM sold WHERE amount = $1', '2; 3; 8');
CALL verify('SELECT item, generate_series(1, count(*)) FROM sold WHERE shop = $1 GROUP BY item', '0; 1');
