-- A continuous query runs as its owner, who alone controls it.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

CREATE ROLE regress_analyst;
CREATE ROLE regress_reader;
CREATE TABLE s (k int, secret text) USING weir_stream;
CREATE TABLE t AS SELECT 1 AS k;
INSERT INTO s VALUES (1, 'hidden');

-- Creation takes SELECT on all that is read, and on the whole stream, since rejects show whole rows.
SET ROLE regress_analyst;
SELECT error_of('CREATE TABLE q WITH (weir.continuous) AS SELECT k FROM s');
RESET ROLE;
GRANT SELECT (k) ON s TO regress_analyst;
SET ROLE regress_analyst;
SELECT error_of('CREATE TABLE q WITH (weir.continuous) AS SELECT k FROM s');
RESET ROLE;
GRANT SELECT ON s TO regress_analyst;
SET ROLE regress_analyst;
SELECT error_of('CREATE TABLE q WITH (weir.continuous) AS SELECT k FROM s JOIN t USING (k)');
CREATE FUNCTION who(int) RETURNS name LANGUAGE plpgsql STABLE AS 'BEGIN RETURN current_user; END';
CREATE TABLE q WITH (weir.continuous, weir.on_error = skip, weir.processing_time) AS
  SELECT who(k), sum(10 / k) FROM s GROUP BY 1;
SELECT result('q');

-- Only the owner sees what was rejected.
RESET ROLE;
INSERT INTO s VALUES (0, 'hidden');
SET ROLE regress_analyst;
SELECT result('(SELECT reason, "row" FROM weir.rejects) r');

SET ROLE regress_reader;
SELECT name, state FROM weir.queries;
SELECT count("row") FROM weir.rejects;
SELECT command, error_of(command) FROM unnest(ARRAY[
    'TABLE q', 'TABLE q_weir_query', 'TABLE q_weir_state', 'TABLE q_weir_rejects',
    $$SELECT weir.pause('q')$$, $$SELECT weir.resume('q')$$, $$SELECT weir.replace('q', 'TABLE q')$$,
    'ALTER TABLE q SET (weir.on_error = stop)', 'DROP TABLE q',
    'CREATE TABLE copy WITH (weir.continuous) AS TABLE q']) command;

-- SELECT on a result is enough to follow it.
RESET ROLE;
GRANT SELECT ON q TO regress_reader;
SET ROLE regress_reader;
CREATE TABLE copy WITH (weir.continuous) AS TABLE q;
RESET ROLE;
INSERT INTO s VALUES (2);
SELECT result('copy');

-- A privilege that is revoked stops the query, and it goes on once that is granted again.
REVOKE SELECT ON s FROM regress_analyst;
INSERT INTO s VALUES (5);
SELECT status('q'), result('q');
GRANT SELECT ON s TO regress_analyst;
SELECT weir.resume('q');
SELECT status('q'), result('q'), rejects('q');

-- An error's text may quote a value, so only the owner sees it.
SET ROLE regress_analyst;
CREATE TABLE failing WITH (weir.continuous) AS SELECT secret::int FROM s;
SELECT status('failing');
SET ROLE regress_reader;
SELECT count(error) FROM weir.queries;
RESET ROLE;

-- Row security is not bypassed.
CREATE TABLE guarded AS SELECT generate_series(1, 2) AS k;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY only_one ON guarded USING (k = 1);
GRANT SELECT ON guarded, t TO regress_analyst;
SET ROLE regress_analyst;
CREATE TABLE joined WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT k FROM s JOIN guarded USING (k);
CREATE TABLE looked_up WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT k FROM s JOIN t USING (k);
SELECT result('joined'), result('looked_up');
RESET ROLE;
ALTER TABLE t ENABLE ROW LEVEL SECURITY;
INSERT INTO s VALUES (1);
SELECT status('looked_up'), result('looked_up');

-- A new owner takes the companions too, and the query runs as them.
GRANT SELECT ON s TO regress_reader;
ALTER TABLE q OWNER TO regress_reader;
SELECT DISTINCT relowner::regrole FROM pg_class WHERE relname = 'q' OR relname LIKE 'q\_weir%';
INSERT INTO s VALUES (10);
SELECT status('q'), result('q');

SET client_min_messages = warning;
DROP OWNED BY regress_analyst, regress_reader CASCADE;
DROP ROLE regress_analyst, regress_reader;
SELECT count(*) FROM weir.queries;
