# weir.sync gives up on a blocked loader only if what blocks it may be waiting for the caller.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'deadlock_timeout = 10ms');
my ($locker, $syncer, $indexer) = map { $node->session('postgres') } 1 .. 3;

# Leaves weir.sync waiting for the loader, and CREATE INDEX CONCURRENTLY for weir.sync.
sub start_waiting
{
	$syncer->query_safe('BEGIN; INSERT INTO t VALUES (1)');
	$node->send_to($locker, 'BEGIN; LOCK t');
	$node->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
	$syncer->query_safe('COMMIT');
	$node->result_of($locker);
	$node->send_to($syncer, q{SELECT 'synced' FROM weir.sync('1 min')});
	$node->wait_until(
		q{SELECT count(*) > 0 FROM pg_stat_activity WHERE wait_event = 'Extension' AND query LIKE '%synced%'});
	$node->send_to($indexer, 'CREATE INDEX CONCURRENTLY ON other (id)');
	$node->wait_until(
		q{SELECT count(*) > 0 FROM pg_locks
		  WHERE locktype = 'virtualxid' AND waitstart < clock_timestamp() - interval '500 ms'});
	return;
}

$node->sql(q{CREATE TABLE t (id int) USING weir; CREATE TABLE other (id int)});
$node->sql(q{SELECT weir.accelerate('t', 'SELECT id FROM t WHERE id = $1')});
$node->sql('SELECT weir.sync()');

start_waiting();
$locker->query_safe('COMMIT');
is($node->result_of($syncer), 'synced', 'an index build that waits for the caller is no deadlock');
$node->result_of($indexer);

start_waiting();
$node->send_to($locker, 'LOCK other; COMMIT');
like($node->result_of($syncer), qr/another session waits/, 'until what blocks the loader waits for the build');
$node->result_of($_) for $indexer, $locker;
$_->quit for $locker, $syncer, $indexer;

done_testing();
