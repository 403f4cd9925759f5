# A prepared transaction's writes appear when another session commits it.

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
step prepare	{ BEGIN; INSERT INTO t VALUES (1, 10); PREPARE TRANSACTION 'weir'; }
step truncate	{ BEGIN; TRUNCATE t; PREPARE TRANSACTION 'weir'; }
step own_ask	{ SELECT * FROM ask(); }

session finisher
step commit		{ COMMIT PREPARED 'weir'; }
step rollback	{ ROLLBACK PREPARED 'weir'; }

session reader
step insert		{ INSERT INTO t VALUES (1, 100); }
step begin		{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step end		{ COMMIT; }
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }
step sync		{ CALL sync(); }

permutation prepare own_ask ask commit answer sync ask
permutation prepare rollback answer sync ask
permutation prepare insert sync ask commit answer sync ask
permutation prepare begin ask commit sync ask end ask
permutation truncate commit answer sync ask
