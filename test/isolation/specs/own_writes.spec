# A transaction sees its own writes, which cost other sessions nothing until they commit.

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
step insert		{ INSERT INTO t VALUES (1, 10); }
step update		{ UPDATE t SET v = 20; }
step delete		{ DELETE FROM t; }
step lock_rows	{ SELECT v FROM t FOR UPDATE; }
step own_ask	{ SELECT * FROM ask(); }
step at_once	{ WITH w AS (INSERT INTO t VALUES (1, 10) RETURNING v) SELECT total FROM w, ask(); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

session other
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }
step sync		{ CALL sync(); }

# Who answers between a commit and weir.sync is a race, so "answer" does not show it.
permutation begin own_ask insert own_ask ask commit answer sync own_ask ask
permutation begin update own_ask ask commit answer sync own_ask
permutation begin delete own_ask ask commit answer sync own_ask
permutation begin insert rollback own_ask ask
permutation begin lock_rows own_ask commit ask
permutation at_once
