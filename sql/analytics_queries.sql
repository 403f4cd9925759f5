-- Undeclared queries over tables and streams of several blocks
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/analytics.sql

CREATE TABLE sale USING weir AS
SELECT n AS id, nullif(draw(n, 1, 3000), 7)::int AS item, draw(n, 2, 40)::int2 AS shop,
       draw(n, 3, 5000) * 1000000007 AS card, date '2024-01-01' + n / 100 AS day,
       (draw(n, 4, 100000) * 0.01)::numeric(8, 2) AS amount, nullif('way ' || draw(n, 5, 6), 'way 0') AS way,
       chr(65 + n % 3)::char(2) AS flag, md5(n::text) AS note, draw(n, 6, 64) / 4.0::float8 AS weight
  FROM generate_series(1, 26000) n;
CREATE TABLE item USING weir AS
SELECT n AS id, nullif('kind ' || n % 12, 'kind 0') AS kind, n % 40 AS shop, n * 1000000007::int8 AS card,
       'way ' || n % 2000 AS way, (n * 0.5)::numeric AS amount
  FROM generate_series(1, 2500) n ORDER BY draw(n, 7, 1000);
CREATE TABLE flow USING weir_stream AS TABLE sale;
CREATE TABLE plain AS SELECT n AS id, 'shop ' || n % 4 AS name FROM generate_series(0, 30) n;
CREATE TABLE parted (LIKE sale) PARTITION BY RANGE (id);
CREATE TABLE parted_a PARTITION OF parted FOR VALUES FROM (0) TO (12000) USING weir;
CREATE TABLE parted_b PARTITION OF parted FOR VALUES FROM (12000) TO (13000) USING heap;
CREATE TABLE parted_c PARTITION OF parted DEFAULT USING weir_stream;
INSERT INTO parted TABLE sale;
ALTER TABLE sale ADD PRIMARY KEY (id);
ANALYZE sale, item, flow, plain, parted;
SELECT weir.sync();

-- The planner chooses by cost, and the switches that it has still work.
EXPLAIN (COSTS off) SELECT * FROM sale WHERE id = 5;
EXPLAIN (COSTS off) SELECT note FROM sale WHERE shop = 5;
EXPLAIN (COSTS off) SELECT id FROM sale ORDER BY amount LIMIT 3;
EXPLAIN (COSTS off) SELECT kind, sum(s.amount) FROM sale s JOIN item i ON i.id = s.item WHERE i.shop < 9 GROUP BY kind;
SELECT setting, set_config(setting, 'off', false), plan_of('SELECT count(*) FROM sale') ~ 'Weir', set_config(setting, 'on', false)
  FROM unnest('{weir.enabled, weir.enable_scan, enable_seqscan}'::text[]) setting;
SELECT plan_of(q) ~ 'Weir' FROM unnest(ARRAY[
    'SELECT xmin FROM sale', 'SELECT * FROM sale FOR UPDATE', 'DELETE FROM sale WHERE shop = 1',
    'SELECT * FROM sale TABLESAMPLE system (5)', 'INSERT INTO plain SELECT id FROM sale WHERE shop = 1']) q;

-- Blocks are skipped for constants, for parameters, and for the keys of a join.
SET plan_cache_mode = force_generic_plan;
PREPARE since (date) AS SELECT count(*) FROM sale WHERE day >= $1;
SELECT rows_of(q), shown(q, 'Blocks Skipped') FROM unnest(ARRAY[
    $$SELECT count(*) FROM sale WHERE day < '2024-01-03'$$, $$EXECUTE since('2024-09-15')$$, $$EXECUTE since('2024-04-01')$$,
    'EXECUTE since(NULL)', 'SELECT count(*) FROM flow JOIN item USING (id)']) q;
RESET plan_cache_mode;

CREATE TABLE queries (pattern text, query text);
INSERT INTO queries SELECT 'WeirAggregate', format('SELECT count(*), sum(id), min(note) FROM @ WHERE %s', unnest(ARRAY[
    $$way = 'way 2'$$, $$way <> 'way 2' OR way IS NULL$$, $$way NOT IN ('way 1', NULL)$$, $$note LIKE '%ab_'$$,
    $$flag = 'B' AND amount BETWEEN 10 AND 20.005$$, 'shop IN (1, 39, 40) AND item <> 8', 'item IS NULL', 'weight > 15.5',
    'card > 4000000000000 AND card <> 4001000028007', $$day <= date '2024-03-01' - interval '36 hours'$$,
    'shop <> 0 AND 100 / shop = 3', '100 / shop = 3', 'hashtext(note) < 0', 'item > (SELECT max(id) FROM plain)']));
