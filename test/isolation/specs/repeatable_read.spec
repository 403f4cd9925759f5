# Memory serves a snapshot only if both see the same writes.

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

session reader
step begin		{ BEGIN ISOLATION LEVEL REPEATABLE READ; DO $$ BEGIN PERFORM 1; END $$; }
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }
step declare	{ BEGIN; DECLARE c CURSOR FOR SELECT sum(v) FROM t WHERE k = 1; }
step fetch		{ FETCH c; }
step end		{ COMMIT; }

session writer
step open		{ BEGIN; }
step insert		{ INSERT INTO t VALUES (1, 10); }
step commit		{ COMMIT; }

session other
step unrelated	{ CREATE TABLE elsewhere (a) AS VALUES (1); DROP TABLE elsewhere; }
step sync		{ CALL sync(); }

permutation begin ask insert answer sync ask end ask

# The writer was running when the snapshot was taken, and a later transaction had finished.
permutation open insert unrelated begin commit sync ask end ask

permutation begin unrelated sync ask end
permutation declare insert sync fetch end ask
