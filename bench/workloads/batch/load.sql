-- Ten thousand calls of each of the paper's statements, drawn as that suite draws them.
SELECT setseed(0) AS seeded, (SELECT max(src) + 1 FROM map) AS junctions,
       (SELECT max(id) + 1 FROM webpage) AS pages, (SELECT max(src) + 1 FROM graph) AS people \gset

CREATE TABLE trajectory_call AS
SELECT floor(random() * :junctions)::int AS src, floor(random() * 100)::int AS dst,
       text '%:20:%:5:%' AS pattern
  FROM generate_series(1, 10000);

CREATE TABLE portal_call AS
SELECT array_agg(floor(random() * :pages)::bigint) AS ids
  FROM generate_series(0, 50 * 10000 - 1) i GROUP BY i / 50;

CREATE TABLE spam_call AS
SELECT floor(random() * :people)::bigint AS sender FROM generate_series(1, 10000);

VACUUM (FREEZE, ANALYZE) trajectory_call, portal_call, spam_call;
