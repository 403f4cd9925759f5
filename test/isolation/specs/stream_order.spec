# Rows get their offsets in the order of commits, so a consumer never passes an open writer's rows.

setup
{
	CREATE TABLE s (id int) USING weir_stream;
	DO $$ BEGIN PERFORM weir.create_consumer('s', 'c'); END $$;
	CREATE PROCEDURE sync() LANGUAGE sql AS $$ SELECT weir.sync('1 min') $$;
}

teardown { DROP PROCEDURE sync; DROP TABLE s; }

session slow
step one		{ BEGIN; INSERT INTO s VALUES (1); }
step bulk		{ BEGIN; INSERT INTO s SELECT 1 FROM generate_series(1, 20000); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }
step prepare	{ PREPARE TRANSACTION 'weir'; }

session fast
step ten		{ INSERT INTO s VALUES (10); }
step finish		{ COMMIT PREPARED 'weir'; }
step sync		{ CALL sync(); }

session reader
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step end		{ COMMIT; }
step select		{ SELECT sum(id) FROM s; }
step read		{ SELECT sum(id) FROM weir.read(NULL::s, 'c'); }
step first		{ SELECT * FROM weir.slice(NULL::s, 0, 2); }

permutation one ten sync read select commit read select first
permutation bulk ten sync read select commit read select first
permutation bulk ten sync rollback read select first
permutation bulk prepare ten sync read select finish read select first

# A snapshot sees the same rows before and after they are sealed.
permutation ten one snapshot select commit ten sync select end select
permutation ten sync snapshot select ten sync read read end read
