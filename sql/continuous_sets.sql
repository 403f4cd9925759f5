-- Grouping sets, set-returning functions, constant rows, weir.first and weir.last
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- Each query is made over the stream, and over a table whose rows change and go.
CREATE TABLE event (seq int, id int, k int, g text, v int, x numeric, ts timestamptz) USING weir_stream;
CREATE TABLE latest (LIKE event);
CREATE FUNCTION add_up(int, int) RETURNS int LANGUAGE sql IMMUTABLE RETURN $1 + coalesce($2, 100);
CREATE AGGREGATE from_seven(int) (sfunc = add_up, stype = int, initcond = 7);

CREATE TABLE definitions AS SELECT $$
rollup@: SELECT k, g, count(*), sum(v), grouping(k, g) AS which FROM @ GROUP BY ROLLUP (k, g)
cube@: SELECT k, g, v % 2 AS odd, min(x), count(DISTINCT v), grouping(v % 2, k) AS which FROM @ GROUP BY CUBE (k, g, v % 2)
no_total@: SELECT k, g, max(v), sum(k) FROM @ GROUP BY GROUPING SETS ((k), (g))
common@: SELECT weir.tumble(ts, '20 s') AS w, k, count(*) FROM @ GROUP BY 1, ROLLUP (k)
averages@: SELECT k, v % 2 AS odd, avg(v), avg(x) AS mean, sum(x), min(g), count(v) FILTER (WHERE x > 1) FROM @ GROUP BY CUBE (1, 2) HAVING count(*) <> 3
twice@: SELECT k, count(*) FROM @ GROUP BY GROUPING SETS ((), k, (), k)
once@: SELECT k, g, count(*) FROM @ GROUP BY DISTINCT ROLLUP (k, g), ROLLUP (k)
only_total@: SELECT 1 AS one FROM @ GROUP BY ()
no_calls@: SELECT k, g FROM @ GROUP BY CUBE (k, g)
of_nothing@: SELECT k, count(*), from_seven(v), array_agg(v ORDER BY v), rank(k) WITHIN GROUP (ORDER BY v), sum(10 / v) FILTER (WHERE v <> 0) FROM @ GROUP BY ROLLUP (k)
over_keys@: SELECT coalesce(k + v, -1) AS total, k IS NULL AS absent, count(*) FROM @ GROUP BY GROUPING SETS (k, k + v, ()) HAVING k + v IS NULL OR k + v > 2
constant_key@: SELECT 'a' AS label, 'a' AS other, 1 + 1 AS two, (1 + 1) * 2 AS four, count(*) FROM @ GROUP BY ROLLUP (1, 3) HAVING count(*) > 0
ranked@: SELECT k, g, rank() OVER (PARTITION BY grouping(k, g) ORDER BY count(*)), sum(k) OVER () FROM @ GROUP BY ROLLUP (k, g)
in_subqueries@: SELECT k, (SELECT grouping(k)) AS which, (SELECT k + 1) AS next, (SELECT count(*) FROM event e WHERE e.k = t.k), sum((SELECT k)) FROM @ t GROUP BY ROLLUP (k)
by_alias@: SELECT a.k, b.v, count(*) FROM @ a JOIN @ b USING (k) GROUP BY ROLLUP (k, b.v)
filtered@: SELECT * FROM (SELECT k, g, count(*) FROM @ GROUP BY CUBE (k, g)) t WHERE k = 1 OR g IS NULL
nested@: SELECT id, unnest(regexp_matches(g, '([a-z])([a-z])?', 'g')) FROM @
side_by_side@: SELECT id, generate_series(1, k) AS a, generate_series(1, v % 3) AS b, unnest(ARRAY[g]) FROM @
depths@: SELECT id, generate_series(1, generate_series(1, k)) AS a, generate_series(v, 3) + generate_series(1, k) AS b FROM @
fields@: SELECT id, (json_each_text(json_build_object('k', k, 'g', g))).*, generate_series(1, 3) FROM @
rows_from@: SELECT id, r.* FROM @, ROWS FROM (generate_series(1, k), unnest(ARRAY[g, 'z'])) WITH ORDINALITY r (a, b, n)
after_groups@: SELECT k, generate_series(1, count(*) % 3), unnest(array_agg(v ORDER BY v)) FROM @ GROUP BY k
as_key@: SELECT unnest(ARRAY[k, v]) AS n, count(*) FROM @ GROUP BY ROLLUP (1)
after_windows@: SELECT id, generate_series(1, count(*) OVER (PARTITION BY k) % 3) FROM @
as_partition@: SELECT id, unnest(ARRAY[k, v]) AS n, count(*) OVER (PARTITION BY unnest(ARRAY[k, v])) FROM @
gaps@: SELECT m, coalesce(n, 0) AS n FROM generate_series(at(0), at(100), '10 s') m LEFT JOIN (SELECT date_bin('10 s', ts, at(0)) AS m, count(*) AS n FROM @ GROUP BY 1) t USING (m)
gaps_by_key@: SELECT n, g, count(id) FROM generate_series(0, 4) n CROSS JOIN (VALUES ('ab'), ('z')) l (g) LEFT JOIN @ t USING (g) WHERE k IS NULL OR k = n GROUP BY 1, 2
gaps_within@: SELECT n, count(id) FROM generate_series((SELECT min(v) FROM @), (SELECT max(v) + 2 FROM @)) n LEFT JOIN @ ON v = n GROUP BY n
listed@: SELECT label, sum(v) FROM (VALUES (1, 'one'), (2, 'two'), (9, 'nine'), (NULL, 'none')) l (k, label) LEFT JOIN @ USING (k) GROUP BY label
missing@: SELECT n FROM generate_series(0, 9) n WHERE NOT EXISTS (SELECT FROM @ WHERE v = n)
either@: SELECT n, id FROM generate_series(0, 2) n FULL JOIN @ ON k = n
branches@: (SELECT k FROM @ UNION ALL SELECT 7 UNION ALL VALUES (8), (1)) EXCEPT ALL SELECT generate_series(1, 2)
skipping@: SELECT seq FROM @ ORDER BY v, seq OFFSET 5
fenced@: SELECT count(*), (SELECT count(*) FROM (SELECT FROM @ LIMIT ALL OFFSET 3) b) AS fewer FROM (SELECT * FROM @ OFFSET 0) a
unhashed@: SELECT v::money, k::bit(3), count(*) FROM @ GROUP BY 1, 2
ends@: SELECT k, weir.first(g, seq), weir.last(x, seq), weir.last(10 / v, ts + seq * interval '1 us') FILTER (WHERE v <> 0) AS tenth FROM @ GROUP BY ROLLUP (k)
ends_by_text@: SELECT weir.first(v, g || seq), weir.last(ARRAY[k, v], nullif(seq % 1000, 3)), weir.first(DISTINCT k, k) AS least FROM @
ends_so_far@: SELECT seq, weir.last(v, seq * 7 % 1009) OVER (PARTITION BY k ORDER BY seq) FROM @
$$ AS text;
DO $$ DECLARE input text; BEGIN FOREACH input IN ARRAY '{event, latest}'::text[] LOOP
    EXECUTE format('CALL maintain(%L)', replace((SELECT text FROM definitions), '@', input));
