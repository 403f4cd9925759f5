-- The stress test's tables and statements, and the function that compares weir with stock.

CREATE TABLE category (id int PRIMARY KEY, region int, label text);
INSERT INTO category SELECT n, n % 50, 'label ' || n % 7 FROM generate_series(0, 199) n;

-- The rows with negative ids are the marks by which writers recognise their own commits.
CREATE TABLE item (id int PRIMARY KEY, category int, v int, name text, price numeric, note text)
  WITH (fillfactor = 70);
INSERT INTO item
SELECT n, n % 200, 0, 'name ' || n % 190, round(n % 97 / 4.0, 2) FROM generate_series(-9, 999) n;
CREATE INDEX ON item (category);
CREATE INDEX ON item (name);

CREATE TABLE graph (src bigint, dst bigint);
INSERT INTO graph SELECT n % 200, n % 200 / 20 * 20 + hashint4(n) % 10 + 9
  FROM generate_series(0, 999) n;
CREATE INDEX graph_src ON graph (src);

CREATE TABLE event (k int, writer int, v int) PARTITION BY RANGE (k);
CREATE TABLE event_low PARTITION OF event FOR VALUES FROM (MINVALUE) TO (100);
CREATE TABLE event_high PARTITION OF event FOR VALUES FROM (100) TO (200);
CREATE TABLE event_extra PARTITION OF event FOR VALUES FROM (200) TO (MAXVALUE);
INSERT INTO event SELECT n % 210, n / 7 % 3, n FROM generate_series(0, 2399) n;
CREATE INDEX ON event (k);

CREATE VIEW labelled AS
  SELECT c.id, c.label, c.region FROM category c WHERE c.label <> 'label 0';

-- Small on disk, but memory has no room for both with their statements.
CREATE TABLE ballast_a USING weir AS
  SELECT n AS id, repeat(md5(n::text), 100) AS v FROM generate_series(1, 2500) n;
CREATE TABLE ballast_b USING weir AS SELECT * FROM ballast_a;

