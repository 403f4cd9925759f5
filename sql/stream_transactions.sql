-- Each command sees the rows of a stream that it would see in heap, although they are buffered.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CALL make_twins('id int');

-- Savepoints, around both buffered rows and written blocks
BEGIN;
CALL on_both('INSERT INTO @ VALUES (1)');
SAVEPOINT a;
CALL on_both('INSERT INTO @ SELECT generate_series(100, 20000)');
SAVEPOINT b;
CALL on_both('INSERT INTO @ VALUES (2)');
RELEASE b;
SELECT same_rows();
ROLLBACK TO a;
SELECT same_rows();
CALL on_both('INSERT INTO @ VALUES (3)');
SAVEPOINT c;
CALL on_both('INSERT INTO @ VALUES (4)');
ROLLBACK TO c;
CALL on_both('INSERT INTO @ VALUES (5)');
COMMIT;
BEGIN;
CALL on_both('INSERT INTO @ SELECT generate_series(100, 20000)');
ROLLBACK;
SELECT same('TABLE @', ordered => true);

BEGIN;
CALL on_both('INSERT INTO @ VALUES (6)');
PREPARE TRANSACTION 'kept';
BEGIN;
CALL on_both('INSERT INTO @ SELECT generate_series(100, 20000)');
PREPARE TRANSACTION 'undone';
CALL tick();
SELECT same('TABLE @');
COMMIT PREPARED 'kept';
ROLLBACK PREPARED 'undone';
SELECT same('TABLE @');

-- Cursors keep the rows of their moment.
TRUNCATE h, s;
BEGIN;
DECLARE none CURSOR FOR TABLE s;
INSERT INTO s VALUES (1);
DECLARE one SCROLL CURSOR FOR TABLE s;
INSERT INTO s VALUES (2);
DECLARE two CURSOR WITH HOLD FOR TABLE s;
INSERT INTO s VALUES (3);
FETCH 1 FROM two;
SAVEPOINT a;
INSERT INTO s SELECT generate_series(4, 20000);
FETCH ALL FROM one;
ROLLBACK TO a;
FETCH ALL FROM none;
FETCH BACKWARD ALL FROM one;
INSERT INTO s VALUES (4);
COMMIT;
FETCH ALL FROM two;
CLOSE two;

-- A first fetch inside a savepoint that is rolled back must not take the outer rows with it.
TRUNCATE s;
BEGIN;
INSERT INTO s VALUES (1), (2);
DECLARE c CURSOR FOR TABLE s;
SAVEPOINT a;
FETCH 1 FROM c;
SELECT count(*) FROM s;
ROLLBACK TO a;
FETCH 1 FROM c;
COMMIT;
TABLE s;

