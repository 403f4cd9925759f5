-- A local day begins when the local clock first shows that day, in every zone.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
SET timezone = UTC;
SET datestyle = ISO;

-- The weeks in which each zone's clocks changed, and times around their changes
CREATE TABLE times AS
  SELECT zone, t FROM pg_timezone_names n (zone),
       generate_series(timestamptz '2021-01-01', '2021-12-31', '7 days') week,
       generate_series(week, week + '7 days', '6 hours') quarter,
       generate_series(quarter, quarter + '7 hours', '30 min') t
   WHERE zone ~ '^(Am|As|At|Au|Af|An|Eu|Pa)\w+/'
     AND (week + '7 days') AT TIME ZONE zone - week AT TIME ZONE zone <> '7 days'
     AND (quarter + '6 hours') AT TIME ZONE zone - quarter AT TIME ZONE zone <> '6 hours'
  UNION ALL
  SELECT zone, t FROM (VALUES ('Pacific/Apia', timestamptz '2011-12-30'), ('America/Havana', '2020-11-01'),
                              ('America/Asuncion', '2023-10-01')) v (zone, day),
       generate_series(day - interval '1 day', day + '2 days', '30 min') t;
SELECT count(DISTINCT zone) > 100 FROM times;

SELECT size, count(*) FILTER (WHERE NOT w @> t),
       count(*) FILTER (WHERE date_trunc(size, lower(w) AT TIME ZONE zone) <> date_trunc(size, t AT TIME ZONE zone)),
       count(*) FILTER (WHERE date_trunc(size, (upper(w) - interval '1 us') AT TIME ZONE zone) <> date_trunc(size, t AT TIME ZONE zone))
  FROM times, unnest(ARRAY['day', 'month']) size, weir.tumble(t, ('1 ' || size)::interval, timezone => zone) w
 GROUP BY size ORDER BY size;

-- A time is in the two-day windows that begin on its day and on the one before.
SELECT count(*) FROM times
 WHERE zone <> 'Pacific/Apia'
   AND ARRAY(SELECT (t AT TIME ZONE zone)::date - (lower(w) AT TIME ZONE zone)::date
               FROM weir.hop(t, '2 days', '1 day', timezone => zone) w) <> '{1,0}';

-- Midnight comes twice; days that begin at 02:30 meet an hour that is skipped.
SELECT weir.tumble(timestamptz '2021-10-31 00:30+00', '1 day', timezone => 'Atlantic/Azores');
SELECT weir.tumble(timestamptz '2021-03-28 03:10+02', '1 day', origin => '2021-01-01 02:30+01', timezone => 'Europe/Berlin');
