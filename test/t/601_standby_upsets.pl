# A standby stays right when its loader meets a recovery conflict, when it misses announcements,
# and when the primary runs without weir preloaded.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $primary = WeirTest->launch('primary', 'autovacuum = off', 'log_statement = none');
my $call = 'SELECT sum(v) FROM t WHERE k = 1';

$primary->sql(
	q{CREATE TABLE t (k, v) AS VALUES (1, 1), (2, 2);
	  CREATE TABLE noise (n int) USING weir;
	  CREATE TABLE slow AS SELECT n FROM generate_series(1, 200) n});
$primary->declare(total => 'SELECT sum(v) FROM t WHERE k = $1');

my $standby = $primary->launch_standby('standby', 'max_standby_streaming_delay = 0',
	'wal_retrieve_retry_interval = 50ms', "default_transaction_isolation = 'serializable'");

sub replay
{
	my ($sql) = @_;

	$primary->sql($sql);
	$primary->wait_for_catchup($standby, 'replay', $primary->lsn('write'));
	return;
}

# Announces more than the ring holds.  Each transaction is just small enough to list its rows.
sub overrun_ring
{
	replay(join ';', ('INSERT INTO noise SELECT generate_series(1, 56000)') x 5, 'TRUNCATE noise');
	return;
}

local $ENV{PGOPTIONS} = '-c default_transaction_isolation=read\\ committed';
$standby->sync;
is($standby->from_memory($call), 1, 'workers do not take on a default that a standby refuses');

# This takes seconds at time 0, until the rows are gone.  On the primary it would hold back vacuum.
$primary->sync;
my ($primarys_loader) = $primary->pids('loader');
$primary->freeze($primarys_loader);
replay(q{SELECT weir.accelerate('slow', $$SELECT n FROM slow WHERE n = $1 AND md5(repeat(n::text, 5000000)) > ''$$)});
$standby->wait_for_state(slow => 'building');
my ($loader) = $standby->pids('loader');
$standby->wait_until("SELECT query = 'building slow' FROM pg_stat_activity WHERE pid = $loader");
replay('DELETE FROM slow WHERE n > 1; VACUUM (TRUNCATE off) slow; INSERT INTO noise VALUES (0)');
kill 'CONT', $primarys_loader;
$standby->sync;
is($standby->from_memory(q{SELECT n FROM slow WHERE n = 1 AND md5(repeat(n::text, 5000000)) > ''}),
	1, 'a build that replay cancels is made again');
is_deeply([ $standby->pids('loader') ], [$loader], 'by the same loader');
ok($standby->poll_query_until('postgres', 'SELECT sum(confl_snapshot) > 0 FROM pg_stat_database_conflicts'),
	'and the conflict is counted');
replay('DROP TABLE slow');

$standby->freeze($loader);
replay('UPDATE t SET v = 10 WHERE k = 1');
replay(q{BEGIN; INSERT INTO t VALUES (1, 100); PREPARE TRANSACTION 'old'});
overrun_ring();
my $missed = $standby->sql($call);
kill 'CONT', $loader;
is($missed, 10, 'a write whose announcement was overwritten is seen');
ok( $standby->poll_query_until(
		'postgres', q{SELECT reason ~ 'older transaction' FROM weir.tables WHERE relation = 't'::regclass}),
	'the loader waits for a prepared transaction that it may have missed');
replay(q{COMMIT PREPARED 'old'});
is($standby->sql($call), 110, 'whose commit is seen');
$standby->sync;
is($standby->from_memory($call), 110, 'and then loaded');

my $idler = $primary->session;
$idler->query_safe('BEGIN; SELECT pg_current_xact_id()');
replay(q{BEGIN; INSERT INTO t VALUES (1, 1000); PREPARE TRANSACTION 'recent'; CHECKPOINT});
$standby->sql('CHECKPOINT');
$standby->restart;
$standby->sync;
is($standby->from_memory($call), 110, 'after a restart it waits for no transaction that the ring tells of');
replay(q{COMMIT PREPARED 'recent'});
is($standby->sql($call), 1110, 'and sees it commit');
$idler->quit;

replay('ALTER SEQUENCE weir.announcements RESTART; UPDATE t SET v = 0 WHERE v = 1000');
is($standby->sql($call), 110, 'a ring that was emptied hides no write');
$standby->sync;
is($standby->from_memory($call), 110, 'and is followed again');

replay('ALTER SEQUENCE weir.announcements RENAME TO hidden; UPDATE t SET v = 0 WHERE v = 100');
is($standby->sql($call), 10, 'nor does a ring that is missing');
like($standby->error_of("SET weir.require = on; $call"), qr/lacks the sequence/, 'which is the reason given');
replay('ALTER SEQUENCE weir.hidden RENAME TO announcements');
$standby->sync;
is($standby->from_memory($call), 10, 'memory is loaded again when it is back');

# ALTER SCHEMA would be refused.
replay(q{UPDATE pg_namespace SET nspname = 'aside' WHERE nspname = 'weir'});
$standby->wait_until(q{SELECT count(*) = 0 FROM aside.workers WHERE role = 'loader'});
replay('INSERT INTO t VALUES (1, 10000)');
like(join('', ($standby->psql('postgres', "SET weir.require = on; $call"))[ 1, 2 ]),
	qr/^10010$|cannot be served from memory/, 'blocks that a loader has left behind are not trusted');
replay('ALTER SCHEMA aside RENAME TO weir; DELETE FROM t WHERE v = 10000');

$primary->append_conf('postgresql.conf', "shared_preload_libraries = ''");
$primary->restart;
replay('INSERT INTO t VALUES (1, 5)');
is($standby->sql($call), 15, 'a primary without weir preloaded still announces');
$standby->sync;
is($standby->from_memory($call), 15, 'so the standby goes on accelerating');

done_testing();
