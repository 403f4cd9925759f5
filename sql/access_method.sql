-- A weir table does all that a heap table does, and memory follows every kind of write.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE parent (id int PRIMARY KEY, v text, tags int[], span int4range,
                     EXCLUDE USING gist (span WITH &&)) USING weir;
CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE) USING weir;
INSERT INTO parent SELECT n, 'v' || n, ARRAY[n % 7], int4range(n, n + 1) FROM generate_series(1, 500) n;
INSERT INTO child SELECT n, n % 10 + 1 FROM generate_series(1, 100) n;
\set parents 'SELECT id, v FROM parent WHERE id >= $1'
\set children 'SELECT id FROM child WHERE parent = $1'
CALL accelerate('parents', :'parents');
CALL accelerate('children', :'children');

-- Indexes
CREATE INDEX ON parent USING hash (v);
CREATE INDEX ON parent USING gin (tags);
CREATE INDEX ON parent USING brin (id);
CREATE INDEX ON parent USING spgist (span);
CREATE UNIQUE INDEX CONCURRENTLY ON parent (left(upper(v), 20)) WHERE id > 0;
REINDEX TABLE parent;
REINDEX INDEX CONCURRENTLY parent_pkey;
SET enable_seqscan = off;
SELECT id FROM parent WHERE v = 'v7';
SELECT count(*) FROM parent WHERE tags @> '{3}';
SELECT id FROM parent WHERE span @> 9;
SELECT id FROM parent WHERE left(upper(v), 20) = 'V8' AND id > 0;
RESET enable_seqscan;

-- Constraints
\set VERBOSITY sqlstate
INSERT INTO parent VALUES (1);
INSERT INTO parent (id, span) VALUES (501, '[1,3)');
INSERT INTO child VALUES (101, 999);
\set VERBOSITY default
DELETE FROM parent WHERE id = 1;
SELECT weir.sync();
CALL compare(:'children', '1; 2');

-- An upsert that inserts, one that updates, MERGE and COPY
INSERT INTO parent VALUES (501, 'inserted') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
SELECT weir.sync();
SELECT ask('SELECT id, v FROM parent WHERE id >= 501');
INSERT INTO parent VALUES (501, 'updated') ON CONFLICT (id) DO UPDATE SET v = excluded.v;
SELECT weir.sync();
SELECT ask('SELECT id, v FROM parent WHERE id >= 501');
MERGE INTO parent USING (VALUES (501), (502)) s (id) ON parent.id = s.id
    WHEN MATCHED THEN DELETE WHEN NOT MATCHED THEN INSERT VALUES (s.id, 'merged');
SELECT weir.sync();
SELECT ask('SELECT id, v FROM parent WHERE id >= 501');
COPY parent (id, v) FROM stdin;
503	copied
\.
SELECT weir.sync();
SELECT ask('SELECT id, v FROM parent WHERE id >= 501');

-- TOAST tables are plain heap.
UPDATE parent SET v = (SELECT string_agg(md5(n::text), '') FROM generate_series(1, 2000) n) WHERE id = 2;
SELECT method_of(reltoastrelid), pg_relation_size(reltoastrelid) > 0 FROM pg_class WHERE oid = 'parent'::regclass;

-- Rewrites keep the method and the rows.
CLUSTER parent USING parent_pkey;
SELECT method_of('parent'), weir.sync();
CALL compare(:'parents', '0');
VACUUM FULL parent;
SELECT method_of('parent'), weir.sync();
CALL compare(:'parents', '0');
DELETE FROM parent WHERE id > 100;
VACUUM (FREEZE, ANALYZE) parent;
SELECT weir.sync();
CALL compare(:'parents', '0');

-- Heap's other scans
SELECT count(*) FROM parent TABLESAMPLE BERNOULLI (100);
SELECT id FROM parent WHERE ctid = (SELECT ctid FROM parent WHERE id = 5) FOR UPDATE;

-- The other ways to the method
ALTER TABLE child SET ACCESS METHOD heap;
DELETE FROM child WHERE id > 20;
ALTER TABLE child SET ACCESS METHOD weir;
SELECT weir.sync();
CALL compare(:'children', '2');
CREATE TABLE copied USING weir AS SELECT id FROM parent;
CREATE UNLOGGED TABLE unlogged (id) USING weir AS VALUES (1);
CREATE MATERIALIZED VIEW summary USING weir AS SELECT id % 2 AS odd, count(*) FROM parent GROUP BY 1;
CREATE UNIQUE INDEX ON summary (odd);
CALL verify('SELECT * FROM copied JOIN unlogged ON copied.id > unlogged.id WHERE copied.id < $1', '5');
CALL accelerate('summary', 'SELECT count FROM summary WHERE odd = $1');
DELETE FROM parent WHERE id > 50;
REFRESH MATERIALIZED VIEW summary;
SELECT weir.sync();
SELECT ask('SELECT count FROM summary WHERE odd = 0');
DELETE FROM parent WHERE id > 20;
REFRESH MATERIALIZED VIEW CONCURRENTLY summary;
SELECT weir.sync();
SELECT ask('SELECT count FROM summary WHERE odd = 0');

-- Workers cannot read a temporary table, and leave it alone.
CREATE TEMP TABLE private (id int PRIMARY KEY) USING weir;
INSERT INTO private VALUES (1);
SELECT weir.sync();
SELECT * FROM private;
