-- weir.state_ttl
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (id int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE other (id bigint, note text) USING weir_stream;
CREATE PROCEDURE make(name text, definition text) LANGUAGE plpgsql AS $$
BEGIN
    EXECUTE format($f$CREATE TABLE %I WITH (weir.continuous, weir.state_ttl = '1 hour') AS %s$f$, name, definition);
END $$;
CREATE PROCEDURE set_ttl(ttl text) LANGUAGE plpgsql AS $$
DECLARE
    query regclass;
BEGIN
    FOR query IN SELECT name FROM weir.queries LOOP
        EXECUTE format('ALTER TABLE %s SET (weir.state_ttl = %L)', query, ttl);
    END LOOP;
END $$;
CALL make('firsts', 'SELECT DISTINCT ON (id) id, v FROM s ORDER BY id, ts');
CALL make('rows', 'SELECT DISTINCT id, ts FROM s');
CALL make('totals', 'SELECT id, count(*), count(DISTINCT v) AS kinds, percentile_disc(1) WITHIN GROUP (ORDER BY v) FROM s GROUP BY id');
CALL make('running', 'SELECT id, sum(v) OVER (PARTITION BY id ORDER BY ts) FROM s');
CALL make('previous', 'SELECT v, lag(v) OVER (PARTITION BY id ORDER BY ts, v) FROM s');
CALL make('joined', 'SELECT v, note FROM s LEFT JOIN other USING (id)');
CALL make('unseen', 'SELECT v FROM s WHERE NOT EXISTS (SELECT FROM other WHERE id = s.id)');

-- Neither the count, whose input changes, nor a window is forgotten.
CALL make('layers', 'SELECT weir.tumble(ts, ''1 min''), count(*) FROM (SELECT DISTINCT id, ts FROM s) d GROUP BY 1');
CALL make('counted', 'SELECT v, count(*) FROM (SELECT DISTINCT ON (id) id, v FROM s ORDER BY id, ts) d GROUP BY v');
SELECT weir.explain('counted');
CREATE VIEW results AS SELECT name, result(name::text) FROM weir.queries ORDER BY name::text;

-- Within the time, a retry is known.
INSERT INTO s VALUES (1, 1, at(1)), (NULL, 2, at(1));
INSERT INTO other VALUES (1, 'old'), (3, 'alone');
SELECT weir.sync();
CALL reload_queries();
INSERT INTO s VALUES (1, 4, at(1.5)), (NULL, 2, at(1));
TABLE results;

-- Keys go with no further input, and the results stay.
CALL set_ttl('10 ms');
SELECT eventually('(SELECT name, state_rows FROM weir.queries WHERE state_rows > 0) q', '(counted,2) (layers,1)');
CALL set_ttl('1 hour');
CALL reload_queries();
INSERT INTO s VALUES (1, 1, at(1)), (NULL, 8, at(2)), (3, 16, at(2));
TABLE results;

-- Keys that are on disk are known, and forgotten, too.
CREATE TABLE many (id int) USING weir_stream;
CREATE TABLE once WITH (weir.continuous, weir.state_ttl = '1 hour', weir.max_memory = '1 MB') AS SELECT DISTINCT id FROM many;
INSERT INTO many SELECT generate_series(1, 35000);
SELECT weir.sync();
INSERT INTO many SELECT generate_series(0, 35000, 7);
SELECT result('(SELECT count(*) FROM once) t');
ALTER TABLE once SET (weir.state_ttl = '1 ms');
SELECT eventually($$(SELECT state_rows FROM weir.queries WHERE name = 'once'::regclass) q$$, '(0)');

-- It decides what state is kept, so it can be changed, but not added or taken away.
CREATE TABLE plain WITH (weir.continuous) AS SELECT DISTINCT id FROM s;
ALTER TABLE plain SET (weir.state_ttl = '1 hour');
ALTER TABLE firsts RESET (weir.state_ttl);
ALTER TABLE firsts SET (weir.state_ttl = '0 s');
CALL make('keyless', 'SELECT count(*) FROM s');
