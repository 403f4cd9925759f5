-- A query's companions give no way round the privileges on its tables, and only it changes them.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE ROLE regress_tenant;
CREATE ROLE regress_backup IN ROLE pg_read_all_data;
ALTER DEFAULT PRIVILEGES IN SCHEMA scratch GRANT SELECT ON TABLES TO regress_tenant, PUBLIC;
CREATE TABLE pay (who text, amount int) USING weir_stream;
CREATE TABLE total WITH (weir.continuous, weir.on_error = skip) AS SELECT who, sum(100 / amount) FROM pay GROUP BY 1;
CREATE TABLE top WITH (weir.continuous) AS SELECT count(who) FROM total;
ALTER DEFAULT PRIVILEGES IN SCHEMA scratch REVOKE SELECT ON TABLES FROM regress_tenant, PUBLIC;
INSERT INTO pay VALUES ('regress_tenant', 1), ('other', 2), ('bad', 0);
SELECT result('total');

-- The outcome of each way to read each of them
CREATE FUNCTION reads(role text) RETURNS TABLE (stream text, outcomes text) LANGUAGE plpgsql AS $$
BEGIN
    PERFORM set_config('role', role, true);
    RETURN QUERY SELECT s, string_agg(split_part(error_of(format(way, s)), ':', 1), ', ' ORDER BY n)
      FROM unnest('{total_weir_state, top_weir_queue, total_weir_rejects}'::text[]) s,
           unnest(ARRAY['SET LOCAL weir.enabled = off; TABLE %s', 'SET LOCAL weir.enabled = on; SELECT count(*) FROM %s',
                        'SELECT weir.slice(NULL::%s)']) WITH ORDINALITY w (way, n)
     GROUP BY 1 ORDER BY 1;
    RESET ROLE;
END $$;

-- A role that dumps through default privileges can read them all, but not without SELECT on the inputs.
SELECT * FROM reads('regress_tenant');
REVOKE ALL ON pay, total FROM regress_tenant, PUBLIC;
SELECT * FROM reads('regress_tenant');
SELECT * FROM reads('regress_backup');

-- Row security on the inputs closes them all, and applies through the view.
GRANT SELECT ON pay, total TO regress_tenant;
ALTER TABLE pay ENABLE ROW LEVEL SECURITY;
ALTER TABLE total ENABLE ROW LEVEL SECURITY;
CREATE POLICY own ON pay USING (who = current_user);
SELECT * FROM reads('regress_tenant');
SELECT * FROM reads('regress_backup');
SELECT * FROM reads('none');
ANALYZE total_weir_rejects;
SET ROLE regress_tenant;
TABLE total_weir_query;
COPY total_weir_rejects TO STDOUT;
SELECT error_of('SELECT weir.generate(NULL::total_weir_rejects, 1)'),
       error_of('CREATE TABLE spy WITH (weir.continuous) AS TABLE total_weir_rejects');
SELECT count(*) FROM pg_stats WHERE tablename = 'total_weir_rejects';
RESET ROLE;
DROP OWNED BY regress_tenant;
DROP ROLE regress_tenant, regress_backup;

-- Rejects and a result stream can be erased, but nothing that the result depends on can be erased, converted or inherited from.
ALTER TABLE pay DISABLE ROW LEVEL SECURITY;
CREATE TABLE feed USING weir_stream WITH (weir.continuous) AS TABLE pay;
CREATE TABLE kid (LIKE total);
SELECT weir.erase('total_weir_rejects', 'true');
SELECT command, error_of(command) FROM unnest(ARRAY[
    $$SELECT weir.erase('total_weir_state', 'true')$$, $$SELECT weir.erase('top_weir_queue', 'true')$$,
    'CREATE TABLE heir () INHERITS (total)', 'ALTER TABLE kid INHERIT total',
    'ALTER TABLE total SET ACCESS METHOD weir_stream', $$SELECT weir.detach('feed')$$,
    $$SELECT weir.detach('total_weir_state')$$, 'ALTER TABLE top_weir_queue SET ACCESS METHOD heap',
    'ALTER TABLE total_weir_state DROP c1', 'ALTER TABLE total_weir_state ADD more int',
    'ALTER TABLE top_weir_queue ALTER c1 TYPE varchar', 'ALTER TABLE total SET ACCESS METHOD weir']) command;
INSERT INTO pay VALUES ('other', 4);
SELECT result('total'), result('top'), result('feed');
SELECT weir.erase('feed', $$who = 'other'$$);
INSERT INTO pay VALUES ('later', 5);
SELECT result('feed'), status('feed');
