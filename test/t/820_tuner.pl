# The tuner migrates by itself after a declaration or drift, and only then.  A migration survives a
# crash and a dump, and a simulation can be cancelled and gives way to DDL.
use strict;
use warnings FATAL => 'all';

use PostgreSQL::Test::Utils;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.tuning_interval = 100ms', 'weir.tuning_budget = 1500ms',
	'weir.max_workers_per_query = 1', 'restart_after_crash = on');
my $sales = 'SELECT count(*) FROM orders o JOIN customers c ON c.id = o.customer WHERE product = $1 AND region = $2 AND customer <> $2';

$node->sql(q{
	CREATE TABLE s (v int, note text) USING weir_stream;
	CREATE FUNCTION is_wanted(text) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS $$ BEGIN RETURN md5($1) < '01'; END $$;
	CREATE TABLE found WITH (weir.continuous) AS SELECT count(*) FROM s WHERE is_wanted(note) AND v > 100;
	CREATE TABLE held WITH (weir.continuous) AS SELECT max(v) FROM s WHERE is_wanted(note) AND v > 200;
	SELECT weir.migrate('held', 'default', pinned => true);
	CREATE TABLE orders AS SELECT CASE WHEN n % 2 = 0 THEN 0 ELSE n END AS product, n % 5000 AS customer
	  FROM generate_series(1, 60000) n;
	CREATE TABLE customers AS SELECT n AS id, n % 500 AS region FROM generate_series(0, 4999) n});

# Runs the SQL until the plan has had a decision that meets the condition.
sub feed_until
{
	my ($name, $condition, $sql) = @_;

	return $node->wait_until("\\set QUIET on\nDO \$\$ BEGIN $sql; END \$\$;
		SELECT count(*) > 0 FROM weir.decisions WHERE name = '$name' AND $condition");
}

# Wide rows, of which a sample holds few
sub rows_below
{
	my ($limit) = @_;

	return "INSERT INTO s SELECT $limit - n % 100, rpad(n::text, 500) FROM generate_series(1, 4000) n";
}

sub plan_of
{
	my ($name, $database) = @_;

	$node->sync($database);
	return $node->sql("SELECT plan FROM weir.plans WHERE name = '$name'", $database);
}

feed_until('found', 'true', rows_below(1000));
is($node->sql(q{SELECT cause, outcome FROM weir.decisions WHERE chosen ORDER BY decision LIMIT 1}), 'declaration|kept',
	'a new query is looked at, and left alone while no plan is clearly better');
feed_until('found', q{cause = 'drift' AND outcome = 'migrated'}, rows_below(100));
like(plan_of('found'), qr/filters/, 'it migrates once its input has drifted');
is($node->sql('TABLE found'), $node->sql('TABLE found_weir_query'), 'with no row lost or repeated');
is(plan_of('held'), 'default', 'a pinned plan stays');

$node->accelerate(sales => $sales);
feed_until('sales', q{outcome = 'migrated'}, 'FOR i IN 1 .. 300 LOOP EXECUTE $q$' . ($sales =~ s/\$1/0/r =~ s/\$2/2/gr) . '$q$; END LOOP');
like(plan_of('sales'), qr/join/, 'a statement migrates too');

$node->sql('ALTER SYSTEM SET weir.tuning_interval = 0; SELECT pg_reload_conf()');
$node->wait_until(q{SELECT count(*) = 0 FROM weir.workers WHERE role = 'tuner'});
my %plans = map { $_ => plan_of($_) } qw(found sales);
my $call = $sales =~ s/\$1/0/r =~ s/\$2/4/gr;

# The old plan serves while the loader, which is stopped here, has yet to build the new one.
$node->sync;
my ($loader) = $node->pids('loader');
my $offset = -s $node->logfile;

kill 'STOP', $loader;
$node->sql(q{SELECT weir.migrate('sales', 'default')});
is($node->from_memory($call), $node->from_stock($call), 'a statement is served during its migration');
my $session = $node->session;

$session->query_safe(q{BEGIN; SELECT weir.migrate('found', 'batch=4'); INSERT INTO s VALUES (101, '')});
kill 'KILL', $loader;
$node->wait_for_log(qr/ready to accept connections/, $offset);
$session->{run}->kill_kill;
is(plan_of('sales'), 'default', 'after a crash, a migration that was committed holds');
is(plan_of('found'), $plans{found}, 'and one that was not does not');
is($node->from_memory($call), $node->from_stock($call), 'the statement is served');
is($node->sql('TABLE found'), $node->sql('TABLE found_weir_query'), 'and the query is right');

$node->sql("SELECT weir.migrate('sales', '$plans{sales}'); CREATE DATABASE restored");
$node->command_ok([ 'pg_dump', '--file', $node->basedir . '/dump.sql', 'postgres' ], 'the database is dumped');
$node->sql('\i ' . $node->basedir . '/dump.sql', 'restored');
is_deeply({ map { $_ => plan_of($_, 'restored') } keys %plans }, \%plans, 'and restored with its plans');

$session = $node->session;
$session->query_safe(q{SET weir.tuning_budget = '10 min'; SET application_name = simulator});
for my $upset ([ 'SELECT pg_cancel_backend(pid) FROM pg_stat_activity WHERE application_name = \'simulator\'', qr/user request/ ],
	[ 'BEGIN; LOCK s; COMMIT', qr/gave way/ ])
{
	$node->send_to($session, q{SELECT weir.simulate('found', duration => '1 year', rows_per_second => 1e5)});
	$node->wait_until(q{SELECT count(*) > 0 FROM pg_locks JOIN pg_stat_activity USING (pid)
						 WHERE application_name = 'simulator' AND relation = 's'::regclass AND query LIKE '%simulate%' AND state = 'active'
						   AND clock_timestamp() > query_start + '100 ms'});
	$node->sql($upset->[0]);
	like($node->result_of($session), $upset->[1], "a simulation ends at: $upset->[0]");
}
$session->quit;

done_testing();
