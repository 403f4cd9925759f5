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

-- Nor does retiring the schema's owner, if that is not the extension's, even with the event trigger off.
DROP EXTENSION weir;
DROP SCHEMA weir;
CREATE ROLE regress_weir_former SUPERUSER;
CREATE SCHEMA weir AUTHORIZATION regress_weir_former;
CREATE EXTENSION weir;
SELECT weir.attach('made');
CREATE TABLE events USING weir_stream AS SELECT 1 AS id;
ALTER EVENT TRIGGER weir_before_drop DISABLE;
SELECT error_of('DROP OWNED BY regress_weir_former CASCADE');

-- Whatever else cascades to an access method is refused while it has a table.
CREATE FUNCTION cascade_of(setup text, command text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE setup;
    RAISE '%', split_part(error_of(command), E'\n', 1);
EXCEPTION WHEN raise_exception THEN
    RETURN SQLERRM;
END $$;
SELECT weir.detach('events');
SELECT command, cascade_of(setup, command) FROM (VALUES
    ('CREATE SCHEMA aside; ALTER FUNCTION weir.handler SET SCHEMA aside', 'DROP SCHEMA aside CASCADE'),
    ('CREATE SCHEMA aside; CREATE TABLE aside.member (); ALTER EXTENSION weir ADD TABLE aside.member', 'DROP SCHEMA aside CASCADE'),
    ('CREATE LANGUAGE other HANDLER plpgsql_call_handler; CREATE FUNCTION member() RETURNS void LANGUAGE other AS $$BEGIN END$$;
      ALTER EXTENSION weir ADD FUNCTION member', 'DROP LANGUAGE other CASCADE'),
    ('ALTER EXTENSION weir DROP FUNCTION weir.handler', 'DROP FUNCTION weir.handler CASCADE'),
    ('ALTER EXTENSION weir DROP ACCESS METHOD weir', 'DROP ACCESS METHOD weir CASCADE'),
    ('ALTER EXTENSION weir DROP ACCESS METHOD weir_stream; ALTER TABLE events SET ACCESS METHOD weir_stream',
     'DROP ACCESS METHOD weir_stream CASCADE'),
    ('ALTER EXTENSION weir DROP ACCESS METHOD weir_stream; ALTER TABLE events SET ACCESS METHOD weir_stream; DROP TABLE events',
     'DROP ACCESS METHOD weir_stream')) cases (setup, command);

-- The role's own tables go, attached or not.
CREATE TABLE own () USING weir;
ALTER TABLE own OWNER TO regress_weir_former;
DROP OWNED BY regress_weir_former CASCADE;
SELECT method_of('made'), count(*), to_regclass('events'), to_regclass('own') FROM made;
DROP ROLE regress_weir_former;
CREATE EXTENSION weir;
