-- At each limit of the manual a statement is planned in little memory and gives the right answer, and
-- past it is refused.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql
SET statement_timeout = '2 min';
SET jit = off;

-- Copies of a template, with # for the copy's number and ~ for the one before
CREATE FUNCTION copies(template text, n int, separator text = '') RETURNS text
    RETURN (SELECT string_agg(replace(replace(template, '#', i::text), '~', (i - 1)::text), separator)
              FROM generate_series(1, n) i);

-- Whether the process has ever held so many megabytes.  A sanitizer needs many of its own.
CREATE FUNCTION has_held(megabytes int) RETURNS boolean
    RETURN substring(pg_read_file('/proc/self/status') FROM 'VmHWM:\s*(\d+)')::int > megabytes * 1024
           AND pg_read_file('/proc/self/maps') !~ 'libasan';
CREATE FUNCTION declared(query text) RETURNS text
    RETURN split_part(error_of(format('SELECT weir.accelerate(%L, %L)', 'tried', query)), E'\n', 1);
CREATE FUNCTION made(name text, query text) RETURNS text
    RETURN split_part(error_of(format('CREATE TABLE %I WITH (weir.continuous) AS %s', name, query)), E'\n', 1);
CREATE FUNCTION is_current(name text) RETURNS boolean
    RETURN result(name) = result(name || '_weir_query') AND result(name) <> 'no rows';

CREATE TABLE t USING weir AS SELECT n AS a, n AS b FROM generate_series(1, 300) n;
CREATE TABLE s (a int, b int, ts timestamptz) USING weir_stream;
INSERT INTO s SELECT n, n, at(n) FROM generate_series(1, 5) n;
ANALYZE t;

-- Set operations
CALL verify('SELECT a FROM t' || copies(' EXCEPT SELECT #', 256));
CALL verify('SELECT a FROM t' || copies(' EXCEPT SELECT b FROM t WHERE a = #', 63));
SELECT declared('SELECT a FROM t' || copies(' EXCEPT SELECT #', 257));

-- Table references count as they are written.
CALL verify('SELECT count(*) FROM t t0' || copies(' JOIN t t# USING (a)', 63));
SELECT declared('SELECT count(*) FROM t t0' || copies(' JOIN t t# USING (a)', 64));
CALL verify('SELECT a FROM t t0' || copies(' FULL JOIN (SELECT a + # AS a FROM t) t# USING (a)', 5));
CALL verify('SELECT a FROM t WHERE true' || copies(' AND a NOT IN (SELECT b FROM t WHERE a = #)', 30));
SELECT made('joined', 'SELECT a FROM s t0' || copies(' FULL JOIN s t# USING (a)', 5));
SELECT is_current('joined');
SELECT declared('SELECT a FROM t t0' || copies(' FULL JOIN t t# USING (a)', 63));

-- Parameters and nesting
CALL verify('SELECT a FROM t WHERE ' || copies('a = $#', 1000, ' OR '), copies('# * 7', 1000, ', '));
SELECT declared('SELECT a FROM t WHERE ' || copies('a = $#', 1001, ' OR '));
CALL verify(copies('SELECT a, sum(b)::int AS b FROM (', 15) || 'TABLE t' || copies(') q GROUP BY a', 15));
SELECT declared(copies('SELECT a, sum(b)::int AS b FROM (', 16) || 'TABLE t' || copies(') q GROUP BY a', 16));

-- Columns
DO $$ BEGIN EXECUTE format('CREATE TABLE wide (%s) USING weir', copies('c# int DEFAULT #', 1499, ', ')); END $$;
INSERT INTO wide DEFAULT VALUES;
CALL verify(copies('SELECT c# FROM wide', 19, ' UNION ALL '));
SELECT declared(copies('SELECT c# FROM wide', 21, ' UNION ALL '));

-- Many conditions, and many windows
CALL verify('SELECT a FROM t WHERE ' || copies('a <> # * 2', 5000, ' AND '));
\set window 'sum(a) OVER (PARTITION BY b / 100 ORDER BY a ROWS # PRECEDING) c#'
CALL verify('SELECT ' || copies(:'window', 256, ', ') || ' FROM t WHERE a < 5');
SELECT declared('SELECT ' || copies(:'window', 257, ', ') || ' FROM t');
SELECT n, made('r', 'SELECT ' || copies(:'window', n, ', ') || ' FROM s') FROM unnest('{100, 256, 1500}'::int[]) n;
SELECT made('r', 'SELECT ' || copies('(SELECT a + #) c#', 1500, ', ') || ' FROM s');

-- Each level would make this four times as large.
SELECT declared(copies('SELECT a + a + a + a AS a FROM (', 15) || 'TABLE t' || copies(' OFFSET 0) q', 15));
SELECT made('r', copies('SELECT a + a + a + a AS a FROM (', 15) || 'TABLE s' || copies(') q', 15));

-- The columns of a query's state
DO $$ BEGIN EXECUTE format('CREATE TABLE broad (%s) USING weir_stream', copies('c# bool DEFAULT true', 1598, ', ')); END $$;
INSERT INTO broad DEFAULT VALUES;
SELECT made('first', 'SELECT ' || copies('c#', 1597, ', ') || ' FROM broad ORDER BY c1 LIMIT 1');
SELECT is_current('first');
SELECT made('r', 'SELECT ' || copies('c#', 1598, ', ') || ' FROM broad ORDER BY c1 LIMIT 1');

-- Hopping windows, and consumers
SELECT made('hops', $$ SELECT w, count(*) FROM s, weir.hop(ts, '10000 s', '1 s') w WHERE a = 1 GROUP BY w $$);
SELECT is_current('hops');
SELECT made('r', $$ SELECT w, count(*) FROM s, weir.hop(ts, '10001 s', '1 s') w GROUP BY w $$);
CREATE TABLE read (a int) USING weir_stream;
SELECT count(weir.create_consumer('read', 'c' || n)) FROM generate_series(1, 1000) n;
SELECT error_of($$ SELECT weir.create_consumer('read', 'another') $$);
SELECT has_held(250);

-- What is within each of those limits and still too costly
SELECT declared('WITH c0 AS (SELECT)' || copies(', c# AS (SELECT FROM c~ a, c~ b, c~ c, c~ d)', 13) || ' SELECT a FROM t, c13');

-- A result of a terabyte is given up once it has passed the limit.
SELECT error_of($$ SELECT weir.progressive('SELECT repeat(''x'', 1000000) FROM generate_series(1, 1000000)') $$);
SELECT has_held(550);
