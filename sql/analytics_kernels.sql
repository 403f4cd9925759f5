-- Each kernel gives what PostgreSQL's own operator does.  The counts are of queries that agree.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/analytics.sql

-- Dear rows make the planner prefer batches, however small the tables.
SET cpu_tuple_cost = 1000;
SET enable_nestloop = off;

-- Column wN spans exactly N bits, and has both ends and their neighbours.  Column nN has nulls too.
-- There is one whole batch, and then words and a part of one.
CREATE TEMP TABLE frames AS
SELECT width, low, low + span AS high, span
  FROM generate_series(0, 64) width, LATERAL (SELECT trunc(2::numeric ^ width) - 1) s (span),
       LATERAL (SELECT CASE width % 3 WHEN 0 THEN -9223372036854775808 WHEN 1 THEN 9223372036854775807 - span
                                      ELSE -trunc(span / 2) END) l (low);
SELECT format('CREATE TABLE packed USING weir AS SELECT n, %s FROM generate_series(0, 700) n', string_agg(format(
           '%1$s AS w%2$s, CASE WHEN n %% 7 <> 6 THEN %1$s END AS n%2$s', format(
               '(%1$s + CASE n %% 97 WHEN 0 THEN 0 WHEN 1 THEN %2$s WHEN 2 THEN least(1, %2$s) WHEN 3 THEN greatest(%2$s - 1, 0)'
               ' ELSE (hashint4extended(n, 1)::numeric + 9223372036854775808) %% (%2$s + 1.0) END)::int8', low, span),
           width), ', ')) AS command FROM frames \gset
:command;
CREATE TABLE packed_stream USING weir_stream AS TABLE packed;
ANALYZE packed, packed_stream;
SELECT weir.sync();

CREATE FUNCTION check_widths(relation text, prefix text) RETURNS TABLE (tests bigint, reads bigint, keys bigint)
LANGUAGE sql AS $$
    SELECT count(agrees(tests, '(WeirScan.*){4}')),
           count(agrees(format('SELECT %s, sum(n) FROM %s GROUP BY 1', c, relation))),
           count(agrees(format('SELECT sum(a.n), sum(a.%1$s) FROM %2$s a WHERE %1$s IN (SELECT %1$s FROM %2$s WHERE n IN (1, 3))'
                               ' UNION ALL SELECT sum(a.n), 0 FROM %2$s a WHERE %1$s IN (SELECT %1$s FROM %2$s WHERE n %% 2 = 0)',
                               c, relation), 'Join Filters.*Join Filters'))
      FROM frames, concat(prefix, width) c,
           LATERAL (SELECT format('SELECT v, %s FROM unnest(%L::int8[]) v',
                                  string_agg(format('(SELECT sum(n) FROM %s WHERE %s %s v)', relation, c, op), ', '),
                                  ARRAY[low, least(low + 1, high), low + trunc(span / 2), greatest(high - 1, low), high, 0])
                      FROM unnest('{<, =, <>, >=}'::text[]) op) t (tests)
$$;
SELECT * FROM check_widths('packed', 'w');
SELECT * FROM check_widths('packed_stream', 'n');
SET weir.enable_simd = off;
SELECT * FROM check_widths('packed', 'n');
RESET weir.enable_simd;

-- Every pair of boundary values, each in a query of its own if the operator fails for any
CREATE TABLE boundaries (type text, vals text[]);
INSERT INTO boundaries VALUES
    ('int2', '{-32768, -1, 0, 182, 32767, NULL}'),
    ('int4', '{-2147483648, -1, 0, 46341, 2147483647, NULL}'),
    ('int8', '{-9223372036854775808, -1, 0, 3037000500, 9223372036854775807, NULL}'),
    ('float4', '{-Infinity, -0, 0, 0.1, NaN, NULL}'),
    ('float8', '{-Infinity, -0, 1e-320, 0.1, 1.7e308, NaN, NULL}'),
    ('date', '{-infinity, 4714-11-24 BC, 1999-12-31, 2000-01-01, 5874897-12-31, infinity, NULL}'),
    ('timestamp', '{-infinity, 4714-11-24 BC, 1999-12-31 23:59:59.999999, 2000-01-01, 294276-12-31 23:59, infinity, NULL}'),
    ('timestamptz', '{-infinity, 2024-03-31 00:30 UTC, 294276-12-31 23:59 UTC, NULL}'),
    ('interval', '{-1 us, 1 hour, 1 day, 1 month, NULL}'),
    ('numeric', '{0, -0.001, 1.50, 9999.9999, 10000, -92233720368547758.07, 9223372036854775808, 1e-19, 1e30, NaN, -Infinity, NULL}');
DO $$
DECLARE
    b boundaries;
BEGIN
    FOR b IN TABLE boundaries LOOP
        EXECUTE format('CREATE TABLE %I USING weir AS SELECT 0 AS k, i::int, v::%s FROM unnest($1) WITH ORDINALITY u (v, i)',
                       'of_' || b.type, b.type) USING b.vals;
        EXECUTE format('ANALYZE %I', 'of_' || b.type);
    END LOOP;
END $$;
SELECT weir.sync();

