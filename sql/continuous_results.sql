-- A result's added columns, triggers and constraints apply, and its followers see the rows as stored.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (k int, v int) USING weir_stream;
CREATE TABLE a WITH (weir.continuous) AS SELECT k, sum(v) FROM s GROUP BY k;
CALL maintain('early: SELECT k, sum, rank() OVER (ORDER BY sum DESC, k) FROM a');
INSERT INTO s VALUES (1, 1), (2, 2);
SELECT differences();

-- Added columns are filled as by INSERT.
CREATE DOMAIN seven AS int DEFAULT 7;
CREATE FUNCTION stamp() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.stamped = 100 * NEW.sum;
    RETURN NEW;
END $$;
ALTER TABLE a ADD gone int, ADD w int NOT NULL DEFAULT 5, ADD d seven, ADD id int GENERATED ALWAYS AS IDENTITY,
              ADD twice bigint GENERATED ALWAYS AS (2 * sum) STORED, ADD stamped bigint, ADD long text DEFAULT repeat('x', 9000);
ALTER TABLE a DROP gone, ALTER long SET STORAGE EXTERNAL;
CREATE TRIGGER stamp BEFORE INSERT ON a FOR EACH ROW EXECUTE FUNCTION stamp();
CALL maintain($$
late: SELECT sum(w) AS w, sum(d) AS d, max(id), sum(twice) AS twice, sum(stamped) AS stamped, min(long) FROM a
late_row: SELECT to_jsonb(a) - 'long' FROM a
$$);
INSERT INTO s VALUES (2, 50);
SELECT differences(), result('(SELECT k, sum, w, d, id, twice, stamped, length(long) FROM a) a');
DROP TABLE late_row;
ALTER TABLE a ADD later int DEFAULT 1;
CALL reload_queries();
INSERT INTO s VALUES (2, 1), (3, 3);
SELECT differences();
ALTER TABLE a DROP later;
INSERT INTO s VALUES (1, 1);
SELECT differences();

-- A column that a query writes, or that a follower is sent, stays as it is.
CREATE TABLE parent (LIKE early);
CREATE TABLE partitioned (LIKE early) PARTITION BY LIST (k);
CREATE TABLE changes USING weir_stream WITH (weir.continuous) AS SELECT count(*) FROM s;
SELECT command, error_of(command) FROM unnest(ARRAY[
    'ALTER TABLE early DROP rank', 'ALTER TABLE early ALTER sum TYPE bigint USING 0', 'ALTER TABLE changes DROP weir_diff',
    'ALTER TABLE a DROP d', 'ALTER TABLE a DROP nothing', 'ALTER TABLE early INHERIT parent',
    'ALTER TABLE partitioned ATTACH PARTITION early DEFAULT']) command;
DROP TABLE late;
ALTER TABLE a DROP twice, DROP d, ALTER w TYPE bigint;

-- So it is with a stream, and with the constraints of a domain.
SELECT news('changes');
ALTER TABLE changes ADD d seven;
INSERT INTO s VALUES (1, 1);
SELECT differences(), news('changes');
DROP TABLE changes;
CREATE DOMAIN given AS int NOT NULL;
CREATE TABLE needy WITH (weir.continuous) AS SELECT k FROM s WHERE k = 9;
ALTER TABLE needy ADD given given;
INSERT INTO s VALUES (9, 0);
SELECT status('needy');
DROP TABLE needy;

-- A trigger may change or skip rows that never go, and followers get what it leaves.
CREATE FUNCTION meddle() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    IF TG_OP = 'DELETE' OR NEW.v = 13 THEN
        RETURN NULL;
    END IF;
    NEW.v = abs(NEW.v);
    RETURN NEW;
END $$;
CREATE TABLE t (k int, v int) USING weir_stream;
CREATE TABLE copied WITH (weir.continuous) AS TABLE t;
CREATE TRIGGER meddle BEFORE INSERT ON copied FOR EACH ROW EXECUTE FUNCTION meddle();
CALL maintain('of_copied: SELECT sum(v), count(*) FROM copied');
INSERT INTO t VALUES (1, -1), (1, 13), (1, 2);
SELECT differences(), result('of_copied');

