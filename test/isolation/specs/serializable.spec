# Memory takes no predicate locks, so the stock plan must run for write skew to be caught.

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

session one
setup			{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step ask1		{ SELECT * FROM ask(); }
step insert1	{ INSERT INTO t VALUES (1, 10); }
step commit1	{ COMMIT; }

session two
setup			{ BEGIN ISOLATION LEVEL SERIALIZABLE; }
step ask2		{ SELECT * FROM ask(); }
step insert2	{ INSERT INTO t VALUES (1, 100); }
step commit2	{ COMMIT; }

session other
step sync		{ CALL sync(); }
step ask		{ SELECT * FROM ask(); }

permutation ask1 ask2 insert1 insert2 commit1 commit2 sync ask
