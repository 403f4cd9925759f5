-- A consumer gets each row once, in order, and its position moves only with a commit.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CREATE TABLE s (id int) USING weir_stream;
CREATE VIEW positions AS SELECT name, position, lag, state FROM weir.consumers ORDER BY name;
SELECT weir.create_consumer('s', 'early');
SELECT next_ids('s', 'early');
INSERT INTO s VALUES (0), (1), (2);
INSERT INTO s SELECT generate_series(3, 19999);
SELECT weir.create_consumer('s', 'late');

-- No weir.sync is needed.
SELECT * FROM weir.read(NULL::s, 'early', max_rows => 2);
SELECT next_ids('s', 'early', 0), next_ids('s', 'early', 9000), next_ids('s', 'early', 1);
TABLE positions;
SELECT next_ids('s', 'early'), next_ids('s', 'early'), next_ids('s', 'late', 5);
SELECT count(*) FROM weir.read(NULL::s, 'early', wait => '10 ms');
SELECT count(*) FROM weir.read(NULL::s, 'late', max_rows => 5, wait => '1 h');
SELECT rows, pending_rows, first_offset, next_offset, ticks > 0, bytes > 0, error FROM weir.streams;

BEGIN;
SELECT next_ids('s', 'late', 10);
ROLLBACK;
BEGIN;
SELECT next_ids('s', 'late', 10);
SAVEPOINT a;
SELECT next_ids('s', 'late', 10);
ROLLBACK TO a;
SELECT next_ids('s', 'late', 5);
COMMIT;
SELECT state_of($$SELECT 1 / (id - 27) FROM weir.read(NULL::s, 'late', 5)$$);
BEGIN;
SELECT next_ids('s', 'late', 5);
PREPARE TRANSACTION 'read';
ROLLBACK PREPARED 'read';
BEGIN;
SELECT next_ids('s', 'late', 5);
PREPARE TRANSACTION 'read';
COMMIT PREPARED 'read';
TABLE positions;

-- A transaction's own rows have no offsets yet.
BEGIN;
INSERT INTO s VALUES (20000);
SELECT next_ids('s', 'early');
COMMIT;
SELECT next_ids('s', 'early');

-- Rows that a query would leave unread must not count as read.
SELECT error_of($$SELECT * FROM weir.read(NULL::s, 'late') LIMIT 1$$);
SELECT q, state_of(replace(q, '@', $$weir.read(NULL::s, 'late', 5)$$)) FROM unnest(ARRAY[
    'SELECT * FROM @ OFFSET 1', 'SELECT * FROM @ FETCH FIRST ROW ONLY', 'SELECT @ LIMIT 1',
    'SELECT * FROM (SELECT * FROM @) r LIMIT 1', 'SELECT * FROM @ ORDER BY id LIMIT 1',
    'WITH r AS (SELECT * FROM @) SELECT * FROM r LIMIT 1', 'SELECT EXISTS (SELECT FROM @)',
    'SELECT * FROM @ UNION ALL SELECT 1 LIMIT 1', 'INSERT INTO s SELECT * FROM @ LIMIT 1',
    'DO $d$ DECLARE n int; BEGIN SELECT id INTO n FROM @; END $d$',
    'DO $d$ DECLARE n int; BEGIN SELECT DISTINCT id INTO n FROM @; END $d$',
    'DO $d$ DECLARE n int; BEGIN SELECT id INTO n FROM @ r JOIN s USING (id); END $d$',
    'DO $d$ DECLARE r record; BEGIN FOR r IN SELECT * FROM weir.read(NULL::s, ''late'') LOOP EXIT; END LOOP; END $d$']) q;
CREATE VIEW batch AS SELECT * FROM weir.read(NULL::s, 'late', 5);
CREATE FUNCTION first_id() RETURNS int LANGUAGE sql AS 'SELECT id FROM batch';
SELECT state_of('SELECT * FROM batch LIMIT 1'), state_of('SELECT first_id()');
\set VERBOSITY sqlstate
BEGIN;
DECLARE c CURSOR FOR TABLE batch;
FETCH 1 FROM c;
COMMIT;
\set VERBOSITY default
SELECT position FROM positions WHERE name = 'late';

