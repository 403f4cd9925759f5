-- DDL is never blocked: a statement is rebuilt, or is invalid until it fits again.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id, n * 10 AS v FROM generate_series(1, 3) n;
CALL accelerate('q', 'SELECT v FROM t WHERE id = $1');
CREATE FUNCTION status(text) RETURNS text LANGUAGE sql AS $$
    SELECT weir.sync();
    SELECT concat_ws(': ', state, reason) FROM weir.statements WHERE name = $1;
$$;
SET plan_cache_mode = force_generic_plan;
PREPARE q AS SELECT v FROM t WHERE id = $1;
SELECT ask('EXECUTE q(1)');

ALTER TABLE t RENAME v TO w;
SELECT status('q');
SELECT error_of('EXECUTE q(1)');
ALTER TABLE t RENAME w TO v;
SELECT status('q'), ask('EXECUTE q(1)');

-- A new column under the old name
ALTER TABLE t DROP v;
SELECT status('q');
ALTER TABLE t ADD v int DEFAULT 7;
EXECUTE q(1);
SELECT status('q'), ask('EXECUTE q(1)');

-- Rewrites that change the values, and then the type
ALTER TABLE t ALTER v TYPE int USING v + id;
EXECUTE q(1);
SELECT status('q'), ask('EXECUTE q(1)');
ALTER TABLE t ALTER id TYPE text;
SELECT status('q'), ask($$ SELECT v FROM t WHERE id = '2' $$);

DROP TABLE t;
SELECT status('q');
CREATE TABLE t (id, v) AS VALUES (1, 100);
SELECT status('q'), ask('EXECUTE q(1)');
SELECT weir.attach('t');
SELECT status('q'), ask('EXECUTE q(1)');

-- A table swapped in by renaming
BEGIN;
CREATE TABLE next (id, v) USING weir AS VALUES (1, 200);
ALTER TABLE t RENAME TO previous;
ALTER TABLE next RENAME TO t;
EXECUTE q(1);
COMMIT;
SELECT status('q'), ask('EXECUTE q(1)'), ask('SELECT v FROM previous WHERE id = 1');

-- Partitions come and go.
CREATE TABLE p (k int, v int) PARTITION BY LIST (k);
CREATE TABLE p1 PARTITION OF p FOR VALUES IN (1);
INSERT INTO p VALUES (1, 1);
CALL accelerate('p', 'SELECT sum(v) FROM p WHERE k > $1');
PREPARE p AS SELECT sum(v) FROM p WHERE k > $1;
SELECT ask('EXECUTE p(0)');
CREATE TABLE p2 (k, v) USING weir AS VALUES (2, 10);
BEGIN;
ALTER TABLE p ATTACH PARTITION p2 FOR VALUES IN (2);
SELECT ask('EXECUTE p(0)');
COMMIT;
SELECT status('p'), ask('EXECUTE p(0)');
CREATE TABLE p3 PARTITION OF p FOR VALUES IN (3);
INSERT INTO p VALUES (3, 100);
EXECUTE p(0);
SELECT weir.attach('p');
SELECT status('p'), ask('EXECUTE p(0)');
ALTER TABLE p DETACH PARTITION p1 CONCURRENTLY;
EXECUTE p(0);
SELECT status('p'), ask('EXECUTE p(0)');
BEGIN;
DROP TABLE p2;
SELECT ask('EXECUTE p(0)');
COMMIT;
SELECT status('p'), ask('EXECUTE p(0)');

-- A table gains its first child.
BEGIN;
CREATE TABLE heir () INHERITS (t) USING weir;
INSERT INTO heir VALUES (1, 300);
SELECT ask('EXECUTE q(1)');
COMMIT;
SELECT status('q'), ask('EXECUTE q(1)');
DROP TABLE heir;

-- Views and functions are replaced.
CREATE FUNCTION f(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 + 1;
CREATE VIEW a_view AS SELECT id, f(v) AS v FROM t;
CALL accelerate('view', 'SELECT v FROM a_view WHERE id = $1');
PREPARE a_view AS SELECT v FROM a_view WHERE id = $1;
SELECT ask('EXECUTE a_view(1)');
CREATE OR REPLACE FUNCTION f(int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 + 2;
EXECUTE a_view(1);
SELECT status('view'), ask('EXECUTE a_view(1)');
ALTER FUNCTION f VOLATILE;
SELECT status('view'), ask('EXECUTE a_view(1)');
CREATE OR REPLACE VIEW a_view AS SELECT id, -v AS v FROM t;
EXECUTE a_view(1);
SELECT status('view'), ask('EXECUTE a_view(1)');

-- An enum gains a value between two others, and one is renamed.
CREATE TYPE grade AS ENUM ('low', 'high');
CREATE TABLE graded (g) AS VALUES ('high'::grade), ('low');
CALL accelerate('graded', 'SELECT g FROM graded WHERE g >= $1 ORDER BY g');
ALTER TYPE grade ADD VALUE 'middle' BEFORE 'high';
ALTER TYPE grade RENAME VALUE 'low' TO 'poor';
INSERT INTO graded VALUES ('middle');
SELECT status('graded');
CALL compare('SELECT g FROM graded WHERE g >= $1 ORDER BY g', $$ 'poor'; 'middle' $$, ordered => true);
