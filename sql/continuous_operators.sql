-- Continuous queries that do not depend on time.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE sale (shop text, item int, price numeric) USING weir_stream;
INSERT INTO sale VALUES ('north', 1, 10), ('north', 2, 30), ('south', 1, 20);

-- Filters, expressions and set-returning functions
CREATE TABLE dear WITH (weir.continuous) AS SELECT upper(shop), price * 2 AS twice FROM sale WHERE price >= 20;
CREATE TABLE letters (item, letter) WITH (weir.continuous) AS
  SELECT item, regexp_split_to_table(left(shop, 2), '') FROM sale WHERE item = 2;
SELECT result('dear');
SELECT result('letters');
INSERT INTO sale VALUES ('south', 2, 20), ('south', 2, 20), (NULL, 3, NULL);
SELECT result('dear');
SELECT result('letters');

-- Aggregates
CREATE AGGREGATE product(numeric) (sfunc = numeric_mul, stype = numeric);
CREATE TABLE totals WITH (weir.continuous) AS
  SELECT shop, count(*) AS sales, sum(price), count(DISTINCT item) AS items,
         count(*) FILTER (WHERE price > 15) AS dear, string_agg(item::text, '-' ORDER BY price DESC, item),
         percentile_disc(0.5) WITHIN GROUP (ORDER BY price), product(price)
    FROM sale GROUP BY shop;
CREATE TABLE odd WITH (weir.continuous) AS SELECT item FROM sale GROUP BY item HAVING count(*) % 2 = 1;
CREATE TABLE nothing WITH (weir.continuous) AS SELECT count(*), max(price) FROM sale WHERE item = 4;
CREATE TABLE quietest WITH (weir.continuous) AS
  SELECT min(sales) FROM (SELECT count(*) AS sales FROM sale GROUP BY item) s;
CREATE TABLE shops WITH (weir.continuous) AS SELECT DISTINCT shop FROM sale;
SELECT result('totals');
SELECT result('odd'), result('nothing'), result('quietest'), result('shops');
INSERT INTO sale VALUES ('north', 3, 5), ('west', 4, 1), ('west', 4, 2);
SELECT result('totals');
SELECT result('odd'), result('nothing'), result('quietest'), result('shops');

-- Top-n and window functions
CREATE TABLE best WITH (weir.continuous) AS
  SELECT * FROM (SELECT item, price, rank() OVER (ORDER BY price DESC) FROM sale WHERE price > 0) s WHERE rank <= 2;
CREATE TABLE cheapest WITH (weir.continuous) AS
  SELECT DISTINCT ON (item) item, shop FROM sale ORDER BY item, price;
CREATE TABLE second WITH (weir.continuous) AS
  SELECT shop, sum(price) FROM sale GROUP BY shop ORDER BY 2 DESC NULLS LAST, 1 LIMIT 1 OFFSET 1;
CREATE TABLE running WITH (weir.continuous) AS
  SELECT price, sum(price) OVER w, lag(price) OVER w FROM sale WHERE shop = 'north' WINDOW w AS (ORDER BY price);
SELECT result('best'), result('cheapest'), result('second'), result('running');
INSERT INTO sale VALUES ('north', 2, 7), ('west', 1, 25), ('west', 1, 99);
SELECT result('best'), result('cheapest'), result('second'), result('running');

-- Set operations, through a view and a common table
CREATE TABLE l (n int) USING weir_stream;
CREATE TABLE r (n int) USING weir_stream;
CREATE VIEW both_sides AS SELECT n FROM l UNION ALL SELECT n FROM r;
CREATE TABLE every_row WITH (weir.continuous) AS SELECT * FROM both_sides;
CREATE TABLE either WITH (weir.continuous) AS WITH c AS (TABLE l) TABLE c UNION TABLE r;
CREATE TABLE only_left WITH (weir.continuous) AS TABLE l EXCEPT TABLE r;
CREATE TABLE shared WITH (weir.continuous) AS TABLE l INTERSECT TABLE r;
INSERT INTO l VALUES (1), (1), (2), (NULL);
SELECT result('every_row'), result('either'), result('only_left'), result('shared');
INSERT INTO r VALUES (1), (3), (NULL);
SELECT result('every_row'), result('either'), result('only_left'), result('shared');

