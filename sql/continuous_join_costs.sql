-- Joins keep their keys, and a semi join costs what its input and output do.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (id int, k int, v int, big bigint, note text, n numeric, ts timestamptz) USING weir_stream;

-- Its rows change, and go when an id's newest row has no key.
CREATE TABLE latest WITH (weir.continuous) AS
  SELECT * FROM (SELECT DISTINCT ON (id % 20) * FROM s ORDER BY id % 20, id DESC) l WHERE k IS DISTINCT FROM 0;
CREATE TABLE shapes (name text, definition text);
COPY shapes FROM stdin (DELIMITER ':');
nested_left:SELECT a.id, c.v FROM @ a LEFT JOIN (@ b JOIN @ c ON b.id = c.id) ON a.id = b.id + 1
nested_computed:SELECT a.id, x FROM @ a LEFT JOIN (SELECT b.id AS b, c.id AS c, 1 AS x FROM @ b, @ c) j ON a.id = b AND b = c + 1
nested_in:SELECT id FROM @ WHERE id IN (SELECT b.v FROM @ b JOIN @ c ON b.id = c.v)
nested_implied:SELECT id FROM @ a WHERE NOT EXISTS (SELECT FROM @ b, @ c WHERE b.v = a.id AND a.id = c.big)
keys_first:SELECT a.id FROM @ a, @ b, @ c WHERE a.v < b.v AND a.id = c.v AND c.id = b.id
null_safe:SELECT a.id, b.id AS other FROM @ a JOIN @ b ON a.v IS NOT DISTINCT FROM b.v AND a.note IS NOT DISTINCT FROM b.note
left_only:SELECT a.id, b.id AS other FROM @ a LEFT JOIN @ b ON a.v = b.v AND a.k > 2
by_key:SELECT id FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.k = a.k AND b.v > 30 AND a.v > 5)
keyless:SELECT id FROM @ WHERE NOT EXISTS (SELECT FROM @ WHERE v = 7)
not_in:SELECT id FROM @ WHERE v NOT IN (SELECT v FROM @ WHERE k = 1 AND id % 3 = 0)
greater:SELECT id FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.k = a.k AND b.v > a.v)
least:SELECT id FROM @ a WHERE NOT EXISTS (SELECT FROM @ b WHERE b.big = a.k AND b.big <= a.v)
first_seen:SELECT id FROM @ a WHERE NOT EXISTS (SELECT FROM @ b WHERE b.k = a.k AND b.ts < a.ts)
by_text:SELECT id FROM @ a WHERE note >= ALL (SELECT note FROM @ b WHERE b.k = a.k AND note IS NOT NULL)
by_numeric:SELECT id FROM @ WHERE n >= ANY (SELECT n + 1 FROM @ WHERE k = 2)
differs:SELECT id FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.v = a.v AND b.k <> a.k)
highest:SELECT id FROM @ WHERE v = (SELECT max(v) FROM @)
above_mean:SELECT id FROM @ WHERE v > 0.9 * (SELECT avg(v) FROM @) AND k > 1
below_own:SELECT id FROM @ a WHERE v < (SELECT sum(v) / 10 FROM @ b WHERE b.k = a.k)
newest:SELECT id FROM @ WHERE v <= (SELECT v FROM @ ORDER BY id DESC LIMIT 1)
frequent:SELECT id FROM @ a WHERE (SELECT count(*) FROM @ b WHERE b.v = a.v) > 2
rare:SELECT id FROM @ a WHERE (SELECT count(*) FROM @ b WHERE b.v = a.id) < 2
divided:SELECT id FROM @ WHERE v > (SELECT 1000 / count(*) FROM @)
guarded:SELECT id FROM @ a WHERE EXISTS (SELECT FROM @ b WHERE b.v = a.v + 1 AND a.k > 100 / b.v)
in_from:SELECT id FROM @, (SELECT avg(v) FROM @) m WHERE v > avg
in_from_by_key:SELECT id FROM @ JOIN (SELECT k, max(v) FROM @ GROUP BY k HAVING count(*) > 1) m USING (k) WHERE v < max
in_from_many:SELECT id FROM @ a JOIN (SELECT k, max(v) FROM @ GROUP BY k, big) m USING (k) WHERE v < max
in_from_shown:SELECT id, max FROM @, (SELECT max(v) FROM @) m WHERE v > max - 5
shown_too:SELECT id, m FROM (SELECT *, (SELECT max(v) FROM @) AS m FROM @) x WHERE v >= m - 3
\.
SELECT string_agg(format('%s_%s: %s', name, source, replace(definition, '@', source)), E'\n') AS definitions
  FROM shapes, unnest('{s, latest}'::text[]) source \gset
CALL maintain(:'definitions');
SELECT name, array_to_string(ARRAY(SELECT (regexp_matches(weir.explain(name || '_s'), '(?:\w[\w -]*)?Join|Group|Top', 'g'))[1]), ', ')
  FROM shapes;