-- Queries that do take them all
BEGIN;
DECLARE c CURSOR FOR TABLE batch;
FETCH 2 FROM c;
FETCH ALL FROM c;
COMMIT;
SELECT sum(id) FROM batch WHERE id % 2 = 0;
COPY (TABLE batch) TO stdout;
CREATE TABLE sink USING weir_stream AS TABLE batch;
INSERT INTO sink SELECT id FROM batch, (SELECT 1 LIMIT 1) one;
DO $$ DECLARE r record; BEGIN FOR r IN TABLE batch LOOP INSERT INTO sink VALUES (r.id); END LOOP; END $$;
SELECT runs('TABLE sink');
EXPLAIN (COSTS off) TABLE batch;
SELECT weir.read(NULL::s, 'late', 2);
SELECT n, id FROM generate_series(1, 2) n, LATERAL weir.read(NULL::s, 'late', n);
SELECT * FROM weir.read(NULL::s, 'late', 1) UNION ALL SELECT * FROM weir.read(NULL::s, 'late', 1);

-- Seeking and slices
SELECT weir.seek('s', 'late', 8190), next_ids('s', 'late', 5);
SELECT weir.seek('s', 'late'), next_ids('s', 'late', 5);
SELECT weir.seek('s', 'late', 20001), next_ids('s', 'late');
BEGIN;
SELECT weir.seek('s', 'late');
ROLLBACK;
TABLE positions;
SELECT low, high, runs(format('SELECT id FROM weir.slice(NULL::s, %s, %s)', low, high))
  FROM (VALUES (0, 1), (2, 4), (8000, 17000), (5, 5), (19999, 99999), (30000, 40000)) v (low, high);
SELECT * FROM weir.slice(NULL::s, 10, 20) LIMIT 1;

-- Mistakes
CREATE TABLE h (id int);
SELECT c, error_of('SELECT weir.' || c) FROM unnest(ARRAY[
    $$create_consumer('s', 'late')$$, $$create_consumer('h', 'c')$$, $$create_consumer('s', '')$$,
    $$create_consumer('s', repeat('x', 10000))$$, $$drop_consumer('s', 'nobody')$$, $$seek('s', 'nobody')$$,
    $$seek('s', 'late', -1)$$, $$seek('s', 'late', 20002)$$, $$read(NULL::s, 'nobody')$$, $$read(NULL::s, NULL)$$,
    $$read(NULL::h, 'late')$$, $$read(1, 'late')$$, $$read(NULL::batch, 'late')$$, $$read(ROW(1), 'late')$$,
    $$read(NULL::s, 'late', -1)$$, $$read(NULL::s, 'late', wait => '-1 s')$$, 'slice(NULL::s, -1, 5)',
    'slice(NULL::s, 5, 4)', 'slice(NULL::h, 0, 1)', $$blocks('h')$$, 'blocks(0)']) c;

-- Names are data, belong to one stream, and start afresh when used again.
SELECT weir.create_consumer('s', n), next_ids('s', n, 1) FROM unnest(ARRAY['Late', $$a "b", c='d' \$$, '東京']) n;
SELECT weir.create_consumer('sink', 'late'), next_ids('sink', 'late', 1);
BEGIN;
SELECT weir.drop_consumer('s', 'early');
ROLLBACK;
SELECT weir.drop_consumer('s', 'late'), weir.create_consumer('s', 'late');
SELECT stream, name, position FROM weir.consumers ORDER BY stream::text, name;

-- After TRUNCATE the offsets go on, and those who were behind are lost.
TRUNCATE s;
INSERT INTO s VALUES (20001);
SELECT next_ids('s', 'early');
SELECT error_of($$SELECT next_ids('s', 'late')$$);
SELECT name, position, state FROM weir.consumers WHERE stream = 's'::regclass AND name IN ('early', 'late') ORDER BY 1;
SELECT rows, first_offset, next_offset FROM weir.streams WHERE stream = 's'::regclass;
SELECT weir.seek('s', 'late'), next_ids('s', 'late');

-- So are those who miss a row that was committed, and truncated before its tick.
DO $$ BEGIN INSERT INTO s VALUES (20002); COMMIT; TRUNCATE s; END $$;
SELECT state_of($$SELECT next_ids('s', 'early')$$);
