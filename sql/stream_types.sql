-- Values of every type and size come back from a stream as they went in.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql
\i :top/sql/include/samples.sql

SELECT 'id int, ' || string_agg(format('%I %s', 'a ' || type, format_type(type, -1)), ', ') AS columns,
       'n, ' || string_agg(format('CASE n %% 3 WHEN 0 THEN %L::%3$s WHEN 1 THEN %2$L::%3$s END',
                                  first, second, format_type(type, -1)), ', ') AS fields
  FROM sample \gset
SET client_min_messages = warning;
CALL make_twins(:'columns');
INSERT INTO h SELECT :fields FROM generate_series(0, 599) n;

-- In the writer's buffer, in blocks of one row, in a large block, and merged
BEGIN;
INSERT INTO s SELECT * FROM h;
SELECT same_rows();
COMMIT;
TRUNCATE s;
INSERT INTO s SELECT * FROM h WHERE id = 0;
INSERT INTO s SELECT * FROM h WHERE id = 1;
INSERT INTO s SELECT * FROM h WHERE id = 2;
SELECT same('SELECT * FROM @ WHERE id < 3');
INSERT INTO s SELECT * FROM h WHERE id > 2;
CALL tick();
SELECT same('SELECT * FROM @');
SET weir.enabled = off;
SELECT same_rows();
RESET weir.enabled;
SELECT weir.create_consumer('s', 'c');
SELECT rows_of($$SELECT * FROM weir.read(NULL::s, 'c')$$, true) = rows_of('SELECT * FROM h ORDER BY id', true);

-- Each column alone, and as a filter where its type can be compared
SELECT count(same(format('SELECT %I FROM @ WHERE id < 6', 'a ' || type))) = count(*) FROM sample;
SELECT count(same(format('SELECT count(*) FROM @ WHERE %I %s %L::%s', 'a ' || type, op, v, format_type(type, -1)))) > 400
  FROM sample, unnest(ARRAY[first, second]) v, unnest('{<, =, >=, <>}'::text[]) op
 WHERE error_of(format('SELECT %1$I %2$s %1$I FROM h LIMIT 1', 'a ' || type, op)) = 'no error';

-- Erasing encodes a block again, and detaching decodes it.
DELETE FROM h WHERE id % 7 = 0;
SELECT weir.erase('s', 'id % 7 = 0');
SELECT same_rows();
SELECT weir.detach('s');
SELECT same_rows();

-- Every packed width, at both ends of the range, with and without nulls
CALL make_twins('low bigint, high bigint, sparse bigint');
DO $$ BEGIN
    FOR bits IN 0..64 LOOP
        CALL on_both(format(
            'INSERT INTO @ SELECT -9223372036854775808 + v, 9223372036854775807 - v, CASE WHEN n %% 50 = 0 THEN div(v, 2) END
               FROM generate_series(0, 600) n, LATERAL (SELECT div((2::numeric ^ %s - 1) * n, 600)) x (v)', bits));
        ASSERT same_rows() = 601;
        TRUNCATE h, s;
    END LOOP;
END $$;

-- No columns, and as many as a table may have
CALL make_twins('');
CALL on_both('INSERT INTO @ SELECT FROM generate_series(1, 20000); INSERT INTO @ DEFAULT VALUES');
SELECT same_rows();
SELECT string_agg(format('c%s int2', n), ', ') AS columns, string_agg('n + ' || n, ', ') AS fields
  FROM generate_series(1, 1600) n \gset
CALL make_twins(:'columns');
CALL on_both('INSERT INTO @ SELECT ' || :'fields' || ' FROM generate_series(1, 100) n');
SELECT same_rows(), same('SELECT c1, c1600 FROM @ WHERE c800 = 850');

-- Values that arrive short, compressed or external do not depend on the table that they came from.
CALL make_twins('id int, extended text, external bytea, list int[], nested pair');
CREATE TABLE source (LIKE h);
ALTER TABLE source ALTER external SET STORAGE external;
INSERT INTO source
SELECT n, v, v::bytea, array_fill(n, ARRAY[n]), (n, v)::pair
  FROM unnest('{0, 3, 4, 100, 254, 255, 256, 3000, 20000}'::int[]) n,
       LATERAL (SELECT coalesce(string_agg(md5((i / 8)::text), ''), '') FROM generate_series(1, n) i) s (v);
BEGIN;
CALL on_both('INSERT INTO @ SELECT * FROM source');
DROP TABLE source;
COMMIT;
SELECT same_rows();

-- PL/pgSQL passes an array that it has changed in expanded form.
DO $$
DECLARE
    list int[] = '{}';
BEGIN
    FOR n IN 1..3 LOOP
        list[n] = n;
        INSERT INTO h (id, list) VALUES (-n, list);
        INSERT INTO s (id, list) VALUES (-n, list);
    END LOOP;
END $$;
SELECT same('SELECT list FROM @ WHERE id < 0');

-- Values of tens of megabytes, between small ones
CREATE TABLE large (id int, v text) USING weir_stream;
CREATE FUNCTION large_value(id int, bytes int) RETURNS text LANGUAGE sql
    RETURN (SELECT repeat(string_agg(md5(id || ':' || n), ''), bytes / 32000) FROM generate_series(1, 1000) n);
CREATE TABLE size (id, bytes) AS VALUES (1, 0), (2, 40000000), (3, 32000), (4, 16000000), (5, NULL);
INSERT INTO large SELECT id, large_value(id, bytes) FROM size;
SELECT id, octet_length(v), v = large_value(id, bytes) FROM large JOIN size USING (id) ORDER BY id;
SELECT weir.create_consumer('large', 'c'), weir.erase('large', 'id = 3');
SELECT id, v = large_value(id, bytes) FROM weir.read(NULL::large, 'c') JOIN size USING (id) ORDER BY id;
