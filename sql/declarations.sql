-- The life of a declaration: accelerate, replace, roll back, decelerate.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id, 'v' || n AS v FROM generate_series(1, 9) n;
CREATE TABLE u AS SELECT 1 AS id;

-- Without its tables attached, a declaration waits for them.
SELECT weir.accelerate('waiting', 'SELECT v FROM t WHERE id = $1', attach => false);
SELECT weir.sync();
SELECT state, reason, method_of('t') FROM weir.statements;
SELECT weir.decelerate('waiting');

-- A session that already has a generic plan takes up the declaration.
SET plan_cache_mode = force_generic_plan;
PREPARE q AS SELECT v FROM t JOIN u USING (id) WHERE id = $1;
SELECT ask('EXECUTE q(1)');
SELECT weir.accelerate('q', 'SELECT v FROM t JOIN u USING (id) WHERE id = $1');
SELECT weir.sync();
SELECT ask('EXECUTE q(1)');
SELECT name, owner::text = current_user, state, reason, hits, fallbacks, bytes > 0, builds, build_ms >= 0, sql
  FROM weir.statements;

-- The same name replaces.
SELECT weir.accelerate('q', 'SELECT id FROM t WHERE id > $1', types => '{bigint}', attach => false);
SELECT ask('EXECUTE q(1)');
SELECT weir.sync();
SELECT name, state, hits, types, sql FROM weir.statements;
SELECT ask('EXECUTE q(1)'), ask('SELECT id FROM t WHERE id > 8');

-- Nothing is left of a declaration that is rolled back, and nothing is lost.
CREATE TABLE w AS SELECT 1 AS id;
BEGIN;
SELECT weir.accelerate('w', 'SELECT id FROM w WHERE id = $1');
SELECT weir.decelerate('q');
SELECT name FROM weir.statements;
ROLLBACK;
SELECT weir.sync();
SELECT name, method_of('w') FROM weir.statements;
SELECT ask('SELECT id FROM w WHERE id = 1'), ask('SELECT id FROM t WHERE id > 8');

BEGIN;
CREATE TABLE fresh AS SELECT 1 AS id;
SELECT weir.accelerate('fresh', 'SELECT id FROM fresh WHERE id = $1');
SAVEPOINT s;
SELECT weir.decelerate('q');
ROLLBACK TO s;
INSERT INTO fresh VALUES (1);
SELECT ask('SELECT id FROM fresh WHERE id = 1');
COMMIT;
SELECT weir.sync();
SELECT ask('SELECT id FROM fresh WHERE id = 1'), ask('SELECT id FROM t WHERE id > 8');

-- Names stay bound under the search_path of the declaration.
CREATE TABLE helpers.t AS SELECT 1 AS id, 'elsewhere' AS v;
SET search_path = helpers;
CALL accelerate('elsewhere', 'SELECT v FROM t WHERE id = $1');
SET search_path = scratch, helpers;
SELECT ask('SELECT v FROM helpers.t WHERE id = 1'), ask('SELECT v FROM t WHERE id = 1');

-- Decelerating leaves the tables attached and cached plans working.
PREPARE fresh AS SELECT id FROM fresh WHERE id = $1;
SELECT ask('EXECUTE fresh(1)');
SELECT weir.decelerate('fresh');
SELECT ask('EXECUTE fresh(1)'), method_of('fresh');
SELECT error_of($$ SELECT weir.decelerate('fresh') $$);

BEGIN READ ONLY;
SELECT error_of($$ SELECT weir.accelerate('w', 'SELECT id FROM u') $$);
SELECT error_of($$ SELECT weir.decelerate('q') $$);
SELECT error_of($$ SELECT weir.attach('w') $$);
ROLLBACK;
