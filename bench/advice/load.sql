-- What else the database has to do, beside the paper's three applications
CREATE TABLE account (id int PRIMARY KEY, name text NOT NULL, region int NOT NULL, balance int NOT NULL);
INSERT INTO account SELECT i, 'account ' || i, i % 50, 0 FROM generate_series(1, 100000) i;
CREATE TABLE region (id int PRIMARY KEY, name text NOT NULL);
INSERT INTO region SELECT i, 'region ' || i FROM generate_series(0, 49) i;
CREATE TABLE visit (account int NOT NULL, at timestamptz NOT NULL);
CREATE INDEX ON visit (account);

-- From which pgbench draws their parameters
CREATE TABLE extent AS
  SELECT (SELECT max(src) + 1 FROM map) AS junctions, (SELECT max(id) + 1 FROM webpage) AS pages,
         (SELECT max(src) + 1 FROM graph) AS people;

CREATE EXTENSION weir;
CREATE EXTENSION pg_stat_statements;
SELECT pg_stat_force_next_flush() \gset
VACUUM ANALYZE;
