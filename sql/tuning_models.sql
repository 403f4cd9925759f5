-- Source models, against known distributions.  Tolerances are several standard errors.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE FUNCTION normal() RETURNS float8 LANGUAGE sql VOLATILE RETURN sqrt(-2 * ln(1 - random())) * cos(2 * pi() * random());
CREATE TABLE s (gone int, flat float8, bell float8, tail numeric(12, 2), dense int, sparse bigint, hot int, word text,
                low int, high int, serial bigint, ts timestamptz, due timestamptz)
  USING weir_stream WITH (weir.event_time = ts);
ALTER TABLE s DROP gone;
SELECT error_of($$ SELECT weir.generate(NULL::s, 1) $$);

-- A Poisson process of 200 a second
SELECT FROM setseed(0.5);
INSERT INTO s
SELECT 10 * random(), 100 + 15 * normal(), exp(3 + 1.5 * normal()), 1 + floor(random() * 20000), 1000 * floor(random() * 5000),
       CASE WHEN random() < 0.3 THEN 7 WHEN random() < 1 / 7.0 THEN 8 ELSE 100 + floor(random() * 50000) END,
       CASE WHEN random() < 0.25 THEN NULL WHEN random() < 2 / 3.0 THEN '<b>"common"' ELSE md5(n::text) END,
       low, low + 50000, n, at(t), at(t + 60)
  FROM (SELECT n, (random() * 1e6)::int AS low, sum(-ln(1 - random()) / 200) OVER (ORDER BY n) AS t
          FROM generate_series(1, 50000) n) e;
SELECT weir.sync();
CREATE VIEW points AS
  SELECT source, attribute, model, p ->> 0 AS x, (p ->> 1)::float8 AS y FROM weir.models, jsonb_array_elements(points) p;
SELECT attribute, string_agg(model, ' ' ORDER BY model), max(rows) BETWEEN 800 AND 4096, max(drift) < 0.05
  FROM weir.models WHERE source = 's' GROUP BY 1 ORDER BY 1;

-- Both estimators are near the true densities: this is half the area between them.
SELECT attribute, model, sum(abs(y - truth)) * (max(x) - min(x)) / (count(*) - 1) / 2 < 0.1
  FROM (SELECT attribute, model, x::float8, y FROM points WHERE attribute IN ('flat', 'bell')) p,
       LATERAL (SELECT CASE attribute WHEN 'flat' THEN 0.1 ELSE exp(((x - 100) / 15) ^ 2 / -2) / 15 / sqrt(2 * pi()) END) t (truth)
 GROUP BY 1, 2 ORDER BY 1, 2;

-- Heavy hitters, nulls and the number of keys
SELECT attribute, x, round(y::numeric, 1) FROM points WHERE source = 's' AND model = 'keys' ORDER BY 1, y DESC;
SELECT DISTINCT abs(null_fraction - 0.25) < 0.05 FROM weir.models WHERE attribute = 'word';
SELECT DISTINCT attribute, distinct_values / truth BETWEEN 0.6 AND 1.6
  FROM weir.models JOIN (VALUES ('dense', 20000), ('sparse', 5000)) t (attribute, truth) USING (attribute) ORDER BY 1;
SELECT DISTINCT abs(rows_per_second / 200 - 1) < 0.03 FROM weir.models WHERE source = 's';

-- Made-up rows have the same distributions, by the Kolmogorov-Smirnov distance, and any rate.
CREATE TABLE made AS SELECT * FROM weir.generate(NULL::s, 50000, 5000);
CREATE FUNCTION distance(attribute text) RETURNS float8 LANGUAGE plpgsql AS $$
DECLARE
    result float8;
BEGIN
    EXECUTE format('SELECT max(abs(d)) / 50000.0 FROM (SELECT sum(side) OVER (ORDER BY v) AS d
                      FROM (SELECT %1$I AS v, 1 AS side FROM s UNION ALL SELECT %1$I, -1 FROM made) b) c', attribute) INTO result;
    RETURN result;
END $$;
SELECT a, distance(a) < 0.08 FROM unnest('{flat,bell,tail,dense,sparse,hot}'::text[]) a;
SELECT count(DISTINCT dense) BETWEEN 16000 AND 20000, count(DISTINCT sparse) BETWEEN 4500 AND 5000, bool_and(sparse % 1000 = 0),
       min(flat) >= 0 AND max(flat) <= 10, bool_and(scale(tail) = 2), abs(avg((hot = 7)::int) - 0.3) < 0.05,
       corr(low, high) > 0.99, bool_and(due - ts BETWEEN '59.999 s' AND '60.001 s')
  FROM made;
SELECT abs(1 / avg(gap) / 5000 - 1) < 0.05, abs(stddev(gap) / avg(gap) - 1) < 0.2
  FROM (SELECT extract(epoch FROM ts - lag(ts) OVER (ORDER BY ts)) AS gap FROM made) g;