-- Where rows can go, the step fails before it commits a row that it could not take back.
CREATE TABLE newest WITH (weir.continuous) AS SELECT DISTINCT ON (k) * FROM t WHERE k > 1 ORDER BY k, v;
CREATE PROCEDURE meddle_with(event text, v int) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE TRIGGER meddle BEFORE %s ON newest FOR EACH ROW EXECUTE FUNCTION meddle()', event);
    INSERT INTO t VALUES (2, v);
    COMMIT;
    RAISE NOTICE '%; %', status('newest'), result('newest');
    COMMIT;
    DROP TRIGGER meddle ON newest;
    PERFORM weir.resume('newest');
    COMMIT;
    RAISE NOTICE '%; %', status('newest'), result('newest');
END $$;
CALL meddle_with('INSERT', 13);
CALL meddle_with('INSERT', -1);
CALL meddle_with('DELETE', -2);

-- Deferred constraints and triggers are checked when the step has made all its changes.
CREATE TABLE keys (k int PRIMARY KEY);
INSERT INTO keys VALUES (1), (2);
CREATE TABLE u (k int) USING weir_stream;
CALL maintain('ranks: SELECT k, count(*), rank() OVER (ORDER BY count(*) DESC, k) FROM u GROUP BY k');
CREATE TABLE audit (op text, seen bigint);
CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO audit SELECT TG_OP, count(*) FROM ranks;
    RETURN NULL;
END $$;
ALTER TABLE ranks ADD FOREIGN KEY (k) REFERENCES keys INITIALLY DEFERRED, ADD UNIQUE (rank) INITIALLY DEFERRED;
CREATE CONSTRAINT TRIGGER audit AFTER INSERT OR DELETE ON ranks INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION audit();
INSERT INTO u VALUES (1), (2);
SELECT differences();
INSERT INTO u VALUES (2);
SELECT differences(), result('ranks'), result('(SELECT op, seen, count(*) FROM audit GROUP BY 1, 2) a');
INSERT INTO u VALUES (3);
SELECT status('ranks');

-- weir.replace empties the table, and leaves the transaction's other constraints deferred.
CREATE TABLE own (k int REFERENCES keys INITIALLY DEFERRED);
BEGIN;
INSERT INTO own VALUES (3);
SELECT weir.replace('ranks', 'SELECT k, count(*), rank() OVER (ORDER BY count(*) DESC, k) FROM u GROUP BY k');
INSERT INTO keys VALUES (3);
COMMIT;
SELECT differences(), result('ranks');

-- A query goes by the event time that its stream had when it was made.
CREATE TABLE e (ts timestamptz, other timestamptz) USING weir_stream;
SET client_min_messages = warning;
CALL maintain($$
untimed: SELECT weir.tumble(ts, '1 min'), count(*) FROM e GROUP BY 1
untimed_join: SELECT count(*) FROM e a JOIN e b ON b.ts BETWEEN a.ts AND a.ts + interval '1 min'
$$);
INSERT INTO e VALUES (at(10), at(10)), (at(310), at(310));
ALTER TABLE e SET (weir.event_time = ts, weir.lateness = '5 s');
CALL maintain($$by_other: SELECT weir.tumble(other, '1 min'), count(*) FROM e GROUP BY 1$$);
INSERT INTO e VALUES (at(320), at(320));
SELECT differences();
ALTER TABLE e SET (weir.event_time = other);
INSERT INTO e VALUES (at(600), at(600));
SELECT differences();
INSERT INTO e VALUES (at(20), at(20));
SELECT differences();
ALTER TABLE e RESET (weir.event_time, weir.lateness);
INSERT INTO e VALUES (at(30), at(30));
SELECT differences(), result('untimed');

-- One whose windows have closed by it cannot do without it.
ALTER TABLE e SET (weir.event_time = ts, weir.lateness = '5 s');
SELECT weir.replace('untimed', $$SELECT weir.tumble(ts, '1 min'), count(*) FROM e GROUP BY 1$$);
SELECT command, error_of(command) FROM unnest(ARRAY[
    'ALTER TABLE e RESET (weir.event_time, weir.lateness)', 'ALTER TABLE e SET (weir.event_time = other)',
    'SECURITY LABEL FOR weir ON COLUMN e.ts IS NULL', $$ALTER TABLE e SET (weir.event_time = ts, weir.lateness = '6 s')$$]) command;
SELECT differences();
