-- To migrations, a query over tables is as a view.  No command leaves its result silently stale.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql
SET client_min_messages = warning;

CREATE TYPE size AS ENUM ('s', 'm');
CREATE TABLE customer (early int, id int PRIMARY KEY, region text, size size, note text);
CREATE TABLE sale (id int, customer int, amount numeric(8, 2), memo text) PARTITION BY RANGE (id);
CREATE TABLE sale_old PARTITION OF sale FOR VALUES FROM (0) TO (10);
CREATE TABLE sale_new PARTITION OF sale DEFAULT;
CREATE TABLE click (customer int) USING weir_stream;
INSERT INTO customer SELECT 0, n, 'r' || n % 2, 's' FROM generate_series(1, 4) n;
INSERT INTO sale SELECT n, n % 5, n FROM generate_series(1, 20) n;
CALL maintain($$
revenue: SELECT region, sum(amount) FROM sale JOIN customer c ON c.id = customer GROUP BY 1
clicks: SELECT region, count(*) FROM click JOIN customer ON id = customer GROUP BY 1
starred: SELECT count(*), max(region) FROM (SELECT id, region FROM customer) c
$$);
CREATE MATERIALIZED VIEW spent WITH (weir.continuous) AS SELECT customer, sum(amount) FROM sale GROUP BY 1;
INSERT INTO maintained VALUES ('spent');

-- Runs a command with writes before and after it in one transaction.  These go by the views, which follow renames.
CREATE VIEW customers AS SELECT id, region FROM customer;
CREATE VIEW sales AS SELECT id, customer, amount FROM sale;
CREATE PROCEDURE write() LANGUAGE sql BEGIN ATOMIC
    UPDATE customers SET region = 'r' || (id + length(region)) % 3 || substr(region, 2, 1) WHERE id > 2;
    UPDATE sales SET amount = amount + 1, id = 20 - id WHERE id % 3 = 0;
    INSERT INTO click VALUES (1), (3);
END;
CREATE PROCEDURE migrate(command text, INOUT outcome text = NULL) LANGUAGE plpgsql AS $$
DECLARE
    anchors oid[] = ARRAY(SELECT objoid FROM pg_seclabel ORDER BY 1);
BEGIN
    CALL write();
    outcome = split_part(error_of(command), E'\n', 1);
    CALL write();
    COMMIT;
    outcome = concat_ws('; ', outcome, differences(),
                        CASE WHEN anchors <> ARRAY(SELECT objoid FROM pg_seclabel ORDER BY 1) THEN 'queries changed' END);
END $$;

-- Columns that no query reads change freely, and those that one reads can be renamed.
CALL migrate('ALTER TABLE customer DROP early');
CALL migrate('ALTER TABLE customer ADD added float8 DEFAULT random(), ADD twice int GENERATED ALWAYS AS (2 * id) STORED');
CALL migrate('ALTER TABLE customer ALTER note TYPE int USING 1');
CALL migrate('ALTER TABLE sale ALTER memo TYPE json USING ''{}''');
CALL migrate('ALTER TABLE sale DROP memo');
CALL migrate('ALTER TABLE customer DROP size; DROP TYPE size');
CALL migrate('ALTER TABLE customer RENAME region TO area; ALTER TABLE customer RENAME note TO region');
CALL migrate('ALTER TABLE sale ADD id2 int, ADD area text');
CALL migrate('ALTER TABLE customer ALTER area SET NOT NULL, ALTER area SET DEFAULT ''r'', ADD CHECK (id > 0)');

-- A new query can read a column that was added, or whose type has changed since another read it.
CALL maintain('newer: SELECT sum(region) AS sum, max(twice) FROM customer');
SELECT differences();
DROP TABLE newer;
CALL migrate('ALTER TABLE customer ALTER region TYPE numeric USING 1.5');
CALL maintain('newest: SELECT sum(region) FROM customer');
UPDATE customer SET region = 2.25 WHERE id = 1;
SELECT differences();

