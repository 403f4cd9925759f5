-- TPC-H's 22 questions over ordinary tables equal their SELECT while all the tables change.
\getenv top PG_ABS_SRCDIR
\i :top/sql/include/setup.sql
\i :top/sql/include/continuous.sql

\set scale 0.0005
\set variety 2
\set ECHO none
\i :top/bench/tpch/tables.sql
\set queries `cat :'top'/bench/tpch/queries.ini`
\set ECHO all
SELECT string_agg(format('%s: %s', query[1], replace(translate(query[2], E'\n', ' '), '{scale}', :'scale')), E'\n') AS definitions
  FROM regexp_matches(:'queries', '\n(q\d+) =((?:\n +[^\n]+)+)', 'g') query \gset
CALL maintain(:'definitions');
SELECT differences();

-- None of them is right only because it finds nothing.
SELECT name FROM maintained WHERE result(name) IN ('no rows', '()');

CREATE PROCEDURE change_all(edition int) LANGUAGE plpgsql AS $$
DECLARE
    about tpch.tables;
BEGIN
    FOR about IN SELECT * FROM tpch.tables WHERE numbers > 25 OR edition > 3 LOOP
        CALL tpch.change(about.name, greatest(about.numbers / 20, 2), edition);
    END LOOP;
END $$;
CALL change_all(1);
SELECT differences();
CALL change_all(2);
CALL reload_queries();
CALL change_all(3);
SELECT differences();
CALL change_all(4);
SELECT differences();

SET client_min_messages = warning;
DROP SCHEMA tpch CASCADE;
