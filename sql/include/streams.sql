-- Read by the tests of streams, after setup.sql.  Their oracle is heap table h, the twin of stream
-- s; "@" in a command stands for each in turn.
\set ECHO none
SET search_path = helpers;

CREATE PROCEDURE make_twins(columns text) LANGUAGE plpgsql AS $$
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS h, s CASCADE;
    EXECUTE format('CREATE TABLE h (%1$s); CREATE TABLE s (%1$s) USING weir_stream', columns);
END $$;

CREATE PROCEDURE on_both(command text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE replace(command, '@', 'h');
    EXECUTE replace(command, '@', 's');
END $$;

-- Fails unless both give the same rows.  Shows them if they are few, or else counts them.
CREATE FUNCTION same(query text, ordered boolean = false) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text[] = rows_of(replace(query, '@', 'h'), ordered);
    got text[] = rows_of(replace(query, '@', 's'), ordered);
BEGIN
    IF got IS DISTINCT FROM expected THEN
        RAISE 'the stream differs from heap' USING DETAIL = format(
            E'Got %s rows: %s\nHeap has %s rows: %s', cardinality(got), left(got::text, 300),
            cardinality(expected), left(expected::text, 300));
    END IF;
    RETURN CASE WHEN length(got::text) BETWEEN 3 AND 150 THEN array_to_string(got, ' ')
                ELSE cardinality(got) || ' rows' END;
END $$;

-- Compares all that the twins hold, and counts the rows.
CREATE FUNCTION same_rows() RETURNS bigint LANGUAGE plpgsql AS $$
BEGIN
    PERFORM same('SELECT count(*), sum(hashtextextended(whole::text, 0)) FROM @ whole');
    RETURN (SELECT count(*) FROM h);
END $$;

CREATE FUNCTION state_of(command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN split_part(error_of(command), ':', 1);
END $$;

CREATE FUNCTION same_error(command text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    expected text = state_of(replace(command, '@', 'h'));
    got text = state_of(replace(command, '@', 's'));
BEGIN
    ASSERT got = expected, format('got %s where heap gave %s', got, expected);
    RETURN got;
END $$;

CREATE PROCEDURE tick() LANGUAGE sql AS $$ SELECT weir.sync('1 min') $$;

-- Lets the sealer tick until a query returns true.
CREATE PROCEDURE await(query text) LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz = clock_timestamp() + '1 min';
    done boolean;
BEGIN
    LOOP
        COMMIT;
        CALL tick();
        EXECUTE query INTO done;
        EXIT WHEN done;
        ASSERT clock_timestamp() < deadline, 'timed out';
    END LOOP;
END $$;

-- What a consumer reads of a stream that has a column "id", as runs: "1-3 7-7"
CREATE FUNCTION next_ids(stream regclass, consumer text, max_rows int = NULL) RETURNS text
LANGUAGE plpgsql AS $$
BEGIN
    RETURN runs(format('SELECT id FROM weir.read(NULL::%s, %L, %L)', stream, consumer, max_rows));
END $$;

-- The integers that a query returns, in its order, as runs
CREATE FUNCTION runs(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    result text;
BEGIN
    EXECUTE format($q$
        SELECT string_agg(run, ' ' ORDER BY place)
          FROM (SELECT min(id) || '-' || max(id) AS run, min(place) AS place
                  FROM unnest(ARRAY(%s)) WITH ORDINALITY u (id, place) GROUP BY id - place) r$q$,
        query) INTO result;
    RETURN coalesce(result, 'no rows');
END $$;

SET search_path = scratch, helpers;
\set ECHO all
