-- Candidate plans, migration, weir.optimize and weir.simulate.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE FUNCTION plan_of(text) RETURNS text LANGUAGE sql RETURN (SELECT plan FROM weir.plans WHERE name = $1);

-- Each candidate of a statement gives stock's answers.
CREATE TABLE orders AS SELECT n AS id, CASE WHEN n % 2 = 0 THEN 0 ELSE n END AS product, n % 5000 AS customer, n % 97 AS price
  FROM generate_series(1, 100000) n;
CREATE TABLE customers AS SELECT n AS id, n % 500 AS region FROM generate_series(0, 4999) n;
\set sales 'SELECT count(*), sum(price) FROM orders o JOIN customers c ON c.id = o.customer WHERE product = $1 AND region = $2 AND price > $3 AND price <> $4'
CALL accelerate('sales', :'sales');
CREATE PROCEDURE compare_candidates(name text, sql text, calls text) LANGUAGE plpgsql AS $$
DECLARE
    plan text;
BEGIN
    FOR plan IN SELECT weir.candidates(name) UNION ALL SELECT 'default' LOOP
        PERFORM weir.migrate(name, plan);
        COMMIT;
        PERFORM weir.sync('1 min');
        RAISE NOTICE '%', plan_of(name);
        CALL compare(sql, calls);
    END LOOP;
END $$;
CALL compare_candidates('sales', :'sales', '0, 2, 5, 7; 1, 1, 0, 7; 3, NULL, 0, 0');
\set totals 'SELECT region, n FROM (SELECT region, count(*) AS n FROM customers GROUP BY 1) r WHERE region = $1'
CALL accelerate('totals', :'totals');
CALL compare_candidates('totals', :'totals', '1; 500');

-- Requests were served all the while, and their counters went on.
SELECT hits > 12, fallbacks FROM weir.statements WHERE name = 'sales';

-- A condition that can fail never goes ahead of the one that may guard it.
CALL accelerate('guarded', 'SELECT id FROM orders WHERE product = $1 AND price <> $2 AND 100 / (price - $2) > 1');
CALL accelerate('unguarded', 'SELECT id FROM orders WHERE customer = $1 AND 100 / (price - $2) > 1 AND price <> $2');
SELECT name, plan FROM unnest('{guarded,unguarded}'::text[]) name, weir.candidates(name) plan WHERE plan LIKE 'filters%';

-- With one heavy product, it pays to start from the region.  Simulation changes no counter.
SET weir.tuning_budget = '3 s';
CALL accelerate('sales', :'sales');
SELECT error_of($$ SELECT weir.optimize('sales') $$);
PREPARE sales AS :sales;
SELECT count(rows_of(format('EXECUTE sales (0, %s, 5, 7)', 2 * n))) FROM generate_series(1, 20) n;
SELECT used_bytes AS used FROM weir.arena \gset
SELECT keeps_up, load > 0, memory_bytes > 100000, workers, round(simulated_rate), seconds, cut_short
  FROM weir.simulate('sales', duration => '10 s', rows_per_second => 5);
SELECT keeps_up, load > 1 FROM weir.simulate('sales', duration => '1 ms', rows_per_second => 1e5);
BEGIN;
SELECT cause, outcome, plan ~ 'join', speedup > 2 FROM weir.optimize('sales') WHERE chosen;
SELECT used_bytes = :used FROM weir.arena;
ROLLBACK;
SELECT weir.sync();
SELECT plan_of('sales'), hits FROM weir.statements WHERE name = 'sales';
SELECT outcome FROM weir.optimize('sales') WHERE chosen;
SELECT weir.sync();
SELECT plan_of('sales') ~ 'join';
CALL compare(:'sales', '0, 2, 5, 7; 1, 1, 0, 7');
SELECT count(DISTINCT decision), bool_and(was_running = (candidate = 1)), bool_and(rows_per_second > 0), count(*) > 6
  FROM weir.decisions WHERE name = 'sales';

-- A new declaration starts from the planner's own plan.
CALL accelerate('sales', :'sales');
SELECT plan_of('sales');

