-- What a statement computed ahead must not depend on a setting, nor outlive a type's definition.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE stay (guest int, arrived timestamptz, departed timestamptz);
INSERT INTO stay VALUES (1, '2025-01-31 20:00+00', '2025-02-28 20:00+00');
CALL accelerate('long', $$ SELECT count(*) FROM stay WHERE guest = $1 AND age(departed, arrived) >= '1 month' $$);
CALL accelerate('longest', $$ SELECT max(age(departed, arrived)) FROM stay WHERE guest = $1 $$);
SET IntervalStyle = postgres;
SET TimeZone = 'Asia/Tokyo';
SELECT ask($$ SELECT count(*) FROM stay WHERE guest = 1 AND age(departed, arrived) >= '1 month' $$),
       ask($$ SELECT max(age(departed, arrived)) FROM stay WHERE guest = 1 $$);
SET TimeZone = UTC;
SELECT ask($$ SELECT count(*) FROM stay WHERE guest = 1 AND age(departed, arrived) >= '1 month' $$),
       ask($$ SELECT max(age(departed, arrived)) FROM stay WHERE guest = 1 $$);

-- Every IMMUTABLE built-in function of dates and times gives stock's answer under other settings
-- than the loader's.  The aggregate makes the loader compute whatever it takes to be safe.
CREATE TABLE sample AS
  SELECT 1 AS k, timestamptz '2025-01-31 20:00+00' AS timestamptz1, timestamptz '2025-03-31 23:30+00' AS timestamptz2,
         timestamp '2025-01-31 20:00' AS timestamp1, timestamp '2025-03-31 23:30' AS timestamp2,
         interval '1 day' AS interval1, interval '1 mon' AS interval2, date '2025-01-31' AS date1, date '2025-03-31' AS date2,
         timetz '20:00+00' AS timetz1, timetz '23:30+03' AS timetz2, text 'IST' AS text1, text 'IST' AS text2;
CREATE TABLE calls AS
  SELECT format('max(pg_catalog.%I(%s))', proname,
                string_agg(t.typname || least(n, 2), ', ' ORDER BY n)) AS call
    FROM pg_proc p, unnest(proargtypes::oid[]) WITH ORDINALITY a(type, n) JOIN pg_type t ON t.oid = a.type
   WHERE p.oid < 10000 AND provolatile = 'i' AND prokind = 'f' AND NOT proretset
     AND prorettype = ANY ('{timestamptz,timestamp,interval,date,timetz,text,int4,float8,numeric}'::regtype[])
   GROUP BY p.oid, proname
  HAVING bool_and(t.typname IN ('timestamptz', 'timestamp', 'interval', 'date', 'timetz', 'text'))
     AND bool_or(t.typname IN ('timestamptz', 'timetz') OR proname = 'timezone');
DELETE FROM calls WHERE error_of('SELECT ' || call || ' FROM sample') <> 'no error';
SELECT count(*) > 10 FROM calls;
SELECT format('SELECT %s FROM sample WHERE k = $1', string_agg(call, ', ')) AS statement FROM calls \gset
CALL accelerate('all', :'statement');
SET TimeZone = 'Asia/Tokyo';
SET timezone_abbreviations = 'India';
CALL compare(:'statement', '1');
SET TimeZone = 'America/St_Johns';
RESET timezone_abbreviations;
CALL compare(:'statement', '1');

-- A composite type's values hash otherwise once it has another attribute.
CREATE TYPE place AS (city text, zip int);
CREATE DOMAIN home AS place;
CREATE TABLE shop (at place, route place[], home home);
INSERT INTO shop SELECT p, ARRAY[p], p FROM (SELECT ROW('c' || g % 2, g % 4)::place AS p FROM generate_series(1, 8) g) r;
CALL accelerate('by_place', 'SELECT count(*) FROM shop WHERE at = $1::place');
CALL accelerate('by_route', 'SELECT count(*) FROM shop WHERE route = $1::place[]');
CALL accelerate('places', 'SELECT count(DISTINCT home) FROM shop');
SET weir.enable_scan = off;
CREATE FUNCTION answers(place place) RETURNS text LANGUAGE sql
RETURN concat_ws(', ', ask(format('SELECT count(*) FROM shop WHERE at = %L::place', place)),
                 ask(format('SELECT count(*) FROM shop WHERE route = %L::place[]', ARRAY[place])),
                 ask('SELECT count(DISTINCT home) FROM shop'));
SELECT answers('(c1,1)');
BEGIN;
SET LOCAL weir.max_staleness = '1 h';
ALTER TYPE place ADD ATTRIBUTE floor int;
SELECT answers('(c1,1,)');
COMMIT;
SELECT weir.sync('1 min');
SELECT answers('(c1,1,)');
BEGIN;
ALTER TYPE place DROP ATTRIBUTE zip;
SELECT answers('(c1,)');
COMMIT;
SELECT weir.sync('1 min');
SELECT answers('(c1,)');

-- A day in a RANGE frame is as long as the caller's time zone makes it.
CREATE TABLE tick (k int, ts timestamptz);
INSERT INTO tick VALUES (1, '2025-03-08 12:00+00'), (1, '2025-03-09 11:30+00');
\set frame 'SELECT sum(c) FROM (SELECT k, count(*) OVER (PARTITION BY k ORDER BY ts RANGE ''1 day'' PRECEDING) c FROM tick) x WHERE k = '
CALL accelerate('frame', :'frame' || '$1');
SET TimeZone = 'America/New_York';
SELECT ask(:'frame' || '1');
SET TimeZone = UTC;
SELECT ask(:'frame' || '1');

-- Rows are not sorted ahead by an operator whose functions could call others.
CREATE FUNCTION direction() RETURNS int IMMUTABLE RETURN 1;
CREATE FUNCTION cmp(int, int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN direction() * btint4cmp($1, $2); END';
CREATE FUNCTION lt(int, int) RETURNS bool LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN cmp($1, $2) < 0; END';
CREATE OPERATOR <<< (function = lt, leftarg = int, rightarg = int);
CREATE OPERATOR CLASS by_cmp FOR TYPE int USING btree AS OPERATOR 1 <<<, OPERATOR 3 =, FUNCTION 1 cmp(int, int);
CREATE TABLE ranked AS SELECT 1 AS k, v FROM generate_series(1, 3) v;
CALL accelerate('first', 'SELECT v FROM ranked WHERE k = $1 ORDER BY v USING <<< LIMIT 1');
CREATE OR REPLACE FUNCTION direction() RETURNS int IMMUTABLE RETURN -1;
SELECT ask('SELECT v FROM ranked WHERE k = 1 ORDER BY v USING <<< LIMIT 1');
