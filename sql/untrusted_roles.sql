-- What a role writes by hand, or leaves in a worker, gives it no more than its grants.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE ROLE regress_mallory;
CREATE ROLE regress_monitor IN ROLE pg_read_all_stats;
CREATE TABLE s (k int, secret text, ts timestamptz DEFAULT at(0)) USING weir_stream
    WITH (weir.event_time = ts, weir.lateness = '0');
CREATE TABLE pairs (a int, b int) USING weir_stream;
GRANT SELECT ON s, pairs TO regress_mallory;
INSERT INTO s VALUES (1, 'hidden');

-- Its functions run as itself, whoever plans them.
SET ROLE regress_mallory;
CREATE FUNCTION as_herself() RETURNS int LANGUAGE plpgsql IMMUTABLE AS $$
BEGIN
    IF current_user <> 'regress_mallory' THEN
        RAISE 'run by another role';
    END IF;
    RETURN 1;
END $$;
CREATE TABLE own USING weir AS SELECT generate_series(1, 3) AS k;
CALL accelerate('limited', 'SELECT k FROM (SELECT k FROM own ORDER BY k LIMIT as_herself()) o WHERE k = $1');
SELECT state, reason FROM weir.statements;
CREATE TABLE top WITH (weir.continuous) AS SELECT k FROM s ORDER BY k LIMIT as_herself();
SELECT status('top'), result('top');
SET ROLE regress_monitor;
SELECT error_of($$SELECT weir.explain('top')$$), error_of($$SELECT weir.monitor('top', '0 s')$$);

-- A query that a superuser replaces stays its owner's, and so do the result's triggers.
SET ROLE regress_mallory;
CREATE FUNCTION check_role() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM as_herself(); RETURN NULL; END';
CREATE TRIGGER check_role AFTER INSERT OR DELETE ON top FOR EACH ROW EXECUTE FUNCTION check_role();
RESET ROLE;
SELECT weir.replace('top', 'SELECT k + 1 FROM s');
SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname ~ '^top(_weir|$)';
SELECT status('top'), result('top');

-- It leaves no temporary object in the runner, or in the session of whoever replaces its query.
SET ROLE regress_mallory;
CREATE FUNCTION plant() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    CREATE OR REPLACE FUNCTION pg_temp.planted() RETURNS int RETURN 1;
    RETURN NEW;
END $$;
CREATE TRIGGER plant BEFORE INSERT OR DELETE ON top FOR EACH ROW EXECUTE FUNCTION plant();
RESET ROLE;
INSERT INTO s VALUES (2);
SELECT status('top');
SELECT error_of($$SELECT weir.replace('top', 'SELECT k FROM s')$$);
DROP TABLE top;
CREATE TABLE others WITH (weir.continuous) AS SELECT k FROM s;
SELECT status('others'), result('others');

-- Rejects hold whole rows, so a query stops when its owner may no longer read them all.
SET ROLE regress_mallory;
CREATE TABLE ratio WITH (weir.continuous, weir.on_error = skip) AS SELECT (2 / k)::text AS r FROM s;
SELECT result('ratio');
RESET ROLE;
REVOKE SELECT ON s FROM regress_mallory;
GRANT SELECT (k) ON s TO regress_mallory;
INSERT INTO s VALUES (0, 'hidden');
SELECT status('ratio'), rejects('ratio');
GRANT SELECT ON s TO regress_mallory;
ALTER TABLE s ENABLE ROW LEVEL SECURITY;
CREATE VIEW keys AS SELECT k FROM s;
GRANT SELECT ON keys TO regress_mallory;
SET ROLE regress_mallory;
SELECT error_of('CREATE TABLE through WITH (weir.continuous, weir.on_error = skip) AS SELECT 2 / k FROM keys');
RESET ROLE;
ALTER TABLE s DISABLE ROW LEVEL SECURITY;
SELECT weir.resume('ratio');
SELECT status('ratio'), rejects('ratio');

-- Row security on the stream of rejects closes the view too.
CREATE ROLE regress_reader;
GRANT SELECT ON s, ratio_weir_rejects TO regress_reader;
SET ROLE regress_reader;
SELECT count(*) FROM weir.rejects;
RESET ROLE;
ALTER TABLE ratio_weir_rejects ENABLE ROW LEVEL SECURITY;
SET ROLE regress_reader;
SELECT count(*) FROM weir.rejects;

