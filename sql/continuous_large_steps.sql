-- Steps that are far larger than the query's weir.max_memory.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE event (k int, v int, note text) USING weir_stream;
CREATE TABLE total WITH (weir.continuous) AS SELECT k, sum(v), max(note) FROM event GROUP BY k;
CREATE TABLE copied USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS TABLE total;
CREATE TABLE parity USING weir_stream WITH (weir.continuous, weir.max_memory = '64 kB') AS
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
DROP TABLE copied, parity, total, event;

-- Slices are flushed, a function's rows are spilled, and so are those that two queries share.
CREATE TABLE tap (k int, note text, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 hour');
BEGIN;
CREATE TABLE hops WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT k % 3 AS k, w, count(*), max(note) FROM tap, weir.hop(ts, '1 hour 1 s', '1 hour') w GROUP BY 1, 2;
CREATE TABLE visits WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT k, w, count(*), max(note)
    FROM (SELECT k % 5000 AS k, note, weir.session(ts, '1 hour') OVER (PARTITION BY k % 5000 ORDER BY ts) AS w FROM tap) s
   GROUP BY 1, 2;
CREATE TABLE spread WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT n, count(*), sum(length(note)) FROM tap, generate_series(1, k % 5) n GROUP BY 1;
CREATE TABLE first_sharer USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT k, note FROM tap WHERE k % 10 > 0;
CREATE TABLE second_sharer USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT k, note FROM tap WHERE k % 10 > 0;
CREATE TABLE third_sharer USING weir_stream WITH (weir.continuous, weir.max_memory = '4 MB') AS
  SELECT k, note FROM tap WHERE k % 10 > 0;
COMMIT;
INSERT INTO maintained VALUES ('hops'), ('visits'), ('spread');
INSERT INTO tap VALUES (1, 'one', at(0));
SELECT differences();
SELECT eventually($$(SELECT count(*) FROM weir.plans WHERE name LIKE '%sharer' AND shares_with IS NOT NULL) s$$, '(2)');
SELECT count(*) > 0 FROM weir.monitor('hops', '1 min');
INSERT INTO tap SELECT g, repeat(md5(g::text), 8), at(g % 3000) FROM generate_series(1, 20000) g;
SELECT differences();
SELECT rows_out > 3000 AS was_flushed FROM weir.monitor('hops', '1 min') WHERE operator = 'Slice';
SELECT count(*), count(DISTINCT (k, note)) FROM (TABLE first_sharer UNION ALL TABLE second_sharer UNION ALL TABLE third_sharer) s;
DROP TABLE hops, visits, spread, first_sharer, second_sharer, third_sharer, tap;

-- AFTER triggers fire once for each change, and see the whole step.
CREATE TABLE event (k int) USING weir_stream;
CREATE TABLE counted WITH (weir.continuous) AS SELECT k, count(*) FROM event GROUP BY k;
ALTER TABLE counted ADD UNIQUE (k) DEFERRABLE;
CREATE TABLE fired (action text, k int, count bigint, last bigint);
CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO scratch.fired VALUES (TG_OP, coalesce(NEW.k, OLD.k), coalesce(NEW.count, OLD.count),
                                      (SELECT count FROM scratch.counted WHERE k = 40000));
    RETURN NULL;
END $$;
CREATE TRIGGER came AFTER INSERT ON counted FOR EACH ROW WHEN (NEW.k % 10 = 0) EXECUTE FUNCTION note_change();
CREATE TRIGGER went AFTER DELETE ON counted FOR EACH ROW EXECUTE FUNCTION note_change();
INSERT INTO event SELECT generate_series(1, 40000);
SELECT status('counted');
INSERT INTO event SELECT generate_series(38001, 40000);
SELECT status('counted');
SELECT last, action, count, count(*), count(DISTINCT k) FROM fired GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
DROP TABLE counted, event;
