# Queries that are split over workers give what they give whole, whatever becomes of the workers.
use strict;
use warnings FATAL => 'all';

use Continuous::Workload;
use Test::More;
use WeirTest;

# A side runner could have the database's assistants just when another query should.
my $node = WeirTest->launch('main', 'weir.max_workers = 6', 'weir.min_split_rows = 5000', 'log_statement = none',
	'weir.enable_sharing = off', 'weir.enable_side_runners = off');

sub workers_of
{
	my ($name) = @_;

	$node->sync;
	return $node->sql("SELECT workers FROM weir.queries WHERE name = '$name'::regclass");
}

sub assisted { return $node->sql(q{SELECT coalesce(sum(requests), 0) FROM weir.workers WHERE role = 'assistant'}) }

sub add_rows
{
	my ($count) = @_;

	return $node->sql("INSERT INTO s SELECT nextval('id'), n % 100, 'key ' || n % 7 FROM generate_series(1, $count) n");
}

sub is_right
{
	my ($name, $sql, $label) = @_;

	$node->sync;
	return is($node->digest($name), $node->digest("($sql)"), $label);
}

sub configure
{
	my ($name, $value) = @_;

	$node->sql("ALTER SYSTEM SET $name = $value");
	return $node->reload;
}

sub await_long_share
{
	return $node->wait_until(
		q{SELECT bool_or(now() - xact_start > '300 ms') FROM pg_stat_activity JOIN weir.workers USING (pid) WHERE role = 'assistant'});
}

my $sums = 'SELECT k, g, count(*), sum(id) FROM s GROUP BY k, g';

$node->sql(
	"CREATE SEQUENCE id;
	 CREATE TABLE s (id bigint, k int, g text) USING weir_stream;
	 CREATE TABLE sums WITH (weir.continuous) AS $sums;
	 CREATE TABLE odd USING weir_stream WITH (weir.continuous, weir.emit = final) AS SELECT id FROM s WHERE id % 2 = 1");
add_rows(100);
is(workers_of('sums'), 1, 'a query that keeps up stays whole');
add_rows(20000);
is(workers_of('sums'), 2, 'a backlog splits it');
is_right(sums => $sums, 'its result is right');
cmp_ok(assisted(), '>=', 2, 'an assistant had a part in both queries');
is($node->sql('SELECT count(*), count(*) FILTER (WHERE id <> 2 * n - 1) FROM weir.slice(NULL::odd) WITH ORDINALITY o (id, n)'),
	'10050|0', 'a filter keeps the order of its input');
is($node->sql(q{SELECT state_rows FROM weir.queries WHERE name = 'sums'::regclass}), 700, 'the view counts all shares');

my $before = assisted();

add_rows(10);
is_right(sums => $sums, 'a small step is right too');
is(assisted() - $before, 1, 'and goes to the assistant only if that has state');

$node->terminate($node->pids('assistant'));
add_rows(10);
is(workers_of('sums'), 1, 'without its assistant the query goes on whole');
is_right(sums => $sums, 'from the state that both had logged');

# The row is in the second half of the step, and so is the assistant's.
$node->sql(
	'CREATE TABLE t (n int) USING weir_stream;
	 CREATE TABLE stops USING weir_stream WITH (weir.continuous) AS SELECT 1 / n FROM t;
	 CREATE TABLE skips USING weir_stream WITH (weir.continuous, weir.on_error = skip) AS SELECT 1 / n FROM t;
	 INSERT INTO t SELECT 9000 - n FROM generate_series(1, 10000) n');
$node->sync;
ok($node->log_contains(qr/without assistants: an assistant failed: division by zero/), 'an assistant meets an error');
is($node->sql(q{SELECT state, error, lag FROM weir.queries WHERE name = 'stops'::regclass}),
	'paused|division by zero|10000', 'which pauses a query with its own message, and loses nothing');
is($node->sql('SELECT count(*), (SELECT "offset" FROM weir.rejects) FROM skips'), '9999|8999', 'or is skipped');

# The runner's own share has no rows, so it only waits.
$node->sql(
	'CREATE TABLE u (n int) USING weir_stream;
	 CREATE TABLE endless USING weir_stream WITH (weir.continuous) AS SELECT factorial(25000 + n % 2) % 7 FROM u WHERE n > 50000;
	 INSERT INTO u SELECT generate_series(1, 100000)');
await_long_share();
my @orphans = $node->pids('assistant');

$node->terminate($node->pids('runner'));
ok($node->poll_query_until('postgres', "SELECT count(*) = 0 FROM pg_stat_activity WHERE pid = $orphans[0]"),
	'a busy assistant goes with its runner');
await_long_share();
is($node->error_of('SET client_min_messages = warning; DROP TABLE u CASCADE'), '', 'DROP does not wait for a long share');

$node->sql("CREATE TABLE sums_again WITH (weir.continuous) AS $sums");
is(workers_of('sums_again'), 2, 'a new assistant comes for the next backlog');

my ($runner, $straggler) = map { $node->pids($_) } qw(runner assistant);

$node->freeze($straggler);
$node->sql("SELECT pg_terminate_backend($runner)");
ok($node->poll_query_until('postgres', "SELECT wait_event ILIKE 'BgWorkerShutdown' FROM pg_stat_get_activity($runner)"),
	'a runner does not exit before its assistants');
kill 'CONT', $straggler;
$node->wait_until("SELECT count(*) = 0 FROM pg_stat_activity WHERE pid IN ($runner, $straggler)");
add_rows(20000);
is(workers_of('sums_again'), 2, 'the next runner splits the query again');
configure('weir.max_workers_per_query', 1);
$node->wait_until(q{WITH added AS (INSERT INTO s VALUES (0, 0, '')) SELECT max(workers) = 1 FROM weir.queries});
is_right(sums_again => $sums, 'the setting makes it whole again');

# Every kind of state, handed between one, two and three shares under writers
configure('weir.min_split_rows', 0);
my $workload = Continuous::Workload->new($node, 'postgres', q{weir.retention = '1 ms'});

$workload->create_queries;
my @writers = map { $workload->start_writer($_, 50) } 3, 40;

for my $shares (3, 1, 2)
{
	configure('weir.max_workers_per_query', $shares);
	$node->wait_until("SELECT max(workers) = $shares FROM weir.queries WHERE name = 'windows'::regclass");
	$workload->await_transactions($writers[0], 40);
}
$node->terminate($node->pids('assistant'));
$workload->await_transactions($writers[0], 40);
$workload->stop_writers(@writers);
is($workload->faults, '', 'all results are right');

done_testing();