END LOOP; END $$;

CREATE PROCEDURE play(first int, last int) LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO event SELECT n, n * 7 % 13, nullif(n % 4, 3), (ARRAY['ab', 'b c', '', NULL])[n % 7 % 4 + 1], nullif(n * 5 % 7, 6),
                             n % 9 / 2.0, at(nullif(n * 11 % 90, 22)) FROM generate_series(first, last) n;
    DELETE FROM latest WHERE id IN (SELECT id FROM event WHERE seq >= first);
    INSERT INTO latest SELECT * FROM (SELECT DISTINCT ON (id) * FROM event WHERE seq >= first ORDER BY id, seq DESC) e
     WHERE seq % 5 <> 0 AND seq < 1000;
END;
SELECT differences();
SELECT result('rollupevent'), result('of_nothinglatest');
CALL play(1, 20);
SELECT differences();
CALL play(21, 22);
SELECT differences();
CALL reload_queries();
CALL play(23, 40);
SELECT differences();

-- Every row of the table goes.
CALL play(1001, 1013);
SELECT differences();
SELECT result('rolluplatest'), result('endslatest');

-- Over rows that only come, a group keeps one value for each call.
CREATE TABLE prices WITH (weir.continuous) AS SELECT k, weir.first(v, seq), weir.last(v, seq) FROM event GROUP BY k;
SELECT result('prices'), state_rows('prices');

-- They are ordinary aggregates.  A null time is ignored, and a null value is not.
CREATE TABLE reading AS SELECT n % 3 AS k, nullif(repeat(n::text, 2), '11') AS v, nullif(n, 2) AS ts FROM generate_series(1, 3000) n;
SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0; SET max_parallel_workers_per_gather = 2;
EXPLAIN (COSTS OFF) SELECT weir.first(v, ts), weir.last(v, ts) FROM reading;
SELECT k, weir.first(v, ts), weir.last(v, ts), weir.last(ts, v), weir.first(ts, ts) FILTER (WHERE ts = 7) FROM reading GROUP BY k ORDER BY k;
SELECT weir.first(v, ts), weir.last(v, ts) FROM reading WHERE ts IS NULL;
SELECT error_of('SELECT weir.first(k, point(k, k)) FROM reading');
SELECT error_of('CREATE TABLE q WITH (weir.continuous) AS SELECT weir.first(k, point(k, k)) FROM event');

-- A window that every grouping set has still closes.  An event time alone will do for a retention.
CREATE TABLE sale (shop int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE closed WITH (weir.continuous, weir.emit = final) AS
  SELECT lower(weir.tumble(ts, '10 s')), shop, count(*) FROM sale GROUP BY weir.tumble(ts, '10 s'), ROLLUP (shop);
CREATE TABLE recent WITH (weir.continuous, weir.retention = '20 s') AS SELECT * FROM sale WHERE shop > 0;
INSERT INTO sale VALUES (1, at(1)), (2, at(2)), (1, at(12));
SELECT result('closed'), result('recent');
INSERT INTO sale VALUES (1, at(30));
SELECT result('closed'), result('recent');
INSERT INTO sale VALUES (3, at(3)), (4, at(14));
SELECT result('recent'), rejects('recent');
ALTER TABLE recent RESET (weir.retention);
INSERT INTO sale VALUES (6, at(90));
SELECT result('recent'), status('recent');
SELECT line FROM weir.explain('closed') line WHERE line LIKE '%Group%';
