-- weir.enabled, weir.require and weir.placement.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE TABLE t AS SELECT n AS id, 'v' || n AS v FROM generate_series(1, 9) n;
CREATE TABLE plain AS SELECT 1 AS id;
CALL accelerate('q', 'SELECT v FROM t WHERE id = $1');
SET plan_cache_mode = force_generic_plan;
PREPARE q AS SELECT v FROM t WHERE id = $1;

-- The kill switch reaches cached plans, and lets go of them again.
SELECT ask('EXECUTE q(1)');
BEGIN;
SET LOCAL weir.enabled = off;
SELECT ask('EXECUTE q(1)'), ask('SELECT v FROM t WHERE id = 1');
COMMIT;
SELECT ask('EXECUTE q(1)');
SELECT hits, fallbacks FROM weir.statements;

-- weir.require names the reason, also for a plan cached before it was set.
PREPARE undeclared AS SELECT id FROM t WHERE v = $1;
EXECUTE undeclared('v1');
SET weir.require = on;
EXECUTE q(1);
EXECUTE undeclared('v1');
SET weir.enable_scan = off;
DISCARD PLANS;
EXECUTE undeclared('v1');
SELECT count(*) FROM t;
RESET weir.enable_scan;
BEGIN ISOLATION LEVEL SERIALIZABLE;
EXECUTE q(1);
ROLLBACK;
BEGIN;
UPDATE t SET v = 'written' WHERE id = 1;
EXECUTE q(1);
ROLLBACK;

-- It leaves other tables and writes alone, foreign key checks included.
SELECT * FROM plain;
RESET weir.require;
ALTER TABLE t ADD PRIMARY KEY (id);
ALTER TABLE plain ADD FOREIGN KEY (id) REFERENCES t;
SET weir.require = on;
INSERT INTO plain VALUES (2) RETURNING id;
RESET weir.require;

-- Placement is chosen at each execution.
CALL accelerate('q', 'SELECT v FROM t WHERE id = $1');
SELECT requests() AS requests \gset
SET weir.placement = fused;
EXECUTE q(1);
SELECT hits, worker_hits, requests() - :requests FROM weir.statements;
SET weir.placement = worker;
EXECUTE q(2);
SELECT hits, worker_hits, requests() - :requests FROM weir.statements;

SET weir.placement = elsewhere;
SET weir.memory = '1GB';
SELECT left(error_of('SET weir.misspelt = on'), 5);