-- A statement does not see its own rows, even when it scans again after they fill a block.
TRUNCATE s;
BEGIN;
CALL on_both('INSERT INTO @ VALUES (1), (2), (3)');
CALL on_both('INSERT INTO @ SELECT id + 3 FROM @');
CALL on_both('INSERT INTO @ SELECT (SELECT count(*) FROM @ WHERE id > -n) FROM generate_series(1, 9000) n');
CALL on_both('INSERT INTO @ TABLE @');
CALL on_both('WITH a AS (INSERT INTO @ VALUES (7) RETURNING id), b AS (INSERT INTO @ SELECT max(id) FROM @)
              INSERT INTO @ SELECT count(*) FROM @, a');
COMMIT;
SELECT same('SELECT id, count(*) FROM @ GROUP BY id');

-- A volatile function sees the rows so far, and a stable one does not.
CALL on_both($$TRUNCATE @;
    CREATE FUNCTION volatile_@() RETURNS bigint LANGUAGE plpgsql AS 'BEGIN RETURN count(*) FROM @; END';
    CREATE FUNCTION stable_@() RETURNS bigint LANGUAGE plpgsql STABLE AS 'BEGIN RETURN count(*) FROM @; END';
    CREATE FUNCTION add_@(n int) RETURNS int LANGUAGE plpgsql AS 'BEGIN INSERT INTO @ VALUES (n); RETURN n; END'$$);
BEGIN;
SELECT same('INSERT INTO @ SELECT volatile_@() FROM generate_series(1, 3) RETURNING id');
SELECT same('INSERT INTO @ SELECT stable_@() + 0 * n FROM generate_series(1, 3) n RETURNING id');
SELECT same('SELECT add_@(id), stable_@(), volatile_@() FROM @');
SELECT same('INSERT INTO @ SELECT add_@(n) + (SELECT count(*) FROM @ WHERE id > -n) FROM generate_series(1, 3) n RETURNING id');
COMMIT;
SELECT same_rows();

-- Exception blocks, also within an INSERT into the same stream
CALL on_both($$TRUNCATE @;
    CREATE FUNCTION try_@(n int) RETURNS int LANGUAGE plpgsql AS '
    BEGIN
        INSERT INTO @ VALUES (-n);
        RETURN n + 0 / (n % 2);
    EXCEPTION WHEN division_by_zero THEN
        RETURN (SELECT 100 + count(*) FROM @);
    END'$$);
CALL on_both('INSERT INTO @ SELECT try_@(n) FROM generate_series(1, 4) n');
SELECT same('TABLE @', ordered => true);
CALL on_both('INSERT INTO @ SELECT try_@(n) FROM generate_series(1, 300) n');
SELECT same_rows();

-- Deferred triggers, and cursors that are held, write while the transaction commits.
TRUNCATE h, s;
CREATE TABLE cause (id int);
CREATE FUNCTION record_it() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM add_h(NEW.id), add_s(NEW.id); RETURN NULL; END';
CREATE CONSTRAINT TRIGGER t AFTER INSERT ON cause INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION record_it();
BEGIN;
INSERT INTO cause VALUES (1), (2);
DECLARE held CURSOR WITH HOLD FOR SELECT add_h(3), add_s(3);
COMMIT;
CLOSE held;
DO $$ BEGIN
    FOR n IN 4..7 LOOP
        PERFORM add_h(n), add_s(n);
        IF n % 2 = 0 THEN COMMIT; ELSE ROLLBACK; END IF;
    END LOOP;
END $$;
SELECT same('TABLE @');

-- DDL and TRUNCATE that are rolled back leave the rows that were buffered before them.
CALL make_twins('id int');
BEGIN;
CALL on_both('INSERT INTO @ VALUES (1)');
SAVEPOINT a;
CALL on_both('INSERT INTO @ VALUES (2); TRUNCATE @; INSERT INTO @ VALUES (3)');
SELECT same('TABLE @');
ROLLBACK TO a;
CALL on_both('INSERT INTO @ VALUES (4)');
SAVEPOINT b;
CALL on_both($$ALTER TABLE @ ADD v text DEFAULT 'v'; INSERT INTO @ VALUES (5, 'five')$$);
SELECT same('TABLE @');
ROLLBACK TO b;
CALL on_both('ALTER TABLE @ ADD v int; INSERT INTO @ VALUES (6, 6)');
SAVEPOINT c;
CALL on_both('ALTER TABLE @ DROP id; INSERT INTO @ VALUES (7)');
SELECT same('TABLE @');
ROLLBACK TO c;
CALL on_both('INSERT INTO @ VALUES (8, 8)');
SAVEPOINT d;
DROP TABLE h, s;
ROLLBACK TO d;
CALL on_both('INSERT INTO @ VALUES (9, 9)');
SAVEPOINT e;
SELECT weir.detach('s');
ROLLBACK TO e;
COMMIT;
SELECT same('TABLE @'), method_of('s');

-- Those that are kept take them.
BEGIN;
CALL on_both('INSERT INTO @ VALUES (10)');
SAVEPOINT a;
TRUNCATE h, s;
CALL on_both('INSERT INTO @ VALUES (11)');
RELEASE a;
COMMIT;
SELECT same('TABLE @');
BEGIN;
INSERT INTO s VALUES (12);
SAVEPOINT a;
DROP TABLE s;
RELEASE a;
COMMIT;

-- A table that is new in the transaction is truncated in place.
BEGIN;
CALL make_twins('id int');
SELECT weir.create_consumer('s', 'c');
CALL on_both('INSERT INTO @ SELECT generate_series(1, 20000); TRUNCATE @; INSERT INTO @ VALUES (1); TRUNCATE @');
CALL on_both('INSERT INTO @ SELECT generate_series(2, 10000)');
COMMIT;
SELECT same_rows(), weir.seek('s', 'c'), next_ids('s', 'c');
BEGIN;
SAVEPOINT a;
CREATE TABLE brief USING weir_stream AS SELECT 1 AS id;
INSERT INTO brief VALUES (2);
ROLLBACK TO a;
COMMIT;

-- Many streams in one transaction, and nothing written by one that is read-only
CREATE TABLE many (id int) PARTITION BY HASH (id);
DO $$ BEGIN
    FOR n IN 0..39 LOOP
        EXECUTE format('CREATE TABLE many_%s PARTITION OF many FOR VALUES WITH (MODULUS 40, REMAINDER %1$s) USING weir_stream', n);
    END LOOP;
END $$;
BEGIN;
INSERT INTO many SELECT generate_series(1, 20000);
SELECT count(*) FROM weir.blocks('many_0');
COMMIT;
SELECT runs('SELECT id FROM many ORDER BY id');
BEGIN READ ONLY;
SELECT state_of(c) FROM unnest(ARRAY[
    'INSERT INTO s VALUES (1)', $$SELECT next_ids('s', 'c')$$, $$SELECT weir.seek('s', 'c')$$,
    $$SELECT weir.create_consumer('s', 'd')$$, $$SELECT weir.drop_consumer('s', 'c')$$,
    $$SELECT weir.erase('s', 'true')$$, $$SELECT weir.advance('s', now())$$, $$SELECT weir.detach('s')$$]) c;
COMMIT;
