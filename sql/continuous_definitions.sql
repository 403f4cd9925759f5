-- When a function, a type or a view changes under a continuous query, the query is computed again
-- in the same transaction, or the command is refused.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- The result, which must be that of its SELECT
CREATE FUNCTION checked(query text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    ASSERT status(query::regclass) = 'running', status(query::regclass);
    ASSERT result(query) = result(query || '_weir_query'), result(query) || ' is not ' || result(query || '_weir_query');
    RETURN result(query);
END $$;

CREATE TABLE sale (amount int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE FUNCTION rate() RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 1; END';
CREATE FUNCTION fee(a int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN a * rate(); END';
CREATE FUNCTION inlined(a int, b int = 0) RETURNS int LANGUAGE sql IMMUTABLE RETURN a + b;
CREATE FUNCTION step(int, int) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS 'BEGIN RETURN $1 + $2; END';
CREATE AGGREGATE total(int) (sfunc = step, stype = int);
CREATE OPERATOR ### (function = step, leftarg = int, rightarg = int);
CREATE VIEW large AS SELECT * FROM sale WHERE amount > 50;
CREATE TABLE recent WITH (weir.continuous) AS
  SELECT sum(fee(amount)) FROM sale WHERE ts > weir.watermark('sale') - interval '1 min';
CREATE TABLE each WITH (weir.continuous) AS SELECT inlined(amount) AS n FROM sale;
CREATE TABLE follower WITH (weir.continuous) AS SELECT sum(n) FROM each;
CREATE TABLE totals WITH (weir.continuous) AS SELECT total(amount), max(amount ### 1) FROM sale;
CREATE TABLE counted WITH (weir.continuous) AS SELECT count(*) FROM large;
CREATE VIEW report AS TABLE each_weir_query;
CREATE VIEW results AS SELECT checked('recent') AS recent, checked('each') AS each, checked('follower') AS follower,
                              checked('totals') AS totals, checked('counted') AS counted;
INSERT INTO sale VALUES (100, at(0));
TABLE results;

-- What does not change a value changes nothing.
CREATE OR REPLACE FUNCTION  inlined(a int, b int = 0)  RETURNS int LANGUAGE sql IMMUTABLE RETURN  a  +  b;
CREATE OR REPLACE VIEW large AS  SELECT  * FROM sale WHERE  amount > 50;
ALTER FUNCTION fee COST 7 PARALLEL SAFE;
ALTER FUNCTION inlined RENAME TO added;
ALTER FUNCTION added RENAME TO inlined;
CREATE FUNCTION unrelated() RETURNS int RETURN 1;
ALTER TABLE sale ADD note text;

-- A function, one that it calls by name, a default, an aggregate's or an operator's function, a view
CREATE OR REPLACE FUNCTION fee(a int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN a * 3 * rate(); END';
TABLE results;
CREATE OR REPLACE FUNCTION rate() RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 2; END';
CREATE OR REPLACE FUNCTION inlined(a int, b int = 5) RETURNS int LANGUAGE sql IMMUTABLE RETURN a + b;
CREATE OR REPLACE FUNCTION step(int, int) RETURNS int LANGUAGE plpgsql IMMUTABLE STRICT AS 'BEGIN RETURN $1 - $2; END';
CREATE OR REPLACE VIEW large AS SELECT amount, ts FROM sale WHERE amount < 50;
TABLE results;
INSERT INTO sale VALUES (1, at(300));
TABLE results;
CREATE OR REPLACE AGGREGATE total(int) (sfunc = int4larger, stype = int);
BEGIN;
DROP FUNCTION rate;
CREATE FUNCTION rate() RETURNS int RETURN 10;
COMMIT;
TABLE results;
SELECT result('report');

-- A change that is rolled back leaves the query as it was.
BEGIN;
CREATE OR REPLACE FUNCTION rate() RETURNS int RETURN 20;
ROLLBACK;
SELECT error_of('ALTER FUNCTION fee VOLATILE');
SELECT error_of('CREATE TABLE child () INHERITS (each)');
INSERT INTO sale VALUES (2, at(301));
TABLE results;
SET client_min_messages = warning;
DROP VIEW results;
DROP TABLE sale CASCADE;
RESET client_min_messages;

-- Types.  A new label changes no value, and a renamed one only those that are made of its text.
CREATE TYPE place AS (city text, zip int);
CREATE TYPE mood AS ENUM ('ok');
CREATE TABLE visit (k int, at place, route place[], m mood) USING weir_stream;
CREATE TABLE places WITH (weir.continuous) AS SELECT at, count(*) FROM visit GROUP BY 1;
CREATE TABLE routes WITH (weir.continuous) AS SELECT DISTINCT route FROM visit;
CREATE TABLE moods WITH (weir.continuous) AS SELECT m, count(*) FROM visit GROUP BY 1;
CREATE TABLE labels WITH (weir.continuous) AS SELECT m::text, count(*) FROM visit GROUP BY 1;
CREATE TABLE keys WITH (weir.continuous) AS SELECT k, count(*) FROM visit GROUP BY 1;
CREATE TABLE latest WITH (weir.continuous) AS SELECT DISTINCT ON (k) k, to_jsonb(visit) FROM visit ORDER BY k, m DESC;
CREATE VIEW results AS SELECT q, checked(q) FROM unnest('{places,routes,moods,labels,keys,latest}'::text[]) q;
INSERT INTO visit VALUES (1, '(a,1)', '{"(a,1)"}', 'ok');
TABLE results;
ALTER TYPE mood ADD VALUE 'great';
ALTER TYPE mood RENAME VALUE 'ok' TO 'fine';
ALTER TYPE place ADD ATTRIBUTE floor int;
INSERT INTO visit VALUES (1, '(a,1,)', '{"(a,1,)"}', 'fine');
TABLE results;
ALTER TYPE place RENAME ATTRIBUTE city TO town;
ALTER TYPE place DROP ATTRIBUTE zip;
ALTER TABLE visit ADD note text DEFAULT 'x';
ALTER TABLE visit RENAME m TO mood;
INSERT INTO visit VALUES (1, '(a,)', '{"(a,)"}', 'great');
TABLE results;

-- Text search
CREATE TEXT SEARCH CONFIGURATION words (copy = english);
CREATE TABLE notes WITH (weir.continuous) AS SELECT to_tsvector('words', 'running ' || note)::text, count(*) FROM visit GROUP BY 1;
SELECT checked('notes');
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING REPLACE english_stem WITH simple;
SELECT checked('notes');

-- Only a query that coerces to a domain, or reads text as an enum, depends on which values it has.
CREATE FUNCTION allowed(int) RETURNS bool IMMUTABLE RETURN $1 > 0;
CREATE DOMAIN positive AS int;
CREATE FUNCTION is_mood(text) RETURNS bool LANGUAGE plpgsql IMMUTABLE
  AS 'BEGIN PERFORM $1::mood; RETURN true; EXCEPTION WHEN others THEN RETURN false; END';
CREATE FUNCTION best(mood) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN enum_last($1); END';
CREATE TABLE raw (k int, p positive, word text, m mood) USING weir_stream;
CREATE TABLE coerced WITH (weir.continuous) AS SELECT k::positive FROM raw;
CREATE TABLE passed USING weir_stream WITH (weir.continuous) AS SELECT p, m::text FROM raw;
CREATE TABLE parsed WITH (weir.continuous) AS SELECT is_mood(word) FROM raw;
CREATE TABLE listed WITH (weir.continuous) AS SELECT enum_range(m) FROM raw;
CREATE TABLE bests WITH (weir.continuous) AS SELECT best(m) FROM raw;
INSERT INTO raw VALUES (1, 1, 'glad', 'fine');
SELECT checked('coerced'), checked('parsed'), checked('listed'), checked('bests');
ALTER TYPE mood ADD VALUE 'glad';
SELECT checked('parsed'), checked('listed'), checked('bests');
ALTER DOMAIN positive ADD CONSTRAINT sign CHECK (allowed(VALUE));
ALTER DOMAIN positive RENAME CONSTRAINT sign TO above;
CREATE OR REPLACE FUNCTION allowed(int) RETURNS bool IMMUTABLE RETURN $1 >= 0;
SELECT checked('coerced');
ALTER DOMAIN positive DROP CONSTRAINT above;
INSERT INTO raw VALUES (-1, 1, 'sad', 'fine');
SELECT checked('coerced');

-- What a source reaches without calling it by name
CREATE TYPE pt AS (x int);
CREATE FUNCTION plus(pt, int) RETURNS int IMMUTABLE RETURN $1.x + $2;
CREATE OPERATOR + (function = plus, leftarg = pt, rightarg = int);
CREATE FUNCTION as_int(pt) RETURNS int IMMUTABLE RETURN $1.x;
CREATE CAST (pt AS int) WITH FUNCTION as_int;
CREATE FUNCTION field(pt) RETURNS int IMMUTABLE RETURN $1.x;
CREATE VIEW constants AS SELECT 1 AS c;
CREATE FUNCTION reach(pt) RETURNS text LANGUAGE sql IMMUTABLE
  AS $$ SELECT concat_ws(' ', $1 + 0, $1::int, ($1).field, c, to_tsvector('words', 'dogs')) FROM constants $$;
CREATE TABLE points (p pt) USING weir_stream;
CREATE TABLE reached WITH (weir.continuous) AS SELECT reach(p) FROM points;
INSERT INTO points VALUES (ROW(1));
SELECT checked('reached');
CREATE OR REPLACE FUNCTION plus(pt, int) RETURNS int IMMUTABLE RETURN 2;
CREATE OR REPLACE FUNCTION as_int(pt) RETURNS int IMMUTABLE RETURN 3;
CREATE OR REPLACE FUNCTION field(pt) RETURNS int IMMUTABLE RETURN 4;
CREATE OR REPLACE VIEW constants AS SELECT 5 AS c;
ALTER TEXT SEARCH CONFIGURATION words ALTER MAPPING FOR asciiword WITH english_stem;
SELECT checked('reached');

-- Migrations that cannot change a value are not refused.  The last three could.
CREATE TABLE dim AS SELECT 1 AS k, 'x' AS name, 'y' AS note;
CREATE VIEW named AS SELECT k, name FROM dim;
CREATE FUNCTION cents(v numeric) RETURNS numeric LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN round(v, 2) + abs(v + 1); END';
CREATE TABLE priced WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT name, sum(cents(k)) FROM raw JOIN named USING (k) GROUP BY 1;
SELECT checked('priced');
ALTER TABLE dim ADD extra int;
ALTER TABLE dim RENAME name TO title;
CREATE OR REPLACE VIEW named AS SELECT k, title AS name FROM dim;
CREATE OR REPLACE VIEW named AS SELECT k, title AS name, note FROM dim;
CREATE FUNCTION round(float8, int) RETURNS numeric IMMUTABLE RETURN 0;
CREATE FUNCTION abs(int, int) RETURNS int IMMUTABLE RETURN 0;
INSERT INTO raw VALUES (1, 1, 'sad', 'fine');
SELECT checked('priced');
\set VERBOSITY sqlstate
CREATE OR REPLACE VIEW named AS SELECT k, note AS name, note, extra FROM dim;
CREATE OR REPLACE VIEW named AS SELECT k, title AS name, note, generate_series(1, 2) FROM dim;
CREATE FUNCTION abs(positive) RETURNS int IMMUTABLE RETURN 0;
\set VERBOSITY default

-- Refused: the input has expired, the result is a stream, or rows were joined to a table as it then was.
CREATE TABLE s (n int) USING weir_stream;
CREATE TABLE t AS SELECT 1 AS n, 10 AS factor;
CREATE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1;
CREATE FUNCTION g(int) RETURNS int IMMUTABLE RETURN $1;
CREATE FUNCTION h(int) RETURNS int IMMUTABLE RETURN $1;
CREATE TABLE summed WITH (weir.continuous) AS SELECT sum(f(n)) FROM s;
CREATE TABLE copied USING weir_stream WITH (weir.continuous) AS SELECT g(n) FROM s;
CREATE TABLE changes USING weir_stream WITH (weir.continuous) AS SELECT n, sum(g(n)) FROM s GROUP BY n;
CREATE TABLE joined WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT h(factor) FROM s JOIN t USING (n);

-- Until they have something to lose, they start afresh.
CREATE OR REPLACE FUNCTION g(int) RETURNS int IMMUTABLE RETURN $1 * 2;
CREATE OR REPLACE FUNCTION h(int) RETURNS int IMMUTABLE RETURN $1 * 2;
INSERT INTO s VALUES (1);
SELECT checked('summed'), result('copied'), result('changes'), checked('joined');
DROP TABLE changes;
CREATE OR REPLACE FUNCTION g(int) RETURNS int IMMUTABLE RETURN $1 * 3;
CREATE OR REPLACE FUNCTION h(int) RETURNS int IMMUTABLE RETURN $1 * 3;
TRUNCATE s;
INSERT INTO s VALUES (1);
SELECT result('summed');
SELECT error_of('CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 * 3');

-- The hint's way through
BEGIN;
SELECT weir.replace('summed', pg_get_viewdef('summed_weir_query')), weir.replace('copied', pg_get_viewdef('copied_weir_query'));
CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 * 3;
CREATE OR REPLACE FUNCTION g(int) RETURNS int IMMUTABLE RETURN $1 * 3;
COMMIT;
INSERT INTO s VALUES (10);
SELECT checked('summed'), result('copied');

-- Rows that expired before the query was made were never its own.
CREATE OR REPLACE FUNCTION f(int) RETURNS int IMMUTABLE RETURN $1 * 4;
SELECT checked('summed');

-- A view that only a function's source names can be dropped and made again.
CREATE VIEW bonus AS SELECT 1 AS points;
CREATE FUNCTION rewarded(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 + points FROM bonus; END';
CREATE TABLE rewards WITH (weir.continuous) AS SELECT sum(rewarded(n)) FROM s;
SELECT checked('rewards');
BEGIN;
DROP VIEW bonus;
CREATE VIEW bonus AS SELECT 100 AS points;
COMMIT;
SELECT checked('rewards');

-- It is computed as its owner, with its own settings, whoever changes the function.
CREATE ROLE regress_reporter;
CREATE FUNCTION stamp(int) RETURNS timestamptz IMMUTABLE RETURN at($1);
GRANT SELECT ON s TO regress_reporter;
SET ROLE regress_reporter;
SET TimeZone = 'Asia/Tokyo';
CREATE TABLE hours WITH (weir.continuous) AS SELECT to_char(stamp(n), 'HH24:MI:SS') AS t FROM s;
CREATE FUNCTION say_who() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE NOTICE 'as %', current_user; RETURN NULL; END $$;
CREATE TRIGGER say_who AFTER DELETE ON hours EXECUTE FUNCTION say_who();
RESET ROLE;
SET TimeZone = UTC;
SELECT result('hours');
CREATE OR REPLACE FUNCTION stamp(int) RETURNS timestamptz IMMUTABLE RETURN at($1 + 60);
SELECT result('hours');
SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname LIKE 'hours%';
DROP TABLE hours;
DROP OWNED BY regress_reporter;
DROP ROLE regress_reporter;
