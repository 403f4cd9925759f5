-- Changing a stream takes its owner, and reading it takes SELECT.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CREATE ROLE regress_weir_owner;
CREATE ROLE regress_weir_reader;
SET ROLE regress_weir_owner;
CREATE TABLE s (id int, secret text, ts timestamptz DEFAULT '2020-01-01 UTC') USING weir_stream
    WITH (weir.event_time = 'ts', weir.lateness = '0');
INSERT INTO s SELECT n, 'secret' FROM generate_series(1, 10) n;
SELECT weir.create_consumer('s', 'c'), next_ids('s', 'c', 1);

CREATE FUNCTION attempts() RETURNS TABLE (command text, state text) LANGUAGE sql AS $f$
    SELECT c, state_of(c) FROM unnest(ARRAY[
        'TABLE s', $$SELECT weir.read(NULL::s, 'c', 1)$$, 'SELECT weir.slice(NULL::s, 0, 1)',
        $$SELECT weir.watermark('s')$$, $$SELECT weir.blocks('s')$$]) c
$f$;

SET ROLE regress_weir_reader;
SELECT * FROM attempts();
SELECT stream, watermark, newest_event FROM weir.streams;

-- A grant on one column does not open whole rows.
RESET ROLE;
GRANT SELECT (id) ON s TO regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT * FROM attempts();
SELECT count(id) FROM s;

RESET ROLE;
GRANT ALL ON s TO regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT * FROM attempts();
SELECT c, state_of(c) FROM unnest(ARRAY[
    $$SELECT weir.create_consumer('s', 'd')$$, $$SELECT weir.drop_consumer('s', 'c')$$, $$SELECT weir.seek('s', 'c')$$,
    $$SELECT weir.erase('s', 'true')$$, $$SELECT weir.advance('s', now())$$, $$SELECT weir.detach('s')$$,
    $$ALTER TABLE s SET (weir.retention = '1 s')$$, 'ALTER TABLE s RESET (weir.lateness)',
    'SECURITY LABEL FOR weir ON TABLE s IS NULL']) c;

-- Row security holds for scans, and closes the ways around them.
SET ROLE regress_weir_owner;
ALTER TABLE s ENABLE ROW LEVEL SECURITY;
CREATE POLICY few ON s USING (id < 3);
SELECT next_ids('s', 'c', 1);
SET ROLE regress_weir_reader;
SELECT runs('SELECT id FROM s'), state_of('INSERT INTO s VALUES (3)');
SELECT error_of($$SELECT weir.read(NULL::s, 'c')$$);
SELECT state_of('SELECT weir.slice(NULL::s, 0, 10)');
SET ROLE regress_weir_owner;
ALTER TABLE s FORCE ROW LEVEL SECURITY;
SELECT state_of($$SELECT weir.read(NULL::s, 'c')$$), state_of($$SELECT weir.erase('s', 'id = 5')$$);
ALTER TABLE s DISABLE ROW LEVEL SECURITY;

-- An erasure's condition runs with the caller's rights.
SELECT state_of($$SELECT weir.erase('s', 'pg_read_file(secret) = secret')$$);

-- A label written by hand is checked like the options.
SELECT state_of($$SECURITY LABEL FOR weir ON TABLE s IS 'nonsense'$$),
       state_of($$SECURITY LABEL FOR weir ON COLUMN s.secret IS 'event_time'$$);

-- Neither the directory nor the table that carries positions through a dump is a way in.
SELECT state_of('TABLE ' || reltoastrelid::regclass) FROM pg_class WHERE oid = 's'::regclass;
REVOKE ALL ON s FROM regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT count(*) FROM weir.positions_to_dump();
SELECT state_of($$INSERT INTO weir.dumped_position VALUES ('scratch.s', 'c', 5)$$),
       state_of($$INSERT INTO weir.dumped_position VALUES ('scratch.s', NULL, 5)$$);

RESET ROLE;
ALTER TABLE s OWNER TO regress_weir_reader;
SET ROLE regress_weir_reader;
SELECT weir.seek('s', 'c'), weir.erase('s', 'id = 5'), next_ids('s', 'c');
RESET ROLE;
DROP OWNED BY regress_weir_owner, regress_weir_reader;
DROP ROLE regress_weir_owner, regress_weir_reader;
SELECT count(*) FROM weir.consumers;
