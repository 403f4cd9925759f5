-- WITH queries that are read twice, and recursive ones
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE TABLE edge (src int, dst int, cost numeric) USING weir;
CREATE TABLE root (node int) USING weir;
CREATE TABLE part (id int PRIMARY KEY, parent int, name text) USING weir;
CREATE TABLE link (src int, dst int) USING weir_stream;

CALL maintain($$
latest_twice: WITH c AS (SELECT DISTINCT ON (src) * FROM link ORDER BY src, dst DESC) SELECT a.src, b.dst FROM c a JOIN c b ON a.dst = b.src
same_ties: WITH c AS (SELECT * FROM edge LIMIT 2) SELECT (SELECT sum(src) FROM c) - sum(src) AS zero, count(dst) >= 0 AS any FROM c
ties_below: WITH b AS (SELECT * FROM edge LIMIT 1), c AS (TABLE b) SELECT count(*) FROM c x JOIN c y ON (x.src, x.dst) IS DISTINCT FROM (y.src, y.dst) WHERE x.cost IS NULL OR true
in_order: WITH c AS (SELECT id FROM part ORDER BY name DESC LIMIT 4) SELECT array_agg(id), (SELECT id FROM c LIMIT 1) FROM c
above_mean: WITH c AS (SELECT src, count(*) AS n FROM edge GROUP BY 1) SELECT src FROM c WHERE n > (SELECT avg(n) FROM c)
constants: WITH c AS (SELECT x, row_number() OVER (ORDER BY x) AS n FROM unnest('{3, 1}'::int[]) x) SELECT src, a.n, b.x FROM link, c a, c b WHERE a.x = src AND b.n = a.n
same_random: WITH c AS (SELECT src, random() AS r, random() AS s FROM link) SELECT count(*) - count(DISTINCT a.r) AS zero, count(*), bool_and(a.r <> b.s) FROM c a JOIN c b USING (r)
from_one: WITH RECURSIVE r (n) AS (SELECT 1 UNION SELECT dst FROM edge JOIN r ON src = n) TABLE r
from_roots: WITH RECURSIVE r (n) AS (TABLE root UNION SELECT DISTINCT dst FROM r, edge WHERE src = n) TABLE r
closure: WITH RECURSIVE r AS (SELECT src, dst FROM edge UNION SELECT r.src, e.dst FROM r JOIN edge e ON e.src = r.dst) TABLE r
on_stream: WITH RECURSIVE r (n) AS (TABLE root UNION SELECT dst FROM link JOIN r ON src = n) SELECT count(*), sum(n) FROM r
undirected: WITH RECURSIVE e AS (SELECT src, dst FROM edge UNION SELECT dst, src FROM edge), r (n, start) AS (SELECT src, src FROM e UNION SELECT dst, start FROM r JOIN e ON src = n) SELECT n, min(start) FROM r GROUP BY n
cheapest: WITH RECURSIVE r (n, total) AS (SELECT node, 0::numeric FROM root UNION SELECT dst, total + cost FROM r JOIN edge ON src = n WHERE total < 4) SELECT n, round(min(total), 2), count(*) FROM r GROUP BY n
unreached: WITH RECURSIVE r (n) AS (TABLE root UNION SELECT dst FROM r LEFT JOIN edge ON src = n) SELECT id FROM part WHERE NOT EXISTS (SELECT FROM r WHERE n = id) UNION ALL SELECT -n FROM r
avoiding: WITH RECURSIVE r (n) AS (SELECT 0 UNION SELECT dst FROM r JOIN edge ON src = n JOIN part ON id = dst WHERE NOT EXISTS (SELECT FROM root WHERE node = dst) AND EXISTS (SELECT FROM link WHERE link.dst > n)) TABLE r
tree: WITH RECURSIVE t AS (SELECT id, 0 AS depth, name AS path FROM part WHERE parent IS NULL UNION ALL SELECT p.id, depth + 1, path || '/' || name FROM t JOIN part p ON parent = t.id) TABLE t
members: WITH RECURSIVE t AS (SELECT id FROM part WHERE parent IS NULL UNION ALL SELECT p.id FROM part p, t WHERE parent = t.id) TABLE t
paths: WITH RECURSIVE r AS (SELECT node, ARRAY[node] AS path FROM root UNION ALL SELECT dst, path || dst FROM r JOIN edge ON src = node WHERE dst <> ALL (path) AND cardinality(path) < 4) TABLE r
counting: WITH RECURSIVE r (node, n) AS (SELECT node, node FROM root UNION ALL SELECT node, half FROM r, unnest(ARRAY[n / 2, n / 2]) half WHERE n > 0) TABLE r
first_steps: WITH RECURSIVE r (n) AS (TABLE root UNION SELECT dst FROM r, LATERAL (SELECT dst FROM edge WHERE src = n ORDER BY dst LIMIT 2) e) TABLE r
next_up: WITH RECURSIVE r (n, steps) AS (SELECT node, 0 FROM root UNION ALL SELECT (SELECT min(src) FROM edge WHERE src > n), steps + 1 FROM r WHERE n IS NOT NULL) TABLE r
in_subquery: WITH c AS (SELECT src, count(*) AS n FROM edge GROUP BY 1) SELECT src, (SELECT sum(n) FROM c b WHERE b.src < a.src) FROM c a WHERE n >= (SELECT max(n) - 1 FROM c)
for_each_row: SELECT id, (WITH RECURSIVE up (n) AS (SELECT parent UNION SELECT p.parent FROM up JOIN part p ON p.id = n) SELECT count(n) FROM up) FROM part
bounded_by_row: SELECT node, n, steps FROM root, LATERAL (WITH RECURSIVE r (n, steps) AS (SELECT 1, 0 UNION ALL SELECT dst, steps + 1 FROM r JOIN edge ON src = n WHERE steps < node % 3) TABLE r) r
on_a_cycle: SELECT id FROM part WHERE id IN (WITH RECURSIVE r (n) AS (SELECT dst FROM edge WHERE src = id UNION SELECT dst FROM r JOIN edge ON src = n) TABLE r UNION ALL SELECT -n FROM r)
stacked: WITH RECURSIVE a (n) AS (TABLE root UNION SELECT dst FROM a JOIN edge ON src = n), b (n) AS (SELECT max(n) FROM a UNION SELECT parent FROM b JOIN part ON id = n) TABLE b
$$);

