-- Subqueries anywhere, LATERAL and outer joins equal their SELECT while all their inputs change.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (id int, k int, v int, note text, n numeric, doc json, ts timestamptz) USING weir_stream;
CREATE TABLE t (LIKE s);
CREATE AGGREGATE total(int) (sfunc = int4pl, stype = int, initcond = 7);
CREATE TABLE shapes (name text, definition text);
COPY shapes FROM stdin (DELIMITER '#');
exists_column#SELECT id, EXISTS (SELECT FROM @ b WHERE b.v = a.k LIMIT 1) FROM @ a
exists_later#SELECT id, EXISTS (SELECT FROM @ b WHERE b.k = a.k AND b.v > a.v) FROM @ a
exists_band#SELECT id, EXISTS (SELECT FROM @ b WHERE b.k = a.k AND b.id <> a.id AND b.ts BETWEEN a.ts AND a.ts + '9 s') FROM @ a
in_column#SELECT id, v IN (SELECT v FROM @ b WHERE b.k = a.k AND b.id <> a.id) AS found FROM @ a
under_or#SELECT id FROM @ WHERE k = 1 OR v NOT IN (SELECT v FROM @ WHERE k = 2)
under_case#SELECT id, CASE WHEN v > ALL (SELECT v FROM @ b WHERE b.k = a.k + 1) THEN 1 WHEN (k, v) IN (SELECT v, k FROM @) THEN 2 END FROM @ a
in_having#SELECT k FROM @ a GROUP BY k HAVING count(*) > 5 OR EXISTS (SELECT FROM @ b WHERE b.v = sum(a.v) % 7)
in_argument#SELECT k, sum((SELECT count(*) FROM @ b WHERE b.v < a.v)) FROM @ a GROUP BY k
in_key#SELECT (SELECT max(v) FROM @ b WHERE b.k = a.k) / 9 + 1 AS x, count(*) FROM @ a GROUP BY (SELECT max(v) FROM @ b WHERE b.k = a.k) / 9
in_on#SELECT a.id, b.id AS other FROM @ a LEFT JOIN @ b ON a.k = b.k AND (SELECT min(v) FROM @ c WHERE c.k = b.v) < (SELECT max(v) FROM @ c WHERE c.k = a.v)
in_on_both#SELECT a.id, b.id AS other FROM @ a LEFT JOIN @ b ON a.k = b.k AND EXISTS (SELECT FROM @ c WHERE c.v = a.v + b.v)
in_function#SELECT id, x FROM @ a LEFT JOIN unnest(ARRAY[k, v]) x ON x IN (SELECT v FROM @ b WHERE b.k = a.k)
listed#SELECT id, ARRAY(SELECT note FROM @ b WHERE b.v = a.k ORDER BY id DESC) FROM @ a
listed_arrays#SELECT id, ARRAY(SELECT ARRAY[k, v] FROM @ b WHERE b.id < a.id ORDER BY id DESC LIMIT 2) FROM @ a
scalar#SELECT id, (SELECT doc FROM @ b WHERE b.id = a.v)::text, (SELECT coalesce(b.v, a.k) FROM @ b WHERE b.id = a.id + 1) FROM @ a
scalar_row#SELECT id, (k, v) < (SELECT k, v FROM @ b WHERE b.id = a.id + 1) AS less FROM @ a
scalar_alone#SELECT id, (SELECT a.v + (SELECT max(k) FROM @) WHERE a.k > 1) AS x FROM @ a
scalar_first#SELECT id, (SELECT coalesce(v, -1) FROM @ b WHERE b.k = a.v ORDER BY id DESC LIMIT 1) FROM @ a
count_bug#SELECT id FROM @ a WHERE k - 1 IN (SELECT count(*) FROM @ b WHERE b.v = a.id)
count_having#SELECT id, (SELECT count(*) FROM @ b WHERE b.v = a.v HAVING count(*) <> 1) FROM @ a
own_aggregate#SELECT id, (SELECT total(v) + rank(a.v) WITHIN GROUP (ORDER BY v) FROM @ b WHERE b.k = a.v) AS x FROM @ a
by_spelling#SELECT id, (SELECT max(a.n::text || a.doc::text || b.v) FROM @ b WHERE b.k >= a.n) FROM @ a
by_null#SELECT id, (SELECT count(*) FROM @ b WHERE b.v = a.v OR a.v IS NULL) FROM @ a
two_levels#SELECT id FROM @ a WHERE NOT EXISTS (SELECT FROM @ b WHERE b.k = a.k AND NOT EXISTS (SELECT FROM @ c WHERE c.k = b.k AND c.v >= a.v + b.v))
three_levels#SELECT id, (SELECT sum((SELECT max(c.v) FROM @ c WHERE c.v < b.v AND c.k IN (SELECT k FROM @ d WHERE d.v > a.v))) FROM @ b WHERE b.k = a.k) FROM @ a
reused#SELECT id, m, EXISTS (SELECT FROM @ b WHERE b.v + a.k = m) FROM (SELECT *, (SELECT max(v) FROM @) AS m FROM @) a
guarded#SELECT id, CASE k WHEN 1 THEN 0 ELSE (SELECT count(*) FROM @ b WHERE b.v = 20 / (a.k - 1)) END, v = 3 OR EXISTS (SELECT FROM @ b WHERE b.v = 9 / (a.v - 3)) AS x FROM @ a
unasked#SELECT id, (SELECT sum(12 / (b.k - 2)) FROM @ b WHERE b.k = a.k), (SELECT v FROM @ b WHERE b.k = a.k + 9) FROM @ a WHERE k <> 2
top_k#SELECT g.k, x.id FROM (SELECT DISTINCT k FROM @) g, LATERAL (SELECT id FROM @ WHERE k = g.k ORDER BY v DESC, id LIMIT 3 OFFSET 1) x
top_ties#SELECT a.id, x.v FROM @ a LEFT JOIN LATERAL (SELECT v FROM @ WHERE k = a.k ORDER BY v FETCH FIRST 1 ROW WITH TIES) x ON x.v < a.v
nearest#SELECT a.id, x.id AS other FROM @ a, LATERAL (SELECT id FROM @ WHERE id <> a.id ORDER BY abs(v - a.v), id LIMIT 2) x
previous#SELECT a.id, x.id AS other FROM @ a LEFT JOIN LATERAL (SELECT id FROM @ WHERE k = a.k AND note < a.note ORDER BY note DESC, id LIMIT 1) x ON true
extremes#SELECT id, (SELECT max(ts) FROM @ WHERE k = a.k AND ts <= a.ts), (SELECT min(note) FROM @ WHERE a.note < note) FROM @ a
lateral_sums#SELECT a.id, x.* FROM @ a LEFT JOIN LATERAL (SELECT count(*) + 1 AS c, coalesce(sum(v), a.k) FROM @ WHERE k = a.v) x ON true
lateral_groups#SELECT a.id, x.* FROM @ a, LATERAL (SELECT k, avg(v) FROM @ WHERE v > a.v GROUP BY k HAVING count(*) > a.k) x
lateral_windows#SELECT a.id, x.* FROM @ a, LATERAL (SELECT lag(v) OVER (ORDER BY id), rank() OVER (ORDER BY v) FROM @ WHERE n > a.n + 20) x
keyed_windows#SELECT a.id, x.* FROM @ a, LATERAL (SELECT lead(v) OVER (ORDER BY id) FROM @ WHERE v = a.v) x
lateral_sets#SELECT a.id, x.* FROM @ a, LATERAL ((SELECT k FROM @ WHERE v < a.v UNION ALL SELECT a.k) EXCEPT ALL SELECT k FROM @ WHERE id > a.v) x
lateral_first#SELECT a.id, x.* FROM @ a, LATERAL (SELECT DISTINCT ON (k) k, v FROM @ WHERE v > a.v ORDER BY k, v LIMIT 2) x
lateral_pair#SELECT a.id, b.id AS other, x.* FROM @ a JOIN @ b ON a.v = b.id, LATERAL (SELECT count(*) FROM @ WHERE v BETWEEN a.k AND b.v) x
full_join#SELECT a.id, b.id AS other FROM @ a FULL JOIN @ b ON a.v = b.v AND a.k < b.k AND a.id IN (SELECT v FROM @)
full_ties#SELECT count(*), count(id) AS n FROM (SELECT DISTINCT ON (k) id, k, v FROM @ WHERE k + v > 0 ORDER BY k) a FULL JOIN (SELECT DISTINCT k, v FROM @) b USING (k, v)
in_with#WITH c AS (SELECT k, max(v) AS m FROM @ GROUP BY k) SELECT id, (SELECT count(*) FROM c WHERE m > a.v), v IN (SELECT m FROM c) AS x FROM @ a
in_rollup#SELECT a.id, x.* FROM @ a, LATERAL (SELECT k, count(*) FROM @ WHERE v = a.v GROUP BY ROLLUP (k)) x
in_keys#SELECT a.id FROM @ a LEFT JOIN @ b ON b.id = a.v WHERE (b.k, a.n) IN (SELECT k + 1, n FROM @ WHERE v > 3 AND a.k > 1)
left_any#SELECT a.id, b.id AS other FROM @ a LEFT JOIN @ b ON a.v = b.id OR a.k > b.v
null_safe#SELECT id FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.k IS NOT DISTINCT FROM a.k AND b.v > a.v)
whole_rows#SELECT row_to_json(a)::text, (SELECT jsonb_agg(b ORDER BY id) FROM @ b WHERE b.v = a.k) FROM @ a
whole_join#SELECT j::text FROM (@ a LEFT JOIN (SELECT v AS id, k AS x FROM @) b USING (id)) j
whole_function#SELECT id, to_jsonb(f) AS f, to_jsonb(x) AS x FROM @ a LEFT JOIN json_each_text(doc) f ON k > 1, LATERAL (VALUES (k, v)) x (p, q)
\.
SELECT string_agg(format('%s_%s: %s', name, source, replace(definition, '@', source)), E'\n') AS definitions
  FROM shapes, unnest('{s, t}'::text[]) source \gset
