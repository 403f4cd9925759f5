# A function is replaced while another session makes a query that calls it, or while the query runs
# ahead of the replacing transaction's snapshot.

setup
{
  CREATE TABLE s (n int) USING weir_stream;
  CREATE FUNCTION f(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
  CREATE FUNCTION g(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
  CREATE FUNCTION calls_f(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN f($1); END';
  CREATE FUNCTION f(numeric) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN 0; END';
  INSERT INTO s VALUES (1);
}

teardown
{
  DROP TABLE q, s;
  DROP FUNCTION f(int), f(numeric), g, calls_f;
}

session migration
setup { SET client_min_messages = warning; }
step begin { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1; }
step replace_f { CREATE OR REPLACE FUNCTION f(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1 * 10; END'; }
step drop_f { DROP FUNCTION f(int); }
step commit { COMMIT; }

session other
setup { SET client_min_messages = warning; }
step create { CREATE TABLE q WITH (weir.continuous) AS SELECT calls_f(n), g(n) FROM s; }
step replace_g { CREATE OR REPLACE FUNCTION g(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN -$1; END'; }
step insert { INSERT INTO s VALUES (2); }
step sync { SELECT weir.sync('1 min'); }
step show { SELECT 'result' AS side, * FROM q UNION ALL SELECT 'select', * FROM q_weir_query ORDER BY 1, 2; }

permutation begin replace_f create sync commit sync show
permutation begin drop_f create sync commit sync show
permutation create sync begin insert sync replace_f commit sync show
permutation create sync begin replace_f replace_g commit sync show