INSERT INTO queries SELECT 'WeirAggregate', format(
    'SELECT %1$s, count(item), sum(amount), avg(shop), sum(card), sum(weight), max(day), min(way), bool_or(id > 9), var_pop(id)'
    ' FROM @ GROUP BY %1$s', unnest(ARRAY[
    'way', 'way, flag', 'item', 'card', 'day, flag', 'weight', 'left(note, 2)', 'item % 10, shop']));
INSERT INTO queries VALUES
    ('WeirAggregate', 'SELECT way, count(*) FROM @ WHERE id < 0 OR shop < 0 GROUP BY way'),
    ('WeirAggregate', 'SELECT shop, count(*) FROM @ WHERE shop = 3 GROUP BY shop HAVING sum(id) > 0'),
    ('WeirAggregate', 'SELECT shop, count(*) FROM @ WHERE shop = 99 GROUP BY shop'),
    ('WeirAggregate', 'SELECT sum(hashtext(note)), min(hashtext(note)), sum(CASE WHEN shop < 0 THEN (SELECT id FROM plain) END) FROM @'),
    ('WeirAggregate', 'SELECT DISTINCT way, 1, shop % 3, way AS again FROM @'),
    ('WeirScan', 'SELECT count(DISTINCT item), count(*) FILTER (WHERE random() < 2) FROM @ WHERE shop = 1'),
    ('WeirScan', 'SELECT s, tableoid > 0, ctid FROM @ s WHERE shop = 2 AND item IN (SELECT id FROM plain) IS TRUE'),
    ('WeirTop', 'SELECT id, note FROM @ ORDER BY id + 0 DESC LIMIT 5'),
    ('WeirTop', 'SELECT id, note FROM @ ORDER BY item DESC, note LIMIT 20'),
    ('WeirTop', 'SELECT id, repeat(note, 9) FROM @ ORDER BY day DESC, amount, id LIMIT 40'),
    ('WeirTop', 'SELECT id FROM @ ORDER BY way NULLS FIRST, amount DESC, id LIMIT 7');
UPDATE queries SET query = 'SELECT * FROM (' || query || ') limited' WHERE pattern = 'WeirTop';
INSERT INTO queries SELECT 'WeirJoin', format(shape, condition)
  FROM unnest(ARRAY[
           'SELECT kind, flag, count(*), sum(s.amount * i.amount) FROM @ s JOIN item i ON %s GROUP BY 1, 2',
           'SELECT kind, count(*), sum(i.id) FROM @ s LEFT JOIN item i ON %s WHERE coalesce(i.id, 0) <> s.shop GROUP BY 1',
           'SELECT count(*), sum(id) FROM @ s WHERE EXISTS (SELECT FROM item i WHERE %s)',
           'SELECT count(*), sum(id) FROM @ s WHERE NOT EXISTS (SELECT FROM item i WHERE %s)']) shape,
       unnest(ARRAY['i.id = s.item', 'i.card = s.card', 'i.way = s.way', 'i.amount = s.amount',
                    'i.id / 3 = s.item AND i.shop < s.shop', 'i.id = s.item AND i.shop = s.shop']) condition;
INSERT INTO queries VALUES
    ('WeirJoin.*WeirJoin', 'SELECT name, kind, sum(s.amount) FROM @ s JOIN item i ON i.id = s.item JOIN plain p ON p.id = s.shop'
                           ' WHERE i.id < 900 GROUP BY 1, 2'),
    ('WeirJoin', 'SELECT s.id, x FROM @ s LEFT JOIN (SELECT id, coalesce(kind, way) AS x FROM item) i ON i.id = s.item WHERE s.shop = 1'),
    ('WeirJoin', 'SELECT n, (SELECT sum(s.id) FROM @ s JOIN item i ON i.id = s.item WHERE i.shop = n) FROM generate_series(38, 41) n'),
    ('WeirJoin', 'SELECT n, (SELECT sum(s.id) FROM @ s JOIN item i ON i.id = s.item WHERE s.shop > n) FROM generate_series(1, 3) n'),
    ('WeirJoin', 'SELECT n, (SELECT sum(s.id) FROM @ s JOIN item i ON i.id + n = s.item) FROM generate_series(1, 3) n');

CREATE FUNCTION check_queries(relation text, kind text = '') RETURNS bigint LANGUAGE sql AS $$
    SELECT count(agrees(replace(query, '@', relation), pattern, pattern = 'WeirTop')) FROM queries WHERE query ~ kind
