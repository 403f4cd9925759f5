-- A lateral call takes its outer rows in batches.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id, n % 1500 AS owner FROM generate_series(1, 6000) n;
ANALYZE t;
CALL accelerate('owned', 'SELECT id FROM t WHERE owner = $1');

-- Some owners have no rows, and some are null.
CREATE TABLE asked AS SELECT nullif(n, n / 100 * 100) AS who FROM generate_series(1, 2000) n;
ANALYZE asked;
\set query 'SELECT who, id FROM asked, LATERAL (SELECT id FROM t WHERE owner = who) s'

SET weir.enabled = off;
CREATE TABLE stock AS SELECT rows_of(:'query') AS answer;
SELECT cardinality(answer) FROM stock;
RESET weir.enabled;

SET weir.require = on;
EXPLAIN (COSTS OFF) :query;

SET weir.placement = fused;
SELECT requests() AS before \gset
SELECT rows_of(:'query') = answer FROM stock;
SELECT requests() - :before;
SELECT hits, worker_hits, fallbacks FROM weir.statements;

-- Workers answer every outer row, in few requests.
SET weir.placement = worker;
SELECT rows_of(:'query') = answer FROM stock;
SELECT requests() - :before BETWEEN 1 AND 100;
SELECT hits, worker_hits, fallbacks FROM weir.statements;

-- INSERT ... SELECT is served too, and does not see the rows that it adds.
SET weir.placement = fused;
CREATE TABLE copied (who int, id int);
EXPLAIN (COSTS OFF) INSERT INTO copied :query;
SELECT hits() AS before \gset
INSERT INTO copied :query;
SELECT rows_of('TABLE copied') = answer, hits() - :before FROM stock;
SELECT hits() AS before \gset
INSERT INTO t SELECT id, who FROM unnest('{7, 7, 7}'::int[]) who, LATERAL (SELECT id FROM t WHERE owner = who) s;
RESET weir.require;
SELECT count(id), hits() - :before FROM t WHERE owner = 7;
