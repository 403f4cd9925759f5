-- A scan skips the blocks that cannot match, and no others.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/streams.sql

CALL make_twins('id int, small int2, big int8, day date, at timestamp, tz timestamptz, clock time,
                 flag bool, real float4, double float8, sparse int, word text');
SET TimeZone = 'UTC';
INSERT INTO h
SELECT n, n / 2 - 10000, n * 1000000000::int8, date '2020-01-01' + n / 100, t, t, time '00:00' + n * interval '1 s',
       n >= 8192 * 4, n / 4.0, n / 8.0, CASE WHEN n < 8192 THEN n END, 'w' || n
  FROM generate_series(0, 8192 * 5 - 1) n, LATERAL (SELECT timestamp '2020-01-01' + n * interval '1 min') x (t);
INSERT INTO s TABLE h;
CALL tick();
SELECT first_offset, rows, sealed FROM weir.blocks('s');

CREATE FUNCTION explained(query text, path jsonpath) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE
    plan jsonb;
BEGIN
    EXECUTE 'EXPLAIN (ANALYZE, FORMAT json) ' || query INTO plan;
    RETURN jsonb_path_query_first(plan, path);
END $$;
CREATE FUNCTION blocks_of(query text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    scan jsonb = explained(query, 'strict $.** ? (@."Custom Plan Provider" == "WeirScan")');
BEGIN
    RETURN format('read %s, skipped %s', scan->'Blocks Read', scan->'Blocks Skipped');
END $$;
CREATE FUNCTION filter(condition text) RETURNS text LANGUAGE plpgsql AS $$
BEGIN
    RETURN concat_ws(': ', condition, same('SELECT count(*) FROM @ WHERE ' || condition),
                     blocks_of('SELECT count(*) FROM s WHERE ' || condition));
END $$;

EXPLAIN (COSTS off) SELECT word FROM s WHERE id = 1;
SET weir.enabled = off;
EXPLAIN (COSTS off) SELECT word FROM s WHERE id = 1;
SELECT same_rows();
RESET weir.enabled;

-- At the edges of blocks, from either side, and across types
SELECT filter(c) FROM unnest(ARRAY[
    'id = 8191', 'id = 8192', 'id < 8192', 'id <= 8192', 'id > 32767', 'id >= 32767', '8192 > id',
    '32767 < id', 'id = -1', 'id <> 5', 'id BETWEEN 8000 AND 9000', 'id = 5::int8', 'id < 5000000000',
    'id = 4294967301', 'id < 1.5', 'small < -9999', 'small = 55536', 'small > -40000', 'big > 5::int2',
    'big = 9000000000000', $$day = '2020-01-02'$$, $$at < '2020-01-02'$$, $$tz >= '2020-01-29 UTC'$$,
    $$tz < 'infinity'$$, $$clock > '11:00'$$, 'flag', 'NOT flag', 'flag = true', 'flag IS NOT TRUE',
    'real < 10::float4', 'real < 10.1::float8', 'double >= 5000', $$double < 'NaN'$$, 'double > -1',
    $$double = '-0'$$, $$word = 'w7'$$]) c;
SELECT filter(c) FROM unnest(ARRAY[
    'id IN (1, 40000)', $$id = ANY ('{1, NULL}')$$, $$id = ANY ('{}')$$, $$id < ANY ('{1, 9000}')$$,
    $$id <> ALL ('{1, 2}')$$, $$id > ALL ('{}')$$, 'id NOT IN (1, NULL)', 'sparse IS NULL',
    'sparse IS NOT NULL', 'sparse > 0', 'sparse IS DISTINCT FROM 1', 'id < 5 OR id > 40000',
    'id < 5 OR sparse IS NULL', $$id < 5 OR word = 'w40000'$$, '(id < 5 AND flag) OR (id > 40000 AND flag)',
    'NOT (id > 5 AND id < 40000)', 'id = small', 'id = (SELECT 9000)', 'id = (SELECT NULL::int)',
    $$id = length(current_setting('TimeZone'))$$, $$tz > now() - interval '1 day'$$,
    'id < random() * 0 + 1']) c;

-- Dates and timestamps compare with each other in the session's time zone.
SET TimeZone = 'Asia/Tokyo';
SELECT same('SELECT count(*) FROM @ WHERE ' || c) FROM unnest(ARRAY[
    $$tz < timestamp '2020-01-06 20:00'$$, $$at >= timestamptz '2020-01-06 12:00 UTC'$$, $$tz < date '2020-01-07'$$,
    $$at >= date '2020-01-07'$$, $$day < timestamp '2020-03-22 12:00'$$, $$day = timestamptz '2020-01-01 15:00 UTC'$$]) c;

-- Parameters are read at each execution and each rescan.
SET plan_cache_mode = force_generic_plan;
PREPARE q (int, int[]) AS SELECT count(*) FROM s WHERE id < $1 OR id = ANY ($2);
SELECT rows_of(c), blocks_of(c)
  FROM unnest(ARRAY['EXECUTE q(1, NULL)', $$EXECUTE q(9000, '{40000}')$$, 'EXECUTE q(NULL, NULL)']) c;
SELECT same('SELECT (SELECT word FROM @ WHERE id = n) FROM unnest(ARRAY[40000, 1, NULL, 9000, -1, 1]) n', true);
SELECT same('SELECT n, word FROM unnest(ARRAY[40000, 1]) n, LATERAL (SELECT word FROM @ WHERE id >= n LIMIT 2) x');

-- An expression that would fail is not evaluated for the sake of skipping.
PREPARE guarded (int) AS SELECT count(*) FROM s WHERE $1 = 0 OR id < 10 / $1;
EXECUTE guarded(0);
EXECUTE guarded(2);
RESET plan_cache_mode;

-- Scroll cursors, across the edge of a block
BEGIN;
DECLARE c SCROLL CURSOR FOR SELECT id, word FROM s WHERE id < 8194 OR id > 40957;
FETCH 3 FROM c;
FETCH PRIOR FROM c;
FETCH ABSOLUTE 8193 FROM c;
FETCH BACKWARD 2 FROM c;
FETCH LAST FROM c;
FETCH BACKWARD 2 FROM c;
SET LOCAL weir.enabled = off;
DECLARE d SCROLL CURSOR FOR SELECT id, word FROM s;
FETCH ABSOLUTE 8193 FROM d;
FETCH BACKWARD 2 FROM d;
MOVE ALL IN d;
FETCH PRIOR FROM d;
MOVE BACKWARD ALL IN d;
FETCH NEXT FROM d;
COMMIT;

-- Joins, whole rows, and values kept while the scan moves on
SELECT same('SELECT count(*), min(b.word) FROM @ a JOIN @ b ON b.id = a.id * 2');
SELECT same('SELECT whole FROM @ whole WHERE id % 10000 = 0');
SELECT same('SELECT word, lag(word, 9000) OVER () FROM @ ORDER BY word DESC LIMIT 2');
SELECT same_error('SELECT count(*) FROM @ WHERE ctid IS NOT NULL AND tableoid <> 0');
SELECT same('SELECT count(DISTINCT ctid) FROM @');

-- Workers share the blocks, the leader's uncommitted rows among them.
BEGIN;
SET LOCAL parallel_setup_cost = 0;
SET LOCAL parallel_tuple_cost = 0;
SET LOCAL min_parallel_table_scan_size = 0;
SET LOCAL max_parallel_workers_per_gather = 2;
SET LOCAL parallel_leader_participation = off;
CALL on_both('INSERT INTO @ (id) VALUES (-1)');
EXPLAIN (COSTS off) SELECT count(*), sum(id) FROM s;
SELECT count(*), sum(id) FROM s;
SELECT explained('SELECT count(*) FROM s', '$.**."Workers Launched"')::int > 0, blocks_of('SELECT count(*) FROM s WHERE id > 9000');
SET LOCAL parallel_leader_participation = on;
CALL on_both('INSERT INTO @ (id) VALUES (-2)');
SELECT count(*), sum(id) FROM s;
CREATE TABLE copied USING weir_stream AS SELECT id FROM s WHERE id % 2 = 0;
SET LOCAL weir.enabled = off;
CALL on_both('INSERT INTO @ (id) VALUES (-3)');
SELECT count(*), sum(id) FROM s;
SELECT count(*), sum(id) FROM h;
COMMIT;
SELECT count(*) FROM copied;

-- Floats whose bits do not sort as their values do, and infinite times
CALL make_twins('v float8, r float4, t timestamptz, o oid');
CREATE FUNCTION compare_floats(pairs text[]) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    pair text[];
    checked bigint = 0;
BEGIN
    FOREACH pair SLICE 1 IN ARRAY pairs LOOP
        CALL on_both(format($i$TRUNCATE @; INSERT INTO @ (v, r) VALUES (%1$L, %1$L), (%2$L, %2$L)$i$, pair[1], pair[2]));
        checked = checked + count(same(format('SELECT count(*) FROM @ WHERE %s %s %L', c, op, v)))
           FROM unnest('{v, r}'::text[]) c, unnest('{<, =, >=}'::text[]) op,
                unnest('{-Infinity, -1.5, -0, 0, 1, Infinity, NaN, -NaN}'::text[]) v;
    END LOOP;
    RETURN checked;
END $$;
SELECT compare_floats('{{-2, -1}, {-1, 1}, {-0, -0}, {0, 0}, {1, NaN}, {NaN, NaN}, {-NaN, 1}, {Infinity, 2}}');
CALL on_both($$INSERT INTO @ (t, o) VALUES ('infinity', 4294967295), ('-infinity', 1)$$);
SELECT same('SELECT count(*) FROM @ WHERE ' || c)
  FROM unnest(ARRAY['t > now()', $$t = '-infinity'$$, 'o > 2147483648', 'o < 2']) c;

-- Integers that a function left without their sign extended, and a type changed with no rewrite
CALL make_twins('hash int, o oid');
CALL on_both('INSERT INTO @ SELECT hashtext(n::text), 4294967295 FROM generate_series(1, 100) n');
CALL on_both('ALTER TABLE @ ALTER o TYPE int');
SELECT same('SELECT count(*) FROM @ WHERE hash < 0'), same('SELECT count(*) FROM @ WHERE o < 0');