CREATE FUNCTION pick(id int, salt int, count int) RETURNS int LANGUAGE sql
RETURN CASE WHEN hashint4(id * 64 + salt + 32) % 11 <> 0 THEN abs(hashint4(id * 64 + salt) % count) END;
CREATE PROCEDURE feed(first int, last int) LANGUAGE sql AS $$
    INSERT INTO s SELECT g, pick(g, 1, 5), pick(g, 2, 40), pick(g, 3, 30), chr(65 + pick(g, 4, 20)),
                         round(pick(g, 5, 30), g % 3), at(pick(g, 6, 100))
      FROM generate_series(first, last) g
$$;
SELECT differences();
CALL feed(1, 3);
SELECT differences();
CALL feed(4, 20);
SELECT differences();
CALL feed(21, 27);
SELECT differences();
CALL reload_queries();
CALL feed(28, 60);
SELECT differences();
CALL feed(61, 62);
SELECT differences();

SELECT count(weir.pause(name)) FROM weir.queries;
DELETE FROM maintained;

-- With 2,000 rows on one key, 100 more send a join about 100 rows, and it gives only what changes.
CREATE TABLE hot (k int, v int) USING weir_stream;
CALL maintain($$
nested: SELECT a.v FROM hot a LEFT JOIN (hot b JOIN hot c ON b.v = c.v) ON a.v = b.v
implied: SELECT v FROM hot a WHERE EXISTS (SELECT FROM hot b, hot c WHERE b.v = a.v AND c.v = a.v)
present: SELECT v FROM hot a WHERE EXISTS (SELECT FROM hot b WHERE b.k = a.k AND b.v > 0)
absent: SELECT v FROM hot WHERE k NOT IN (SELECT -k FROM hot)
not_last: SELECT v FROM hot a WHERE EXISTS (SELECT FROM hot b WHERE b.k = a.k AND b.v > a.v)
not_alone: SELECT v FROM hot a WHERE EXISTS (SELECT FROM hot b WHERE b.k = a.k AND b.v <> a.v)
top: SELECT v FROM hot WHERE v = (SELECT max(v) FROM hot)
upper_half: SELECT v FROM hot a WHERE v > (SELECT avg(v) FROM hot b WHERE b.k = a.k)
busy: SELECT v FROM hot a WHERE (SELECT count(*) FROM hot b WHERE b.k = a.k) > 5
below_mean: SELECT v FROM hot, (SELECT avg(v) FROM hot) m WHERE v < avg
joined_busy: SELECT v FROM hot JOIN (SELECT k FROM hot GROUP BY k HAVING count(*) > 5) b USING (k)
$$);
INSERT INTO hot SELECT 1, generate_series(1, 2000);
SELECT weir.sync();
SELECT count(*) > 0 FROM maintained, weir.monitor(name, '1 min');
INSERT INTO hot SELECT 1, generate_series(2001, 2100);
SELECT weir.sync();
SELECT name, split_part(operator, ':', 1), rows_in, rows_out
  FROM maintained, weir.monitor(name, '1 min') WHERE operator LIKE '%Join%' ORDER BY name, node;
SELECT differences();

-- Quotes that come after their trades
CREATE TABLE trade (ts timestamptz) USING weir_stream;
CREATE TABLE quote (ts timestamptz, price int) USING weir_stream;
CALL maintain($$
priced: SELECT t.ts, price FROM trade t LEFT JOIN LATERAL (SELECT price FROM quote WHERE ts <= t.ts ORDER BY ts DESC LIMIT 1) q ON true
$$);
INSERT INTO trade SELECT at(g) FROM generate_series(1, 500) g;
SELECT weir.sync();
SELECT count(*) > 0 FROM weir.monitor('priced', '1 min');
INSERT INTO quote SELECT at(2 * g), g FROM generate_series(1, 250) g;
SELECT differences();
SELECT rows_in, rows_out FROM weir.monitor('priced', '1 min') WHERE operator LIKE '%Join%';

-- What reduces a right side forgets closed windows too, and rows still become final.
CREATE TABLE visit (k int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
CREATE TABLE repeats WITH (weir.continuous, weir.on_late = skip) AS
  SELECT k, v FROM visit a WHERE EXISTS (SELECT FROM visit b WHERE b.v > a.v AND weir.tumble(b.ts, '10 s') = weir.tumble(a.ts, '10 s'));
CREATE TABLE same_day WITH (weir.continuous, weir.on_late = skip) AS
  SELECT k, v FROM visit a WHERE EXISTS (SELECT FROM visit b WHERE b.k = a.v AND b.ts::date = a.ts::date);
CREATE TABLE newcomers USING weir_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT k, v FROM visit a WHERE NOT EXISTS (SELECT FROM visit b WHERE b.k = a.k AND b.ts < a.ts);
INSERT INTO visit VALUES (1, 1, at(5)), (1, 2, at(8)), (2, 3, at(15)), (2, 4, at(30));
SELECT weir.advance('visit', at(10));
SELECT result('newcomers');
INSERT INTO visit VALUES (2, 5, at(12)), (1, 6, at(11));
SELECT weir.advance('visit', at(1000000));
SELECT result('repeats'), result('same_day'), result('newcomers');
SELECT state_rows('repeats'), state_rows('same_day'), state_rows('newcomers');
