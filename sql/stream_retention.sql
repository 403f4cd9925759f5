-- Rows expire by age and by size, and no reader misses one without an error.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CREATE TABLE s (id int, noise bigint DEFAULT random() * 9e18) USING weir_stream WITH (weir.retention = '1 h');
CREATE VIEW extent AS SELECT rows, first_offset, next_offset FROM weir.streams WHERE stream = 's'::regclass;
CREATE VIEW positions AS SELECT name, position, state FROM weir.consumers ORDER BY name;
CREATE PROCEDURE add_blocks(blocks int) LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO s SELECT generate_series(next_offset, next_offset + blocks * 8192 - 1) FROM extent;
    COMMIT;
    CALL tick();
END $$;

CALL add_blocks(3);
TABLE extent;

-- Age waits for the slowest reader.
SELECT weir.create_consumer('s', 'fast'), weir.create_consumer('s', 'slow');
SELECT next_ids('s', 'fast');
ALTER TABLE s SET (weir.retention = '1 ms');
CALL tick();
TABLE extent;
SELECT next_ids('s', 'slow', 10000);
CALL await('SELECT first_offset > 0 FROM extent');
TABLE extent;
SELECT runs('SELECT id FROM s');
SELECT error_of('SELECT weir.slice(NULL::s, 8191, 9000)');
SELECT error_of($$SELECT weir.seek('s', 'fast', 0)$$);
SELECT weir.create_consumer('s', 'new');
TABLE positions;
SELECT next_ids('s', 'slow');
SELECT weir.drop_consumer('s', 'new');
CALL await('SELECT rows = 0 FROM extent');
TABLE extent;
SELECT count(*) FROM s;

-- Size waits for no one.
ALTER TABLE s RESET (weir.retention), SET (weir.max_size = '1 MB');
CALL add_blocks(8);
SELECT next_ids('s', 'fast');
TABLE positions;
CALL add_blocks(8);
SELECT next_ids('s', 'fast');
TABLE positions;
SELECT bytes BETWEEN 800000 AND 1048576 FROM weir.streams;
SELECT runs('SELECT id FROM s') = first_offset || '-' || next_offset - 1 FROM extent;
SELECT state_of($$SELECT next_ids('s', 'slow')$$), state_of($$SELECT next_ids('s', 'slow', 1)$$);

-- A lost reader holds nothing back, and stays lost until it seeks.
ALTER TABLE s SET (weir.retention = '1 ms');
CALL await('SELECT rows = 0 FROM extent');
ALTER TABLE s RESET (weir.retention, weir.max_size);
CALL add_blocks(1);
SELECT error_of($$SELECT next_ids('s', 'slow')$$);
SELECT weir.seek('s', 'slow');
TABLE positions;
SELECT next_ids('s', 'slow');

-- With retention the file stops growing, and so it does with rollbacks.
SELECT weir.drop_consumer('s', name) FROM positions;
TRUNCATE s;
ALTER TABLE s SET (weir.max_size = '500 kB');
DO $$ BEGIN FOR n IN 1..30 LOOP CALL add_blocks(2); END LOOP; END $$;
SELECT pg_relation_size('s') < 2000000, runs('SELECT id FROM s') = first_offset || '-' || next_offset - 1 FROM extent;
ALTER TABLE s RESET (weir.max_size);
TRUNCATE s;
DO $$ BEGIN
    FOR n IN 1..30 LOOP
        INSERT INTO s SELECT generate_series(1, 20000);
        ROLLBACK;
        INSERT INTO s VALUES (n);
        COMMIT;
        CALL tick();
    END LOOP;
END $$;
SELECT pg_relation_size('s') AS size \gset
VACUUM (TRUNCATE false) s;
CALL add_blocks(2);
SELECT pg_relation_size('s') <= :size;
VACUUM s;
SELECT pg_relation_size('s') < :size, count(*) FROM s;

-- Small transactions end in full blocks, in order, at about the size of a bulk load.
CREATE TABLE small (id int, k int, word text) USING weir_stream;
SELECT weir.create_consumer('small', 'c');
DO $$ BEGIN
    FOR n IN 0..19999 LOOP
        SET LOCAL synchronous_commit = off; -- the server may have fsync on
        INSERT INTO small VALUES (n, n % 100, 'w' || n % 10);
        COMMIT;
        IF n % 500 = 0 THEN CALL tick(); END IF;
        IF n = 5000 THEN RAISE NOTICE '%', next_ids('small', 'c', 4321); END IF;
    END LOOP;
END $$;
CALL await($$SELECT count(*) < 20 FROM weir.blocks('small')$$);
SELECT count(*) >= 2 FROM weir.blocks('small') WHERE rows > 7000;
SELECT runs('SELECT id FROM small'), next_ids('small', 'c');
CREATE TABLE bulk USING weir_stream AS TABLE small;
CALL tick();
SELECT (SELECT sum(bytes) FROM weir.blocks('small')) < 1.5 * (SELECT sum(bytes) FROM weir.blocks('bulk'));
