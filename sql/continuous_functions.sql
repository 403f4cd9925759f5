-- weir.tumble, weir.hop and weir.session as ordinary functions.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

-- Windows are [start, end), aligned to 2000-01-01 00:00 UTC, on both sides of it.
SELECT t, weir.tumble(t, '10 s')
  FROM unnest('{2020-01-01 00:00:09.999999, 2020-01-01 00:00:10, 2000-01-01, 1999-12-31 23:59:59.999999,
                1999-12-31 23:59:50, 1969-12-31 23:59:55, 0044-03-15 12:00:01 BC}'::timestamptz[]) t;
SELECT size, weir.tumble(timestamptz '2020-02-29 13:14:15.678', size)
  FROM unnest('{1 us, 250 ms, 7 s, 90 min, 1 day, 1 week, 1 month, 3 months, 1 year}'::interval[]) size;
SELECT weir.tumble(timestamptz '1999-11-30', '1 month'), weir.tumble(timestamptz '1999-11-30', '5 months');
SELECT count(*) FILTER (WHERE lower(weir.tumble(t, '7 min')) = date_bin('7 min', t, '2000-01-01')), count(*)
  FROM generate_series(timestamptz '1999-12-31', '2000-01-02', '61 s') t;

-- The session's time zone plays no part, and a timestamp counts as UTC.
SET timezone = 'Asia/Kathmandu';
SELECT weir.tumble(timestamptz '2020-01-01 23:00+00', '1 day'), weir.tumble(timestamp '2020-01-01 23:00', '1 day');
SELECT weir.tumble(timestamptz '2020-01-31 23:00+00', '1 month');
SELECT weir.hop(timestamp '2020-01-01 23:00', '2 days', '1 day');
SELECT weir.session(timestamp '2020-01-01 23:00', '1 hour') OVER (ORDER BY timestamp '2020-01-01 23:00');
SET timezone = UTC;

-- An origin may be before or after the time.
SELECT weir.tumble(at(0), '10 s', origin => at(3)), weir.tumble(at(0), '10 s', origin => at(-1003));
SELECT weir.tumble(at(0), '1 week', origin => '2024-01-01');
SELECT t::date, weir.tumble(t, '1 month', origin => '2020-01-31')
  FROM unnest('{2020-02-28, 2020-02-29, 2020-03-30, 2020-03-31, 2019-12-01}'::timestamptz[]) t;

-- Local days have 23 or 25 hours when the clocks change, and some have no midnight.
CREATE FUNCTION local(t timestamptz, size interval, zone text) RETURNS text LANGUAGE sql
RETURN (SELECT format('%s to %s, %s', lower(w) AT TIME ZONE zone, upper(w) AT TIME ZONE zone, upper(w) - lower(w))
          FROM weir.tumble(t, size, timezone => zone) w);
SELECT local('2020-03-08 12:00', '1 day', 'America/New_York');
SELECT local('2020-11-01 12:00', '1 day', 'America/New_York');
SELECT local('2020-11-01 03:59', '1 month', 'America/New_York');
SELECT local('2020-11-01 04:00', '1 month', 'America/New_York');
SELECT local('2018-11-04 12:00', '1 day', 'America/Sao_Paulo');
SELECT local('2020-01-01 00:00', '1 hour', 'Asia/Kathmandu');
SELECT weir.tumble(timestamptz '2020-07-01', '1 week', origin => '2020-01-06 00:00 Europe/Oslo', timezone => 'Europe/Oslo');

-- Whatever the clocks do, windows hold their times, and leave neither gap nor overlap.
CREATE TABLE change (zone text, t timestamptz);
INSERT INTO change VALUES ('America/New_York', '2020-03-08 07:00'), ('America/New_York', '2020-11-01 06:00'),
    ('America/Sao_Paulo', '2018-11-04 03:00'), ('America/Havana', '2020-11-01 05:00'),
    ('Australia/Lord_Howe', '2020-04-04 15:00'), ('Pacific/Apia', '2011-12-30 10:00');
CREATE VIEW around AS
  SELECT zone, change.t AS change, size, near
    FROM change, unnest('{20 min, 1 hour, 90 min, 6 hours, 1 day, 1 month}'::interval[]) size,
         generate_series(t - interval '26 hours', t + interval '26 hours', '10 min') near;
SELECT DISTINCT zone, change, size FROM around, weir.tumble(near, size, timezone => zone) w
 WHERE (w @> near AND weir.tumble(lower(w), size, timezone => zone) = w
        AND weir.tumble(upper(w) - interval '1 us', size, timezone => zone) = w
        AND lower(weir.tumble(upper(w), size, timezone => zone)) = upper(w)) IS NOT TRUE
 ORDER BY 1, 2, 3;
