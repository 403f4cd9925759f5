-- A caller to whom policies apply gets the stock plan.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql

CREATE ROLE regress_weir_owner;
CREATE ROLE regress_weir_tenant;
SET ROLE regress_weir_owner;
CREATE TABLE t (id, tenant) AS VALUES (1, 'regress_weir_tenant'), (2, 'another');
GRANT SELECT ON t TO regress_weir_tenant;
CREATE VIEW as_invoker WITH (security_invoker) AS SELECT id FROM t;
GRANT SELECT ON as_invoker TO regress_weir_tenant;
CALL accelerate('q', 'SELECT id FROM t WHERE id > $1');
CALL accelerate('view', 'SELECT id FROM as_invoker WHERE id > $1');
SET plan_cache_mode = force_generic_plan;
PREPARE q AS SELECT id FROM t WHERE id > $1;
PREPARE v AS SELECT id FROM as_invoker WHERE id > $1;
SET ROLE regress_weir_tenant;
SELECT ask('EXECUTE q(0)'), ask('EXECUTE v(0)');

-- With no policy, nothing is visible.
SET ROLE regress_weir_owner;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
SELECT weir.sync();
SET ROLE regress_weir_tenant;
SELECT ask('EXECUTE q(0)'), ask('EXECUTE v(0)');

-- The owner bypasses policies, but its cached plan must not serve the tenant.
SET ROLE regress_weir_owner;
CREATE POLICY own_rows ON t USING (tenant = current_user);
SELECT weir.sync();
SELECT ask('EXECUTE q(0)'), ask('EXECUTE v(0)');
SET ROLE regress_weir_tenant;
SELECT ask('EXECUTE q(0)'), ask('EXECUTE v(0)'), ask('SELECT id FROM t WHERE id > 0');
SET weir.require = on;
SET weir.enable_scan = off;
EXECUTE q(0);
RESET weir.enable_scan;
RESET weir.require;
SET row_security = off;
SELECT left(error_of('EXECUTE q(0)'), 5);
RESET row_security;

RESET ROLE;
ALTER ROLE regress_weir_tenant BYPASSRLS;
SELECT weir.sync();
SET ROLE regress_weir_tenant;
SELECT ask('EXECUTE q(0)');
RESET ROLE;
ALTER ROLE regress_weir_tenant NOBYPASSRLS;
SET ROLE regress_weir_tenant;
SELECT ask('SELECT id FROM t WHERE id > 0');

SET ROLE regress_weir_owner;
ALTER TABLE t FORCE ROW LEVEL SECURITY;
SELECT ask('EXECUTE q(0)');
SELECT weir.sync();
SELECT state, reason FROM weir.statements WHERE name = 'q';
SELECT error_of($$ SELECT weir.accelerate('forced', 'SELECT tenant FROM t') $$);
ALTER TABLE t DISABLE ROW LEVEL SECURITY;
SELECT weir.sync();
SELECT ask('EXECUTE q(0)');

RESET ROLE;
DROP OWNED BY regress_weir_owner, regress_weir_tenant;
DROP ROLE regress_weir_owner, regress_weir_tenant;
