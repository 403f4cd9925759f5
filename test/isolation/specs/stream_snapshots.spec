# A snapshot or a cursor keeps its rows through merging, expiry, erasure and the reuse of pages.

setup
{
	CREATE TABLE s (id int) USING weir_stream;
	INSERT INTO s SELECT generate_series(1, 20000);
	CREATE PROCEDURE sync() LANGUAGE sql AS $$ SELECT weir.sync('1 min') $$;
	CREATE PROCEDURE trickle() LANGUAGE plpgsql AS $$ BEGIN
		FOR n IN 1..40 LOOP
			INSERT INTO s SELECT -generate_series(1, 500);
			COMMIT;
			CALL sync();
		END LOOP;
	END $$;
}
setup { CALL sync(); }

teardown { DROP PROCEDURE sync, trickle; DROP TABLE s; }

session reader
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; }
step select		{ SELECT count(*), sum(id) FROM s; }
step slice		{ SELECT count(*), sum(id) FROM weir.slice(NULL::s, 0, 20000); }
step cursor		{ BEGIN; DECLARE c CURSOR FOR TABLE s; FETCH 1 FROM c; }
step fetch		{ FETCH ABSOLUTE 20000 FROM c; FETCH ALL FROM c; }
step erase_too	{ SELECT weir.erase('s', 'id <= 200'); }
step end		{ COMMIT; }

session owner
step begin		{ BEGIN; }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }
step erase		{ SELECT weir.erase('s', 'id <= 100'); }
step expire		{ ALTER TABLE s SET (weir.retention = '1 us'); }
step keep		{ ALTER TABLE s RESET (weir.retention); }

session writer
step sync		{ CALL sync(); }
step vacuum		{ VACUUM s; }
step trickle	{ CALL trickle(); }
step count		{ SELECT count(*) FROM s; }

permutation snapshot select trickle vacuum select slice end select
permutation snapshot select erase sync vacuum trickle select slice end select
permutation cursor erase sync vacuum trickle fetch end
permutation expire sync count keep trickle snapshot select expire sync count keep vacuum trickle select end

# An erasure holds up no writer, and two of them do not bring each other's rows back.
permutation begin erase select erase_too commit select
permutation begin erase erase_too rollback select

# An old snapshot would go on seeing the rows that it erased.
permutation snapshot select trickle erase_too end
