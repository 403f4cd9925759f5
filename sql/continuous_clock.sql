-- A continuous query reads the clock only as the bound of a sliding window, which may move back.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE hit (k int, ts timestamptz) USING weir_stream;
CREATE TABLE dim AS SELECT 1 AS k;
CREATE VIEW params AS SELECT now() - interval '2 s' AS cutoff;
CREATE FUNCTION cut() RETURNS timestamptz LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN now() - interval '2 s'; END $$;
CREATE FUNCTION refusal(query text, options text = '') RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    error text = error_of(format('CREATE TABLE q WITH (weir.continuous, weir.on_table_change = ignore %s) AS %s', options, query));
BEGIN
    SET LOCAL client_min_messages = warning;
    DROP TABLE IF EXISTS q;
    RETURN replace(split_part(error, E'\n', 1), 'cannot maintain a continuous query with ', '');
END $$;

-- Each is tried by default, and then with weir.processing_time.
SELECT format(E'%s\n    %s\n    %s', q, refusal(q), refusal(q, ', weir.processing_time')) FROM unnest(ARRAY[
    $$SELECT count(*) FROM hit WHERE ts > now() - interval '2 s'$$,
    $$SELECT count(*) FROM hit WHERE ts > (SELECT now() - interval '2 s')$$,
    $$SELECT count(*) FROM hit, params WHERE ts > cutoff$$,
    $$SELECT count(*) FROM hit WHERE ts > cut()$$,
    $$SELECT count(*) FILTER (WHERE ts > now() - interval '2 s') FROM hit$$,
    $$SELECT count(*) FROM hit WHERE EXISTS (SELECT FROM dim WHERE dim.k = hit.k AND hit.ts > now())$$,
    $$SELECT count(*) FROM hit LEFT JOIN dim ON dim.k = hit.k AND hit.ts > now()$$,
    $$SELECT k, age(ts) FROM hit$$,
    $$SELECT k, current_date FROM hit$$,
    $$SELECT k, ts > 'today'::text::date FROM hit$$,
    $$SELECT k, 'now'::varchar::timestamptz, count(*) FROM hit GROUP BY k$$,
    $$SELECT k, coalesce(max(ts::text), 'now')::timestamptz FROM hit GROUP BY k$$,
    $$SELECT k, (max(ts::text)::jsonb ->> 'today')::timestamptz FROM hit GROUP BY k$$,
    $$SELECT k, max(ts::text::timestamptz) FROM hit GROUP BY k$$,
    $$SELECT format('%s', k::regclass) FROM hit$$,
    $$SELECT to_jsonb(ROW(ARRAY[k::regrole])) FROM hit$$,
    $$SELECT k, current_setting('work_mem') FROM hit$$,
    $$SELECT k, current_user FROM hit$$,
    $$SELECT k, weir.watermark('hit') FROM hit$$,
    $$SELECT weir.tumble(now(), '1 min'), count(*) FROM hit GROUP BY 1$$,
    $$SELECT g FROM hit, generate_series(ts, now(), '1 day') g$$,
    $$SELECT k, count(*), txid_current() FROM hit GROUP BY k$$,
    $$SELECT k, count(*), pg_backend_pid() FROM hit GROUP BY k$$,
    $$SELECT k, count(*) FROM hit GROUP BY k HAVING count(*) > txid_current()$$,
    $$SELECT k, lag(txid_current()) OVER (PARTITION BY k ORDER BY ts) FROM hit$$,
    $$SELECT k, count(*) FILTER (WHERE k < txid_current()) OVER (PARTITION BY k ORDER BY ts) FROM hit$$,
    $$SELECT a.k FROM hit a JOIN hit b ON a.k = b.k AND a.k + b.k < txid_current()$$,
    $$SELECT a.k FROM hit a JOIN hit b ON a.k = b.k JOIN hit c ON b.k = c.k AND a.k + c.k < txid_current()$$,
    $$SELECT k FROM hit ORDER BY ts LIMIT txid_current()$$,
    $$SELECT k, to_char(max(ts), 'Day'), max(ts)::date, max(ts) + '1 day' FROM hit GROUP BY k$$]) q;

SELECT now() AS before \gset
CREATE TABLE seen WITH (weir.continuous, weir.processing_time) AS SELECT k, now() AS seen_at FROM hit;
SELECT status('seen');
INSERT INTO hit VALUES (1, at(0));
SELECT result(format('(SELECT k, seen_at BETWEEN %L AND clock_timestamp() FROM seen) s', :'before'));
SELECT error_of('ALTER TABLE seen RESET (weir.processing_time)');

-- A month or a local day before a later time can be an earlier one.  Each event is a step, after which
-- every result must be its SELECT, and the runner must load the state again for the next.
SET TimeZone = 'Europe/Berlin';
CREATE TABLE ev (id int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE bounds AS SELECT row_number() OVER () AS n, format(condition, bound) AS condition
  FROM unnest(ARRAY[$$weir.watermark('ev') - interval '1 month'$$, $$weir.watermark('ev') - interval '1 day'$$,
                    $$(weir.watermark('ev') AT TIME ZONE 'Europe/Berlin' - interval '1 day') AT TIME ZONE 'UTC'$$,
                    $$date_trunc('hour', weir.watermark('ev') - interval '1 month')$$,
                    $$to_timestamp(3.5e9 - date_part('epoch', weir.watermark('ev')))$$]) bound,
       unnest(ARRAY['ts > %s', 'ts <= %s']) condition;
DO $$ DECLARE b bounds; BEGIN FOR b IN TABLE bounds LOOP
    EXECUTE format('CREATE TABLE q%s WITH (weir.continuous) AS SELECT id %% 3 AS k, count(*), sum(id) FROM ev WHERE %s GROUP BY 1',
                   b.n, b.condition);
END LOOP; END $$;
CREATE PROCEDURE happen(VARIADIC times timestamptz[]) LANGUAGE plpgsql AS $$
DECLARE
    moment timestamptz;
    b bounds;
BEGIN
    FOREACH moment IN ARRAY times LOOP
        INSERT INTO ev SELECT count(*) + 1, moment FROM ev;
        COMMIT;
        FOR b IN TABLE bounds LOOP
            ASSERT result('q' || b.n) = result(format('q%s_weir_query', b.n)), format('%s at %s', b.condition, moment);
        END LOOP;
        COMMIT;
    END LOOP;
END $$;
CALL happen('2025-02-28 12:00', '2025-02-28 00:30', '2025-03-28 23:00', '2025-03-29 01:00', '2025-03-29 22:00');
SELECT count(pg_terminate_backend(pid, 60000)) FROM weir.workers WHERE role = 'runner' AND database = current_database();
CALL happen('2025-03-30 00:10', '2025-02-28 06:00', '2025-03-31 23:00', '2025-04-20 00:00');
CALL happen('2025-10-25 02:30+02', '2025-10-25 02:40+00', '2025-10-26 02:50+02', '2025-10-26 02:10+01', '2025-10-26 02:45+01');

-- Rows go once the bound cannot come back to them.
CALL happen('2026-06-01');
SELECT state_rows('q1'), state_rows('q3');
