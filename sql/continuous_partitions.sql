-- A partitioned table whose partitions are streams is a stream.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- The partitions number their columns differently, and one is partitioned itself.
CREATE TABLE p (gone int, k int, v int, ts timestamptz) PARTITION BY RANGE (ts);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (at(0)) TO (at(60))
  USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
ALTER TABLE p DROP gone;
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (at(60)) TO (at(120)) PARTITION BY LIST (k);
CREATE TABLE p2a (ts timestamptz, v int, k int) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
ALTER TABLE p2 ATTACH PARTITION p2a DEFAULT;
CREATE TABLE s (k int) USING weir_stream;
CREATE VIEW through AS TABLE p;
INSERT INTO p VALUES (1, 1, at(1));
CALL maintain($$
totals: SELECT k, count(*), sum(v) FROM p GROUP BY k
joined: SELECT k, v FROM s JOIN through USING (k)
pairs: SELECT a.v AS a, b.v AS b FROM p a JOIN p b ON a.k = b.k AND a.ts < b.ts
part: SELECT sum(v) FROM p2
recent: SELECT count(*) FROM p WHERE ts > weir.watermark('p') - interval '1 min'
$$);
INSERT INTO s VALUES (1);
SELECT weir.sync();
INSERT INTO p VALUES (1, 2, at(2)), (1, 4, at(70)), (2, 8, at(71));
SELECT differences(), result('joined');

-- The watermark is the latest of the partitions', so an old or an empty one does not hold it back.
CREATE TABLE closed USING weir_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT weir.tumble(ts, '1 min'), sum(v) FROM p GROUP BY 1;
SELECT news('closed'), weir.watermark('p');
INSERT INTO p VALUES (1, 16, at(3));
SELECT news('closed'), rejects('closed'), differences();

-- A new partition is followed, with the state kept.
\set VERBOSITY terse
CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (at(120)) TO (at(180));
CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (at(120)) TO (at(180)) USING weir_stream;
SELECT 'totals_weir_state'::regclass::oid AS old_state \gset
BEGIN;
CREATE TABLE p3 PARTITION OF p FOR VALUES FROM (at(120)) TO (at(180))
  USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE p0 PARTITION OF p FOR VALUES FROM (at(-60)) TO (at(0))
  USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
INSERT INTO p VALUES (1, 32, at(130)), (2, 64, at(100));
COMMIT;
SELECT news('closed'), differences(), 'totals_weir_state'::regclass::oid = :old_state AS same_state;
SELECT watermark, waits_for FROM weir.queries WHERE name = 'closed'::regclass;
SELECT weir.advance('p', at(180));
SELECT news('closed');
ALTER TABLE p3 RESET (weir.event_time, weir.lateness);

-- One that brings rows or takes them away is refused if a result cannot be computed again.
CREATE TABLE p4 (LIKE p) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
INSERT INTO p4 VALUES (1, 128, at(190));
ALTER TABLE p ATTACH PARTITION p4 FOR VALUES FROM (at(180)) TO (at(240));
ALTER TABLE p DETACH PARTITION p3 CONCURRENTLY;
BEGIN;
DROP TABLE p0;
DROP TABLE p1;
ROLLBACK;
SELECT weir.detach('p0');
DROP TABLE closed;
\set VERBOSITY default
SET client_min_messages = warning;
ALTER TABLE p ATTACH PARTITION p4 FOR VALUES FROM (at(180)) TO (at(240));
SELECT differences(), result('totals');
ALTER TABLE p DETACH PARTITION p3;
DROP TABLE p0, p3;
SELECT differences(), result('totals');

-- Rows that TRUNCATE has removed still count, and go on counting when their partition is dropped.
DROP TABLE joined, pairs, part, recent;
TRUNCATE p1;
DROP TABLE p1;
INSERT INTO p VALUES (2, 256, at(200));
SELECT result('totals'), status('totals');
DROP TABLE p4;
DROP TABLE totals;

-- A privilege on the whole is enough.  Bad rows are found in any partition.
CREATE ROLE regress_reader;
GRANT USAGE, CREATE ON SCHEMA scratch TO regress_reader;
GRANT SELECT ON p TO regress_reader;
SET ROLE regress_reader;
CREATE TABLE quotients WITH (weir.continuous, weir.on_error = skip) AS SELECT sum(256 / v) FROM p;
RESET ROLE;
CREATE TABLE p5 PARTITION OF p DEFAULT USING weir_stream;
INSERT INTO p VALUES (1, 0, at(999)), (1, 1, at(999));
SELECT result('quotients'), rejects('quotients');
DROP OWNED BY regress_reader;
DROP ROLE regress_reader;

-- A table that was followed becomes a stream with its first partition.
CREATE TABLE empty (k int) PARTITION BY LIST (k);
CREATE TABLE matched WITH (weir.continuous) AS SELECT k FROM s JOIN empty USING (k);
CREATE TABLE first PARTITION OF empty DEFAULT USING weir_stream;
SELECT weir.sync();
INSERT INTO empty VALUES (1);
SELECT result('matched');
DROP TABLE matched, empty;

CREATE TABLE refused WITH (weir.continuous) AS TABLE p UNION ALL TABLE p5;
CREATE TABLE refused WITH (weir.continuous) AS TABLE ONLY p;
DROP VIEW through;
DROP TABLE p, s;
