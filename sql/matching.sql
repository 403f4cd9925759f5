-- Which statements match a declaration, and which must not.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id, n % 3 AS k, 'v' || n AS v FROM generate_series(1, 9) n;
CREATE TABLE twin USING weir AS SELECT id, k, 'twin' AS v FROM t;
CALL accelerate('by_id', 'SELECT v FROM t WHERE id = $1 AND k < 2');

-- Spacing, case, comments, aliases and qualification
SELECT ask('SELECT v FROM t WHERE id = 1 AND k < 2');
SELECT ask('select /* note */ V from T where(id=3)and k<2;');
SELECT ask('SELECT x.c AS renamed FROM scratch.t x (a, b, c) WHERE x.a = 4 AND b OPERATOR(pg_catalog.<) 2');

-- The result's columns have the caller's names.
\pset tuples_only off
SET weir.require = on;
SELECT v AS renamed FROM t WHERE id = 1 AND k < 2;
RESET weir.require;
\pset tuples_only on

-- Literals and parameters of any integer width
SELECT ask($$ SELECT v FROM t WHERE id = '1' AND k < 2 $$);
SELECT ask('SELECT v FROM t WHERE id = 1::smallint AND k < 2');
SELECT ask('SELECT v FROM t WHERE id = 4294967297 AND k < 2');
SELECT ask('SELECT v FROM t WHERE id = NULL AND k < 2');
PREPARE wide (text, bigint) AS SELECT v FROM t WHERE id = $2 AND k < 2;
SELECT ask($$ EXECUTE wide('unused', 6) $$);

-- Another constant, operator, column, table or clause
SELECT ask('SELECT v FROM t WHERE id = 2 AND k < 3');
SELECT ask('SELECT v FROM t WHERE id > 6 AND k < 2');
SELECT ask('SELECT k FROM t WHERE id = 1 AND k < 2');
SELECT ask('SELECT v FROM twin WHERE id = 1 AND k < 2');
SELECT ask('SELECT v FROM t WHERE id = 1 AND k < 2 LIMIT 0');
SELECT ask('SELECT v FROM t WHERE id = 1 AND k < 2 FOR UPDATE');
SELECT ask('SELECT v FROM t WHERE id = 1.4 AND k < 2');
PREPARE open_constant AS SELECT v FROM t WHERE id = $1 AND k < $2;
SELECT ask('EXECUTE open_constant(2, 3)');

-- The same text under another search_path
CREATE TEMP TABLE t AS SELECT 1 AS id, 0 AS k, 'shadow' AS v;
SELECT ask('SELECT v FROM t WHERE id = 1 AND k < 2');
DROP TABLE pg_temp.t;

-- Text and varchar, and limits
CALL accelerate('by_v', 'SELECT id FROM t WHERE v > $1 ORDER BY id LIMIT $2');
PREPARE by_v (varchar, smallint) AS SELECT id FROM t WHERE v > $1 ORDER BY id LIMIT $2;
SELECT ask($$ EXECUTE by_v('v3', 2::smallint) $$);
SELECT ask($$ SELECT id FROM t WHERE v > 'v3' ORDER BY id LIMIT 1 $$);
SELECT ask($$ SELECT id FROM t WHERE v > 'v3' ORDER BY id DESC LIMIT 1 $$);

-- Width matters where a value is computed with.
CALL accelerate('product', 'SELECT id * $1 FROM t WHERE id = 2');
SELECT ask('SELECT id * 3 FROM t WHERE id = 2');
SELECT ask('SELECT id * 3000000000 FROM t WHERE id = 2');

-- Lists of any length, and arrays
CALL accelerate('list', 'SELECT id FROM t WHERE id IN ($1, $2)');
SELECT ask('SELECT id FROM t WHERE id IN (1)');
SELECT ask('SELECT id FROM t WHERE id IN (1, 2, 2, NULL, 99, 4294967299)');
SELECT ask($$ SELECT id FROM t WHERE id = ANY ('{3, 4}') $$);
SELECT ask('SELECT id FROM t WHERE id = ANY (ARRAY[5, 6]::smallint[])');
PREPARE list AS SELECT id FROM t WHERE id IN ($1, 7, $2);
SELECT ask('EXECUTE list(8, 9)');
SELECT ask($$ SELECT id FROM t WHERE id = ALL ('{3, 4}') $$);

-- A repeated parameter needs equal values.
CALL accelerate('twice', 'SELECT id FROM t WHERE id > $1 AND k = $1');
SELECT ask('SELECT id FROM t WHERE id > 1 AND k = 1');
SELECT ask('SELECT id FROM t WHERE id > 4 AND k = 1');
PREPARE twice AS SELECT id FROM t WHERE id > $1 AND k = $2;
SET plan_cache_mode = force_generic_plan;
SELECT ask('EXECUTE twice(1, 1)');
SELECT ask('EXECUTE twice(4, 1)');
SELECT last_fallback FROM weir.statements WHERE name = 'twice';
SELECT ask('EXECUTE twice(2, 2)');

-- weir.match runs nothing.
SELECT hits() AS hits \gset
SELECT * FROM weir.match('SELECT v FROM t x WHERE id = 5 AND k < 2');
SELECT * FROM weir.match('SELECT id FROM t WHERE id = ANY ($1)');
SELECT * FROM weir.match('SELECT v FROM t WHERE id = 5 AND k < 3');
SELECT * FROM weir.match('SELECT count(*) FROM twin');
SELECT * FROM weir.match('SELECT 1');
SELECT hits() = :hits;
