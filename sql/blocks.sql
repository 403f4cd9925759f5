-- Each encoding, at the edges of chunks (512 rows) and blocks (8192 rows).
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

-- Column wN spans exactly N bits.  Rows 0 and 1 of each chunk hold its extremes.
CREATE FUNCTION spread(n int, width int) RETURNS bigint LANGUAGE sql IMMUTABLE
RETURN CASE WHEN width = 0 THEN -7
            ELSE CASE n % 512 WHEN 0 THEN (1::bigint << 63) WHEN 1 THEN ~(1::bigint << 63)
                              ELSE hashint8extended(n, width) END >> (64 - width) END;
SELECT format('CREATE TABLE widths USING weir AS SELECT n AS id, %s FROM generate_series(0, 16999) n',
              string_agg(format('spread(n, %s) AS w%1$s', width), ', ')) AS command
  FROM generate_series(0, 64) width \gset
:command;
SELECT min(w1), max(w1), min(w33), max(w33), min(w64), max(w64) FROM widths;
CALL verify('SELECT * FROM widths WHERE id >= $1', '0');
CALL verify('SELECT * FROM widths WHERE id = $1', '0; 1; 511; 512; 8191; 8192; 16383; 16384; 16999; 17000');
SELECT rows, blocks FROM weir.tables WHERE relation::text = 'widths';

-- Sums that overflow 64 bits, and keys at both ends of the range
CALL verify('SELECT sum(w64), avg(w63), sum(abs(w62)), min(w64), max(w57) FROM widths WHERE id > $1', '-1; 9000; 17000');
CALL verify('SELECT id FROM widths WHERE w64 = $1', '-9223372036854775808; 9223372036854775807; 0');
CALL verify('SELECT id FROM widths WHERE w64 > $1', '9223372036854775806; 9223372036854775807');

-- Blocks of one column differ in their nulls and in how well a dictionary suits them.
CREATE TABLE mixed USING weir AS
SELECT n AS id,
       NULL::int AS never,
       CASE WHEN n / 8192 <> 1 THEN n END AS null_block,
       nullif(n % 64, 63)::int2 AS null_in_word,
       CASE WHEN n = 8192 THEN 'only' END AS once,
       CASE n / 8192 WHEN 0 THEN 'few' || n % 3 WHEN 1 THEN md5(n::text) ELSE 'same' END AS words,
       CASE WHEN n % 5 > 0 THEN md5((n % 300)::text)::uuid END AS fixed,
       (n - 9000) / 8.0::float8 AS fraction,
       n % 3 = 0 AS flag
  FROM generate_series(0, 16999) n;
CALL verify('SELECT * FROM mixed WHERE id >= $1', '0');
CALL verify('SELECT id FROM mixed WHERE words = $1', $$ 'few1'; md5('9000'); 'same'; 'absent'; NULL $$);
CALL verify('SELECT count(never), count(null_block), sum(null_in_word), max(once), count(DISTINCT fixed)
               FROM mixed WHERE id BETWEEN $1 AND $2', '0, 17000; 8191, 8192; 8192, 16383; 5, 4');

-- No rows, one row, and a block that is just full or just over
CREATE TABLE sized (id int, v text) USING weir;
\set all 'SELECT count(*), sum(id), max(v) FROM sized WHERE id > $1'
CALL verify(:'all', '0');
INSERT INTO sized VALUES (1, '1');
CALL verify(:'all', '0');
INSERT INTO sized SELECT n, n FROM generate_series(2, 8192) n;
CALL verify(:'all', '0; 8191');
INSERT INTO sized VALUES (8193, 'last');
CALL verify(:'all', '0; 8192');

CREATE TABLE no_columns () USING weir;
INSERT INTO no_columns SELECT FROM generate_series(1, 3);
CALL verify('SELECT count(*) + $1 FROM no_columns', '0');

-- Blocks are compressed.
CREATE TABLE narrow USING weir AS
SELECT n::bigint AS id, 'one of three ' || n % 3 AS kind FROM generate_series(1, 100000) n;
SELECT weir.sync();
SELECT bytes < pg_relation_size('narrow') / 4 FROM weir.tables WHERE relation::text = 'narrow';
