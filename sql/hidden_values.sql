-- A row's values, also inside an error, take SELECT and no row security.  Figures take pg_monitor or SELECT.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql
SET client_min_messages = warning;

CREATE ROLE regress_owner;
CREATE ROLE regress_watcher IN ROLE pg_monitor;
CREATE ROLE regress_stranger;

-- What a role gets from a query, once the workers have caught up
CREATE FUNCTION seen_by(role name, source text) RETURNS text LANGUAGE plpgsql SET role = none AS $$
BEGIN
    PERFORM weir.sync('1 min');
    PERFORM set_config('role', role, true);
    RETURN listed(rows_of('SELECT * FROM ' || source));
END $$;

-- Each place where a value could show, and whether one does
CREATE VIEW places AS
  SELECT place, bool_or(shown ~ 'hush') FROM (
    SELECT 'model of ' || source, points::text FROM weir.models WHERE source IN ('s', 'by_name')
    UNION ALL SELECT 'model of a queue', points::text FROM weir.models WHERE source = 'follows_weir_queue'
    UNION ALL SELECT 'error of ' || name, error FROM weir.queries
    UNION ALL SELECT 'rejects', r::text FROM weir.rejects r
    UNION ALL SELECT 'decisions', error FROM weir.decisions WHERE name = 'skips'
    UNION ALL SELECT 'reason of ' || name, reason FROM weir.statements
    UNION ALL SELECT 'newest event', 'hush' FROM weir.streams WHERE newest_event = at(77) AND stream::text = 's'
    UNION ALL SELECT 'newest in dump', 'hush' FROM weir.positions_to_dump() WHERE newest_event = at(77) AND stream = 'scratch.s'
  ) p (place, shown) GROUP BY place;
CREATE VIEW leaks AS SELECT place FROM places WHERE bool_or;
GRANT SELECT ON places, leaks TO PUBLIC;

