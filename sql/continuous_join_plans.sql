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

-- Where a join needs few of a large table's keys, it fetches their rows by an index and keeps no others.
DELETE FROM maintained;
SELECT count(weir.pause(name)) FROM weir.queries;
CREATE TABLE account (id bigint PRIMARY KEY, code text, kind int);
CREATE TABLE entry (id int, account int, code text, amount int) PARTITION BY HASH (id);
CREATE TABLE entry_0 PARTITION OF entry FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE entry_1 (amount int, code text, account int, id int);
ALTER TABLE entry ATTACH PARTITION entry_1 FOR VALUES WITH (MODULUS 2, REMAINDER 1);
CREATE INDEX by_account ON entry (account, code);
CREATE INDEX ON entry (id);
INSERT INTO account SELECT g, nullif('c' || g % 3, 'c0'), g % 40 FROM generate_series(1, 400) g;
INSERT INTO entry SELECT g, nullif(g % 401, 0), nullif('c' || g % 4, 'c0'), g % 9 FROM generate_series(1, 4000) g;
ANALYZE account, entry;
CALL maintain($$
listed: SELECT a.id, e.id AS entry, amount FROM entry e JOIN account a ON e.account = a.id WHERE kind = 1
by_both: SELECT a.id, e.id AS entry FROM account a LEFT JOIN entry e ON e.account = a.id AND e.code = a.code WHERE kind = 1
balances: SELECT id, (SELECT sum(amount) FROM entry WHERE account = a.id) FROM account a WHERE kind = 1
newest: SELECT a.id, e.id AS entry FROM account a, LATERAL (SELECT id FROM entry WHERE account = a.id ORDER BY id DESC LIMIT 2) e WHERE kind = 1
unused: SELECT id FROM account a WHERE kind = 1 AND NOT EXISTS (SELECT FROM entry WHERE account = a.id AND amount > a.id % 12)
ranked: SELECT a.id, e.id AS entry FROM account a JOIN (SELECT * FROM entry ORDER BY id LIMIT 500) e ON e.account = a.id WHERE kind = 1
whole: SELECT a.id, amount FROM account a JOIN entry e ON e.account = a.id
$$);
SELECT name, EXISTS (SELECT FROM weir.explain(name) line WHERE line ~ 'Fetch') AS fetches, state_rows(name) < 1000 AS is_small FROM maintained;
SELECT differences();

-- Steps run meanwhile, and see commits that are past their cuts.
CREATE PROCEDURE churn(first int, last int) LANGUAGE plpgsql AS $$
BEGIN
    FOR n IN first .. last LOOP
        UPDATE account SET kind = CASE kind WHEN 1 THEN 2 ELSE 1 END WHERE id = 1 + n % 7;
        UPDATE entry SET account = 1 + n % 9, amount = n % 11 WHERE id = n % 50;
        COMMIT;
    END LOOP;
END $$;
DO $$ BEGIN EXECUTE (SELECT string_agg(format('ALTER TABLE %I SET (weir.latency = %L)', name, '1 ms'), ';') FROM maintained); END $$;
SET synchronous_commit = off;
CALL churn(1, 1000);
SELECT differences();
DO $$ BEGIN EXECUTE (SELECT string_agg(format('ALTER TABLE %I SET (weir.max_memory = %L)', name, '1 kB'), ';') FROM maintained); END $$;
INSERT INTO account SELECT g, 'c1', 1 FROM generate_series(401, 1500) g;
UPDATE account SET kind = 1 WHERE kind > 2;
SELECT differences();
DROP INDEX by_account;
DELETE FROM account WHERE id % 50 = 9;
CALL churn(1001, 1010);
TRUNCATE entry_0;
CALL churn(1011, 1020);
SELECT differences();

-- Beside a stream, a table's rows are kept only if they pass its filter.
DELETE FROM maintained;
SELECT count(weir.pause(name)) FROM weir.queries;
CALL maintain($$
filtered: SELECT live.id FROM live JOIN entry USING (id) WHERE entry.account = 300 AND live.id < 400
$$);
SELECT differences(), state_rows('filtered') < 500 AS is_small;
TRUNCATE entry;
INSERT INTO entry VALUES (1, 300), (2, 301);
SELECT differences(), result('filtered');
