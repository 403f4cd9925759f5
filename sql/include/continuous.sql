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