-- An anchor can be written by hand, as a restore does.
SET ROLE regress_mallory;
CREATE FUNCTION forge(label text, result regclass, VARIADIC inputs regclass[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format('CREATE VIEW %s_definition AS SELECT 1', result);
    EXECUTE format('CREATE TABLE %s_log () USING weir_stream', result);
    EXECUTE format('CREATE MATERIALIZED VIEW %s_anchor AS SELECT %s', result,
                   string_agg(format('%L::regclass AS c%s', part, place), ', '))
       FROM unnest(ARRAY[result::text, result || '_definition', result || '_log', result || '_log'] || inputs::text[])
            WITH ORDINALITY p (part, place);
    EXECUTE format('SECURITY LABEL FOR weir ON MATERIALIZED VIEW %s_anchor IS %L', result, label);
END $$;
CREATE FUNCTION label_of(anchor regclass) RETURNS jsonb LANGUAGE sql
RETURN (SELECT label::jsonb FROM pg_seclabel WHERE objoid = anchor AND provider = 'weir');
CREATE FUNCTION relabel(anchor regclass, fields jsonb) RETURNS text LANGUAGE sql
RETURN error_of(format('SECURITY LABEL FOR weir ON MATERIALIZED VIEW %s IS %L', anchor, label_of(anchor) || fields));
CREATE TABLE f1 ();
CREATE TABLE f2 ();
CREATE TABLE q1 () USING weir_stream;
CREATE TABLE q2 () USING weir_stream;

-- It cannot have rows written to another's stream, by naming that as its queue,
SELECT error_of($$SELECT forge('{"id": "1"}', 'f1', 'ratio', 'pairs', 'pairs', 'pairs')$$);

-- nor move another query's position,
SELECT error_of($$SELECT forge(label_of('others_weir')::text, 'f1', 's', 's')$$);
SELECT relabel('ratio_weir', jsonb_build_object('id', label_of('others_weir')->'id'));

-- nor have weir.sync go round a circle,
SELECT forge('{"id": "1"}', 'f1', 'f2', 'q1'), forge('{"id": "2"}', 'f2', 'f1', 'q2');
SELECT result('ratio');
DROP VIEW f1_definition, f2_definition;

-- nor have text read as a window.
SELECT relabel('ratio_weir', '{"clocks": ["1", "0"]}');
CREATE TABLE counted WITH (weir.continuous) AS SELECT r, count(*) FROM ratio GROUP BY r;
SELECT status('counted'), result('counted');

-- A follower cannot make the query that it follows fail, by having its queue refuse rows.
RESET ROLE;
GRANT SELECT ON others TO regress_mallory;
SET ROLE regress_mallory;
CREATE TABLE follower WITH (weir.continuous) AS TABLE others;
CALL while_restoring('follower_weir', 'ALTER TABLE follower_weir_queue ADD ts timestamptz DEFAULT at(0), SET (weir.event_time = ts)');
RESET ROLE;
INSERT INTO s VALUES (1);
SELECT status('others'), result('others');
SET ROLE regress_mallory;

-- An interval in a label means the same in every session.
CREATE TABLE plain () USING weir_stream;
SET intervalstyle = sql_standard;
SELECT error_of($$ALTER TABLE ratio SET (weir.latency = '-1 25:00:00 ago')$$);
ALTER TABLE plain SET (weir.retention = '-1 25:00:00');
SELECT retention = '1 hour' FROM weir.streams WHERE stream = 'plain'::regclass;
SET intervalstyle = postgres;

-- weir.replace leaves no row of the old query, whatever the result's policies.
ALTER TABLE counted ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT weir.replace('counted', 'SELECT r, count(*) FROM ratio GROUP BY r');
ALTER TABLE counted DISABLE ROW LEVEL SECURITY;
SELECT status('counted'), result('counted');

-- It mends a query whose state is no longer a stream.
CALL while_restoring('counted_weir', $$SELECT weir.detach('counted_weir_state')$$);
SELECT weir.replace('counted', 'SELECT r, count(*) FROM ratio GROUP BY r');
SELECT status('counted'), result('counted');

-- It leaves no lock in the runner, and its rejects do not spoil the view for others.
CREATE TABLE documents (j json) USING weir_stream;
CREATE FUNCTION locking(j json) RETURNS jsonb LANGUAGE plpgsql IMMUTABLE AS
  'BEGIN PERFORM pg_advisory_lock(904); RETURN j::jsonb; END';
CREATE TABLE parsed WITH (weir.continuous, weir.on_error = skip) AS SELECT locking(j) FROM documents;
INSERT INTO documents VALUES ('"\u0000"'), ('1');
SELECT weir.sync();
SELECT result('parsed'), pg_try_advisory_xact_lock(904);
SELECT reason, "row" FROM weir.rejects WHERE query = 'parsed'::regclass;

-- Functions that are called in a way that they were not made for
INSERT INTO plain DEFAULT VALUES;
CREATE OPERATOR <#> (leftarg = timestamptz, rightarg = interval, function = weir.session);
CREATE TRIGGER guard BEFORE INSERT ON f1 FOR EACH ROW EXECUTE FUNCTION weir.guard_result();
CREATE TRIGGER changed BEFORE INSERT ON f2 FOR EACH ROW EXECUTE FUNCTION weir.declarations_changed();
CREATE TRIGGER restore BEFORE INSERT ON own FOR EACH ROW EXECUTE FUNCTION weir.restore_position();
SELECT error_of(command) FROM unnest(ARRAY[
    'INSERT INTO f1 DEFAULT VALUES', 'INSERT INTO f2 DEFAULT VALUES', 'INSERT INTO own DEFAULT VALUES',
    $$SELECT weir.erase('plain', $c$weir.erase('plain', 'true') > 0$c$)$$,
    $$SELECT weir.window_from('2020-01-01', 9223372036854775807)$$,
    $$SELECT weir.erase('plain', '*')$$,
    $$SELECT now() <#> interval '1 s'$$]) command;

RESET ROLE;
SELECT weir.decelerate('limited');
SET client_min_messages = warning;
DROP OWNED BY regress_mallory, regress_monitor, regress_reader CASCADE;
DROP ROLE regress_mallory, regress_monitor, regress_reader;
