# DDL waits for a stream's writers and readers, and misses none of their rows.

setup
{
	CREATE TABLE s (id int, ts timestamptz) USING weir_stream;
	INSERT INTO s VALUES (1, '2020-01-01');
	DO $$ BEGIN PERFORM weir.create_consumer('s', 'c'); END $$;
	CREATE TABLE bystander (id int) USING weir_stream;
	DO $$ BEGIN PERFORM weir.create_consumer('bystander', 'c'); END $$;
}

teardown { DROP TABLE IF EXISTS s, bystander; }

session owner
step begin		{ BEGIN; }
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1 AS one; }
step add		{ ALTER TABLE s ADD v int DEFAULT 7; }
step drop_ts	{ ALTER TABLE s DROP ts; }
step event_time	{ ALTER TABLE s SET (weir.event_time = 'ts'); }
step check		{ ALTER TABLE s ADD CHECK (id < 2); }
step truncate	{ TRUNCATE s; }
step detach		{ SELECT weir.detach('s'); }
step drop		{ DROP TABLE s; }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

session client
step open		{ BEGIN; }
step insert		{ INSERT INTO s VALUES (2); }
step read		{ SELECT id FROM weir.read(NULL::s, 'c'); }
step plan		{ PREPARE q AS SELECT id FROM weir.slice(NULL::s, 0, 1); EXECUTE q; }
step execute	{ EXECUTE q; }
step close		{ COMMIT; }
step select		{ SELECT to_jsonb(s) - 'ts' AS row FROM s; }
step elsewhere	{ INSERT INTO bystander VALUES (1); }
step read_there	{ SELECT id FROM weir.read(NULL::bystander, 'c'); }

permutation open insert add close select read
permutation read insert begin add read commit
permutation read plan begin add drop_ts execute commit
permutation open insert event_time close
permutation begin event_time insert commit select
permutation open insert truncate close select
permutation open read truncate close insert read
permutation begin truncate read rollback
permutation open insert detach close select
permutation begin detach insert commit select
permutation begin detach read commit
permutation open insert drop close

# An old snapshot does not hide committed rows from DDL.
permutation snapshot insert detach commit select
permutation snapshot insert event_time commit
permutation snapshot insert check commit
permutation read snapshot insert read truncate commit insert read

# A locked stream does not stop the ticks of another.
permutation insert begin add elsewhere read_there commit read