CALL maintain(:'definitions');

-- Only what is correlated by more than equality, or could fail for other keys, is a dependent join.
SELECT name, array_to_string(ARRAY(SELECT (regexp_matches(weir.explain(name || '_s'), '(?:\w[\w -]*)?Join', 'g'))[1]), ', ')
  FROM shapes;

CREATE FUNCTION pick(id int, salt int, count int) RETURNS int LANGUAGE sql
RETURN CASE WHEN hashint4(id * 64 + salt + 32) % 11 <> 0 THEN abs(hashint4(id * 64 + salt) % count) END;
-- The table gets the stream's rows too, and then some of its rows change and go.
CREATE PROCEDURE feed(first int, last int) LANGUAGE sql AS $$
    INSERT INTO s SELECT g, pick(g, 1, 5), pick(g, 2, 25), chr(65 + pick(g, 4, 20)), round(pick(g, 5, 10) * 3, g % 3),
                         json_build_object('a', pick(g, 3, 3)), at(pick(g, 6, 100))
      FROM generate_series(first, last) g;
    INSERT INTO t SELECT * FROM s WHERE id >= first;
    UPDATE t SET k = pick(id + last, 7, 5), v = pick(id + last, 8, 25), n = n * 1.0 WHERE pick(id + last, 9, 4) = 0;
    DELETE FROM t WHERE pick(id + last, 10, 5) = 0;