-- Random changes make and break cycles, among the parts too.  Later the queries have next to no memory.
SELECT setseed(0.3);
CREATE FUNCTION node() RETURNS int LANGUAGE sql RETURN nullif(floor(random() * 13)::int, 12);
INSERT INTO part SELECT n, nullif(n / 2, n), 'p' || n FROM generate_series(0, 11) n;
CREATE PROCEDURE play(rounds int) LANGUAGE plpgsql AS $$
DECLARE
    outcome text;
BEGIN
    FOR round IN 1 .. rounds LOOP
        DELETE FROM edge WHERE random() < 0.15;
        UPDATE edge SET dst = node() WHERE random() < 0.05;
        INSERT INTO edge SELECT node(), node(), (ARRAY[1, 1.0, 1.5, NULL])[ceil(random() * 4)] FROM generate_series(1, round % 7);
        DELETE FROM root WHERE random() < 0.3;
        INSERT INTO root SELECT node() WHERE random() < 0.6;
        UPDATE part SET parent = CASE WHEN random() < 0.8 THEN node() END WHERE random() < 0.1;
        INSERT INTO link SELECT node(), node() WHERE random() < 0.5;
        COMMIT;
        outcome = differences();
        ASSERT outcome LIKE '% results agree', outcome;
        COMMIT;
    END LOOP;
END $$;
CALL play(11);
DO $$ DECLARE query text; BEGIN FOR query IN TABLE maintained LOOP
    EXECUTE format('ALTER TABLE %I SET (weir.max_memory = %L)', query, '1 kB');
END LOOP; END $$;
CALL play(5);
SELECT differences();
SELECT count(*) > 20 FROM closure;
SELECT weir.explain('from_roots');

-- A cycle does not keep itself alive.
TRUNCATE edge, root;
INSERT INTO edge VALUES (1, 2), (2, 3), (3, 4), (4, 2), (1, 5), (5, 6), (6, 7), (7, 4);
SELECT result('from_one');
DELETE FROM edge WHERE (src, dst) = (1, 2);
SELECT result('from_one');
DELETE FROM edge WHERE (src, dst) = (6, 7);
SELECT result('from_one');
SELECT differences();
SELECT format('DROP TABLE %s', string_agg(name, ', ')) FROM maintained \gexec

-- Queries that each read the one before twice are not copied 2 ^ 6 times.
SELECT format('CREATE TABLE doubling WITH (weir.continuous) AS WITH c0 AS (TABLE root), %s TABLE c6',
              string_agg(format('c%s AS (TABLE c%s UNION TABLE c%2$s)', n, n - 1), ', ')) FROM generate_series(1, 6) n \gexec
INSERT INTO root VALUES (1), (1);
SELECT result('doubling'), count(*) FROM weir.explain('doubling') line WHERE line LIKE '%Read root';

-- A recursion that does not end pauses its query, until the cycle has gone.
CREATE TABLE endless WITH (weir.continuous) AS
  WITH RECURSIVE r (n) AS (TABLE root UNION ALL SELECT dst FROM r JOIN edge ON src = n) SELECT count(*) FROM r;
SELECT result('endless');
INSERT INTO edge VALUES (6, 1);
SELECT status('endless');
DELETE FROM edge WHERE dst = 1;
SELECT weir.sync();
SELECT weir.resume('endless');
SELECT status('endless'), result('endless');

CREATE FUNCTION refusal(sql text) RETURNS text LANGUAGE sql
RETURN error_of('CREATE TABLE refused WITH (weir.continuous) AS ' || sql);
SELECT refusal('WITH RECURSIVE r (n) AS (TABLE root UNION (SELECT dst FROM r JOIN edge ON src = n LIMIT 1)) TABLE r');
SELECT refusal('WITH RECURSIVE r (n) AS (TABLE root UNION (WITH x AS (TABLE r) SELECT a.n + b.n FROM x a, x b)) TABLE r');
SELECT refusal('WITH RECURSIVE r (n) AS (TABLE root UNION ALL SELECT dst FROM r JOIN edge ON src = n) CYCLE n SET looped USING path SELECT n FROM r');
SELECT refusal('WITH RECURSIVE r (n) AS (TABLE root UNION SELECT (WITH RECURSIVE s (m) AS (SELECT n UNION SELECT dst FROM s JOIN edge ON src = m)
                SELECT max(m) FROM s) FROM r) TABLE r');
SELECT refusal('SELECT node, random() FROM root');
SELECT refusal('SELECT src FROM link WHERE random() < 0.5');
SELECT refusal('SELECT sum(random()) FROM link');

-- A recursive view is the same, here under a materialized view.
CREATE RECURSIVE VIEW reached (n) AS TABLE root UNION SELECT dst FROM reached JOIN edge ON src = n;
CREATE MATERIALIZED VIEW odd_ones WITH (weir.continuous) AS SELECT n % 2 AS odd, count(*) FROM reached GROUP BY ROLLUP (1);
INSERT INTO edge VALUES (6, 9);
SELECT result('odd_ones');
