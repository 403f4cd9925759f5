-- Joins of tables go by the tables' sizes, and keep keys in place of rows where they can.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE region (region int PRIMARY KEY, name text);
CREATE TABLE shop (shop int PRIMARY KEY, region int, size int);
CREATE TABLE sale (id int, shop int, items int, amount numeric, note text, ts timestamptz);
CREATE TABLE live (LIKE sale) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE PROCEDURE sell(first int, last int) LANGUAGE sql AS $$
    WITH sold AS (
        INSERT INTO sale SELECT g, nullif(g % 23, 5), nullif(g % 7, 3), round(g % 11 / 3.0, g % 3), chr(97 + g % 26), at(g)
          FROM generate_series(first, last) g RETURNING *)
    INSERT INTO live TABLE sold
$$;
INSERT INTO region SELECT g, 'r' || g FROM generate_series(0, 4) g;
INSERT INTO shop SELECT g, g % 5, g % 4 FROM generate_series(1, 25) g;
CALL sell(1, 2000);
ANALYZE region, shop, sale;
CREATE FUNCTION shape(query text) RETURNS text LANGUAGE sql
RETURN array_to_string(ARRAY(SELECT (regexp_matches(weir.explain(query), '(?:Left |Anti )?Join|Group|Select|(?<=Read )\w+', 'g'))[1]), ' ');

CALL maintain($$
ordered: SELECT id FROM sale JOIN shop USING (shop) JOIN region USING (region) WHERE name = 'r1'
deferred: SELECT id FROM sale a JOIN shop USING (shop) WHERE size = 1 AND NOT EXISTS (SELECT FROM sale WHERE id = a.id + a.items)
factored: SELECT id FROM sale a, shop b WHERE a.shop = b.shop AND size = 1 AND items = 1 OR a.shop = b.shop AND size = 2 AND items > 5
totals: SELECT region, count(*), count(items) AS n, sum(items) AS i, sum(amount), avg(items) AS a, avg(amount), min(note), max(size), sum(id::int8) FILTER (WHERE items > 2) AS f FROM sale JOIN shop USING (shop) GROUP BY 1
overall: SELECT count(*), sum(amount), count(DISTINCT items) AS kinds FROM sale JOIN shop USING (shop) WHERE size = 3
every_shop: SELECT shop.*, count(*), count(id) AS sales, avg(amount) FROM shop LEFT JOIN sale ON sale.shop = shop.shop AND items > 1 GROUP BY 1
streamed: SELECT region, weir.tumble(ts, '1 hour'), sum(amount) FROM live JOIN shop USING (shop) GROUP BY 1, 2
by_row: SELECT region, id / 2 AS pair, sum(amount) FROM sale JOIN shop USING (shop) GROUP BY 1, 2
may_fail: SELECT region, sum(60 / sale.shop) FROM sale JOIN shop USING (shop) GROUP BY 1
$$);
SELECT name, shape(name) FROM maintained;
SELECT differences();
SELECT state_rows('streamed') < 200;

-- A plan outlasts the statistics that it was made by.
CREATE TABLE shapes AS SELECT name, shape(name) FROM maintained;
DELETE FROM sale WHERE id > 12;
INSERT INTO region SELECT g, 'r1' FROM generate_series(5, 3000) g;
UPDATE shop SET region = shop, size = size + 1 WHERE shop % 2 = 0;
ANALYZE region, shop, sale;
CALL reload_queries();
CALL sell(2001, 2030);
SELECT differences();
SELECT name FROM shapes WHERE shape <> shape(name);
DELETE FROM shop WHERE size = 3;
UPDATE sale SET amount = NULL, shop = 1 WHERE id % 2 = 0;
SELECT differences();

-- A new definition looks at them again.
SELECT weir.replace('ordered', pg_get_viewdef('ordered_weir_query'));
SELECT shape('ordered'), differences();
