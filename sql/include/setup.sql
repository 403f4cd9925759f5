-- Read by every test: gives it an empty schema, no declarations, and the helpers below.
\set ECHO none
SET client_min_messages = warning;
-- A user's server may have pg_stat_statements, and its own costs.
SET compute_query_id = regress;
SET random_page_cost = 4;
SET effective_cache_size = '4GB';
DO $$ BEGIN PERFORM weir.decelerate(name) FROM weir.statements; END $$;
DROP SCHEMA IF EXISTS scratch, helpers CASCADE;
CREATE SCHEMA scratch;
CREATE SCHEMA helpers;
GRANT ALL ON SCHEMA scratch, helpers TO PUBLIC;
SET search_path = helpers;

-- An error's SQLSTATE, message and hint, without what depends on the version.
CREATE FUNCTION error_of(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hint text;
BEGIN
    EXECUTE command;
    RETURN 'no error';
EXCEPTION WHEN OTHERS THEN
    GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
    RETURN concat_ws(E'\nHINT: ', SQLSTATE || ': ' || SQLERRM, nullif(hint, ''));
END $$;

CREATE FUNCTION method_of(regclass) RETURNS name LANGUAGE sql AS $$
    SELECT amname FROM pg_class c JOIN pg_am a ON a.oid = c.relam WHERE c.oid = $1
$$;

-- weir.accelerate without its notices, then weir.sync.
CREATE PROCEDURE accelerate(name text, sql text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    PERFORM weir.accelerate(name, sql);
    COMMIT;
    PERFORM weir.sync('1 min');
END $$;

CREATE FUNCTION hits() RETURNS numeric LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    RETURN (SELECT coalesce(sum(hits), 0) FROM weir.statements);
END $$;

CREATE FUNCTION requests() RETURNS numeric LANGUAGE plpgsql SECURITY DEFINER AS $$
BEGIN
    RETURN (SELECT coalesce(sum(requests), 0) FROM weir.workers WHERE database = current_database());
END $$;

CREATE FUNCTION rows_of(query text, ordered boolean = false) RETURNS text[] LANGUAGE plpgsql AS $$
DECLARE
    r record;
    result text[] = '{}';
BEGIN
    FOR r IN EXECUTE query LOOP
        result = array_append(result, r::text);
    END LOOP;
    RETURN CASE WHEN ordered THEN result ELSE ARRAY(SELECT unnest(result) ORDER BY 1) END;
END $$;

-- Runs a query, and says what it returned and who answered.
CREATE FUNCTION ask(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    hits numeric = hits();
    answer text = array_to_string(rows_of(query), ' ');
BEGIN
    RETURN format('%s: %s', CASE WHEN hits() > hits THEN 'memory' ELSE 'stock' END,
                  coalesce(nullif(answer, ''), 'no rows'));
END $$;

-- Argument lists for verify(): for_n(1, 2, 'n, -n') is '1, -1; 2, -2'.
CREATE FUNCTION for_n(low int, high int, template text = 'n') RETURNS text LANGUAGE sql AS $$
    SELECT string_agg(regexp_replace(template, '\mn\M', n::text, 'g'), '; ' ORDER BY n)
      FROM generate_series(low, high) n
$$;

-- Makes each of the calls, separated by semicolons, with stock PostgreSQL and then from memory
-- in every placement.  Fails on a different answer or a fallback, and with "in_workers" also
-- if workers did not serve each call in their placement.
CREATE PROCEDURE compare(sql text, calls text = '', ordered boolean = false,
                         in_workers boolean = false) LANGUAGE plpgsql AS $$
DECLARE
    call text;
    command text;
    placement text;
    plans text;
    expected text[];
    got text[];
    hits numeric;
    requests numeric;
    ncalls int = 0;
    nrows int = 0;
BEGIN
    IF EXISTS (SELECT FROM pg_prepared_statements WHERE name = 'compared') THEN
        DEALLOCATE compared;
    END IF;
    EXECUTE 'PREPARE compared AS ' || sql;
    FOREACH call IN ARRAY regexp_split_to_array(calls, ';\s+') LOOP
        command = 'EXECUTE compared' || CASE WHEN call = '' THEN '' ELSE '(' || call || ')' END;
        SET LOCAL weir.require = off;
        SET LOCAL weir.enabled = off;
        expected = rows_of(command, ordered);
        SET LOCAL weir.enabled = on;
        SET LOCAL weir.require = on;

        FOR placement, plans IN
            VALUES ('fused', 'force_custom_plan'), ('fused', 'force_generic_plan'),
                   ('worker', 'force_generic_plan'), ('auto', 'auto')
        LOOP
            PERFORM set_config('weir.placement', placement, true),
                    set_config('plan_cache_mode', plans, true);
            hits = hits();
            requests = requests();
            got = rows_of(command, ordered);
            IF got IS DISTINCT FROM expected THEN
                RAISE 'wrong answer to (%) in % placement', call, placement USING DETAIL = format(
                    E'Got %s rows: %s\nStock has %s rows: %s', cardinality(got),
                    left(got::text, 300), cardinality(expected), left(expected::text, 300));
            END IF;
            ASSERT hits() = hits + 1, format('(%s) was not counted as one hit', call);
            ASSERT placement <> 'fused' OR requests() = requests, 'a worker served a fused call';
            ASSERT placement <> 'worker' OR NOT in_workers OR requests() > requests,
                format('no worker served (%s)', call);
        END LOOP;
        ncalls = ncalls + 1;
        nrows = nrows + cardinality(expected);
    END LOOP;
    SET LOCAL weir.require = off;
    RAISE NOTICE 'same as stock: % calls, % rows', ncalls, nrows;
END $$;

CREATE PROCEDURE verify(sql text, calls text = '', ordered boolean = false,
                        in_workers boolean = false) LANGUAGE plpgsql AS $$
BEGIN
    CALL accelerate('verified', sql);
    CALL compare(sql, calls, ordered, in_workers);
END $$;

SET search_path = scratch, helpers;
RESET client_min_messages;
\pset format unaligned
\pset tuples_only on
\pset null NULL
\set ECHO all