-- A column that is read stays as it is, unless the query ends with it.
CALL migrate('ALTER TABLE customer DROP region');
CALL migrate('ALTER TABLE customer ALTER region TYPE float8');
CALL migrate('DROP TABLE customer');
CALL migrate('ALTER TABLE customer DROP region CASCADE');
SELECT to_regclass('newest');

-- A cascade takes results along, and those that are made from them.  DROP VIEW keeps the rows.
CREATE TABLE dim AS SELECT 1 AS k;
CREATE VIEW of_dim AS TABLE dim;
CALL maintain($$
first: TABLE of_dim
second: TABLE first
third: SELECT count(*) FROM second
kept: TABLE dim
of_kept: SELECT sum(k) FROM kept
$$);
CREATE TABLE changes USING weir_stream WITH (weir.continuous) AS TABLE kept;
SELECT result('changes'), result('third');
SELECT error_of('CREATE OR REPLACE VIEW of_dim AS SELECT k FROM second');
DROP VIEW kept_weir_query;
INSERT INTO kept VALUES (2);
SELECT result('of_kept'), status('changes');
DROP TABLE dim CASCADE;
SELECT to_regclass('first'), to_regclass('second'), to_regclass('third'), result('of_kept');
DROP TABLE kept CASCADE;
SELECT to_regclass('of_kept'), to_regclass('changes');

-- Tables are renamed, moved and swapped.
CREATE SCHEMA regress_migrations;
CALL migrate('ALTER TABLE customer RENAME TO client; CREATE TABLE customer (id int, region text)');
CALL migrate('ALTER TABLE sale SET SCHEMA regress_migrations; ALTER TABLE sale_old RENAME TO sale');
CALL migrate('ALTER TABLE sale RENAME TO sale_old; ALTER TABLE regress_migrations.sale SET SCHEMA scratch');
DROP SCHEMA regress_migrations;

-- Nothing takes a table out of weir's sight.
CALL migrate('ALTER TABLE client SET ACCESS METHOD heap');
CALL migrate('ALTER TABLE sale_old SET ACCESS METHOD heap');
CALL migrate('ALTER TABLE sale_old SET ACCESS METHOD weir_stream');
CALL migrate('ALTER TABLE client SET UNLOGGED');
CALL migrate('ALTER TABLE sale_new SET UNLOGGED');
CALL migrate('SELECT weir.detach(''client'')');
CALL migrate('SELECT weir.detach(''sale'')');
CALL migrate('SELECT weir.detach_all()');
SELECT left(error_of('DROP EXTENSION weir CASCADE'), 5), differences();

-- A materialized view that a query reads can be made continuous, and ordinary again.
CREATE MATERIALIZED VIEW nightly AS SELECT area, count(*) FROM client GROUP BY 1;
CREATE UNIQUE INDEX ON nightly (area);
CALL maintain('of_nightly: SELECT max(area), sum(count) FROM nightly');
CALL migrate('REFRESH MATERIALIZED VIEW nightly');
CALL migrate('REFRESH MATERIALIZED VIEW CONCURRENTLY nightly');
CALL migrate('ALTER MATERIALIZED VIEW nightly SET (weir.continuous)');
INSERT INTO maintained VALUES ('nightly');
CALL migrate('REFRESH MATERIALIZED VIEW nightly');
CALL migrate('ALTER MATERIALIZED VIEW nightly RESET (weir.continuous)');
CALL migrate('REFRESH MATERIALIZED VIEW nightly');

-- Once no query follows a table, it can leave.
DROP MATERIALIZED VIEW spent;
DROP TABLE revenue;
SELECT weir.detach('sale');
SELECT method_of('sale_old'), differences();

-- So can the extension, even in the transaction that ends the last query.
BEGIN;
DROP TABLE clicks, starred, of_nightly;
SELECT weir.detach('click');
DROP EXTENSION weir CASCADE;
SELECT method_of('client'), count(*) FROM client;
ROLLBACK;