-- Keys are equal as their type and collation say, in whichever tick they come.
CREATE TABLE keyed (n numeric, f float8, i interval) USING weir_stream;
CREATE TABLE by_n WITH (weir.continuous) AS SELECT n::int, count(*) FROM keyed GROUP BY keyed.n;
CREATE TABLE by_f WITH (weir.continuous) AS SELECT abs(f), count(*) FROM keyed GROUP BY f;
CREATE TABLE by_i WITH (weir.continuous) AS SELECT justify_hours(i), count(*) FROM keyed GROUP BY i;
INSERT INTO keyed VALUES (NULL, 0, '1 day');
SELECT result('by_n');
INSERT INTO keyed VALUES (NULL, '-0', '24 hours');
SELECT result('by_n');
INSERT INTO keyed VALUES (1.0, 'NaN', NULL);
SELECT result('by_n');
INSERT INTO keyed VALUES (1.00, 'NaN', NULL);
SELECT result('by_n'), result('by_f'), result('by_i');

-- Values that are toasted, or have no equality, are retracted like any other.
CREATE TABLE document (id int, version int, body text, extra json, place point) USING weir_stream;
CREATE TABLE current WITH (weir.continuous) AS SELECT DISTINCT ON (id) * FROM document ORDER BY id, version DESC;
CREATE PROCEDURE publish(version int) LANGUAGE sql AS $$
    INSERT INTO document SELECT 1, version, string_agg(md5((n * version)::text), ''), to_json(version), point(version, 0)
      FROM generate_series(1, 5000) n
$$;
CALL publish(1);
SELECT result('(SELECT id, version, length(body), extra, place FROM current) c');
CALL publish(2);
SELECT result('(SELECT id, version, length(body), extra, place FROM current) c');

-- Chains.  A result table passes its retractions on, and a result stream is plain data.
CREATE TABLE vote (choice text) USING weir_stream;
CREATE TABLE tally WITH (weir.continuous) AS SELECT choice, count(*) AS votes FROM vote GROUP BY choice;
CREATE TABLE last_place WITH (weir.continuous) AS SELECT * FROM tally ORDER BY votes, choice LIMIT 1;
CREATE TABLE changes USING weir_stream WITH (weir.continuous) AS SELECT choice FROM last_place;
CREATE TABLE upsets WITH (weir.continuous) AS SELECT count(*) FROM changes WHERE weir_diff < 0;
SELECT attname, atttypid::regtype FROM pg_attribute WHERE attrelid = 'changes'::regclass AND attnum > 0;
INSERT INTO vote VALUES ('tea'), ('coffee'), ('coffee'), ('coffee');
SELECT result('tally'), result('last_place'), news('changes'), result('upsets');
INSERT INTO vote VALUES ('tea');
SELECT result('tally'), result('last_place'), news('changes'), result('upsets');
INSERT INTO vote VALUES ('tea'), ('tea');
SELECT result('tally'), result('last_place'), news('changes'), result('upsets');

-- One made later starts from the table as it stands.
CREATE TABLE turnout WITH (weir.continuous) AS SELECT sum(votes) FROM tally;
INSERT INTO vote VALUES ('tea');
SELECT result('turnout');

-- Rows that are rolled back never count.
BEGIN;
INSERT INTO vote VALUES ('tea');
SAVEPOINT s;
INSERT INTO vote VALUES ('milk');
ROLLBACK TO s;
COMMIT;
BEGIN;
INSERT INTO vote VALUES ('milk');
ROLLBACK;
SELECT result('tally');