CREATE FUNCTION check_pairs(left_type text, right_type text, expression text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    query text = format('SELECT a.i, b.i, %s FROM of_%s a JOIN of_%s b USING (k) WHERE %%s GROUP BY 1, 2',
                        replace(expression, '%', '%%'), left_type, right_type);
BEGIN
    IF outcome_of(format(query, 'true'), false) LIKE '{%' THEN
        RETURN agrees(format(query, 'true'))::int;
    END IF;
    RETURN count(agrees(format(query, format('a.i = %s AND b.i = %s', i, j))))
      FROM boundaries a, generate_subscripts(a.vals, 1) i, boundaries b, generate_subscripts(b.vals, 1) j
     WHERE a.type = left_type AND b.type = right_type;
END $$;
SELECT op, sum(check_pairs(a, b, format('min(a.v %s b.v)', op)))
  FROM unnest('{+, -, *, /}'::text[]) op,
       (VALUES ('int2', 'int2'), ('int4', 'int4'), ('int8', 'int8'), ('float8', 'float8')) t (a, b)
 GROUP BY 1 ORDER BY 1;
SELECT a, b, e, check_pairs(a, b, e) FROM (VALUES
    ('int2', 'int4', 'min(a.v * b.v)'), ('int4', 'int4', 'min(a.v % b.v)'), ('int8', 'int8', 'min(a.v % b.v)'),
    ('int2', 'int8', 'min(-a.v), min(b.v::int4)'), ('int4', 'int8', 'min(a.v::int2), min(-b.v)'),
    ('int8', 'float4', 'min(a.v::float8), min(b.v::float8)'),
    ('date', 'int4', 'min(a.v + b.v)'), ('date', 'int4', 'min(a.v - b.v)'), ('date', 'date', 'min(a.v - b.v)'),
    ('timestamp', 'interval', 'min(a.v + b.v), min(a.v::date)'), ('timestamptz', 'interval', 'min(a.v - b.v)'),
    ('float8', 'int2', 'sum(a.v), avg(a.v), sum(b.v), avg(b.v)'), ('int8', 'int4', 'sum(a.v), avg(a.v), sum(b.v), avg(b.v)')) t (a, b, e);

-- Comparisons, of two columns and of a column with a value
SELECT a, b, sum(check_pairs(a, b, format('count(*) FILTER (WHERE a.v %s b.v)', op))),
       sum((SELECT count(agrees(format('SELECT sum(1 << i) FROM of_%s WHERE v %s %L::%s', a, op, v, b)))
              FROM boundaries, unnest(vals) v WHERE type = b AND v IS NOT NULL))
  FROM unnest('{<, <=, =, <>, >=, >}'::text[]) op,
       (VALUES ('int2', 'int8'), ('float4', 'float8'), ('date', 'timestamp'), ('timestamp', 'date'), ('numeric', 'numeric')) t (a, b)
 GROUP BY 1, 2 ORDER BY 1, 2;

-- A batch with one value that does not fit goes to numeric's own functions, so each pair is alone.
SELECT count(agrees(format('SELECT sum(a.v + b.v), sum(a.v - b.v), sum(a.v * b.v), avg(a.v * b.i), count(*) FILTER (WHERE a.v < b.v)'
                           ' FROM of_numeric a JOIN of_numeric b USING (k) WHERE a.i = %s AND b.i = %s', i, j)))
  FROM generate_series(1, 12) i, generate_series(1, 12) j;

-- Sums keep numeric's scale: each group's own, as scales rise and fall, and past 64 bits.
CREATE TABLE amounts USING weir AS
SELECT n, n % 9 AS g, (draw(n, 1, 2000001) - 1000000) * 0.01::numeric(8, 2) AS fixed,
       (draw(n, 2, 11) * 0.01)::numeric(4, 2) AS few,
       round(draw(n, 3, (10 ^ (n % 7 + 1))::int8) / 7.0, n % 9 % 5) AS mixed,
       round(nullif(draw(n, 4, 50), 0) / 3.0, least(n / 1500, 19 - n / 1500) * (n % 2) * 2) AS drifting,
       round(9e15 + n, CASE WHEN n > 15000 AND n % 9 = 1 THEN 3 ELSE 0 END) AS large,
       CASE n WHEN 9000 THEN 'NaN' WHEN 9001 THEN 'Infinity' WHEN 9002 THEN '-Infinity' WHEN 9010 THEN '-Infinity'
              WHEN 9003 THEN 1e40 ELSE n END::numeric AS special
  FROM generate_series(1, 20000) n;
ANALYZE amounts;
SELECT weir.sync();
SELECT e, agrees(format('SELECT g, sum(%1$s), avg(%1$s), sum(%1$s) FILTER (WHERE n %% 2 = 0) FROM amounts GROUP BY g', e)),
       agrees(format('SELECT sum(%1$s), count(*) FILTER (WHERE %1$s > mixed) FROM amounts WHERE n %% 3 > 0', e))
  FROM unnest(ARRAY['fixed', 'mixed', 'drifting', 'large', 'special', 'fixed * (1 - few) * (1 + few)', 'mixed * drifting - n',
                    'large * large', 'fixed / 3', 'CASE WHEN g = 1 THEN fixed ELSE 0 END', 'fixed + (SELECT NULL::numeric)']) e;
