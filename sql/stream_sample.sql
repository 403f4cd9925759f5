-- TABLESAMPLE on a stream, which postgres_fdw's ANALYZE uses since PostgreSQL 16.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CALL make_twins('id int, word text');
SELECT same('SELECT * FROM @ TABLESAMPLE bernoulli (100)');

-- Sealed rows, erased ones, and rows that only this transaction has
CALL on_both($$INSERT INTO @ SELECT n, 'w' || n FROM generate_series(0, 19999) n$$);
CALL tick();
SELECT weir.erase('s', 'id BETWEEN 5000 AND 16999 OR id % 7 = 0');
DELETE FROM h WHERE id BETWEEN 5000 AND 16999 OR id % 7 = 0;
BEGIN;
CALL on_both($$INSERT INTO @ SELECT n, 'w' || n FROM generate_series(20000, 23000) n$$);
SELECT method, share, same(format('SELECT * FROM @ TABLESAMPLE %s (%s)', method, share))
  FROM unnest('{bernoulli, system}'::text[]) method, unnest('{0, 100}'::int[]) share;
COMMIT;

-- A sample has distinct rows of the stream, and about as many as were asked for.
SELECT count(*) = count(DISTINCT id) AS distinct_rows, count(*) = count(h.word) AS real_rows,
       count(*)::float8 / (SELECT count(*) FROM h) BETWEEN 0.08 AND 0.12 AS a_tenth
  FROM s TABLESAMPLE bernoulli (10) REPEATABLE (1) LEFT JOIN h USING (id, word);

-- SYSTEM takes whole blocks of 1,024 offsets, and a rescan repeats its choice.
SELECT count(*) BETWEEN 1 AND 11 AS some_blocks,
       bool_and(rows = (SELECT count(*) FROM h WHERE id / 1024 = block)) AS whole
  FROM (SELECT id / 1024 AS block, count(*) AS rows FROM s TABLESAMPLE system (50) REPEATABLE (1)
         GROUP BY 1) x;
SELECT count(DISTINCT total)
  FROM unnest('{1, 2, 1}'::int[]) seed,
       LATERAL (SELECT sum(id) AS total FROM s TABLESAMPLE bernoulli (10) REPEATABLE (seed)) x;

-- This method visits the blocks out of order.
CREATE EXTENSION tsm_system_rows;
SELECT count(DISTINCT id) FROM s TABLESAMPLE system_rows (3000);
SELECT same('SELECT * FROM @ TABLESAMPLE system_rows (100000)');
DROP EXTENSION tsm_system_rows;