-- EXCEPT ALL and INTERSECT ALL count their rows.
CREATE TABLE stocked (item text) USING weir_stream;
CREATE TABLE ordered (item text) USING weir_stream;
CREATE TABLE unsold WITH (weir.continuous) AS TABLE stocked EXCEPT ALL TABLE ordered;
CREATE TABLE sold WITH (weir.continuous) AS TABLE stocked INTERSECT ALL TABLE ordered;
INSERT INTO stocked VALUES ('tea'), ('tea'), (NULL);
INSERT INTO ordered VALUES ('tea'), ('rum');
SELECT result('unsold'), result('sold');
INSERT INTO ordered VALUES ('tea'), ('tea'), (NULL);
INSERT INTO stocked VALUES ('rum'), ('rum');
SELECT result('unsold'), result('sold');

-- A value that is taken back leaves no trace in a sum: no rounding error, NaN or scale.
CREATE TABLE gauge (id int, f float8, x numeric, n serial) USING weir_stream;
CREATE VIEW level AS
    SELECT sum(f) AS f, avg(f) AS mean, sum(f::real) FILTER (WHERE abs(f) BETWEEN 1e-30 AND 1e30) AS r, sum(x), avg(x)
      FROM (SELECT DISTINCT ON (id) * FROM gauge ORDER BY id, n DESC) latest;
CREATE TABLE levels WITH (weir.continuous) AS TABLE level;
SELECT weir.explain('levels');
CREATE FUNCTION checked_levels() RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN result('levels') || CASE WHEN result('levels') <> result('level') THEN ', not ' || result('level') ELSE '' END;
END $$;
INSERT INTO gauge VALUES (1, 0.1, 1.5), (2, 1e100, 2.0001);
SELECT checked_levels();
INSERT INTO gauge VALUES (2, 0.2, 2);
SELECT checked_levels();
INSERT INTO gauge VALUES (1, 'NaN', 'NaN');
SELECT checked_levels();
INSERT INTO gauge VALUES (1, 'Infinity', 'Infinity');
SELECT checked_levels();
INSERT INTO gauge VALUES (2, '-Infinity', '-Infinity');
SELECT checked_levels();
INSERT INTO gauge VALUES (1, -5e-324, -0.10), (2, -1e-310, NULL);
SELECT checked_levels();
INSERT INTO gauge VALUES (1, -1e16, 100), (2, 1.25, 1e20);
SELECT checked_levels();
INSERT INTO gauge VALUES (1, '-0', 0.00), (2, NULL, NULL);
SELECT checked_levels();
INSERT INTO gauge VALUES (1, NULL, NULL);
SELECT checked_levels();

-- Two floats have only one sum, whatever their sizes.
SELECT setseed(0.5);
CREATE TABLE pairs AS
  SELECT row_number() OVER () AS id, (random() - 0.5) * 2 ^ (e + random() * 70) AS a, (random() - 0.5) * 2 ^ (e + 35)::float8 AS b
    FROM generate_series(-1050, 950) e, generate_series(1, 5);
CREATE TABLE term (id bigint, place int, version int, v float8) USING weir_stream;
CREATE TABLE sums WITH (weir.continuous) AS
  SELECT id, sum(v) FROM (SELECT DISTINCT ON (id, place) * FROM term ORDER BY id, place, version DESC) latest GROUP BY id;
INSERT INTO term SELECT id, place, 1, v FROM pairs, unnest(ARRAY[1e308, a, b]) WITH ORDINALITY t (v, place);
SELECT status('sums');
INSERT INTO term SELECT id, 1, 2, NULL FROM pairs;
SELECT result('(SELECT count(*) FILTER (WHERE sum <> a + b), count(*) FROM sums JOIN pairs USING (id)) s');
INSERT INTO term VALUES (0, 1, 1, 1e308), (0, 2, 1, 1e308);
SELECT status('sums');
DROP TABLE sums;
