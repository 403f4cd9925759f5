-- A query reads tables with its owner's privileges and row security, and their logs tell nobody anything.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql
SET client_min_messages = warning;

CREATE ROLE regress_ann;
CREATE ROLE regress_auditors;
CREATE ROLE regress_watcher IN ROLE pg_read_all_data, pg_write_all_data, pg_monitor;
GRANT ALL ON SCHEMA scratch TO regress_ann;
ALTER DEFAULT PRIVILEGES IN SCHEMA weir GRANT ALL ON TABLES TO regress_ann;
CREATE TABLE account (id int, holder name, kind text, balance int, secret text);
CREATE TABLE visit (id int) USING weir_stream;
INSERT INTO account VALUES (1, 'regress_ann', 'a', 1, 'hush'), (2, 'regress_ann', 'b', 2, 'hush'),
                           (3, 'hush', 'a', 4, 'hush'), (4, 'hush', 'b', 8, 'hush');
INSERT INTO visit SELECT generate_series(1, 4);
GRANT SELECT (id, balance) ON account TO regress_ann;
GRANT SELECT ON visit TO regress_ann;
CREATE VIEW lent AS SELECT id, balance FROM account WHERE id = 1;
GRANT SELECT ON lent TO regress_ann;

-- Following takes the rights of the table's owner, unless its columns are logged already.
SET ROLE regress_ann;
CREATE MATERIALIZED VIEW total AS SELECT sum(balance) FROM account;
SELECT error_of('ALTER MATERIALIZED VIEW total SET (weir.continuous)');
RESET ROLE;
ALTER MATERIALIZED VIEW total SET (weir.continuous);
CREATE TABLE secrets WITH (weir.continuous) AS SELECT id, secret FROM account;

-- The columns that it reads are enough, but a view lends no rights.
SET ROLE regress_ann;
CREATE TABLE visited WITH (weir.continuous) AS SELECT id, balance FROM visit JOIN account USING (id);
SELECT error_of('CREATE TABLE refused WITH (weir.continuous) AS SELECT secret FROM account'),
       error_of('CREATE TABLE refused WITH (weir.continuous) AS TABLE lent');
RESET ROLE;

-- The results, if they are what their SELECTs give Ann
CREATE FUNCTION as_ann() RETURNS text LANGUAGE sql SET role = regress_ann AS $$
    SELECT weir.sync('1 min');
    SELECT string_agg(CASE WHEN state = 'running' AND rows_of('TABLE ' || name) = rows_of('TABLE ' || name || '_weir_query')
                           THEN listed(rows_of('TABLE ' || name)) ELSE state || ': ' || coalesce(error, 'wrong rows') END, '; ' ORDER BY name::text)
      FROM weir.queries WHERE name::text IN ('total', 'visited')
$$;
SELECT as_ann();

-- Without the privilege a query stops, and later catches up.
REVOKE SELECT (balance) ON account FROM regress_ann;
UPDATE account SET balance = 16 WHERE id = 4;
SELECT status('total'), result('total');
GRANT SELECT (balance) ON account TO regress_ann;
SELECT weir.resume('total'), weir.resume('visited');
SELECT as_ann();

-- It follows the policies, and the roles that they apply to.  They may read columns that it cannot.
ALTER TABLE account ENABLE ROW LEVEL SECURITY;
SELECT as_ann();
CREATE POLICY own ON account USING (holder = current_user);
SELECT as_ann();
UPDATE account SET holder = CASE id WHEN 2 THEN 'hush' ELSE 'regress_ann' END WHERE id IN (2, 3);
SELECT as_ann();
CREATE POLICY audit ON account FOR SELECT TO regress_auditors USING (kind = 'b');
UPDATE account SET kind = 'a' WHERE id = 2;
GRANT regress_auditors TO regress_ann;
SELECT as_ann();
BEGIN;
UPDATE account SET kind = 'b' WHERE id = 2;
CREATE POLICY small ON account AS RESTRICTIVE USING (balance < 10);
UPDATE account SET balance = balance + 1;
COMMIT;
SELECT as_ann();
ALTER ROLE regress_ann BYPASSRLS;
SELECT as_ann();
ALTER ROLE regress_ann NOBYPASSRLS;
REVOKE regress_auditors FROM regress_ann;
SELECT as_ann();
ALTER TABLE secrets OWNER TO regress_watcher;
SELECT result('secrets');

