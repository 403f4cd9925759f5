-- Functions that show how a value is stored give the heap's answer, wherever they are called.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/analytics.sql

-- Dear rows make the planner prefer batches, however small the tables.
SET cpu_tuple_cost = 1000;
SET enable_nestloop = off;

CREATE TABLE plain AS
  SELECT id, CASE WHEN id <= 3 THEN repeat('x', 300000) WHEN id <= 6 THEN repeat('z', 5000) ELSE 'y' END AS body
    FROM generate_series(1, 2000) id;
CREATE TABLE doc USING weir AS TABLE plain;
ANALYZE plain, doc;
CREATE VIEW sizes AS SELECT pg_column_size(body) AS size FROM doc;
CREATE FUNCTION inlined(text) RETURNS int LANGUAGE sql STABLE RETURN pg_column_size($1);
CREATE FUNCTION procedural(text) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN PG_COLUMN_SIZE ($1); END';
CREATE FUNCTION "Indirect"(text) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN scratch.procedural($1); END';
CREATE FUNCTION add_size(int, text) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 + scratch."Indirect"($2); END';
CREATE AGGREGATE total_size(text) (sfunc = add_size, stype = int, initcond = 0);
CREATE OPERATOR ### (rightarg = text, function = procedural);
CREATE FUNCTION harmless(t text) RETURNS int LANGUAGE plpgsql IMMUTABLE
AS 'BEGIN RETURN CASE WHEN t = '''' THEN scratch.harmless(''-'') ELSE length(t) END; END';
SELECT weir.sync('1 min');

CREATE FUNCTION as_stock(query text) RETURNS boolean LANGUAGE plpgsql SET weir.enabled = off AS $$
DECLARE
    expected text = outcome_of(query, false);
BEGIN
    SET LOCAL weir.enabled = on;
    RETURN outcome_of(query, false) = expected;
END $$;

SELECT as_stock(query), query FROM unnest(ARRAY[
    'SELECT max(pg_column_size(body)), min(pg_column_size(body)), count(pg_column_compression(body)) FROM doc',
    'SELECT count(*) FROM doc WHERE pg_column_size(body) > 4000',
    'SELECT max(pg_column_size(doc)), max(pg_column_size(ROW(id, body))) FROM doc',
    'SELECT max(size) FROM sizes',
    'SELECT max(pg_column_size(body)) FROM (SELECT body FROM doc OFFSET 0) d',
    'WITH d AS MATERIALIZED (TABLE doc) SELECT max(inlined(body)) FROM d',
    'SELECT max((SELECT pg_column_size(body))) FROM doc',
    'SELECT pg_column_size((SELECT body FROM doc WHERE id = 1))',
    'SELECT max(size) FROM doc, pg_column_size(body) size',
    'SELECT max(pg_column_size(plain.body)) FROM doc JOIN plain USING (id)',
    'SELECT max(pg_column_size(body)) FROM (TABLE doc UNION ALL TABLE doc) d',
    'SELECT max(procedural(body)) FROM doc',
    'SELECT max("Indirect"(body)) FROM doc',
    'SELECT max(### body) FROM doc',
    'SELECT total_size(body) FROM doc']) query;

-- These see values only, and still get the blocks.
SELECT agrees('SELECT max(harmless(body)) FROM doc', 'WeirScan');
SELECT agrees('SELECT count(*) FROM doc, (SELECT plain FROM plain WHERE id IN (1, 4)) p WHERE doc::text::plain *= plain', 'WeirScan');
SELECT agrees('SELECT count(*) FROM doc, (SELECT doc AS other FROM doc WHERE id IN (1, 4, 7)) d WHERE doc *= other', 'WeirScan');

-- Declared statements
SELECT error_of($$ SELECT weir.accelerate('size', 'SELECT "Indirect"(body) FROM doc WHERE id = $1') $$);
SELECT error_of($$ SELECT weir.accelerate('size', 'SELECT total_size(body) FROM doc WHERE id = $1') $$);
CALL accelerate('body', 'SELECT body FROM doc WHERE id = $1');
SELECT ask('SELECT length(body) FROM generate_series(1, 1) n, LATERAL (SELECT body FROM doc WHERE id = n) d');
SELECT ask('SELECT pg_column_size(body) < 300000 FROM generate_series(1, 1) n, LATERAL (SELECT body FROM doc WHERE id = n) d');

-- Continuous queries.  A table that a subquery reads is read as ever.
CREATE TABLE s (id int, body text) USING weir_stream;
SELECT error_of('CREATE TABLE q WITH (weir.continuous) AS SELECT procedural(body) FROM s');
SELECT error_of('CREATE TABLE q WITH (weir.continuous) AS SELECT (SELECT pg_column_size(body)) FROM s');
CREATE TABLE q WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT (SELECT pg_column_size(doc.body) FROM doc WHERE doc.id = s.id) FROM s;
INSERT INTO s VALUES (1);
SELECT weir.sync('1 min');
SELECT (TABLE q) = pg_column_size(body) FROM plain WHERE id = 1;
DROP TABLE q;
