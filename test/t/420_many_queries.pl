# Many queries step in few transactions without harming each other, and a slow one holds up no other.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'max_connections = 100', 'autovacuum = off', 'weir.tuning_interval = 0');

sub becomes
{
	my ($sql, $expected, $name) = @_;

	return ok($node->poll_query_until('postgres', $sql, $expected), $name);
}

# How many transactions wrote the rows of those results
sub writers_of
{
	my (@results) = @_;

	return $node->sql(
		'SELECT count(DISTINCT xmin::text) FROM (' . join(' UNION ALL ', map { "SELECT xmin FROM $_" } @results) . ') r');
}

# gated(n) does not return until the gate has reached n.
$node->sql(
	q{CREATE SEQUENCE gate;
	  CREATE FUNCTION gated(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	  BEGIN
	      WHILE (SELECT last_value FROM public.gate) < n LOOP PERFORM pg_sleep(0.01); END LOOP;
	      RETURN n;
	  END $$;
	  CREATE TABLE a (n int) USING weir_stream;
	  CREATE TABLE b (n int) USING weir_stream;
	  CREATE TABLE heavy WITH (weir.continuous) AS SELECT sum(gated(n)) FROM a;
	  CREATE TABLE quick WITH (weir.continuous) AS SELECT count(*) FROM b;
	  SELECT weir.sync()});

note 'a slow query';
my $runners = q{SELECT count(*) FROM weir.workers WHERE role = 'runner'};
my $waiter = $node->session;

$node->sql('INSERT INTO a VALUES (2)');
becomes(q{SELECT query FROM pg_stat_activity WHERE wait_event = 'PgSleep'},
	'stepping public.heavy', 'pg_stat_activity names it');
$node->sql('INSERT INTO b VALUES (1)');
becomes('TABLE quick', 1, 'another query goes on');
is($node->sql($runners), 2, 'in a second runner');
$node->sql('CREATE TABLE later WITH (weir.continuous) AS SELECT sum(n) FROM b');
becomes('TABLE later', 1, 'and so does a new one');
$node->sql('INSERT INTO a VALUES (1)');
like($node->error_of(q{SELECT weir.sync('300 ms')}), qr/timed out/, 'weir.sync waits for the slow one');
$node->send_to($waiter, 'SELECT FROM weir.sync(); TABLE heavy');
$node->sql(q{SELECT setval('gate', 2)});
like($node->result_of($waiter), qr/^3$/m, 'until it has all its rows, each once');
$waiter->quit;

$node->sql('INSERT INTO a VALUES (3); INSERT INTO b VALUES (1)');
becomes('TABLE quick', 2, 'it is slow again');
$node->terminate($node->sql(q{SELECT pid FROM pg_stat_activity WHERE wait_event = 'PgSleep'}));
$node->sql('INSERT INTO b VALUES (1)');
becomes('TABLE quick', 3, 'and loses its runner');
is($node->error_of(q{SELECT weir.pause('heavy'); SELECT weir.sync()}), '', 'it can be paused');
becomes($runners, 1, 'which frees the worker');
$node->sql(q{SELECT setval('gate', 3), weir.resume('heavy'); SELECT weir.sync()});
is($node->sql('TABLE heavy'), 6, 'the first runner takes it back');

note 'a slow query that shares a scan';
$node->sql(
	'DROP TABLE heavy, quick, later;
	 BEGIN;
	 CREATE TABLE first WITH (weir.continuous) AS SELECT n FROM b;
	 CREATE TABLE second WITH (weir.continuous) AS SELECT gated(n) FROM b;
	 CREATE TABLE third WITH (weir.continuous) AS SELECT -n FROM b;
	 COMMIT;
	 SELECT weir.sync()');
is($node->sql('SELECT count(shares_with) FROM weir.plans'), 2, 'three queries share');
$node->sql('INSERT INTO b VALUES (4)');
becomes('SELECT (SELECT count(*) FROM first), (SELECT count(*) FROM third)', '4|4', 'two go on without the slow one');
$node->sql(q{SELECT setval('gate', 4); SELECT weir.sync()});
is($node->sql('SELECT sum(gated) FROM second'), 7, 'which loses nothing');
$node->sql('DROP TABLE first, second, third');
becomes($runners, 1, 'its runner leaves');

note 'queries in one transaction';
$node->sql(
	q{CREATE ROLE other; GRANT CREATE ON SCHEMA public TO other;
	  CREATE TABLE c (n int) USING weir_stream; GRANT SELECT ON c TO other;
	  CREATE TABLE before WITH (weir.continuous, weir.latency = '1 min') AS SELECT n, count(*) FROM c GROUP BY 1;
	  CREATE TABLE fails WITH (weir.continuous, weir.latency = '1 min') AS SELECT n, sum(1 / (n - 2)) FROM c GROUP BY 1;
	  CREATE TABLE locked WITH (weir.continuous, weir.latency = '1 min') AS SELECT max(n) FROM c;
	  CREATE TABLE after WITH (weir.continuous, weir.latency = '1 min') AS SELECT n, sum(n) FROM c GROUP BY 1;
	  SET ROLE other;
	  CREATE TABLE others WITH (weir.continuous, weir.latency = '1 min') AS SELECT n, min(n) FROM c GROUP BY 1;
	  SELECT weir.sync(); RESET ROLE; INSERT INTO c VALUES (1); SELECT weir.sync()});
is(writers_of(qw(before fails locked after)), 1, "one owner's queries commit together");
is(writers_of(qw(before others)), 2, "and another's apart");

my $locker = $node->session;

$locker->query_safe('BEGIN; SELECT FROM locked FOR SHARE');
$node->sql('INSERT INTO c VALUES (2)');
$node->error_of(q{SELECT weir.sync('300 ms')});
becomes('SELECT (SELECT sum(count) FROM before), (SELECT sum(sum) FROM after), (TABLE locked)',
	'2|3|1', 'an error and a lock stop no other');
$locker->quit;
$node->sync;
is($node->sql(q{SELECT name, error, (TABLE locked) FROM weir.queries WHERE state = 'paused'}),
	'fails|division by zero|2', 'and only the error pauses its query');
$node->sql('SET client_min_messages = warning; DROP TABLE a, b, c CASCADE');

note '400 queries';

# Analysing a query folds the constant call.
$node->sql(
	q{CREATE SEQUENCE analyses;
	  CREATE FUNCTION counted() RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$ BEGIN RETURN sign(nextval('public.analyses')); END $$;
	  CREATE TABLE quiet (n int) USING weir_stream;
	  CREATE TABLE bystander WITH (weir.continuous) AS SELECT n + counted() FROM quiet;
	  CREATE TABLE s (k int, v int) USING weir_stream;
	  SELECT weir.sync()});
my $analyses = $node->sql('SELECT last_value FROM analyses');
my $label_reads = q{pg_stat_get_xact_numscans('pg_seclabel_object_index'::regclass)};
my @reads = grep { /^\d+$/ } split /\n/, $node->sql(
	join '',
	map {
		"BEGIN; SELECT $label_reads AS before \\gset
		 CREATE TABLE r$_ WITH (weir.continuous, weir.latency = '1 min') AS SELECT k, count(*), sum(v) FROM s WHERE v <> $_ GROUP BY 1;
		 SELECT $label_reads - :before; COMMIT;\n"
	} 1 .. 400);

# A session that falls behind in its invalidations reads everything again.
cmp_ok(scalar(grep { $_ > 2 * $reads[2] } @reads), '<', 20, 'making a query does not read the others');
cmp_ok($node->sql('SELECT last_value FROM analyses') - $analyses, '<', 40, 'nor does it have the runner analyse them');

my $next_xid = 'SELECT pg_snapshot_xmax(pg_current_snapshot())';

$node->sql('INSERT INTO s VALUES (1, 0); SELECT weir.sync()');
my $xid = $node->sql($next_xid);

$node->sql('INSERT INTO s VALUES (1, 0); SELECT weir.sync()');
cmp_ok($node->sql($next_xid) - $xid, '<=', 10, 'one row takes few transaction ids');
is($node->sql('SELECT count(*) FROM weir.queries WHERE rows_in = 2'), 400, 'all have both rows');

done_testing();
