-- Plans with a common part share it.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE VIEW sharing AS SELECT string_agg(name || ' with ' || shares_with, ', ' ORDER BY name) FROM weir.plans;

-- One synopsis, which follows writes for all, and outlives the statement that built it
CREATE TABLE t AS SELECT n % 1000 AS k, n AS v FROM generate_series(1, 100000) n;
\set least 'SELECT min(v) FROM t WHERE k = $1 AND v % $2 = 0'
\set listed 'SELECT v + 1 FROM t WHERE k = $1 AND v % $2 = 1'
\set other 'SELECT k FROM t WHERE v = $1'
CALL accelerate('least', :'least');
CALL accelerate('listed', :'listed');
CALL accelerate('other', :'other');
TABLE sharing;
SELECT name, bytes < 65536 FROM weir.statements ORDER BY 1;
UPDATE t SET v = -v WHERE k = 1;
INSERT INTO t VALUES (5000, 3), (5000, 4);
SELECT weir.sync();
CALL compare(:'least', '1, 3; 5000, 3');
CALL compare(:'listed', '2, 3; 5000, 3');
SELECT weir.decelerate('least');
DELETE FROM t WHERE v = 4;
SELECT weir.sync();
CALL compare(:'listed', '4, 3; 5000, 3');
SELECT name, builds FROM weir.statements ORDER BY 1;

-- A precomputed aggregate too, and again after a rebuild
\set big 'SELECT n FROM (SELECT k, sum(v) AS n FROM t GROUP BY k) g WHERE k = $1 AND n + 0 > $2'
\set half 'SELECT n / $2 FROM (SELECT k, sum(v) AS n FROM t GROUP BY k) g WHERE k = $1'
CALL accelerate('big', :'big');
CALL accelerate('half', :'half');
UPDATE t SET v = v + 1 WHERE k = 7;
SELECT weir.sync();
TABLE sharing;
CALL compare(:'big', '7, 0; 8, 1e9');
CALL compare(:'half', '7, 2');
VACUUM FULL t;
SELECT weir.sync();
SELECT count(shares_with) FROM weir.plans;
CALL compare(:'half', '7, 2');
SELECT count(weir.decelerate(name)) FROM weir.statements;

-- One window
CREATE TABLE s (k int, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE VIEW per_window AS SELECT k, w, count(*) AS n, sum(v) AS total FROM s, weir.hop(ts, '20 s', '10 s') w GROUP BY k, w;
CREATE PROCEDURE feed(first int, last int) LANGUAGE sql AS $$
    INSERT INTO s SELECT n % 7, n % 5, at(n / 10.0) FROM generate_series(first * 10, last * 10 - 1) n
$$;
CREATE FUNCTION wrong() RETURNS text LANGUAGE sql AS $$
    SELECT coalesce(string_agg(name::text, ' '), 'none') FROM weir.queries
     WHERE name::text <> 'changes' AND result(name::text) <> result(definition::text)
$$;
BEGIN;
CREATE TABLE everything WITH (weir.continuous, weir.on_late = skip) AS TABLE per_window;
CREATE TABLE busy WITH (weir.continuous, weir.on_late = skip) AS SELECT k, w, n FROM per_window WHERE total > 40;
CREATE TABLE changes USING weir_stream WITH (weir.continuous, weir.on_late = skip) AS SELECT k, w, total * 2 + n AS twice FROM per_window;
CREATE TABLE best WITH (weir.continuous, weir.on_late = skip) AS SELECT w, max(total), sum(n) FROM per_window GROUP BY w;
CREATE TABLE ratio WITH (weir.continuous, weir.on_late = skip) AS SELECT k, w, n / (1000 - total) AS r FROM per_window;
CREATE TABLE longer WITH (weir.continuous, weir.on_late = skip) AS SELECT k, w, count(*), sum(v) FROM s, weir.hop(ts, '30 s', '10 s') w GROUP BY k, w;
COMMIT;
CALL feed(0, 25);
SELECT wrong();
TABLE sharing;

-- The leader alone runs it.
SELECT count(*) > 0 FROM weir.monitor('everything') e, weir.monitor('busy') b;
CALL feed(25, 35);
SELECT wrong();
SELECT name, rows_out FROM unnest('{everything,busy}'::text[]) name, weir.monitor(name) WHERE operator LIKE 'Read%';

-- A later one joins once it has caught up, and each goes on from its own log.
CREATE TABLE late_comer WITH (weir.continuous, weir.on_late = skip) AS SELECT k, w, n - total AS n FROM per_window;
CREATE PROCEDURE tick_until_sharing(wanted int) LANGUAGE plpgsql AS $$
DECLARE
    deadline timestamptz = clock_timestamp() + '20 s';
BEGIN
    WHILE (SELECT count(shares_with) FROM weir.plans) <> wanted AND clock_timestamp() < deadline LOOP
        PERFORM weir.advance('s', weir.watermark('s') + '1 us');
        COMMIT;
        PERFORM weir.sync('1 min');
    END LOOP;
END $$;
CALL tick_until_sharing(5);
TABLE sharing;
SELECT weir.pause('busy');
CALL feed(35, 50);
SELECT weir.sync();
SELECT weir.resume('busy');
SELECT wrong();
CALL tick_until_sharing(5);
DROP TABLE everything;
CALL feed(50, 65);
SELECT wrong();
CALL tick_until_sharing(4);
TABLE sharing;
SELECT count(pg_terminate_backend(pid)) FROM weir.workers WHERE database = current_database() AND role = 'runner' AND pid > 0;
CALL feed(65, 75);
SELECT wrong();
SELECT result('(SELECT k, w, twice FROM changes GROUP BY 1, 2, 3 HAVING sum(weir_diff) <> 0) c') = result('changes_weir_query');

-- Each records its own late rows, and one that fails stops no other.
INSERT INTO s VALUES (1, 1, at(1));
SELECT name, rejects(name) FROM weir.queries ORDER BY name::text;
INSERT INTO s VALUES (100, 1000, at(75));
SELECT name, status(name) FROM weir.queries ORDER BY name::text;
SELECT result('(SELECT * FROM late_comer WHERE k = 100) l');

-- Queries whose states differ do not share, though their definitions are the same.
CREATE TABLE e (v int) USING weir_stream;
CREATE TABLE sum_before WITH (weir.continuous) AS SELECT sum(v) FROM e;
INSERT INTO e VALUES (1), (2);
SELECT result('sum_before'), weir.erase('e', 'v = 2');
CREATE TABLE sum_after WITH (weir.continuous) AS SELECT sum(v) FROM e;
SELECT result('sum_after');
SELECT count(pg_terminate_backend(pid, 60000)) FROM weir.workers WHERE database = current_database() AND role = 'runner' AND pid > 0;
INSERT INTO e VALUES (10);
SELECT result('sum_before'), result('sum_after'), count(shares_with) FROM weir.plans WHERE name LIKE 'sum%';

-- One scan
CREATE TABLE f (v int) USING weir_stream;
BEGIN;
CREATE TABLE f1 WITH (weir.continuous) AS SELECT v FROM f WHERE v = 1;
CREATE TABLE f2 WITH (weir.continuous) AS SELECT v FROM f WHERE v = 2;
CREATE TABLE f3 WITH (weir.continuous) AS SELECT v + 1 AS v FROM f;
COMMIT;
INSERT INTO f VALUES (1), (2), (NULL);
SELECT result('f1'), result('f2'), result('f3');
SELECT name, shares_with FROM weir.plans WHERE name LIKE 'f_' ORDER BY 1;
