# Databases share fewer workers than they want, and each still gets its changes into memory.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'max_logical_replication_workers = 0');
my @databases = qw(one two three);
my $call = 'SELECT v FROM t WHERE id = 1';

for my $database (@databases)
{
	$node->sql("CREATE DATABASE $database");
	$node->sql(
		"CREATE EXTENSION weir;
		 CREATE TABLE t AS SELECT id, '$database' AS v FROM generate_series(1, 1000) id",
		$database);
	$node->accelerate(by_id => 'SELECT v FROM t WHERE id = $1', $database);
}

sub restart_with
{
	my ($workers, $processes) = @_;

	$node->append_conf('postgresql.conf',
		"weir.max_workers = $workers\nmax_worker_processes = $processes");
	$node->restart;
}

# The launcher takes one of max_worker_processes.
for my $limits ([ 1, 8 ], [ 2, 8 ], [ 4, 2 ])
{
	my ($workers, $processes) = @$limits;

	note "weir.max_workers = $workers, max_worker_processes = $processes";
	restart_with($workers, $processes);
	for my $round (1, 2)
	{
		$node->sql("UPDATE t SET v = '$_ @$limits $round' WHERE id = 1", $_) for @databases;

		# No weir.sync: a database must get its turn unasked.
		for my $database (@databases)
		{
			$node->wait_for_state(by_id => 'ready', $database);
			is( $node->from_memory("SET weir.placement = worker; $call", $database),
				"$database @$limits $round",
				"$database is served its own change");
		}
	}
	cmp_ok($node->sql(q{SELECT count(pid) FROM weir.workers WHERE role <> 'launcher'}),
		'<=', $workers, 'within the limit');
	is($node->error_of(q{INSERT INTO t VALUES (0); SELECT weir.sync('1 min')}, 'one'),
		'', 'weir.sync returns');
}

note 'room for the launcher alone';
restart_with(4, 1);
is($node->sql("UPDATE t SET v = 'stock' WHERE id = 1; $call", 'one'), 'stock', 'stock answers');
ok( $node->poll_query_until(
		'one',
		q{SELECT bool_or(error LIKE '%max_worker_processes%') FROM weir.workers
		   WHERE database = 'one'}),
	'and weir.workers says why');

done_testing();
