-- Joins to attached tables go through synopses, whenever those fit the step's snapshot.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE FUNCTION lookups(earlier_hits bigint DEFAULT 0) RETURNS text LANGUAGE sql
RETURN result(format('(SELECT state, hits - %s, sql FROM weir.lookups) l', earlier_hits));

CREATE TABLE sale (item smallint, amount int) USING weir_stream;
CREATE TABLE "Item" (id bigint, "the name" varchar(9), least_amount int);
INSERT INTO "Item" VALUES (1, 'tea', 0), (2, 'rum', 10), (2, 'gin', 20), (NULL, 'none', 0);
CREATE TABLE named WITH (weir.continuous, weir.on_table_change = ignore) AS
    SELECT amount, "the name" FROM sale LEFT JOIN "Item" ON id = item AND amount >= least_amount;
SELECT weir.explain('named');
INSERT INTO sale VALUES (1, 1);
SELECT result('named'), lookups();

-- The next step finds the table attached, and declares its statement, which may be built in time for it.
SELECT weir.attach('"Item"');
INSERT INTO sale VALUES (1, 2);
SELECT weir.sync() \gset
SELECT hits FROM weir.lookups \gset
SELECT lookups(:hits);
INSERT INTO sale VALUES (2, 5), (2, 15), (2, 25), (3, 6), (NULL, 7);
SELECT result('named'), lookups(:hits);

-- A write is seen by the rows that follow it.
UPDATE "Item" SET "the name" = 'mate' WHERE id = 1;
SELECT weir.sync();
INSERT INTO sale VALUES (1, 3);
SELECT result('named WHERE amount < 4'), lookups(:hits);
BEGIN;
UPDATE "Item" SET "the name" = 'chai' WHERE id = 1;
INSERT INTO sale VALUES (1, 4);
COMMIT;
SELECT result('named WHERE amount = 4');

-- It follows renames, and is no statement of the user's.
ALTER TABLE "Item" RENAME TO item;
INSERT INTO sale VALUES (9, 9);
SELECT result('(SELECT state, sql FROM weir.lookups) l'), (SELECT count(*) FROM weir.statements);
SELECT error_of($$ SELECT weir.accelerate('weir:mine', 'TABLE item') $$);

-- Rows that go take back what they gave, and keys of text stay in the state when memory has moved on.
CREATE TABLE sums WITH (weir.continuous, weir.on_table_change = ignore) AS
    SELECT "the name", sum(total) FROM (SELECT item, sum(amount) AS total FROM sale GROUP BY item) s
      JOIN item ON id = item GROUP BY 1;
SELECT result('sums');
INSERT INTO sale VALUES (1, 100), (2, 100);
SELECT result('sums'), (SELECT sum(hits) > 2 FROM weir.lookups);
SELECT weir.detach('item');
INSERT INTO sale VALUES (1, 1000);
SELECT result('sums'), lookups();

-- A key with more rows than a batch holds
CREATE TABLE many USING weir AS SELECT 1 AS k, n FROM generate_series(1, 1500) n;
DROP TABLE named, sums;
CREATE TABLE counted WITH (weir.continuous, weir.on_table_change = ignore) AS
    SELECT count(*), count(n) AS found FROM sale LEFT JOIN many ON k = item AND n % 2 = amount WHERE amount <= 0;
SELECT weir.sync();
INSERT INTO sale VALUES (1, 0), (1, -1), (2, 0), (1, 0);
SELECT result('counted'), lookups();

-- The statement would compare by the table's collation, and the join does not.
CREATE TABLE word (w text COLLATE "C") USING weir_stream;
CREATE TABLE known (w text) USING weir;
INSERT INTO known VALUES ('a');
DROP TABLE counted;
CREATE TABLE seen WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT word.w FROM word JOIN known USING (w);
INSERT INTO word VALUES ('a'), ('b');
SELECT result('seen'), lookups();
