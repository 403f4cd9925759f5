-- A request that outgrows work_mem before its first row is answered by the stock plan.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id FROM generate_series(1, 4000) n;
ANALYZE t;
CREATE VIEW counts AS SELECT hits, fallbacks, last_fallback FROM weir.statements;

-- Each group's key takes $2 bytes.
\set groups 'SELECT count(*), sum(n) FROM (SELECT count(*) AS n FROM t WHERE id <= $1 GROUP BY lpad(id::text, $2, ''.'')) g'
CALL accelerate('groups', :'groups');
PREPARE groups AS :groups;
SET weir.placement = fused;
SET work_mem = '1MB';

EXECUTE groups(100, 5000);
TABLE counts;
EXECUTE groups(4000, 5000);
TABLE counts;

-- The next request is served from memory again, and so is the large one once it fits.
EXECUTE groups(100, 5000);
SET work_mem = '64MB';
EXECUTE groups(4000, 5000);
TABLE counts;
SET work_mem = '1MB';

SET weir.require = on;
SELECT error_of('EXECUTE groups(4000, 5000)');
EXECUTE groups(100, 5000);
RESET weir.require;
TABLE counts;

-- In a lateral call, only the outer row that asks too much falls back.
SELECT top, s.*
  FROM unnest('{10, 20, 4000, 30, 40, 50}'::int[]) top,
       LATERAL (SELECT count(*), sum(n)
                  FROM (SELECT count(*) AS n FROM t WHERE id <= top
                         GROUP BY lpad(id::text, 5000, '.')) g) s;
TABLE counts;
