# pg_dump and pg_restore carry queries with open windows, pending rows and expired input.
use strict;
use warnings FATAL => 'all';

use Continuous::Workload;
use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'log_statement = none', 'weir.debug_merge_entries = 20',
	'weir.max_workers = 16', 'max_worker_processes = 20');
my $dump = $node->basedir . '/dump';

sub restore
{
	my ($database, @options) = @_;

	$node->sql("CREATE DATABASE $database");
	$node->command_ok([ qw(pg_restore --exit-on-error --dbname), $database, @options, $dump ], "$database: restored");
}

sub dump_archive
{
	my ($database, @options) = @_;

	$node->command_ok([ qw(pg_dump --format custom --file), $dump, @options, $database ], "$database: dumped");
}

note 'three rows applied and expired, and two pending';
$node->sql('CREATE DATABASE small');
$node->sql(
	q{CREATE EXTENSION weir;
	  CREATE TABLE s (n int) USING weir_stream WITH (weir.retention = '1 ms');
	  CREATE TABLE counted WITH (weir.continuous, weir.latency = '1 hour') AS SELECT count(*) FROM s;
	  CREATE TABLE resting USING weir_stream WITH (weir.continuous) AS SELECT n FROM s;
	  CREATE UNIQUE INDEX ON counted (count);
	  INSERT INTO s VALUES (1), (2), (3);
	  SELECT weir.sync()}, 'small');
$node->wait_until('SELECT count(*) = 0 FROM s', 'small');
$node->restart;
$node->sync('small');
is($node->sql('TABLE counted', 'small'), 3, 'expired rows still count after a restart');
$node->sql(q{SELECT weir.pause('resting'); INSERT INTO s VALUES (4), (5)}, 'small');
dump_archive('small');

my $states = 'SELECT name, state FROM weir.queries ORDER BY name::text';

restore('small_copy', '--jobs=3');
is($node->sql($states, 'small_copy'), "counted|running\nresting|paused", 'each query is in the state that it was');
$node->sql(q{INSERT INTO s VALUES (6); SELECT weir.resume('resting'); SELECT weir.sync()}, 'small_copy');
is($node->sql('TABLE counted', 'small_copy'), 6, 'each row counts once');
is($node->sql('SELECT array_agg(n) FROM resting', 'small_copy'), '{1,2,3,4,5,6}', 'and is emitted once');
like($node->error_of('DELETE FROM counted', 'small_copy'), qr/continuous query/, 'the result is guarded');
like($node->error_of('ALTER TABLE s DROP n', 'small_copy'), qr/depend/, 'and so is what the query reads');
$node->sql('DROP TABLE counted, resting', 'small_copy');
is($node->sql(q{SELECT count(*) FROM pg_class WHERE relname ~ '^(counted|resting)'}, 'small_copy'), 0,
	'the companions go with the result');

$node->sql(
	q{CREATE TABLE timed (ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s');
	  INSERT INTO timed SELECT to_timestamp(n) FROM generate_series(1, 100) n;
	  CREATE TABLE closed WITH (weir.continuous, weir.emit = final) AS
		SELECT weir.tumble(ts, '10 s'), count(*) FROM timed GROUP BY 1;
	  SELECT weir.replace('resting', 'SELECT -n AS n FROM s')}, 'small');
dump_archive('small', '--schema-only');
restore('bare');
is($node->sql(q{SELECT state FROM weir.queries WHERE name = 'counted'::regclass}, 'bare'),
	'restoring', 'a query waits for its data');
$node->sql(q{INSERT INTO s VALUES (1); SELECT weir.resume('counted'); SELECT weir.sync()}, 'bare');
is($node->sql('TABLE counted', 'bare'), 1, 'or starts afresh when it is resumed');
$node->sql(
	q{SELECT weir.resume('closed'), weir.resume('resting');
	  INSERT INTO timed VALUES (to_timestamp(1)), (to_timestamp(10)); SELECT weir.sync()}, 'bare');
is($node->sql('SELECT count FROM closed; SELECT n FROM resting', 'bare'), "1\n-1", 'whatever the original had read');
$node->sql("DROP DATABASE $_") for qw(small small_copy bare);

note 'a query that starts before the restored rows have their offsets';
$node->sql('CREATE DATABASE early');
$node->sql('CREATE EXTENSION weir', 'early');
$node->sql("CREATE TABLE $_ (ts timestamptz) USING weir_stream WITH (weir.event_time = ts, weir.lateness = '0 s')",
	'early')
  for qw(s other);
$node->sql(
	q{CREATE TABLE q WITH (weir.continuous) AS
		SELECT weir.tumble(ts, '10 s'), count(*) FROM (TABLE s UNION ALL TABLE other) u GROUP BY 1;
	  CREATE TABLE witness WITH (weir.continuous) AS TABLE other;
	  SELECT weir.sync()}, 'early');

# Restoring a position holds up ticks until its transaction ends.
my ($restorer, $holder) = map { $node->session('early') } 1 .. 2;
my $position = q{BEGIN; INSERT INTO weir.dumped_position VALUES ('s', NULL, 0, to_timestamp(99), to_timestamp(99), 2)};

$restorer->query_safe("$position; INSERT INTO s VALUES (to_timestamp(1)), (to_timestamp(99))");
$node->send_to($holder, $position);
$node->wait_until('SELECT count(*) > 0 FROM pg_locks WHERE NOT granted');
$restorer->query_safe('COMMIT');
$node->result_of($holder);
$node->sql('INSERT INTO other VALUES (to_timestamp(99))', 'early');
$node->wait_until('SELECT count(*) > 0 FROM witness', 'early');
is($node->sql('SELECT count(*) FROM q', 'early'), 0, 'does not show a later commit without them');
$holder->query_safe('ROLLBACK');
$_->quit for $restorer, $holder;
$node->sync('early');
is($node->sql('SELECT sum(count) FROM q', 'early'), 3, 'does not take them for late');

note 'every kind of state, dumped under writers';
my $workload = Continuous::Workload->new($node, 'postgres', q{weir.retention = '1 ms'});

$workload->create_queries;
$workload->sql('CALL write(500)');
$node->wait_until('SELECT count(*) = 0 FROM click');

my $writer = $workload->start_writer(3);

$workload->await_transactions($writer, 20);
$workload->await_transactions($writer, 1) until $workload->unfinished_merges > 0;
dump_archive('postgres');
$workload->stop_writers($writer);
is($workload->faults, '', 'the original is unharmed');

sub check_restored
{
	my ($database) = @_;
	my $copy = $workload->in($node, $database);

	is($copy->faults, '', "$database: the results are right");
	$copy->sql('CALL write(300)');
	is($copy->faults, '', "$database: and follow new rows");
}

restore('parallel', '--jobs=4');
check_restored('parallel');

$node->command_ok([ qw(pg_dump --file), "$dump.sql", 'parallel' ], 'the copy is dumped as SQL');
$node->sql('CREATE DATABASE again');
$node->sql("BEGIN;\n\\i $dump.sql\nCOMMIT", 'again');
check_restored('again');

$node->command_ok([ qw(pg_dumpall --exclude-database parallel --exclude-database again --file), "$dump.sql" ], 'the cluster is dumped');

my $other = WeirTest->launch('other', 'log_statement = none', 'weir.max_workers = 16', 'max_worker_processes = 20');

like($other->error_of("\\set ON_ERROR_STOP off\n\\i $dump.sql"), qr/\A(?!.*ERROR(?!:  role))/s, 'and restored');
is($workload->in($other, 'postgres')->faults, '', 'its results are right');

done_testing();