$$;
SELECT differences();
CALL feed(1, 3);
SELECT differences();
CALL feed(4, 24);
SELECT differences();
DO $$ BEGIN EXECUTE (SELECT string_agg(format('ALTER TABLE %I SET (weir.max_memory = %L)', name, '1 kB'), ';') FROM maintained); END $$;
CALL reload_queries();
CALL feed(25, 40);
SELECT differences();
CALL feed(41, 42);
SELECT differences();
DELETE FROM t;
SELECT differences();
SELECT count(weir.pause(name)) FROM weir.queries;
DELETE FROM maintained;

-- Two rows are PostgreSQL's error, once an outer row asks for them.
CREATE TABLE asks (k int) USING weir_stream;
CREATE TABLE answers (k int, v int) USING weir_stream;
CALL maintain($$
answered: SELECT k, (SELECT v FROM answers WHERE k = asks.k) FROM asks
spared: SELECT k, CASE WHEN k <> 2 THEN (SELECT v FROM answers WHERE k = asks.k) END FROM asks
$$);
INSERT INTO answers VALUES (1, 10), (2, 20), (2, 20);
INSERT INTO asks VALUES (1), (3);
SELECT differences();
INSERT INTO asks VALUES (2);
SELECT status('answered'), result('spared');

-- Bounds on time carry through a dependent join, so its rows become final and its state goes.
CREATE TABLE visit (k int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
CREATE TABLE recent USING weir_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT k, ts, (SELECT count(*) FROM visit b WHERE b.k = a.k AND b.ts BETWEEN a.ts - interval '10 s' AND a.ts),
         EXISTS (SELECT FROM visit b WHERE b.k = a.k AND b.ts > a.ts AND b.ts < a.ts + interval '5 s')
    FROM visit a;
INSERT INTO visit VALUES (1, at(5)), (1, at(8)), (2, at(15)), (1, at(17));
SELECT weir.advance('visit', at(16));
SELECT result('recent');
SELECT weir.advance('visit', at(1000));
SELECT result('recent'), state_rows('recent');
