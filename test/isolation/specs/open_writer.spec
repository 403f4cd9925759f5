# A writer that is open during a load neither holds it up nor is missed when it commits.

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

session early
setup			{ BEGIN; INSERT INTO t VALUES (1, 10); }
step own_ask	{ SELECT * FROM ask(); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

session late
step insert		{ INSERT INTO t VALUES (1, 100); }
step redeclare	{ DO $$ BEGIN PERFORM weir.accelerate('total', 'SELECT sum(v) FROM t x WHERE k = $1'); END $$; }
step sync		{ CALL sync(); }
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }

permutation insert sync ask own_ask commit answer sync ask
permutation insert sync rollback ask
permutation redeclare sync ask commit answer sync ask
