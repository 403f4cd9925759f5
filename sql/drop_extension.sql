-- Dropping the extension detaches its tables and never drops one.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE made (id int PRIMARY KEY, v text) USING weir;
CREATE TABLE attached (id int REFERENCES made) PARTITION BY LIST (id);
CREATE TABLE part PARTITION OF attached DEFAULT;
INSERT INTO made SELECT n, repeat(md5(n::text), 1000) FROM generate_series(1, 10) n;
INSERT INTO attached VALUES (1), (2);
CREATE MATERIALIZED VIEW summary USING weir AS SELECT count(*) FROM made;
CALL accelerate('q', 'SELECT length(v) FROM made JOIN attached USING (id) WHERE id = $1');
SET plan_cache_mode = force_generic_plan;
PREPARE q AS SELECT length(v) FROM made JOIN attached USING (id) WHERE id = $1;
SELECT ask('EXECUTE q(1)');
SELECT pg_relation_filenode('made') AS file \gset

BEGIN;
DROP EXTENSION weir CASCADE;
ROLLBACK;
SELECT method_of('made'), weir.sync();
SELECT ask('EXECUTE q(1)');

DROP EXTENSION weir CASCADE;
SELECT method_of('made'), method_of('part'), method_of('summary'), pg_relation_filenode('made') = :file;
SELECT count(*), sum(length(v)) FROM made;
SELECT * FROM summary;
UPDATE made SET v = 'short';
EXECUTE q(1);
SELECT left(error_of('INSERT INTO attached VALUES (11)'), 5);

-- Nothing of the old installation serves the new one.
CREATE EXTENSION weir;
SELECT count(*) FROM weir.statements;
CALL accelerate('q', 'SELECT length(v) FROM made JOIN attached USING (id) WHERE id = $1');
SELECT ask('EXECUTE q(1)');

DROP EXTENSION weir;
SELECT method_of('made'), count(*) FROM made;

-- Nor does a drop that reaches the extension through its schema take the tables.
CREATE EXTENSION weir;
ALTER SCHEMA weir RENAME TO dam;
SELECT weir.attach('made');
SET client_min_messages = warning;
DROP SCHEMA weir CASCADE;
SELECT method_of('made'), count(*) FROM made;
CREATE EXTENSION weir;
