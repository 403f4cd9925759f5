-- Summed over all senders, the spam statement counts each triangle six times.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

-- A ring of n nodes, each joined to the k nearest on either side, has n k (k - 1) / 2 triangles.
CREATE TABLE graph (src bigint, dst bigint);
INSERT INTO graph
SELECT v, (v + step + 1000) % 1000 FROM generate_series(0, 999) v, generate_series(-12, 12) step WHERE step <> 0;

-- A clique of m nodes has m (m - 1) (m - 2) / 6.
INSERT INTO graph SELECT a, b FROM generate_series(1000, 1149) a, generate_series(1000, 1149) b WHERE a <> b;

-- A complete bipartite graph has none.
INSERT INTO graph
SELECT a, b FROM generate_series(1150, 1249) a, generate_series(1150, 1249) b WHERE (a + b) % 2 = 1;
SELECT 6 * (1000 * 12 * 11 / 2 + 150 * 149 * 148 / 6) AS expected \gset

CREATE FUNCTION spam(bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    result bigint;
BEGIN
    SELECT count(*) INTO result FROM graph
     WHERE src IN (SELECT dst FROM graph WHERE src = $1) AND dst IN (SELECT dst FROM graph WHERE src = $1);
    RETURN result;
END $$;
CALL accelerate('spam', $$
    SELECT count(*) FROM graph
     WHERE src IN (SELECT dst FROM graph WHERE src = $1) AND dst IN (SELECT dst FROM graph WHERE src = $1) $$);

SET weir.require = on;
SELECT requests() AS requests \gset
SET weir.placement = fused;
SELECT sum(spam(sender)) = :expected FROM generate_series(0, 1249) sender;
SELECT hits, worker_hits, fallbacks, requests() = :requests FROM weir.statements;
SET weir.placement = worker;
SELECT sum(spam(sender)) = :expected FROM generate_series(0, 1249) sender;
SELECT hits, worker_hits, fallbacks, requests() >= :requests + 1250 FROM weir.statements;
SET weir.placement = auto;
SELECT sum(spam(sender)) = :expected FROM generate_series(0, 1249) sender;
SELECT hits, fallbacks FROM weir.statements;
