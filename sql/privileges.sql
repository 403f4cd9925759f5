-- Memory answers only what the caller may read, checked at each execution.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE ROLE regress_weir_owner;
CREATE ROLE regress_weir_reader;
SET ROLE regress_weir_owner;
CREATE TABLE t AS SELECT n AS id, 'v' || n AS v, 'secret' AS secret FROM generate_series(1, 3) n;
CREATE TABLE u AS SELECT 1 AS id;
CREATE VIEW a_view AS SELECT id FROM t WHERE id < 3;
CREATE FUNCTION f(text) RETURNS text LANGUAGE sql IMMUTABLE RETURN upper($1);
CALL accelerate('v', 'SELECT v FROM t WHERE id = $1');
CALL accelerate('secret', 'SELECT secret FROM t WHERE id = $1');
CALL accelerate('subquery', 'SELECT v FROM t WHERE id = $1 AND id IN (SELECT id FROM u)');
CALL accelerate('view', 'SELECT id FROM a_view WHERE id > $1');
CALL accelerate('function', 'SELECT f(v) FROM t WHERE id = $1');
SET plan_cache_mode = force_generic_plan;
PREPARE v AS SELECT v FROM t WHERE id = $1;
PREPARE a_view AS SELECT id FROM a_view WHERE id > $1;
PREPARE f AS SELECT f(v) FROM t WHERE id = $1;
SELECT ask('EXECUTE v(1)'), ask('EXECUTE a_view(0)'), ask('EXECUTE f(1)');

-- The plans above were cached for the owner.
SET ROLE regress_weir_reader;
SELECT error_of('EXECUTE v(1)');
SELECT error_of('EXECUTE a_view(0)');
SELECT error_of('SELECT v FROM t WHERE id = 1');

-- A view needs no privilege on its table.
RESET ROLE;
GRANT SELECT ON a_view TO regress_weir_reader;
SELECT weir.sync();
SET ROLE regress_weir_reader;
SELECT ask('EXECUTE a_view(0)');
RESET ROLE;
REVOKE SELECT ON a_view FROM regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT error_of('EXECUTE a_view(0)');

-- Columns, and tables in subqueries
RESET ROLE;
GRANT SELECT (id, v) ON t TO regress_weir_reader;
SELECT weir.sync();
SET ROLE regress_weir_reader;
SELECT ask('EXECUTE v(1)'), ask('EXECUTE f(1)');
SELECT error_of('SELECT secret FROM t WHERE id = 1');
SELECT error_of('SELECT v FROM t WHERE id = 1 AND id IN (SELECT id FROM u)');

-- Functions, even a built-in one that time 0 has already run
RESET ROLE;
CALL accelerate('built_in', 'SELECT id FROM t WHERE reverse(v) = $1');
PREPARE built_in AS SELECT id FROM t WHERE reverse(v) = $1;
SET ROLE regress_weir_reader;
SELECT ask($$ EXECUTE built_in('1v') $$);
RESET ROLE;
BEGIN;
REVOKE EXECUTE ON FUNCTION f, reverse(text) FROM PUBLIC;
SELECT ask('EXECUTE f(1)');
SET LOCAL ROLE regress_weir_reader;
SELECT error_of('EXECUTE f(1)');
SELECT error_of($$ EXECUTE built_in('1v') $$);
ROLLBACK;

-- A privilege held through a role goes with the membership.
REVOKE ALL ON t FROM regress_weir_reader;
GRANT pg_read_all_data TO regress_weir_reader;
SELECT weir.sync();
SET ROLE regress_weir_reader;
SELECT ask('EXECUTE v(1)');
RESET ROLE;
REVOKE pg_read_all_data FROM regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT error_of('EXECUTE v(1)');

-- Declaring takes the tables' owner, and changing a declaration takes its own.
RESET ROLE;
GRANT SELECT ON u TO regress_weir_reader;
SET ROLE regress_weir_reader;
CREATE TABLE own (id int) USING weir;
SELECT error_of($$ SELECT weir.accelerate('mine', 'SELECT id FROM u') $$);
SELECT error_of($$ SELECT weir.accelerate('v', 'SELECT id FROM own') $$);
SELECT error_of($$ SELECT weir.decelerate('v') $$);
SELECT error_of($$ DELETE FROM weir.declaration $$);

-- Statements on tables that a role cannot read are shown only to pg_read_all_stats, without their errors.
CALL accelerate('mine', 'SELECT id FROM own');
SELECT name, sql FROM weir.statements WHERE name IN ('mine', 'v') ORDER BY 1;
SELECT error_of($$ SELECT weir.explain('v') $$);
SELECT error_of($$ SELECT sql FROM weir.stored_declaration $$);
SELECT name, sql FROM weir.declaration;
RESET ROLE;
ALTER TABLE t RENAME secret TO hidden;
SELECT weir.sync();
SET ROLE regress_weir_reader;
SELECT state, reason FROM weir.statements WHERE name = 'secret';
RESET ROLE;
GRANT pg_read_all_stats TO regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT name, reason, sql FROM weir.statements WHERE name IN ('secret', 'v') ORDER BY 1;

-- A declaration does not keep its owner from being dropped.
RESET ROLE;
REASSIGN OWNED BY regress_weir_owner TO CURRENT_USER;
DROP OWNED BY regress_weir_owner, regress_weir_reader;
DROP ROLE regress_weir_owner, regress_weir_reader;
SELECT weir.sync();
EXECUTE v(1);
SELECT weir.decelerate('v');
