-- weir.attach and weir.detach change a table's access method in place.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t (id int PRIMARY KEY, v text);
INSERT INTO t SELECT n, 'v' || n FROM generate_series(1, 100) n;
SELECT pg_relation_filenode('t') AS file, pg_relation_filenode('t_pkey') AS index_file \gset

SELECT weir.attach('t');
SELECT method_of('t'), pg_relation_filenode('t') = :file, pg_relation_filenode('t_pkey') = :index_file;
SELECT weir.sync();
SELECT relation, state, rows, blocks, bytes > 0 FROM weir.tables;
INSERT INTO t VALUES (101, 'attached');
SELECT weir.detach('t');
SELECT method_of('t'), pg_relation_filenode('t') = :file, count(*) FROM t;
SELECT count(*) FROM weir.tables;

-- Repeating either is harmless.
SELECT weir.detach('t');
SELECT weir.attach('t');
SELECT weir.attach('t');
SELECT method_of('t');

-- Both are transactional.
BEGIN;
SELECT weir.detach('t');
ROLLBACK;
SELECT method_of('t');

-- Writes made while a table is detached are not missed.
CALL accelerate('by_id', 'SELECT v FROM t WHERE id = $1');
SELECT weir.detach('t');
UPDATE t SET v = 'detached' WHERE id = 1;
SELECT ask('SELECT v FROM t WHERE id = 1');
SELECT weir.attach('t');
SELECT v FROM t WHERE id = 1;
SELECT weir.sync();
SELECT ask('SELECT v FROM t WHERE id = 1');
SELECT weir.decelerate('by_id');

-- A partitioned table means all its partitions, at any depth.
CREATE TABLE p (k int) PARTITION BY RANGE (k);
CREATE TABLE p1 PARTITION OF p FOR VALUES FROM (0) TO (10);
CREATE TABLE p2 PARTITION OF p FOR VALUES FROM (10) TO (20) PARTITION BY LIST (k);
CREATE TABLE p21 PARTITION OF p2 DEFAULT;
SELECT weir.attach('p');
SELECT method_of('p1'), method_of('p21');
SELECT weir.detach('p');
SELECT method_of('p1'), method_of('p21');

SELECT weir.attach('p');
SELECT weir.detach_all();
SELECT method_of('t'), method_of('p1'), method_of('p21');

-- What cannot be attached
CREATE VIEW a_view AS SELECT 1;
CREATE SEQUENCE a_sequence;
CREATE TEMP TABLE a_temp (a int);
SELECT error_of($$ SELECT weir.attach('a_view') $$);
SELECT error_of($$ SELECT weir.attach('a_sequence') $$);
SELECT error_of($$ SELECT weir.attach('t_pkey') $$);
SELECT error_of($$ SELECT weir.attach('a_temp') $$);
SELECT error_of($$ SELECT weir.attach('pg_class') $$);
SELECT error_of($$ SELECT weir.attach('weir.stored_declaration') $$);
SELECT error_of($$ SELECT weir.attach(0) $$);

-- A scan in progress would be left with the other method's callbacks.
BEGIN;
DECLARE c CURSOR FOR SELECT * FROM t;
SELECT error_of($$ SELECT weir.attach('t') $$);
ROLLBACK;

-- Only the owner may attach or detach.
CREATE ROLE regress_weir_other;
GRANT ALL ON t TO regress_weir_other;
SELECT weir.attach('p');
SET ROLE regress_weir_other;
SELECT error_of($$ SELECT weir.attach('t') $$);
SELECT error_of($$ SELECT weir.detach('p') $$);
CREATE TABLE own (a int);
SELECT weir.attach('own');
SELECT method_of('own');
SELECT error_of($$ SELECT weir.detach_all() $$);
RESET ROLE;
SELECT method_of('t'), method_of('p1');
DROP OWNED BY regress_weir_other;
DROP ROLE regress_weir_other;