$$;
SET cpu_tuple_cost = 10;
SET cpu_operator_cost = 0.0001;
SET enable_indexscan = off;
SET enable_bitmapscan = off;
SELECT check_queries('sale');
SELECT check_queries('flow', 'WHERE way|GROUP BY way|i.card|LIMIT');
SELECT check_queries('parted', 'WHERE way =|GROUP BY item|ON i.id = s.item|LIMIT');

-- Past work_mem a join goes through files, and an aggregate gives its groups in instalments.
SET work_mem = '64kB';
SET weir.require = on;
SET enable_mergejoin = off;
SET enable_nestloop = off;
CREATE VIEW underrated AS SELECT * FROM flow WHERE id % 1 = 0;
SELECT agrees(q, 'WeirJoin'), shown(q, 'Parts on Disk')::int >= 32 FROM unnest(ARRAY[
    'SELECT count(*), max(a.note || b.note) FROM sale a JOIN underrated b ON a.id = b.id',
    'SELECT count(*), count(b.note) FROM sale a LEFT JOIN underrated b ON a.item = b.id + 9',
    'SELECT count(*) FROM sale a WHERE NOT EXISTS (SELECT FROM underrated b WHERE b.note = md5(a.item::text))',
    'SELECT count(*), max(b.note) FROM sale a JOIN underrated b ON a.id = b.id / 30000 + 1',
    'SELECT sum(x), sum(y), max(note) FROM (SELECT id, item FROM sale UNION ALL SELECT id, id FROM flow) a (x, y)'
    ' JOIN underrated b ON b.id = x',
    'SELECT sum((SELECT count(b.note) + n FROM sale a JOIN underrated b USING (id) WHERE a.shop > n)) FROM generate_series(1, 2) n']) q;
-- A file takes values that are null, compressed, stored apart, or too long for many to go at once.
CREATE TABLE toasted USING heap AS
SELECT n AS id, CASE n % 500 WHEN 0 THEN NULL WHEN 1 THEN repeat(n::text, 2000) WHEN 2 THEN repeat(md5(n::text), 20000)
                             ELSE n::text END AS body
  FROM generate_series(1, 26000) n;
ANALYZE toasted;
SELECT agrees(q, 'WeirJoin'), shown(q, 'Parts on Disk')::int >= 32 FROM unnest(ARRAY['id, body', 'id / 9, body || body']) list,
    format('SELECT count(body), sum(hashtext(body || note)) FROM (SELECT %s FROM toasted UNION ALL SELECT id, way FROM sale) a (id, body)'
           ' JOIN underrated b USING (id)', list) q;
SELECT agrees('SELECT note, sum(amount), count(*) FROM underrated GROUP BY note UNION ALL SELECT card::text, sum(amount), 0'
              ' FROM underrated GROUP BY card', 'WeirAggregate.*WeirAggregate');
RESET work_mem;
RESET weir.require;
RESET enable_mergejoin;
RESET enable_nestloop;

-- Processes share the blocks.
SET cpu_tuple_cost = 0.1;
RESET cpu_operator_cost;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
SET min_parallel_table_scan_size = 0;
SET max_parallel_workers_per_gather = 2;
SET parallel_leader_participation = off;
SELECT agrees(q, 'Gather.*Weir(Aggregate|Top).*Parallel Custom Scan') FROM unnest('{sale, flow, parted}'::text[]) relation, unnest(ARRAY[
    'SELECT way, sum(amount), avg(card), stddev(amount) FROM @ GROUP BY way',
    'SELECT flag, sum(i.amount) FROM @ s JOIN plain p ON p.id = s.shop JOIN item i ON i.id = s.item GROUP BY flag',
    'SELECT * FROM (SELECT id FROM @ ORDER BY note LIMIT 3) limited']) template, replace(template, '@', relation) q;
SELECT shown('SELECT sum(amount) FROM sale', 'Workers Launched'), shown('SELECT sum(amount) FROM sale', 'Blocks Read');

-- They see the leader's writes, and share the heap when the blocks will not do.
BEGIN;
UPDATE sale SET amount = 0 WHERE id % 20 = 0;
SELECT agrees('SELECT sum(amount) FROM sale', 'Parallel Custom Scan');
ROLLBACK;
SET plan_cache_mode = force_generic_plan;
PREPARE total AS SELECT count(*), sum(amount) FROM sale WHERE shop < 9;
EXECUTE total;
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE total;
SELECT shown('EXECUTE total', 'Read From Heap'), shown('EXECUTE total', 'Workers Launched');
SELECT count(*) FROM pg_locks WHERE mode = 'SIReadLock' AND relation = 'sale'::regclass AND pid = pg_backend_pid();
SET LOCAL weir.require = on;
SELECT error_of('SELECT count(*) FROM sale');
COMMIT;
RESET ALL;
SET search_path = scratch, helpers;
SET max_parallel_workers_per_gather = 0;

