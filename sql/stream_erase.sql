-- weir.erase removes rows as DELETE would, and leaves the others their offsets.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CALL make_twins('id int, who text');
CALL on_both($$INSERT INTO @ SELECT n, 'person ' || n % 1000 FROM generate_series(0, 19999) n$$);
SELECT weir.create_consumer('s', 'c'), next_ids('s', 'c', 5);

SELECT weir.erase('s', 'who = $1 AND id < $2', 'person 7'::text, 2000), weir.erase('s', 'false'), weir.erase('s', 'NULL');
DELETE FROM h WHERE who = 'person 7' AND id < 2000;
SELECT same_rows();
SELECT first_offset, rows, erased FROM weir.blocks('s');
SELECT rows, next_offset FROM weir.streams;
SELECT runs('SELECT id FROM weir.slice(NULL::s, 5, 1010)'), next_ids('s', 'c', 4);

-- A whole block, a second time in a block, and the last rows
SELECT weir.erase('s', 'id BETWEEN 8000 AND 17000 OR s.id = ANY ($1)', ARRAY(SELECT generate_series(19990, 19999)));
DELETE FROM h WHERE id BETWEEN 8000 AND 17000 OR id >= 19990;
SELECT same_rows(), next_ids('s', 'c', 7988), next_ids('s', 'c', 2), next_ids('s', 'c');
SELECT position, lag FROM weir.consumers;

-- Small blocks keep their gaps when they are merged.
CALL on_both($$INSERT INTO @ SELECT n, 'small' FROM generate_series(20000, 20009) n$$);
CALL tick();
SELECT weir.erase('s', 'id IN (20000, 20005, 20009)');
DELETE FROM h WHERE id IN (20000, 20005, 20009);
DO $$ BEGIN
    FOR n IN 0..99 LOOP
        CALL on_both(format('INSERT INTO @ SELECT generate_series(20010 + %s, 20109 + %1$s)', n * 100));
        COMMIT;
        CALL tick();
    END LOOP;
END $$;
SELECT same_rows(), runs('SELECT id FROM weir.slice(NULL::s, 20004, 20020)'), next_ids('s', 'c');

-- It is transactional, and reaches the transaction's own rows.
BEGIN;
SELECT weir.erase('s', 'true'), (SELECT count(*) FROM s);
SELECT count(*) FROM s;
ROLLBACK;
BEGIN;
CALL on_both('INSERT INTO @ VALUES (-1), (-2)');
DECLARE before CURSOR FOR SELECT id FROM s WHERE id < 2;
SAVEPOINT a;
SELECT weir.erase('s', 'id < 100');
ROLLBACK TO a;
SELECT weir.erase('s', 'id IN (-1, 1)'), weir.erase('s', 'id IN (-1, 0)');
DELETE FROM h WHERE id IN (-1, 0, 1);
FETCH ALL FROM before;
COMMIT;
SELECT same_rows(), next_ids('s', 'c');

-- The condition is one expression, and sees columns that were added later.
SELECT c, state_of(format('SELECT weir.erase(%L, %L)', 's', c)) FROM unnest(ARRAY[
    '', 'id', 'missing = 1', 'id = $1', 'true; DROP TABLE h', 'true) OR (true', 'true UNION SELECT 1',
    'count(*) > 0', 'id IN (SELECT 1)', 'tableoid = 0', '1 / (id - 19000) > 0']) c;
SELECT error_of($$SELECT weir.erase('h', 'true')$$);
CALL on_both('ALTER TABLE @ ADD region int DEFAULT 7');
SELECT weir.erase('s', 'region = 7 AND id = 3 -- a comment');
DELETE FROM h WHERE id = 3;
SELECT same_rows();

-- After VACUUM the bytes are gone from the main fork.
CREATE TABLE people (id int, name text) USING weir_stream;
INSERT INTO people SELECT n, CASE n WHEN 5000 THEN 'Erika Mustermann' ELSE md5(n::text) END FROM generate_series(1, 10000) n;
CREATE FUNCTION on_disk(name text) RETURNS boolean LANGUAGE sql
    RETURN position(name::bytea IN pg_read_binary_file(pg_relation_filepath('people'))) > 0;
CHECKPOINT;
SELECT on_disk('Erika Mustermann');
SELECT weir.erase('people', 'name LIKE $1', 'Erika%');
CALL tick();
VACUUM people;
CHECKPOINT;
SELECT on_disk('Erika Mustermann'), count(*) FROM people;