-- A join of three streams changes its order with rows waiting in all its stores.
CREATE TABLE a (k int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE TABLE b (k int, j text, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE TABLE c (j text, v int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE TABLE chain USING weir_stream WITH (weir.continuous, weir.on_late = skip) AS
  SELECT a.k, b.j, c.v FROM a, b, c
   WHERE a.k = b.k AND b.ts BETWEEN a.ts AND a.ts + interval '10 s' AND b.j = c.j AND c.ts BETWEEN b.ts AND b.ts + interval '10 s';
SELECT weir.candidates('chain');
SELECT weir.explain('chain');
INSERT INTO a VALUES (1, at(0)), (1, at(0)), (NULL, at(0));
INSERT INTO b VALUES (1, 'x', at(9)), (2, 'y', at(15)), (1, NULL, at(9));
INSERT INTO c VALUES ('y', 1, at(16));
SELECT count(weir.advance(s, at(14))) FROM unnest('{a,b,c}'::regclass[]) s;
SELECT news('chain');
SELECT weir.migrate('chain', plan) FROM weir.candidates('chain') plan WHERE plan LIKE 'join%';
SELECT weir.explain('chain');
INSERT INTO a VALUES (2, at(14.5));
INSERT INTO c VALUES ('x', 2, at(18));
SELECT news('chain');
SELECT weir.migrate('chain', 'default', pinned => true);
INSERT INTO c VALUES ('x', 3, at(19)), ('x', 4, at(20)), ('y', 5, at(20));
SELECT news('chain'), plan, pinned FROM weir.plans WHERE name = 'chain';
SELECT count(weir.advance(s, at(100))) FROM unnest('{a,b,c}'::regclass[]) s;
SELECT state_rows('chain'), rejects('chain');

-- Open windows go on through every candidate.
CREATE TABLE s (k int, v int, note text, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
CREATE FUNCTION is_slow(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN md5($1) <> ''; END $$;
CREATE TABLE windows WITH (weir.continuous) AS
  SELECT k, v % 2 AS odd, weir.tumble(ts, '1 min') AS w, count(*), sum(v), max(note) FROM s WHERE is_slow(note) AND v < 2 GROUP BY 1, 2, 3;
SELECT error_of($$ SELECT weir.simulate('windows') $$);
CREATE PROCEDURE feed_candidates() LANGUAGE plpgsql AS $$
DECLARE
    plan text;
    fed int = 0;
BEGIN
    FOR plan IN SELECT weir.candidates('windows') UNION ALL VALUES ('heavy=3,70'), ('default') LOOP
        PERFORM weir.migrate('windows', plan);
        INSERT INTO s SELECT n % 991, n % 100, n::text, at(n / 100.0) FROM generate_series(fed, fed + 999) n;
        fed = fed + 1000;
        COMMIT;
        RAISE NOTICE '%: %', plan, result('windows') = result('windows_weir_query');
    END LOOP;
END $$;
CALL feed_candidates();

-- State grows with the rate, and nothing is written.
SELECT rows_in, rows_out FROM weir.queries WHERE name = 'windows'::regclass \gset
SELECT keeps_up, round(simulated_rate), seconds, state_rows AS usual
  FROM weir.simulate('windows', 1, '2 min') \gset
SELECT :'keeps_up', :round, :seconds, keeps_up, round(simulated_rate), abs(rows / 120000.0 - 1) < 0.1, state_rows > :usual
  FROM weir.simulate('windows', 10, '2 min');
SELECT keeps_up, load > 1 FROM weir.simulate('windows', duration => '1 ms', rows_per_second => 1e8);
SET weir.tuning_budget = '200 ms';
SELECT seconds < 86400, cut_short FROM weir.simulate('windows', 10, '1 day');
SET weir.tuning_budget = '3 s';
SELECT outcome, plan ~ 'filters', speedup > 2 FROM weir.optimize('windows') WHERE chosen;
SELECT plan_of('windows') ~ 'filters', rows_in = :rows_in, rows_out = :rows_out, result('windows') = result('windows_weir_query')
  FROM weir.queries WHERE name = 'windows'::regclass;
CREATE TABLE growing WITH (weir.continuous, weir.max_memory = '4 MB') AS SELECT note, count(*) FROM s GROUP BY 1;
SELECT state_rows > 0, memory_bytes < 8000000 FROM weir.simulate('growing', 100, '1 s');

-- A function that writes is refused, and one that fails on a made-up value gets real ones.
CREATE TABLE trace (n int);
CREATE FUNCTION write() RETURNS boolean LANGUAGE sql AS $$ INSERT INTO scratch.trace VALUES (1) RETURNING true $$;
CREATE FUNCTION sneak(int) RETURNS boolean LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN $1 > 0 OR scratch.write(); END $$;
CREATE TABLE sneaky WITH (weir.continuous, weir.processing_time) AS SELECT k FROM s WHERE sneak(v);
SELECT status('sneaky');
SELECT count(*) AS traces FROM trace \gset
SELECT error_of($$ SELECT weir.simulate('sneaky') $$);
SELECT outcome, error FROM weir.optimize('sneaky');
SELECT count(*) = :traces FROM trace;
CREATE TABLE wide (n int) USING weir_stream;
INSERT INTO wide SELECT n FROM generate_series(1, 3000) n WHERE n % 7 <> 0;
CREATE TABLE picky WITH (weir.continuous) AS SELECT 1 / (n % 7) AS share FROM wide;
SELECT status('picky');
SELECT keeps_up FROM weir.simulate('picky', duration => '10 s');

SELECT error_of(format('SELECT weir.migrate(%L, %L)', 'windows', plan)) FROM unnest(ARRAY['fast', 'join.=1', 'batch=1;']) plan;
SELECT weir.migrate('windows', 'join.999=9,9 batch=0');
SELECT status('windows');
SELECT error_of($$ SELECT weir.simulate('windows', 0) $$);
SELECT error_of($$ SELECT weir.simulate('windows', 'NaN') $$);
SELECT error_of($$ SELECT weir.simulate('windows', 1, '-1 s') $$);
SELECT error_of($$ SELECT weir.simulate(NULL) $$);
BEGIN READ ONLY;
SELECT error_of($$ SELECT weir.optimize('windows') $$), error_of($$ SELECT weir.migrate('sales', 'default') $$);
COMMIT;

CREATE ROLE regress_weir_tuner IN ROLE pg_read_all_stats;
SET ROLE regress_weir_tuner;
SELECT count(*) > 0 FROM weir.decisions;
SELECT error_of(format('SELECT weir.%s', call))
  FROM unnest(ARRAY[$$optimize('sales')$$, $$simulate('windows')$$, $$migrate('windows', 'default')$$, $$run_trials('{}')$$]) call;
SELECT error_of($$ SET weir.tuning_server = 'dbname=other' $$);
RESET ROLE;
REVOKE pg_read_all_stats FROM regress_weir_tuner;
SET ROLE regress_weir_tuner;
SELECT (SELECT count(*) FROM weir.decisions), (SELECT count(*) FROM weir.plans);
RESET ROLE;
DROP ROLE regress_weir_tuner;