-- A transaction's own writes, savepoints and DDL; a cursor keeps to its snapshot.
BEGIN;
DECLARE before NO SCROLL CURSOR FOR SELECT count(*) FROM sale;
DELETE FROM sale WHERE id % 1000 = 0;
SAVEPOINT s;
UPDATE sale SET shop = -1 WHERE id < 100;
SELECT agrees('SELECT shop, count(*) FROM sale GROUP BY 1'), shown('SELECT count(*) FROM sale', 'Changed Rows');
ROLLBACK TO s;
SELECT agrees('SELECT shop, count(*) FROM sale GROUP BY 1');
FETCH before;
CLOSE before;
ALTER TABLE sale ADD COLUMN extra int DEFAULT 7;
SELECT rows_of(q), shown(q, 'Read From Heap') FROM concat('SELECT sum(extra) FROM sale WHERE extra = 7') q;
TRUNCATE sale;
SELECT count(*) FROM sale;
ROLLBACK;

-- Cursors go backward where they would in stock, and can be updated through.
BEGIN;
DECLARE undecided CURSOR FOR SELECT id FROM sale WHERE shop = 5;
FETCH 2 FROM undecided;
FETCH PRIOR FROM undecided;
DECLARE forward NO SCROLL CURSOR FOR SELECT id FROM sale WHERE shop = 5;
SELECT plan_of('DECLARE c NO SCROLL CURSOR FOR SELECT id FROM sale WHERE shop = 5') ~ 'WeirScan';
FETCH 2 FROM forward;
DELETE FROM sale WHERE CURRENT OF forward RETURNING id;
ROLLBACK;

-- A deep expression is evaluated, or refused for its depth.
SELECT error_of(format('SELECT sum(%s id %s) FROM sale WHERE shop = 1', repeat(shape[1], 2000), repeat(shape[2], 2000))) ~ '^no error|^54001'
  FROM (VALUES (ARRAY['coalesce(NULLIF(item, item), ', ')']), (ARRAY['', ' + id']), (ARRAY['', ' - amount'])) s (shape);

-- A row past the limit raises no error.
SET enable_indexonlyscan = off;
SELECT agrees('SELECT * FROM (SELECT 10 / (id - 9) FROM sale WHERE 10 / (id - 8) < 99 LIMIT 3) limited', 'WeirScan');
RESET enable_indexonlyscan;

-- Privileges and row security
CREATE ROLE regress_analyst;
GRANT SELECT (id, shop, item) ON sale TO regress_analyst;
GRANT SELECT ON item TO regress_analyst;
CREATE POLICY own ON sale USING (shop % 2 = 1);
ALTER TABLE sale ENABLE ROW LEVEL SECURITY;
SELECT weir.sync();
BEGIN;
REVOKE EXECUTE ON FUNCTION int4mul, max(int) FROM PUBLIC;
SET LOCAL ROLE regress_analyst;
SET LOCAL cpu_tuple_cost = 1000;
SELECT agrees('SELECT count(*) FROM sale WHERE 100 / shop > 5 AND item < 2000');
SELECT error_of(q) FROM unnest(ARRAY[
    'SELECT sum(amount) FROM sale', 'SELECT sum(id * item) FROM sale', 'SELECT max(item) FROM sale',
    'SELECT count(*) FROM sale s JOIN item i ON i.id * 2 = s.item']) q;
ROLLBACK;
DROP OWNED BY regress_analyst;
DROP ROLE regress_analyst;

-- Early results are exact for the first rows, and the last is the answer.
SELECT * FROM weir.progressive('SELECT count(*), max(id) FROM flow');
SELECT fraction, rows->0 FROM weir.progressive(
    'SELECT flag, count(*) FROM sale s JOIN plain p ON p.id = s.shop WHERE s.day > ''2024-01-02'' GROUP BY 1 ORDER BY 1');
SELECT * FROM weir.progressive('SELECT count(*) FROM plain');
BEGIN;
DECLARE early CURSOR FOR SELECT weir.progressive('SELECT count(*) FROM sale');
FETCH early;
DELETE FROM sale WHERE id > 25900;
FETCH ALL FROM early;
ROLLBACK;
SELECT error_of(format('SELECT weir.progressive(%L)', q))
  FROM unnest(ARRAY['DELETE FROM sale', 'SELECT 1; SELECT 2', 'SELECT 1 INTO x', 'WITH d AS (DELETE FROM sale) SELECT 1', '']) q;
