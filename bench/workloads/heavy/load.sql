-- The paper's call graph and one more person, who has called 20,000 others (or everybody, below
-- scale 0.1).
DROP TABLE map, webpage, rootsite;

SELECT max(src) + 1 AS hub FROM graph \gset

WITH neighbour AS (
  SELECT v FROM generate_series(0::bigint, :hub - 1) v ORDER BY hashint8extended(v, 7) LIMIT 20000)
INSERT INTO graph
SELECT :hub, v FROM neighbour UNION ALL SELECT v, :hub FROM neighbour ORDER BY 1, 2;

VACUUM (FREEZE, ANALYZE) graph;
