-- Steps that are far larger than the query's weir.max_memory.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE event (k int, v int, note text) USING weir_stream;
CREATE TABLE total WITH (weir.continuous) AS SELECT k, sum(v), max(note) FROM event GROUP BY k;
CREATE TABLE copied USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS TABLE total;
CREATE TABLE parity USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT k / 2 AS half, sum % 2 AS odd FROM total;
INSERT INTO event SELECT g, g, CASE WHEN g % 7 > 0 THEN repeat(md5(g::text), 8) END FROM generate_series(1, 20000) g;
SELECT status('copied'), result('(SELECT count(*), sum(weir_diff) FROM copied) c');

-- Rows that came and went cancel out, however far apart they are, and those that go are first.
SELECT weir.pause('copied'), weir.pause('parity');
INSERT INTO event SELECT g, 1 FROM generate_series(1, 20000) g;
SELECT status('total');
INSERT INTO event SELECT g, 1 FROM generate_series(1, 20000) g WHERE g % 4 > 0;
SELECT status('total'), news('copied') <> '', news('parity') <> '';
SELECT weir.resume('copied'), weir.resume('parity');
SELECT status('copied'), status('parity');
SELECT weir_diff, count(*), min(n), max(n)
  FROM (SELECT weir_diff, row_number() OVER () AS n FROM weir.read(NULL::copied, 'news')) r GROUP BY 1 ORDER BY 1;
SELECT weir_diff, count(*) FROM weir.read(NULL::parity, 'news') GROUP BY 1 ORDER BY 1;
SELECT count(*) AS wrong
  FROM (SELECT FROM (TABLE copied UNION ALL SELECT *, -1 FROM total) r GROUP BY k, sum, max HAVING sum(weir_diff) <> 0) w;
SELECT name, memory_bytes < 2000000 AS is_freed FROM weir.queries WHERE name <> 'total'::regclass ORDER BY 1;
