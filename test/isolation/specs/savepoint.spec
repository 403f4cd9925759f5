# Writes count until their savepoint is rolled back.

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
setup			{ BEGIN; }
step insert		{ INSERT INTO t VALUES (1, 10); }
step save		{ SAVEPOINT outer_point; }
step save_inner	{ SAVEPOINT inner_point; }
step release	{ RELEASE inner_point; }
step undo		{ ROLLBACK TO outer_point; }
step undo_inner	{ ROLLBACK TO inner_point; }
step own_ask	{ SELECT * FROM ask(); }
step commit		{ COMMIT; }

session other
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }
step sync		{ CALL sync(); }

permutation save insert own_ask undo own_ask commit ask
permutation insert save insert undo own_ask commit answer sync ask
permutation save insert undo insert own_ask commit answer sync ask
permutation save save_inner insert release own_ask undo own_ask commit ask
permutation save save_inner insert release save_inner undo_inner own_ask commit answer sync ask