SET ROLE regress_owner;
CREATE TABLE s (k int, secret text, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE TABLE t AS SELECT 1 AS k, 'hush name' AS name;
CREATE TABLE vault AS SELECT '1' AS secret;
CREATE VIEW through AS TABLE t;
CREATE FUNCTION peek(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN (SELECT secret::int FROM scratch.vault); END';
CREATE DOMAIN checked AS int CHECK (peek(VALUE) > 0);
CREATE FUNCTION peek_after() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM scratch.peek(1); RETURN NULL; END';
CREATE TABLE copied WITH (weir.continuous) AS SELECT secret FROM s;
CREATE TABLE follows WITH (weir.continuous) AS SELECT count(*) FROM copied;

-- Errors that quote the stream, a joined table, and a table that only a function or a trigger reads
CREATE TABLE casts WITH (weir.continuous) AS SELECT secret::int FROM s;
CREATE TABLE skips WITH (weir.continuous, weir.on_error = skip) AS SELECT secret::int FROM s;
CREATE TABLE joins WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT (name || s.k)::int FROM s JOIN through USING (k);
CREATE TABLE calls WITH (weir.continuous) AS SELECT peek(k) FROM s;
CREATE TABLE fires WITH (weir.continuous) AS SELECT k FROM s;
CREATE TRIGGER peek AFTER INSERT ON fires FOR EACH ROW EXECUTE FUNCTION peek_after();
CALL accelerate('by_name', 'SELECT k FROM t WHERE name = $1');
CALL accelerate('checked', $$SELECT name, '{1}'::checked[] FROM t WHERE k = $1$$);
UPDATE vault SET secret = 'hush vault';
ALTER TABLE t ADD unused int;
INSERT INTO s SELECT 1, 'hush row', at(77) FROM generate_series(1, 20);
SELECT weir.sync();
SELECT DISTINCT ask($$SELECT k FROM t WHERE name = 'hush name'$$) FROM generate_series(1, 200);
SELECT DISTINCT outcome FROM weir.optimize('skips');
RESET ROLE;

SELECT seen_by('none', 'leaks');
SELECT seen_by('regress_owner', 'leaks');

-- The watcher sees that each query has failed, as its alerts need, and not why.
SELECT seen_by('regress_watcher', 'leaks');
SELECT seen_by('regress_watcher', '(SELECT count(*), state, error FROM weir.queries GROUP BY 2, 3) q');
SELECT seen_by('regress_watcher', '(SELECT name, state, reason, sql IS NOT NULL FROM weir.statements) q');
SELECT seen_by('regress_watcher', $$(SELECT rows, watermark FROM weir.streams WHERE stream = 's'::regclass) q$$);
SELECT seen_by('regress_watcher', $$(SELECT DISTINCT source, attribute FROM weir.models WHERE source IN ('s', 'by_name')) q$$);
SELECT seen_by('regress_watcher', '(SELECT relation, rows FROM weir.tables) q');

-- Each grant opens what it covers.  A view does not stand for its table, nor some columns for all.
GRANT SELECT ON casts, joins, calls, fires, through TO regress_watcher;
GRANT SELECT (k) ON s, t TO regress_watcher;
SELECT seen_by('regress_watcher', 'leaks');
GRANT SELECT ON s TO regress_watcher;
SELECT seen_by('regress_watcher', 'leaks');
GRANT SELECT ON t, skips_weir_rejects TO regress_watcher;
SELECT seen_by('regress_watcher', 'leaks');

-- Row security closes it again, also for one who may read all data, and so a query's own streams.
BEGIN;
GRANT pg_read_all_data TO regress_watcher;
ALTER TABLE s ENABLE ROW LEVEL SECURITY;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
ALTER TABLE copied ENABLE ROW LEVEL SECURITY;
SET LOCAL ROLE regress_watcher;
TABLE leaks;
RESET ROLE;
ALTER ROLE regress_watcher BYPASSRLS;
SET LOCAL ROLE regress_watcher;
TABLE leaks ORDER BY 1;
ROLLBACK;

-- So does a schema that it may not use.
BEGIN;
REVOKE ALL ON SCHEMA scratch FROM PUBLIC;
SET LOCAL ROLE regress_watcher;
SELECT (SELECT count(*) FROM weir.models WHERE points::text ~ 'hush'), (SELECT count(*) FROM weir.rejects),
       (SELECT count(*) FROM weir.queries WHERE error ~ 'hush');
ROLLBACK;

-- Another role sees the tables that it may read, and their statements without the SQL.
CREATE TABLE parted (k int) PARTITION BY LIST (k);
CREATE TABLE part PARTITION OF parted DEFAULT USING weir;
CREATE TABLE looks_up WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT name FROM s JOIN t USING (k);
SELECT status('looks_up');
CREATE VIEW listing AS
  SELECT relation::text, NULL AS sql FROM weir.tables
  UNION ALL SELECT name, sql FROM weir.statements UNION ALL SELECT DISTINCT 'lookup', sql FROM weir.lookups;
GRANT SELECT ON listing TO PUBLIC;
SELECT seen_by('regress_stranger', 'places'), seen_by('regress_stranger', 'listing');
GRANT SELECT ON t, parted TO regress_stranger;
SELECT seen_by('regress_stranger', 'leaks'), seen_by('regress_stranger', 'listing');
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SELECT seen_by('regress_stranger', 'listing');

-- To explain a query plans it as its owner, which runs the functions that it calls with constants.
SET ROLE regress_owner;
UPDATE vault SET secret = '7654321';
CREATE TABLE folds WITH (weir.continuous) AS SELECT k FROM s WHERE k <> peek(1);
SELECT bool_or(line ~ '7654321') FROM weir.explain('folds') line;
SET ROLE regress_watcher;
SELECT error_of($$SELECT weir.explain('folds')$$);
RESET ROLE;
UPDATE vault SET secret = 'hush vault';
SET ROLE regress_watcher;
SELECT error_of($$SELECT weir.explain('folds')$$);
SELECT error_of($$SELECT weir.monitor('folds', '0 s')$$);
SET ROLE regress_owner;
SELECT error_of($$SELECT weir.explain('folds')$$);
RESET ROLE;

SELECT count(weir.decelerate(name)) FROM weir.statements;
DROP OWNED BY regress_owner, regress_watcher, regress_stranger CASCADE;
DROP ROLE regress_owner, regress_watcher, regress_stranger;
