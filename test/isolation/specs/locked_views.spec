# No view waits for another session's lock.  A function does, and then finds what has become of the table.

setup
{
	CREATE TABLE s (id int, ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '1 s');
	CREATE TABLE bystander (id int) USING weir_stream;
	CREATE TABLE t (id int) USING weir;
	INSERT INTO s VALUES (1, '2020-01-01');
	CREATE TABLE q WITH (weir.continuous, weir.on_table_change = ignore) AS SELECT id FROM s JOIN t USING (id);
	DO $$ BEGIN PERFORM weir.create_consumer('s', 'c'), weir.accelerate('by_id', 'SELECT * FROM t WHERE id = $1'); END $$;
	CREATE FUNCTION state_of(command text) RETURNS text LANGUAGE plpgsql AS
		$$ BEGIN EXECUTE command; RETURN 'ok'; EXCEPTION WHEN OTHERS THEN RETURN SQLSTATE; END $$;
}
setup { DO $$ BEGIN PERFORM weir.sync(); END $$; }

teardown
{
	DROP TABLE q, s, t;
	DROP TABLE IF EXISTS bystander;
	DROP FUNCTION state_of;
	DO $$ BEGIN PERFORM weir.decelerate('by_id'); END $$;
}

session owner
step lock		{ BEGIN; LOCK s, t, q, q_weir_query, q_weir_state, q_weir_rejects; }
step drop		{ BEGIN; DROP TABLE bystander; }
step commit		{ COMMIT; }

session monitor
step streams	{ SELECT stream, rows, next_offset, event_time, lateness FROM weir.streams WHERE stream IN ('s'::regclass, 'bystander'); }
step consumers	{ SELECT stream, name, position, lag, state FROM weir.consumers; }
step queries	{ SELECT name, state, lag FROM weir.queries; }
step others
{
	SELECT bool_and(state_of('TABLE ' || oid::regclass) = 'ok') AS all_read FROM pg_class
	 WHERE relnamespace = 'weir'::regnamespace AND relkind = 'v';
}
step blocks		{ SELECT state_of($$SELECT weir.blocks('bystander')$$); }
step detach		{ SELECT state_of($$SELECT weir.detach('bystander')$$); }

permutation lock streams consumers queries others commit streams consumers queries
permutation drop blocks commit
permutation drop detach commit
