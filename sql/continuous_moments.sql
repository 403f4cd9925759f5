-- Every state of a result is its definition as of one moment, across all its inputs.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- A commit that is larger than a step is still one step.
CREATE TABLE ledger (a int) USING weir_stream;
CREATE TABLE balance USING weir_stream WITH (weir.continuous) AS SELECT count(*), sum(a) FROM ledger;
SELECT news('balance');
INSERT INTO ledger SELECT CASE WHEN g <= 150000 THEN 1 ELSE -1 END FROM generate_series(1, 300000) g;
SELECT news('balance');
DROP TABLE balance, ledger;

-- A backlog is taken in several steps, each of whole transactions, though its blocks were merged.
-- So is the history of streams that no query read at the time.
CREATE TABLE debit (a int) USING weir_stream;
CREATE TABLE credit (a int) USING weir_stream;
CREATE PROCEDURE transfer(transactions int, size int) LANGUAGE plpgsql AS $$
BEGIN
    FOR i IN 1..transactions LOOP
        INSERT INTO debit SELECT 1 FROM generate_series(1, size);
        INSERT INTO credit VALUES (size);
        COMMIT;
        PERFORM weir.sync('1 min');
        COMMIT;
    END LOOP;
END $$;
CALL transfer(300, 1000);
CREATE TABLE both_sides USING weir_stream WITH (weir.continuous) AS
  SELECT count(*), sum(a) FROM (TABLE debit UNION ALL SELECT -a FROM credit) t;
SELECT result('(SELECT max(count), count(*) FILTER (WHERE sum <> 0), count(*) FILTER (WHERE weir_diff = 1) BETWEEN 2 AND 10 FROM both_sides) t');
DROP TABLE both_sides;
TRUNCATE debit, credit;

-- A query waits for a paused one upstream, and does not show one side without the other.
CREATE TABLE debits WITH (weir.continuous) AS SELECT sum(a) AS a FROM debit;
CREATE TABLE credits USING weir_stream WITH (weir.continuous) AS SELECT -a AS a FROM credit;
CREATE TABLE diamond USING weir_stream WITH (weir.continuous) AS
  SELECT count(a), sum(a) FROM (TABLE debit UNION ALL SELECT -a FROM debits) t;
CREATE TABLE of_results USING weir_stream WITH (weir.continuous) AS
  SELECT count(a), sum(a) FROM (TABLE debits UNION ALL SELECT a FROM credits) t;
CALL transfer(1, 2);
SELECT result('(SELECT * FROM diamond WHERE count > 0) t'), result('(SELECT * FROM of_results WHERE count > 0) t');
SELECT news('diamond') IS NOT NULL AND news('of_results') IS NOT NULL AS read;
SELECT weir.pause('debits');
CALL transfer(3, 2);
SELECT news('diamond'), news('of_results');

-- One that is made meanwhile starts from the moment where the paused one stands.
CREATE TABLE latecomer WITH (weir.continuous) AS
  SELECT count(a), sum(a) FROM (TABLE debit UNION ALL SELECT -a FROM debits) t;
SELECT result('latecomer');
SELECT weir.resume('debits');
SELECT result('latecomer');
SELECT max(count), count(*) FILTER (WHERE sum <> 0) AS wrong FROM diamond;
SELECT max(count), count(*) FILTER (WHERE sum <> 0) AS wrong FROM of_results;
DROP TABLE latecomer, diamond, of_results, debits, credits;

-- A result that changed and changed back within one step is unknown in between.
CREATE TABLE switch (a int) USING weir_stream;
CREATE TABLE is_on WITH (weir.continuous) AS SELECT sum(a) AS a FROM switch HAVING sum(a) <> 0;
CREATE TABLE relayed WITH (weir.continuous) AS SELECT a FROM is_on;
CREATE TABLE mismatch USING weir_stream WITH (weir.continuous) AS
  SELECT sum(a) FROM (TABLE switch UNION ALL SELECT -a FROM relayed) t HAVING sum(a) <> 0;
SELECT weir.sync(), weir.pause('is_on');
INSERT INTO switch VALUES (1);
SELECT weir.sync();
INSERT INTO switch VALUES (-1);
SELECT weir.sync(), weir.resume('is_on');
SELECT result('mismatch');
DROP TABLE mismatch, relayed, is_on, switch;

-- TRUNCATE is like expiry: every row counts, even one that the query had yet to read.
CREATE TABLE s (n int, pad text) USING weir_stream;
CREATE TABLE total WITH (weir.continuous) AS SELECT count(*), sum(n) FROM s;
INSERT INTO s VALUES (1);
SELECT result('total');
BEGIN;
INSERT INTO s VALUES (10);
TRUNCATE s;
INSERT INTO s VALUES (100);
SAVEPOINT a;
TRUNCATE s;
INSERT INTO s VALUES (5);
ROLLBACK TO a;
COMMIT;
SELECT result('total'), result('s'), status('total');

-- Rows that are kept for a paused query are hidden from all else, and go once it has read them.
SELECT weir.pause('total');
INSERT INTO s SELECT 0, md5(g::text) FROM generate_series(1, 20000) g;
SELECT weir.sync();
INSERT INTO s VALUES (1000), (7);
SELECT weir.erase('s', 'n = 7');
TRUNCATE s;
INSERT INTO s VALUES (10000);
TRUNCATE s;
INSERT INTO s VALUES (100000);
VACUUM s;
CREATE TABLE fresh WITH (weir.continuous) AS SELECT count(*), sum(n) FROM s;
SELECT result('s'), result('fresh'), result('total'), pg_relation_size('s') > 100000 AS keeps_rows;
SELECT rows, first_offset FROM weir.streams WHERE stream = 's'::regclass;
SELECT weir.resume('total');
SELECT result('total'), status('total');
DROP TABLE fresh, total, s;

-- The rows that a TRUNCATE keeps belong to their transaction's moment.
CREATE TABLE sides USING weir_stream WITH (weir.continuous) AS
  SELECT count(*), sum(a) FROM (TABLE debit UNION ALL SELECT -a FROM credit) t;
SELECT news('sides') IS NOT NULL AS read;
BEGIN;
INSERT INTO debit VALUES (5);
INSERT INTO credit VALUES (5);
TRUNCATE credit;
COMMIT;
SELECT news('sides');
DROP TABLE sides, debit, credit;
DROP PROCEDURE transfer;
