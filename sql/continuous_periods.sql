-- Windows as people write them, and rollups of rollups.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE s (ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE form (id serial, zone text, key text);
INSERT INTO form (zone, key)
SELECT zone, key FROM unnest('{UTC, America/New_York}'::text[]) zone, unnest(ARRAY[
    $$date_trunc('hour', ts)$$, $$date_trunc('day', ts)$$, $$date_trunc('month', ts)$$, $$ts::date$$,
    $$date_trunc('week', ts::date)$$, $$date_trunc('hour', ts::timestamp)$$]) key;
INSERT INTO form (zone, key)
SELECT 'Asia/Kathmandu', unnest(ARRAY[
    $$date_trunc('minute', ts)$$, $$date_trunc('hour', ts)$$, $$date_trunc('quarter', ts)::date$$,
    $$date_trunc('day', ts, 'Europe/Berlin')$$, $$(ts AT TIME ZONE 'Europe/Berlin')::date$$,
    $$date_trunc('day', ts AT TIME ZONE 'Europe/Berlin') AT TIME ZONE 'Europe/Berlin'$$,
    $$date_trunc('month', ts AT TIME ZONE 'UTC')$$, $$date_trunc('day', ts - interval '4 hours', 'Etc/GMT-3')$$,
    $$date_bin('90 min', ts, '2001-01-01 00:10+00')$$,
    $$floor(extract(epoch FROM ts) / 3600)$$, $$floor(date_part('epoch', ts) / 3600)::int * 3600$$,
    $$to_timestamp(floor(extract(epoch FROM ts) / 7200) * 7200)$$, $$extract(epoch FROM ts)::bigint / 3600$$,
    $$extract(epoch FROM ts)::int - extract(epoch FROM ts)::int % 3600$$, $$round(extract(epoch FROM ts) / 3600)$$,
    $$floor(extract(epoch FROM ts) * 1000 / 3600000)$$,
    $$timestamptz 'epoch' + floor(extract(epoch FROM ts) / 3600) * interval '1 hour'$$,
    $$lower(weir.tumble(ts, '1 month', timezone => 'Europe/Berlin'))$$]);

DO $$
DECLARE
    f form;
BEGIN
    FOR f IN TABLE form LOOP
        PERFORM set_config('timezone', f.zone, true);
        EXECUTE format('CREATE TABLE f%s WITH (weir.continuous, weir.emit = final) AS SELECT %s AS w, count(*) FROM s GROUP BY 1',
                       f.id, f.key);
    END LOOP;
END $$;

-- Each result must have every window of its SELECT but the one that holds the newest row.
CREATE FUNCTION wrong_forms() RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
    f form;
    wrong text;
BEGIN
    PERFORM weir.sync('1 min');
    FOR f IN TABLE form LOOP
        PERFORM set_config('timezone', f.zone, true);
        EXECUTE format('WITH closed AS (TABLE f%1$s_weir_query ORDER BY w DESC OFFSET 1)
                        SELECT string_agg(t::text, '' '') FROM ((TABLE closed EXCEPT ALL TABLE f%1$s)
                                                      UNION ALL (TABLE f%1$s EXCEPT ALL TABLE closed)) t', f.id) INTO wrong;
        IF wrong IS NOT NULL THEN
            RETURN NEXT format('%s in %s: %s', f.key, f.zone, wrong);
        END IF;
    END LOOP;
END $$;
CREATE PROCEDURE write(first timestamptz, last timestamptz) LANGUAGE sql
BEGIN ATOMIC
    INSERT INTO s SELECT generate_series(first, last, '37 min') UNION ALL SELECT last;
END;

-- February is short.  It ends in Berlin, then in UTC, then in New York.
CALL write('2020-02-27 00:00+00', '2020-02-29 22:59:59.4+00');
SELECT wrong_forms();
CALL write('2020-02-29 23:00+00', '2020-02-29 23:00+00');
SELECT wrong_forms();
CALL write('2020-02-29 23:01+00', '2020-03-01 00:00+00');
SELECT wrong_forms();
CALL write('2020-03-01 00:00+00', '2020-03-01 05:00+00');
SELECT wrong_forms();

-- A day of 23 hours in New York, and one of 25
CALL write('2020-03-08 00:00+00', '2020-03-09 04:00+00');
SELECT wrong_forms();
CALL reload_queries();
CALL write('2020-11-01 00:00+00', '2020-11-01 06:30+00');
CALL write('2020-11-01 06:31+00', '2020-11-02 04:59+00');
SELECT wrong_forms();
SELECT count(*) FROM weir.rejects;

-- A row counts while its window is open, however far it is behind the watermark.
INSERT INTO s VALUES ('2020-11-01 04:00+00');
SELECT result($$(SELECT zone, key FROM form, weir.queries WHERE name::text = 'f' || id AND rejected_rows = 0) t$$);
SELECT max(state_rows) FROM weir.queries;

-- These are no windows.
CREATE TABLE hour_of_day WITH (weir.continuous, weir.emit = final) AS SELECT extract(hour FROM ts), count(*) FROM s GROUP BY 1;
CREATE TABLE backwards WITH (weir.continuous, weir.emit = final) AS SELECT 1 - extract(epoch FROM ts), count(*) FROM s GROUP BY 1;
CREATE TABLE cyclic WITH (weir.continuous, weir.emit = final) AS SELECT extract(epoch FROM ts) % 60, count(*) FROM s GROUP BY 1;
CREATE TABLE inverse WITH (weir.continuous, weir.emit = final) AS SELECT 60 / extract(epoch FROM ts), count(*) FROM s GROUP BY 1;
SET client_min_messages = warning;
DROP TABLE s CASCADE;
RESET client_min_messages;

-- Rollups of rollups.  An upper window closes with its last lower one, though that takes late rows.
CREATE TABLE s (ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
CREATE TABLE tens WITH (weir.continuous) AS SELECT weir.tumble(ts, '10 s') AS w, count(*) AS n FROM s GROUP BY 1;
CREATE TABLE bins WITH (weir.continuous) AS
  SELECT floor(extract(epoch FROM ts) / 10)::bigint * 10 AS t, count(*) AS n FROM s GROUP BY 1;
CREATE TABLE closed_tens USING weir_stream WITH (weir.continuous, weir.emit = final) AS TABLE tens;
CREATE TABLE minutes WITH (weir.continuous) AS SELECT date_trunc('minute', lower(w)) AS t, sum(n) AS n FROM tens GROUP BY 1;
CREATE TABLE of_table WITH (weir.continuous, weir.emit = final) AS
  SELECT weir.tumble(lower(w), '1 min'), sum(n) FROM tens GROUP BY 1;
CREATE TABLE of_numbers WITH (weir.continuous, weir.emit = final) AS
  SELECT date_trunc('minute', to_timestamp(t)), sum(n) FROM bins GROUP BY 1;
CREATE TABLE of_stream WITH (weir.continuous, weir.emit = final) AS
  SELECT weir.tumble(lower(w), '1 min'), sum(n) FROM closed_tens GROUP BY 1;
CREATE TABLE nested WITH (weir.continuous, weir.emit = final) AS
  SELECT date_trunc('minute', t), sum(n) FROM (SELECT date_trunc('second', ts) AS t, count(*) AS n FROM s GROUP BY 1) c GROUP BY 1;
CREATE TABLE third WITH (weir.continuous, weir.emit = final) AS SELECT date_bin('2 min', t, at(0)), sum(n) FROM minutes GROUP BY 1;
CREATE TABLE brief WITH (weir.continuous) AS SELECT weir.tumble(lower(w), '1 min'), sum(n) FROM tens GROUP BY 1;
ALTER TABLE brief SET (weir.retention = '30 s');
INSERT INTO s VALUES (at(1)), (at(55)), (at(59.9));
SELECT result('of_table'), result('of_numbers'), result('of_stream'), result('nested');
INSERT INTO s VALUES (at(2)), (at(60));
SELECT result('of_table'), result('of_numbers'), result('of_stream'), result('nested');

-- Too late for the first minute, but not for the first two
INSERT INTO s VALUES (at(3));
SELECT result('minutes'), result('brief'), result('of_table'), result('third');
SELECT stream, reason, "row" - 'w' FROM weir.rejects WHERE query = 'of_table'::regclass ORDER BY "offset";
INSERT INTO s VALUES (at(120));
SELECT result('brief'), result('third');

-- A new reader learns the watermark at once, and one of a stream outlasts that stream's query.
CREATE TABLE newcomer WITH (weir.continuous, weir.emit = final) AS TABLE minutes;
SELECT result('newcomer');
DROP VIEW closed_tens_weir_query;
CALL reload_queries();
SELECT status('of_stream');

-- Joins on equal days let their rows go.
CREATE TABLE same_day WITH (weir.continuous, weir.on_late = skip) AS
  SELECT count(*) FROM s a JOIN s b ON a.ts::date = b.ts::date;
SELECT result('same_day'), state_rows('same_day');
SELECT weir.advance('s', at(86400));
SELECT result('same_day'), state_rows('same_day');

-- A funnel keeps its bounds through outer joins and the group above them.
CREATE TABLE k (u int, step int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '5 s');
CREATE VIEW steps AS
  SELECT weir.tumble(v.ts, '1 min') AS w, count(DISTINCT v.u) AS viewed, count(a.u) AS carted, count(b.u) AS bought, count(c.u) AS paid
    FROM k v LEFT JOIN k a ON a.u = v.u AND a.step = 1 AND a.ts BETWEEN v.ts AND v.ts + interval '30 s'
             LEFT JOIN k b ON b.u = v.u AND b.step = 2 AND b.ts BETWEEN a.ts AND a.ts + interval '30 s'
             LEFT JOIN k c ON c.u = v.u AND c.step = 3 AND c.ts BETWEEN b.ts AND b.ts + interval '30 s'
   WHERE v.step = 0 GROUP BY 1;
CREATE TABLE funnel WITH (weir.continuous, weir.on_late = skip) AS TABLE steps;
CREATE TABLE closed_funnel WITH (weir.continuous, weir.emit = final) AS TABLE steps;
SELECT trim(line) FROM weir.explain('funnel') line WHERE line ~ 'kept';
DO $$
BEGIN
    FOR i IN 0 .. 14 LOOP
        INSERT INTO k SELECT abs(hashint4(g)) % 4, abs(hashint4(-g)) % 4, at(g - g % 4) FROM generate_series(i * 20, i * 20 + 19) g;
        COMMIT;
        PERFORM weir.sync('1 min');
    END LOOP;
END $$;
SELECT result('funnel') = result('steps'), result('closed_funnel') = result('steps WHERE upper(w) <= at(180)'), result('closed_funnel');
SELECT weir.advance('k', at(400));
SELECT result('closed_funnel') = result('steps'), state_rows('funnel'), state_rows('closed_funnel');