-- "argument" makes the statement's parameter from an integer, "probe".
CREATE TABLE statement (name text PRIMARY KEY, sql text, argument text DEFAULT 'probe');
INSERT INTO statement (name, sql) VALUES
  ('mark', 'SELECT v FROM item WHERE id = $1'),
  ('plain', 'SELECT id, v, price, note FROM item WHERE category = $1'),
  ('filtered', 'SELECT id, name FROM item WHERE category = $1 AND v % 2 = 0 AND price > 3'),
  ('top', 'SELECT id, v FROM item WHERE category = $1 ORDER BY v DESC, id LIMIT 2'),
  ('totals', 'SELECT count(*), count(v), sum(v), min(v), max(price), sum(price)
                FROM item WHERE category = $1'),
  ('joined', 'SELECT i.id, i.v, c.label FROM item i JOIN category c ON c.id = i.category
               WHERE c.id = $1'),
  ('outer', 'SELECT i.v, l.label FROM item i LEFT JOIN labelled l ON l.id = i.category
              WHERE i.id = $1'),
  ('grouped', 'SELECT src, count(*), max(dst) FROM graph WHERE src = $1 GROUP BY src'),
  ('absent', 'SELECT dst FROM graph g WHERE src = $1
                 AND NOT EXISTS (SELECT FROM category c WHERE c.id = g.dst AND c.region < 25)'),
  ('spam', 'SELECT count(*) FROM graph WHERE src IN (SELECT dst FROM graph WHERE src = $1)
               AND dst IN (SELECT dst FROM graph WHERE src = $1)'),
  ('outer_totals', 'SELECT count(*), count(i.id), max(i.name) FROM category c
                      LEFT JOIN item i ON i.category = c.id AND i.v > 5 WHERE c.id = $1'),
  ('two_hops', 'SELECT count(*), count(DISTINCT b.dst), sum(b.dst)
                  FROM graph a JOIN graph b ON b.src = a.dst WHERE a.src = $1'),
  ('three_tables', 'SELECT c.label, sum(e.v) FROM graph g JOIN category c ON c.id = g.dst
                      JOIN event e ON e.k = c.region WHERE g.src = $1 GROUP BY c.label'),
  ('distinct', 'SELECT DISTINCT dst FROM graph WHERE src = $1'),
  ('derived', 'SELECT * FROM (SELECT src, count(*) AS n, min(dst) FROM graph GROUP BY src
                              HAVING count(*) > 2) d JOIN category c ON c.id = d.src
                WHERE c.region = $1'),
  ('keyless', 'SELECT label, count(*), max(region) FROM category GROUP BY label'),
  ('whole', 'SELECT count(*), sum(v), avg(v), max(v), sum(price), min(price) FROM item'),
  ('whole_join', 'SELECT c.region % 2, count(*), avg(e.v), min(e.v)
                    FROM event e JOIN category c ON c.id = e.k GROUP BY 1'),
  ('null_group', 'SELECT nullif(writer, 1), count(*), sum(v) FROM event GROUP BY 1'),
  ('leaders', 'SELECT i.id, c.label FROM item i JOIN category c ON c.id = i.category
                ORDER BY i.v + c.region DESC, i.id LIMIT 5'),
  ('unlinked', 'SELECT id FROM category EXCEPT SELECT dst FROM graph'),
  ('busy', 'SELECT id FROM category c WHERE (SELECT sum(v) FROM item WHERE category = c.id) > 9'),
  ('intervals', 'SELECT k, v FROM event WHERE v <= $1 * 10 AND v + k % 9 > $1 * 10'),
  ('long_runs', 'SELECT count(*), sum(v) FROM event WHERE writer = $1 % 3 AND k % 7 < $1 % 8'),
  ('range', 'SELECT id, v FROM item WHERE id > $1 AND id <= $1 + 3'),
  ('key_range', 'SELECT dst FROM graph WHERE src = $1 AND dst >= $1'),
  ('partitions', 'SELECT writer, v FROM event WHERE k = $1'),
  ('partition_totals', 'SELECT count(*), sum(v), max(v) FROM event WHERE k = $1');
INSERT INTO statement VALUES
  ('text_key', 'SELECT id, v FROM item WHERE name = $1', $$'name ' || probe$$),
  ('join_totals', 'SELECT c.label, count(*), sum(i.v), min(i.price)
                     FROM item i JOIN category c ON c.id = i.category
                    WHERE c.region = $1 GROUP BY c.label', 'probe % 55');

-- Each statement gets a function of its own, which keeps its plan from one call to the next.
SELECT format($f$
  CREATE FUNCTION answers_%s(probes int[]) RETURNS SETOF text LANGUAGE plpgsql STABLE AS $$
  DECLARE probe int; argument %s; answer record;
  BEGIN
    FOREACH probe IN ARRAY probes LOOP
      argument := %s;
      FOR answer IN %s LOOP
        RETURN NEXT probe::text || answer::text;
      END LOOP;
    END LOOP;
  END $$ $f$,
  name, CASE name WHEN 'text_key' THEN 'text' ELSE 'int' END, argument,
  replace(sql, '$1', 'argument'))
  FROM statement \gexec

-- Being STABLE, it runs both passes in its caller's snapshot.  weir goes first, while that
-- snapshot is young enough for memory.  Returns "same", or the rows that differ.
CREATE FUNCTION compare(name text, probes int[]) RETURNS text LANGUAGE plpgsql STABLE AS $$
DECLARE
  pass text := format('SELECT ARRAY(SELECT a FROM answers_%s($1) a ORDER BY a)', name);
  weir text[];
  stock text[];
BEGIN
  EXECUTE pass INTO weir USING probes;
  PERFORM set_config('weir.enabled', 'off', true);
  EXECUTE pass INTO stock USING probes;
  PERFORM set_config('weir.enabled', 'on', true);
  IF weir = stock THEN
    RETURN 'same';
  END IF;
  RETURN format('only weir: %s; only stock: %s',
    ARRAY(SELECT left(unnest(weir), 80) EXCEPT ALL SELECT left(unnest(stock), 80)),
    ARRAY(SELECT left(unnest(stock), 80) EXCEPT ALL SELECT left(unnest(weir), 80)));
END $$;

ANALYZE;
SELECT weir.accelerate(name, sql) FROM statement;
