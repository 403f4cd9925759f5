# Losing any worker costs no answer and no memory, and the worker is replaced.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $empty = $node->used_bytes;
my $call = 'SELECT sum(v) FROM t WHERE k = 1';

$node->sql('CREATE TABLE t AS SELECT n % 10 AS k, n AS v FROM generate_series(1, 1000) n');
$node->accelerate(total => 'SELECT sum(v) FROM t WHERE k = $1');
my $expected = $node->from_stock($call);
my $loaded = $node->used_bytes;

# Stopped workers hold the request in their queue until they are told to exit.
$node->from_workers($call);
my $session = $node->session;
my $caller = $session->query_safe(
	'SET weir.require = on; SET weir.placement = worker; SELECT pg_backend_pid()');
my @servers = $node->pids('server');
kill 'STOP', @servers;
$node->send_to($session, $call);
my $waited = $node->poll_query_until('postgres',
	"SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = $caller");
kill 'TERM', @servers;
kill 'CONT', @servers;
ok($waited, 'a call waits for its worker');
is($node->result_of($session), $expected, 'and is answered although that is terminated');
$session->quit;
$node->terminate(@servers);
is($node->from_workers($call), $expected, 'new workers serve');
ok($node->arena_returns_to($loaded), 'nothing leaked');

$node->terminate($node->pids('launcher'));
is($node->from_memory("SET weir.placement = worker; $call"),
	$expected, 'memory serves without the launcher');
$node->terminate($node->pids('loader'));
is($node->sql("INSERT INTO t VALUES (1, 1); $call"), ++$expected, 'a write shows without the loader');
$node->sync;
is($node->from_workers($call), $expected, 'both come back');

# This build would take many minutes.
$node->sql('CREATE TABLE u USING weir AS SELECT v FROM generate_series(1, 3000) v');
$node->declare(
	endless => 'SELECT v FROM u WHERE v = $1 AND factorial(25000 + v) > 0');
$node->wait_for_state(endless => 'building');
my @loaders = $node->pids('loader');
$node->sql(q{SELECT weir.decelerate('endless')});
$node->terminate(@loaders);
$node->sql('INSERT INTO t VALUES (1, 1)');
$node->sync;
is($node->from_memory($call), ++$expected, 'a loader terminated in a build is replaced');

$node->sql(q{SELECT weir.decelerate('total'); DROP TABLE t, u});
ok($node->arena_returns_to($empty), 'all memory is returned');
ok(!$node->log_contains(qr/terminated by signal|WARNING/), 'no crash and no warning');

done_testing();
