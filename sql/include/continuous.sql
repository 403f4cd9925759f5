-- Read by the tests of continuous queries, after setup.sql.  Their events are in the first hour of
-- 2020, and times there are printed as minutes and seconds.
\set ECHO none
SET search_path = helpers;
SET timezone = UTC;
SET datestyle = ISO;
SET intervalstyle = postgres;

CREATE FUNCTION at(seconds float8) RETURNS timestamptz LANGUAGE sql IMMUTABLE
RETURN to_timestamp(1577836800 + seconds);

CREATE FUNCTION listed(rows text[]) RETURNS text LANGUAGE sql
RETURN coalesce(nullif(regexp_replace(array_to_string(rows, ' '), '"|2020-01-01 00:|\+00', '', 'g'), ''),
                'no rows');

-- The rows of a result, or of anything that can follow FROM, once all that is committed is applied
CREATE FUNCTION result(source text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM weir.sync('1 min');
    RETURN listed(rows_of('SELECT * FROM ' || source));
END $$;

-- What a result stream has gained since the last call
CREATE FUNCTION news(stream regclass) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM weir.sync('1 min');
    IF NOT EXISTS (SELECT FROM weir.consumers c WHERE c.stream = news.stream AND name = 'news') THEN
        PERFORM weir.create_consumer(stream, 'news');
    END IF;
    RETURN listed(rows_of(format('SELECT * FROM weir.read(NULL::%s, %L)', stream, 'news')));
END $$;

CREATE FUNCTION status(query regclass) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    PERFORM weir.sync('1 min');
    RETURN (SELECT concat_ws(': ', state, error) FROM weir.queries WHERE name = query);
END $$;

CREATE FUNCTION rejects(name regclass) RETURNS text LANGUAGE sql
RETURN result(format('(SELECT stream, "offset", reason FROM weir.rejects WHERE query = %s) r', name::oid));

CREATE FUNCTION state_rows(query regclass) RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM weir.sync('1 min');
    RETURN (SELECT q.state_rows FROM weir.queries q WHERE name = query);
END $$;

-- Makes a query of each line "name: SELECT ...", for differences() to check
CREATE TABLE maintained (name text);
CREATE PROCEDURE maintain(definitions text, options text = '') LANGUAGE plpgsql AS $$
DECLARE
    line text[];
BEGIN
    FOR line IN SELECT regexp_matches(definitions, '^(\w+): (.*)$', 'gn') LOOP
        EXECUTE format('CREATE TABLE %I WITH (weir.continuous %s) AS %s', line[1], options, line[2]);
        INSERT INTO maintained VALUES (line[1]);
    END LOOP;
END $$;

-- Compares each of those that is still there with its plain SELECT
CREATE FUNCTION differences() RETURNS text LANGUAGE plpgsql SET weir.enabled = off AS $$
BEGIN
    PERFORM weir.sync('1 min');
    RETURN (SELECT coalesce(string_agg(format('%s is %s with %s, not %s', name, concat_ws(': ', state, error), got, expected), E'\n')
                                FILTER (WHERE got <> expected OR state <> 'running'),
                            count(*) || ' results agree')
              FROM (SELECT * FROM weir.queries WHERE name::text IN (TABLE maintained) OFFSET 0) q,
                   listed(rows_of('TABLE ' || name)) got, listed(rows_of('TABLE ' || name || '_weir_query')) expected);
END $$;

-- Makes every query load its saved state, as a change of its latency does
CREATE SEQUENCE reloads;
CREATE PROCEDURE reload_queries() LANGUAGE plpgsql AS $$
DECLARE
    query regclass;
    latency text = 100 + nextval('reloads') || ' ms';
BEGIN
    FOR query IN SELECT name FROM weir.queries LOOP
        EXECUTE format('ALTER TABLE %s SET (weir.latency = %L)', query, latency);
    END LOOP;
END $$;

-- Runs a command while the query waits as in a restore, when its relations can still be altered
CREATE PROCEDURE while_restoring(anchor regclass, command text) LANGUAGE plpgsql AS $$
DECLARE
    relabel text = 'SECURITY LABEL FOR weir ON MATERIALIZED VIEW %s IS %L';
    fields jsonb = (SELECT label FROM pg_seclabel WHERE objoid = anchor AND provider = 'weir');
BEGIN
    EXECUTE format(relabel, anchor, fields || '{"waiting": "a test"}');
    EXECUTE command;
    EXECUTE format(relabel, anchor, fields);
END $$;

-- For what the clock brings about
CREATE FUNCTION eventually(source text, expected text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz = clock_timestamp() + '1 min';
    got text;
BEGIN
    LOOP
        got = listed(rows_of('SELECT * FROM ' || source));
        EXIT WHEN got = expected OR clock_timestamp() > deadline;
        PERFORM pg_sleep(0.01);
    END LOOP;
    RETURN got;
END $$;

SET search_path = scratch, helpers;
\set ECHO all