-- Neither its own code nor its state meets a hidden row.
INSERT INTO account VALUES (1, 'hush', 'a', 4242, 'hush');
SET ROLE regress_ann;
CREATE FUNCTION tell(balance int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE COST 0.0001 AS $$
BEGIN
    ASSERT balance < 10, 'saw a hidden row';
    RETURN true;
END $$;
CREATE TABLE prying WITH (weir.continuous) AS SELECT id FROM account WHERE tell(balance);
SELECT status('prying'), result('prying'), result('(SELECT count(*) FROM visited_weir_state s WHERE s::text ~ '',4242[,)]'') s');
CREATE TABLE nested WITH (weir.continuous) AS
    SELECT id FROM account a WHERE balance = (SELECT max(balance) FROM account WHERE id = a.id);
SELECT result('nested');
DROP TABLE prying, nested;
RESET ROLE;

-- A policy whose outcome can change by itself stops the query.
ALTER POLICY own ON account USING (holder = current_setting('application_name'));
SELECT status('total');
ALTER POLICY own ON account USING (id IN (TABLE visit));
SELECT weir.resume('total');
SELECT status('total');
ALTER POLICY own ON account USING (tell(id));
SELECT weir.resume('total');
SELECT status('total');

-- A join that fetches rows by key keeps its plan when a policy comes and goes.
SET ROLE regress_ann;
CREATE TABLE part AS SELECT n AS id, n % 2 AS hidden FROM generate_series(1, 3000) n;
CREATE TABLE wanted AS SELECT generate_series(1, 4) AS id;
CREATE INDEX ON part (id);
CREATE POLICY even ON part USING (hidden = 0);
ANALYZE part, wanted;
CREATE TABLE fetched WITH (weir.continuous) AS SELECT id FROM wanted WHERE EXISTS (SELECT FROM part WHERE id = wanted.id);
SELECT result('fetched');
ALTER TABLE part ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
SELECT result('fetched');
INSERT INTO wanted VALUES (5), (6);
SELECT result('fetched'), bool_or(line ~ 'Fetch') AS fetches FROM weir.explain('fetched') line;
ALTER TABLE part DISABLE ROW LEVEL SECURITY;
SELECT result('fetched');
RESET ROLE;

-- Nobody but a superuser reads the log, and nobody writes it.
SELECT 'weir.changes_' || 'account'::regclass::oid AS log \gset
INSERT INTO account SELECT n, 'hush', 'a', 1, 'hush' FROM generate_series(1, 20000) n;
GRANT SELECT ON ALL TABLES IN SCHEMA weir TO regress_ann;
ANALYZE :log;
SELECT weir.sync(), has_table_privilege('regress_ann', :'log', 'SELECT, INSERT'), count(*) > 20000 AS has_rows FROM :log;
SET ROLE regress_watcher;
SELECT left(error_of(format(command, :'log')), 5) AS state, command FROM unnest(ARRAY[
    'TABLE %s', 'SELECT count(*) FROM %s', 'SELECT * FROM %s TABLESAMPLE SYSTEM (100)', 'SELECT * FROM weir.slice(NULL::%s, 0, 100)',
    'INSERT INTO %s VALUES (1)']) command;
SELECT (SELECT count(*) FROM pg_stats WHERE schemaname = 'weir' AND tablename ~ '^changes_') AS statistics,
       (SELECT count(*) FROM weir.models m WHERE m::text ~ 'hush') AS models,
       (SELECT count(*) FROM weir.positions_to_dump() WHERE stream ~ 'changes_') AS positions;
RESET ROLE;

DROP TABLE account CASCADE;
DROP OWNED BY regress_ann, regress_auditors, regress_watcher;
DROP ROLE regress_ann, regress_auditors, regress_watcher;
