# Readers of one consumer take turns, and those of different consumers do not meet.

setup
{
	CREATE TABLE s USING weir_stream AS SELECT generate_series(1, 6) AS id;
	DO $$ BEGIN PERFORM weir.create_consumer('s', 'c'), weir.create_consumer('s', 'other'); END $$;
	CREATE PROCEDURE sync() LANGUAGE sql AS $$ SELECT weir.sync('1 min') $$;
}
setup { CALL sync(); }

teardown { DROP PROCEDURE sync; DROP TABLE s; }

session a
step a_begin	{ BEGIN; }
step a_read		{ SELECT array_agg(id) FROM weir.read(NULL::s, 'c', 2); }
step a_drop		{ SELECT weir.drop_consumer('s', 'c'); }
step a_create	{ SELECT weir.create_consumer('s', 'x'); }
step a_commit	{ COMMIT; }
step a_rollback	{ ROLLBACK; }
step a_prepare	{ PREPARE TRANSACTION 'weir'; }

session b
step b_snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM s; }
step b_read		{ SELECT array_agg(id) FROM weir.read(NULL::s, 'c', 2); }
step b_other	{ SELECT array_agg(id) FROM weir.read(NULL::s, 'other'); }
step b_seek		{ SELECT weir.seek('s', 'c', 1); }
step b_drop		{ SELECT weir.drop_consumer('s', 'c'); }
step b_create_x	{ SELECT weir.create_consumer('s', 'x'); }
step b_create_y	{ SELECT weir.create_consumer('s', 'y'); }
step b_option	{ ALTER TABLE s SET (weir.retention = '1 day'); }
step b_end		{ COMMIT; }

session c
step finish		{ COMMIT PREPARED 'weir'; }
step insert		{ INSERT INTO s VALUES (7); }
step sync		{ CALL sync(); }
step positions	{ SELECT name, position FROM weir.consumers ORDER BY name; }

permutation a_begin a_read b_read positions a_commit positions
permutation a_begin a_read b_read a_rollback positions
permutation a_begin a_read a_prepare b_read(*) finish positions
permutation a_begin a_read insert sync b_other a_commit positions
permutation b_snapshot a_read b_read b_end positions
permutation b_snapshot a_begin a_read b_read a_rollback b_end positions
permutation b_snapshot a_read b_seek b_end positions
permutation a_begin a_read b_seek a_commit a_read
permutation a_begin a_read b_drop a_commit positions
permutation a_begin a_drop b_read a_commit positions

# Consumers and options that change at once are all kept.
permutation a_begin a_create b_create_x a_commit positions
permutation a_begin a_create b_create_y a_commit positions
permutation a_begin a_create b_option a_commit positions
permutation b_snapshot a_create b_create_y b_end positions
