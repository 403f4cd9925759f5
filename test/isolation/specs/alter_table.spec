# ALTER TABLE changes a table's values without calling its row callbacks.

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

session owner
step begin		{ BEGIN; }
step replace	{ ALTER TABLE t DROP v; ALTER TABLE t ADD v int DEFAULT 7; }
step rewrite	{ ALTER TABLE t ALTER v TYPE int USING v + 10; }
step swap		{ ALTER TABLE t RENAME k TO x; ALTER TABLE t RENAME v TO k; ALTER TABLE t RENAME x TO v; }
step insert		{ INSERT INTO t VALUES (100, 1); }
step bypass		{ DO $$ BEGIN PERFORM weir.detach('t'); UPDATE t SET v = 5; PERFORM weir.attach('t'); END $$; }
step own_ask	{ SELECT * FROM ask(); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

session reader
step ask		{ SELECT * FROM ask(); }
step answer		{ SELECT total FROM ask(); }
step sync		{ CALL sync(); }

permutation ask begin replace own_ask answer commit sync ask
permutation ask begin rewrite own_ask answer commit sync ask
permutation ask begin rewrite answer rollback sync ask
permutation insert sync ask begin swap own_ask answer commit sync ask
permutation ask begin bypass own_ask answer commit sync ask
