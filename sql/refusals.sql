-- What cannot be accelerated is refused by name, and leaves nothing behind.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t (id int, v text);
CREATE FUNCTION refusal(sql text) RETURNS text LANGUAGE sql SET client_min_messages = warning
RETURN error_of(format('SELECT weir.accelerate(%L, %L)', 'refused', sql));

SELECT refusal('DELETE FROM t');
SELECT refusal('SELECT 1 FROM t; SELECT 2 FROM t');
SELECT refusal('SELECT * INTO u FROM t');
SELECT refusal('');
SELECT refusal('SELECT 1');
SELECT refusal('WITH d AS (DELETE FROM t RETURNING id) SELECT * FROM d');
SELECT refusal('WITH RECURSIVE r AS (SELECT id FROM t UNION SELECT id + 1 FROM r) SELECT * FROM r');
SELECT refusal('SELECT * FROM t FOR UPDATE');
SELECT refusal('SELECT * FROM t WHERE id IN (SELECT id FROM t FOR SHARE)');
SELECT refusal('SELECT * FROM t TABLESAMPLE SYSTEM (10)');
SELECT refusal('SELECT ctid FROM t');
SELECT refusal('SELECT id FROM t WHERE random() < $1');
SELECT refusal('SELECT pg_column_size(v) FROM t');

CREATE VIEW barrier WITH (security_barrier) AS SELECT * FROM t WHERE id > 0;
CREATE TEMP TABLE private (id int);
CREATE FOREIGN DATA WRAPPER nowhere;
CREATE SERVER nowhere FOREIGN DATA WRAPPER nowhere;
CREATE FOREIGN TABLE remote (id int) SERVER nowhere;
SELECT refusal('SELECT * FROM barrier');
SELECT refusal('SELECT * FROM t JOIN private USING (id)');
SELECT refusal('SELECT * FROM remote');
SELECT refusal('SELECT relname FROM pg_class');
DROP FOREIGN TABLE remote;
DROP SERVER nowhere;
DROP FOREIGN DATA WRAPPER nowhere;

-- Limits
SELECT refusal('SELECT FROM ' || string_agg('t t' || n, ', ')) FROM generate_series(1, 300) n;
SELECT refusal(repeat('SELECT * FROM (', 200) || 'SELECT * FROM t' || repeat(') s', 200));
SELECT refusal('SELECT FROM t WHERE ' || string_agg('id <> $' || n, ' AND ')) FROM generate_series(1, 3000) n;
SELECT refusal('SELECT id FROM t WHERE id = $1' || repeat(' UNION SELECT $1', 300));

-- Mistakes
SELECT refusal('SELECT FROM WHERE');
SELECT refusal('SELECT absent FROM t');
SELECT refusal('SELECT id FROM t WHERE id = $2');
SELECT error_of($$ SELECT weir.accelerate('', 'SELECT id FROM t') $$);
SELECT error_of($$ SELECT weir.accelerate(NULL, 'SELECT id FROM t') $$);
SELECT error_of($$ SELECT weir.accelerate('q', NULL) $$);
SELECT error_of($$ SELECT weir.accelerate('q', 'SELECT id FROM t WHERE id = $1', '{NULL}') $$);
SELECT error_of($$ SELECT weir.accelerate('q', 'SELECT id FROM t WHERE id = $1', '{0}') $$);
SELECT error_of($$ SELECT weir.accelerate('q', 'SELECT id FROM t WHERE id = $1', '{int, 4000000000}') $$);
SELECT error_of($$ SELECT weir.sync('-1 s') $$);

SELECT count(*), method_of('t') FROM weir.statements;
