# The first fill of a query over a table has each row once, whatever its writers are doing.

setup
{
	CREATE TABLE t (id int PRIMARY KEY, v int, w int);
	INSERT INTO t VALUES (1, 1, 10), (2, 2, 20);
	CREATE FUNCTION settled(result regclass) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		rows text;
	BEGIN
		PERFORM weir.sync('1 min');
		EXECUTE format('SELECT string_agg(r::text, '' '') FROM %s r', result) INTO rows;
		RETURN rows;
	END $$;
}

teardown
{
	SET client_min_messages = warning;
	DROP TABLE IF EXISTS first, second;
	DROP TABLE t;
	DROP FUNCTION settled;
}

session writer
step write		{ BEGIN; INSERT INTO t VALUES (3, 4, 40); UPDATE t SET v = v + 100, w = w + 100 WHERE id = 1; }
step truncate	{ BEGIN; TRUNCATE t; INSERT INTO t VALUES (9, 9, 90); }
step commit		{ COMMIT; }
step rollback	{ ROLLBACK; }

session other
step insert		{ INSERT INTO t VALUES (5, 1000, 1000); }
step upsert		{ INSERT INTO t VALUES (3, 8, 80) ON CONFLICT (id) DO UPDATE SET v = t.v + excluded.v; }

session maker
setup			{ SET client_min_messages = warning; }
step first		{ CREATE TABLE first WITH (weir.continuous) AS SELECT sum(v) FROM t; }
step same		{ CREATE TABLE second WITH (weir.continuous) AS SELECT max(v), count(*) FROM t; }
step wider		{ CREATE TABLE second WITH (weir.continuous) AS SELECT sum(w) FROM t; }
step snapshot	{ BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM t; }
step made		{ COMMIT; }
step read_first	{ SELECT settled('first'); }
step read_second { SELECT settled('second'); }

# A writer that knows nothing of the log, or of a column, is waited for.  Others do not queue meanwhile.
permutation write first insert commit read_first
permutation first write wider insert commit read_second

# If the log has the columns, neither the making nor the fill waits.
permutation first write same read_second commit read_second
permutation first write same read_second rollback read_second

# What commits after the maker's snapshot counts, even while the maker is still open.
permutation snapshot write commit first made read_first
permutation first snapshot write same commit insert made read_second

# An insert that loses a race counts only as the update that it becomes.
permutation first read_first write upsert commit read_first

# A TRUNCATE that is rolled back is no reset.
permutation first read_first truncate rollback read_first truncate commit read_first
