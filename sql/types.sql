-- Values of every type come back from blocks as they went in.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/samples.sql

-- The built-in types left out are those that accept no input.
SELECT typname FROM pg_type
 WHERE typnamespace = 'pg_catalog'::regnamespace AND typtype IN ('b', 'r', 'm')
   AND typname !~ '^_' AND oid NOT IN (SELECT type FROM sample) ORDER BY 1;

SELECT format('CREATE TABLE every_type USING weir AS SELECT n AS id, %s FROM generate_series(0, 599) n',
              string_agg(format('CASE n %% 3 WHEN 0 THEN %L::%3$s WHEN 1 THEN %2$L::%3$s END AS %4$I',
                                first, second, format_type(type, -1), 'a ' || type), ', ')) AS command
  FROM sample \gset
:command;
CALL verify('SELECT * FROM every_type WHERE id = $1', '0; 1; 2; 512; 598; 599', in_workers => true);
CALL verify('SELECT * FROM every_type WHERE id >= $1', '0');
CALL verify('SELECT e FROM every_type e WHERE id < $1', '3');

-- Each type that has an ordering also serves as a key, a group and a sort key.
CREATE PROCEDURE verify_keys() LANGUAGE plpgsql AS $$
DECLARE
    s record;
    verified int = 0;
BEGIN
    SET client_min_messages = warning;
    FOR s IN SELECT format('%I', 'a ' || type) AS col, format_type(type, -1) AS type,
                    format('%L; %L; NULL', first, second) AS calls FROM sample LOOP
        CONTINUE WHEN error_of(format('SELECT FROM every_type ORDER BY %s', s.col)) <> 'no error';
        CALL verify(format('SELECT id FROM every_type WHERE %s = $1::%s AND id < 9', s.col, s.type), s.calls);
        CALL verify(format('SELECT %s, count(*) FROM every_type WHERE id < $1 GROUP BY 1 ORDER BY 1', s.col),
                    '10', ordered => true);
        verified = verified + 1;
    END LOOP;
    RESET client_min_messages;
    RAISE NOTICE '% types', verified;
END $$;
CALL verify_keys();

-- Short, compressed, external, and compressed and external values
CREATE TABLE long_value (id int, extended text, external bytea, list int[], nested pair) USING weir;
ALTER TABLE long_value ALTER external SET STORAGE external;
INSERT INTO long_value
SELECT n, v, v::bytea, array_fill(n, ARRAY[n]), (n, v)::pair
  FROM unnest('{0, 3, 4, 100, 3000, 20000}'::int[]) n,
       LATERAL (SELECT coalesce(string_agg(md5((i / 8)::text), ''), '') FROM generate_series(1, n) i) s (v);
SELECT id, pg_column_compression(extended) IS NOT NULL FROM long_value;
CALL verify('SELECT * FROM long_value WHERE id = $1', '0; 3; 4; 100; 3000; 20000');
CALL verify('SELECT id FROM long_value WHERE extended = $1',
            $$ ''; repeat(md5('0'), 4); 'x' $$);
CALL verify('SELECT a.id, length(b.external) FROM long_value a JOIN long_value b USING (extended) WHERE a.id > $1', '0');
