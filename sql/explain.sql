-- EXPLAIN and weir.explain.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE graph AS SELECT n / 10 AS src, n * 7 % 100 AS dst FROM generate_series(0, 999) n;
ANALYZE graph;
CALL accelerate('next', 'SELECT dst FROM graph WHERE src = $1 AND dst > 10 ORDER BY dst');
CALL accelerate('spam', $$
    SELECT count(*) FROM graph
     WHERE src IN (SELECT dst FROM graph WHERE src = $1) AND dst IN (SELECT dst FROM graph WHERE src = $1) $$);

SELECT weir.explain('next');
SELECT weir.explain('spam');
SELECT error_of($$ SELECT weir.explain('absent') $$);

PREPARE next AS SELECT dst FROM graph WHERE src = $1 AND dst > 10 ORDER BY dst;
SET weir.placement = fused;
EXPLAIN (COSTS OFF) EXECUTE next(1);
EXPLAIN (COSTS OFF, VERBOSE) SELECT dst FROM graph WHERE src = 1 AND dst > 10 ORDER BY dst;
SELECT hits, fallbacks FROM weir.statements WHERE name = 'next';

-- The text of ANALYZE differs between versions.
CREATE FUNCTION analyzed(query text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT JSON) ' || query INTO plan;
    RETURN plan -> 0 -> 'Plan';
END $$;
SELECT plan ->> 'Custom Plan Provider', (plan -> 'Actual Rows')::int FROM analyzed('EXECUTE next(1)') plan;

-- EXPLAIN shows the plan that would run.
BEGIN;
DELETE FROM graph WHERE src = 1 AND dst < 50;
EXPLAIN (COSTS OFF) EXECUTE next(1);
SELECT plan ->> 'Node Type', (plan -> 'Actual Rows')::int FROM analyzed('EXECUTE next(1)') plan;
ROLLBACK;
SET weir.enabled = off;
EXPLAIN (COSTS OFF) EXECUTE next(1);
