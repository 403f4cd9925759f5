-- Read after setup.sql by the tests of undeclared queries.
\set ECHO none
SET search_path = helpers;

-- The rows, or the error
CREATE FUNCTION outcome_of(query text, ordered boolean) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    EXECUTE format('SELECT array_agg(q::text %s) FROM (%s OFFSET 0) q',
                   CASE WHEN NOT ordered THEN 'ORDER BY q::text' END, query) INTO outcome;
    RETURN outcome;
EXCEPTION WHEN data_exception OR insufficient_privilege THEN
    RETURN SQLSTATE || ': ' || SQLERRM;
END $$;

CREATE FUNCTION plan_of(query text, options text = 'COSTS off') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    line text;
    plan text = '';
BEGIN
    FOR line IN EXECUTE format('EXPLAIN (%s) %s', options, query) LOOP
        plan = plan || line || E'\n';
    END LOOP;
    RETURN plan;
END $$;

-- What EXPLAIN ANALYZE shows under a label
CREATE FUNCTION shown(query text, label text) RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(found[1], ', ')
      FROM regexp_matches(helpers.plan_of(query, 'ANALYZE'), label || ': ([^\n]*)', 'g') found
$$;

-- True, or else an error: the query's plan matches the pattern, reads no table from the heap, and
-- has the outcome that it has in stock PostgreSQL.
CREATE FUNCTION agrees(query text, pattern text = 'WeirAggregate', ordered boolean = false)
RETURNS boolean LANGUAGE plpgsql SET weir.enabled = off SET weir.require = off SET enable_sort = on AS $$
DECLARE
    expected text = outcome_of(query, ordered);
    got text;
BEGIN
    SET LOCAL weir.enabled = on;
    SET LOCAL weir.require = on;
    PERFORM set_config('enable_sort', (pattern ~ 'Top')::text, true);
    IF plan_of(query) !~ pattern THEN
        RAISE 'no % in the plan of %', pattern, query USING DETAIL = plan_of(query);
    END IF;
    got = outcome_of(query, ordered);
    IF got IS DISTINCT FROM expected THEN
        RAISE 'wrong answer to %', query
            USING DETAIL = format(E'Got %s\nStock has %s', left(got, 500), left(expected, 500));
    END IF;
    RETURN true;
END $$;

-- The same number for the same arguments, from 0 to choices - 1
CREATE FUNCTION draw(n bigint, seed int, choices bigint) RETURNS bigint IMMUTABLE PARALLEL SAFE
    RETURN (hashint8extended(n, seed) & 9223372036854775807) % choices;

SET search_path = scratch, helpers;
SET jit = off;
SET default_statistics_target = 10;
SET max_parallel_workers_per_gather = 0;
\set ECHO all
