# A standby accelerates the primary's declarations, follows its writes and DDL, and can be promoted.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary', 'autovacuum = off');
my $standby = $primary->launch_standby('standby', "default_transaction_isolation = 'repeatable read'");
my $declared = 'SELECT sum(v) FROM t WHERE k = $1';
my $call = 'SELECT sum(v) FROM t WHERE k = 1';
my $scan = 'SET weir.require = on; SELECT sum(v), count(*) FROM t';

sub replay
{
	my ($sql, $database) = @_;

	$primary->sql($sql, $database);
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('write'));
	return;
}

sub replay_and_sync
{
	my ($sql, $database) = @_;

	replay($sql, $database);
	$standby->sync($database);
	return;
}

sub builds
{
	return $standby->sql('SELECT loads, builds FROM weir.tables, weir.statements');
}

replay('CREATE TABLE t (k, v) AS VALUES (1, 1), (2, 2)');
my $session = $standby->session;
$session->query_safe("SET plan_cache_mode = force_generic_plan; PREPARE q AS $declared; EXECUTE q(1)");

replay("SELECT weir.accelerate('total', '$declared')");
$standby->wait_for_state(total => 'ready');
is($standby->from_memory($call), 1, 'a standby takes up a declaration by itself');
is($standby->from_workers($call), 1, 'and has serving workers');
is($session->query_safe('SET weir.require = on; EXECUTE q(1)'), 1, 'for a session that prepared it earlier');
is($standby->sql('SELECT hits, fallbacks FROM weir.statements'), '3|0', 'it counts its own hits');
is($primary->sql('SELECT hits FROM weir.statements'), 0, 'which are not the primary\'s');

# With the loader stopped, only the reader can find out.
my ($loader) = $standby->pids('loader');
$standby->freeze($loader);
replay('INSERT INTO t VALUES (1, 10)');
my @unfolded = ($standby->sql($call), $standby->sql($scan), $standby->error_of("SET weir.require = on; $call"),
	map { $standby->sql("SET weir.max_staleness = '$_'; $call") } '1 h', '1 ms');
kill 'CONT', $loader;
is($unfolded[0], 11, 'a replayed commit is seen at once');
is($unfolded[1], '13|3', 'also by a scan of the blocks');
like($unfolded[2], qr/a table was written/, 'and weir.require says why the statement falls back');
is("@unfolded[3, 4]", '1 11', 'weir.max_staleness accepts the old version for so long');

$standby->sync;
is($standby->from_memory($call), 11, 'weir.sync waits for the fold');
is(builds(), '1|1', 'which needs no load or build');

my $writer = $primary->session;
$writer->query_safe('BEGIN; INSERT INTO t VALUES (1, 1000)');
replay_and_sync('UPDATE t SET v = 20 WHERE v = 10');
is($standby->from_memory($call), 21, 'an open transaction on the primary holds nothing up');
$writer->query_safe('ROLLBACK');
$writer->quit;

$session->query_safe('BEGIN; RESET weir.require; EXECUTE q(1)');
replay_and_sync('DELETE FROM t WHERE v = 20');
is($session->query_safe('EXECUTE q(1)'), 21, 'an old snapshot keeps its answer');
is($session->query_safe("$scan; COMMIT"), '23|3', 'and its scan stays on the blocks');

replay_and_sync('TRUNCATE t; INSERT INTO t VALUES (1, 5)');
is($standby->from_memory($call), 5, 'TRUNCATE');
replay_and_sync(q{SELECT weir.detach('t'); UPDATE t SET v = 6; SELECT weir.attach('t')});
is($standby->from_memory($call), 6, 'a write while the table was detached');
replay_and_sync('ALTER TABLE t ALTER v TYPE int USING v + 1');
is($standby->from_memory($call), 7, 'a rewrite');

replay_and_sync(
	q{CREATE UNLOGGED TABLE u (k) AS VALUES (1); SELECT weir.accelerate('u', 'SELECT k FROM u WHERE k = $1')});
like($standby->sql(q{SELECT state, reason FROM weir.statements WHERE name = 'u'}),
	qr/^invalid\|unlogged table/, 'a statement over an unlogged table is invalid');
like($standby->error_of('SELECT k FROM u WHERE k = 1'), qr/cannot access .* during recovery/, 'and gets stock\'s error');

replay('CREATE DATABASE later');
replay("CREATE EXTENSION weir; CREATE TABLE t (k, v) AS VALUES (1, 3); SELECT weir.accelerate('total', '$declared')", 'later');
$standby->wait_for_state(total => 'ready', 'later');
is($standby->from_memory($call, 'later'), 3, 'a database that is made later gets a loader');
replay('DROP DATABASE later');
ok($standby->poll_query_until('postgres', 'SELECT count(*) = 0 FROM weir.worker_status() w WHERE role = \'loader\' AND '
		  . 'NOT EXISTS (SELECT FROM pg_database d WHERE d.oid = w.datid)'),
	'which does not hold up DROP DATABASE');

replay(q{BEGIN; INSERT INTO t VALUES (1, 100); PREPARE TRANSACTION 'inherited'});
my $builds = $standby->sql(q{SELECT builds FROM weir.statements WHERE name = 'total'});
$standby->promote;
$standby->sync;
is($standby->from_memory($call), 7, 'right after promotion');
is($standby->sql("COMMIT PREPARED 'inherited'; $call"), 107, "and after the old primary's commit");
$standby->sql('INSERT INTO t VALUES (1, 1000)');
$standby->sync;
is($session->query_safe('SET weir.require = on; EXECUTE q(1)'), 1107, 'and after a write of its own');
is($standby->sql(q{SELECT builds FROM weir.statements WHERE name = 'total'}), $builds, 'memory stayed warm');
is($standby->sql(q{SELECT state FROM weir.statements WHERE name = 'u'}), 'ready', 'and the unlogged table is loaded');
$session->quit;

done_testing();