SELECT DISTINCT zone, change, size FROM around,
       LATERAL (SELECT bool_and(w @> near) AND count(*) = count(DISTINCT w) AS good
                  FROM weir.hop(near, size * 2, size, timezone => zone) w) h
 WHERE good IS NOT TRUE ORDER BY 1, 2, 3;

-- Hops: overlapping, uneven, and with gaps
SELECT result($$ weir.hop(at(21), '10 s', '5 s') $$);
SELECT n, result(format($$ weir.hop(at(%s), '10 s', '4 s') $$, n)) FROM generate_series(20, 23) n;
SELECT n, result(format($$ weir.hop(at(%s), '2 s', '10 s') $$, n)) FROM generate_series(19, 22) n;
SELECT result($$ weir.hop(at(21), '10 s', '5 s', origin => at(2)) $$);
SELECT weir.hop(timestamptz '1999-12-31 23:59:59', '10 s', '5 s');
SELECT weir.hop(timestamptz '2020-02-29', '3 months', '1 month');
SELECT weir.hop(timestamptz '2020-03-08 12:00', '2 days', '1 day', timezone => 'America/New_York');

-- A row exactly the gap after the last starts a session.
SELECT result($$ (SELECT k, t, weir.session(at(t), '5 s') OVER (PARTITION BY k ORDER BY at(t))
                    FROM (VALUES (1, 10), (1, 14), (1, 14), (1, 19), (2, 12), (2, NULL), (NULL, 13)) v (k, t)) s $$);
SELECT result($$ (SELECT weir.session(at(t), '5 s') OVER (ORDER BY at(t) ROWS CURRENT ROW)
                    FROM unnest('{10, 14}'::int[]) t) s $$);
SELECT count(DISTINCT w), count(*)
  FROM (SELECT weir.session(at(n + n / 1000), '2 s') OVER (ORDER BY at(n + n / 1000)) AS w
          FROM generate_series(0, 9999) n) s;

-- NULLs, infinities and bad arguments
SELECT weir.tumble(NULL::timestamptz, '1 s'), weir.tumble(at(0), NULL), weir.tumble(timestamptz 'infinity', '1 s');
SELECT count(*) FROM unnest('{NULL, -infinity}'::timestamptz[]) t, weir.hop(t, '2 s', '1 s');
SELECT call, error_of('SELECT weir.' || call) FROM unnest(ARRAY[
    $$tumble(at(0), '0 s')$$, $$tumble(at(0), '-1 s')$$, $$tumble(at(0), '-1 month')$$,
    $$tumble(at(0), '1 month 1 day')$$, $$tumble(at(0), '1 day -25 hours')$$,
    $$tumble(at(0), '1 day', timezone => 'Mars/Olympus')$$, $$tumble(at(0), '1 s', origin => 'infinity')$$,
    $$tumble(timestamptz '294276-12-31 23:59:59', '1 day')$$,
    $$tumble(timestamptz '4714-11-24 00:00:01 BC', '1 year')$$, $$tumble(at(0), '2000000000 days')$$,
    $$tumble(at(0), '178000000 years')$$,
    $$hop(at(0), '1 s', '0 s')$$, $$hop(at(0), '0 s', '1 s')$$, $$hop(at(0), '1 s', '-1 s')$$,
    $$hop(timestamptz '294276-12-31', '2 days', '1 day')$$,
    $$session(at(0), '0 s') OVER (ORDER BY at(0))$$, $$session(at(0), '-1 s') OVER (ORDER BY at(0))$$,
    $$session(timestamptz '294276-12-31', '2 days') OVER ()$$,
    $$session(at(n), '5 s') OVER (ORDER BY n DESC) FROM generate_series(1, 3) n$$]) call;

-- They may be indexed.
CREATE TABLE history (ts timestamptz);
CREATE INDEX ON history (weir.tumble(ts, '1 min'));

-- The results of regular expressions are remembered, and forgotten when the texts do not repeat.
CREATE TABLE line (n int, t text) USING weir_stream;
CREATE VIEW parsed AS
    SELECT n, substring(t FROM 'id=(\d+)') AS id, regexp_match(t, '(B+)(x)?', 'i') AS parts,
           CASE WHEN n % 3 = 0 THEN regexp_replace(t, 'b+', '-', 'g') END AS short
      FROM line WHERE t IS NULL OR t !~ '77';
CREATE TABLE kept WITH (weir.continuous) AS TABLE parsed;
INSERT INTO line SELECT n, CASE WHEN n % 11 > 0 THEN 'abb id=' || n % 90 WHEN n % 2 = 0 THEN '' END FROM generate_series(1, 3000) n;
INSERT INTO line SELECT n, repeat('c', 3000) || 'b id=' || n FROM generate_series(1, 4000) n;
SELECT result('(SELECT count(*) FROM kept) k'), result('((TABLE kept EXCEPT ALL TABLE parsed) UNION ALL (TABLE parsed EXCEPT ALL TABLE kept)) d');
