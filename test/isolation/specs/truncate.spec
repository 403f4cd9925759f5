# TRUNCATE calls no row callback, and empties the table for older snapshots too.

setup
{
	CREATE TABLE t (k int, v int) USING weir;
	INSERT INTO t VALUES (1, 1);
	DO $$ BEGIN PERFORM weir.accelerate('total', 'SELECT sum(v) FROM t WHERE k = $1'); END $$;

	CREATE PROCEDURE sync() LANGUAGE sql AS $$ SELECT weir.sync('1 min') $$;
	CREATE FUNCTION ask(OUT total bigint, OUT from_memory boolean) LANGUAGE plpgsql AS $$
	DECLARE
		before bigint = (SELECT hits FROM weir.statements);
	BEGIN
		SELECT sum(v) INTO total FROM t WHERE k = 1;
		from_memory = (SELECT hits FROM weir.statements) > before;
	END $$;
}
setup { CALL sync(); }

teardown
{
	DO $$ BEGIN PERFORM weir.decelerate('total'); END $$;
	DROP ROUTINE ask, sync;
	DROP TABLE t;
}

session writer
step begin		{ BEGIN; }
step truncate	{ TRUNCATE t; }
step insert		{ INSERT INTO t VALUES (1, 10); }
step own_ask	{ SELECT * FROM ask(); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

session reader
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step end		{ COMMIT; }
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }
step sync		{ CALL sync(); }

permutation ask begin truncate own_ask answer commit sync ask
permutation begin truncate insert own_ask answer rollback sync ask
permutation begin truncate insert commit answer sync ask
permutation snapshot begin truncate insert commit answer sync answer end ask