-- The gaps between transactions count as well as those within them.
CREATE TABLE pairs (ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
SELECT format('INSERT INTO pairs VALUES (at(%1$s)), (at(%1$s + 0.001))', n), 'SELECT FROM weir.sync()'
  FROM generate_series(1, 3) n \gexec
SELECT round(x::numeric, 3), round(y::numeric, 1) FROM points WHERE source = 'pairs' AND model = 'gaps' AND y > 0;
DROP TABLE pairs;

-- Drift shows in the column that moved.  A serial number always moves.
INSERT INTO s (flat, bell, dense, serial, ts)
SELECT 10 * random(), 200 + 15 * normal(), 1 + floor(random() * 20000), 50000 + n, at(250 + n / 200.0) FROM generate_series(1, 12000) n;
SELECT weir.sync();
SELECT DISTINCT attribute, drift > 0.25 FROM weir.models WHERE attribute IN ('flat', 'bell', 'dense', 'serial') ORDER BY 1;

-- Erased rows leave the model too.
SELECT weir.erase('s', 'word LIKE $1', '%common%'::text) > 0;
SELECT count(*) FROM points WHERE x LIKE '%common%';
TRUNCATE s;
SELECT count(*) FROM weir.models WHERE source = 's';

-- A daily cycle: three days that are four times as busy from 8 to 20 o'clock, with even gaps
CREATE TABLE days (ts timestamptz) USING weir_stream WITH (weir.event_time = ts);
INSERT INTO days SELECT at(n * 5) FROM generate_series(0, 3 * 17280 - 1) n WHERE n % 4 = 0 OR n % 17280 BETWEEN 5760 AND 14399;
SELECT weir.sync();
SELECT round(y::numeric, 2), min(x::int), max(x::int), count(*) FROM points WHERE source = 'days' AND model = 'cycle' GROUP BY 1 ORDER BY 1;
SELECT round(count(*) FILTER (WHERE extract(hour FROM ts) BETWEEN 8 AND 19) / count(*)::numeric, 1)
  FROM weir.generate(NULL::days, 43200, 0.05);

-- Odd values, and a stream without event times
CREATE DOMAIN even AS int CHECK (VALUE % 2 = 0);
CREATE TABLE odd (f float8, n numeric, big bigint, d date, e even, j jsonb, wide text) USING weir_stream;
INSERT INTO odd
SELECT (ARRAY['NaN', 'infinity', 1e308, -1e308, i]::float8[])[1 + least(i % 50, 4)], CASE WHEN i = 1 THEN 1e400 WHEN i = 2 THEN 'NaN' ELSE i * 1e-30 END,
       CASE i % 2 WHEN 0 THEN 9223372036854775807 - i ELSE -9223372036854775807 + i END,
       CASE WHEN i = 1 THEN 'infinity' ELSE date '2020-01-01' + i END, 2 * i, jsonb_build_object('i', i), repeat('x', i / 999 * 100000)
  FROM generate_series(1, 1000) i;
SELECT weir.sync();
SELECT count(DISTINCT attribute), max(rows) FROM weir.models WHERE source = 'odd';
SELECT count(*), bool_and(e % 2 = 0), count(DISTINCT j) > 900 FROM weir.generate(NULL::odd, 5000);
SELECT rate, (SELECT count(*) FROM weir.generate(NULL::days, 1000, rate))
  FROM unnest('{1e-305, 5e-324, 1e308, Infinity}'::float8[]) rate;
SELECT error_of($$ SELECT weir.generate(NULL::odd, 1, 0) $$);
SELECT error_of($$ SELECT weir.generate(1, 1) $$);
SELECT error_of($$ SELECT weir.generate(NULL::made, 1) $$);

-- A parameter stream
CREATE TABLE t AS SELECT n AS id, n::text AS name FROM generate_series(1, 1000) n;
CALL accelerate('by_id', 'SELECT name FROM t WHERE id = $1 AND name <> $2');
SELECT count(rows_of(format('SELECT name FROM t WHERE id = %s AND name <> %L', CASE WHEN n % 2 = 0 THEN 5 ELSE n END, 'secret')))
  FROM generate_series(1, 1000) n;
SELECT attribute, x, round(y::numeric, 1) FROM points WHERE source = 'by_id' AND model = 'keys' ORDER BY 1;
SELECT kind, round(sum((p ->> 1)::numeric), 2) FROM weir.models, jsonb_array_elements(points) p WHERE source = 'by_id' AND model = 'gaps' GROUP BY 1;

-- A stream's values are for those who may read all its rows, and parameters for pg_read_all_stats.
CREATE ROLE regress_weir_modeller;
SET ROLE regress_weir_modeller;
SELECT count(*) FROM weir.models;
SELECT error_of($$ SELECT weir.generate(NULL::odd, 1) $$);
RESET ROLE;
GRANT SELECT ON odd TO regress_weir_modeller;
ALTER TABLE t OWNER TO regress_weir_modeller;
SELECT weir.decelerate('by_id');
SET ROLE regress_weir_modeller;
CALL accelerate('own', 'SELECT name FROM t WHERE id = $1');
SELECT ask('SELECT name FROM t WHERE id = 1'), ask('SELECT name FROM t WHERE id = 2');
SELECT source, count(DISTINCT attribute) FROM weir.models GROUP BY 1 ORDER BY 1;
RESET ROLE;
ALTER TABLE odd ENABLE ROW LEVEL SECURITY;
SET ROLE regress_weir_modeller;
SELECT count(attribute) FROM weir.models;
SELECT error_of($$ SELECT weir.generate(NULL::odd, 1) $$);
SELECT weir.decelerate('own');
RESET ROLE;
DROP OWNED BY regress_weir_modeller;
DROP ROLE regress_weir_modeller;
