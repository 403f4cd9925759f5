# weir.max_staleness keeps a session on memory while the next version is built, and no longer.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $call = 'SELECT count(*), min(v), max(v) FROM t WHERE k = 1';
my $patient = q{SET weir.max_staleness = '1 h'};

sub rows
{
	my ($v) = @_;

	return "SELECT n % 100 AS k, $v AS v FROM generate_series(1, 100000) n";
}

$node->sql('CREATE TABLE t AS ' . rows(0));
$node->accelerate(totals => 'SELECT count(*), min(v), max(v) FROM t WHERE k = $1');
is($node->sql('SET weir.max_staleness = 2000; SHOW weir.max_staleness'), '2s', 'the unit is ms');

my @reloads = (
	[ UPDATE => 'UPDATE t SET v = VALUE' ],
	[ DELETE => 'DELETE FROM t; INSERT INTO t ' . rows('VALUE') ],
	[ TRUNCATE => 'TRUNCATE t; INSERT INTO t ' . rows('VALUE') ]);
my $reader = $node->session;
my $v = 0;

$reader->query_safe("SET weir.require = on; $patient");
for my $reload (@reloads)
{
	my ($how, $sql) = @$reload;
	my ($old, $new) = map { "1000|$_|$_" } $v, $v + 1;

	$v++;

	# A stopped loader stands for a long build.
	my ($loader) = $node->pids('loader');
	$node->wait_until(
		"SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = $loader");
	kill 'STOP', $loader;
	$node->sql('BEGIN; ' . ($sql =~ s/VALUE/$v/r) . '; COMMIT');
	my $stale = $reader->query($call);
	my $exact = $node->sql($call);
	my $refusal = $node->error_of("SET weir.require = on; $call");
	my $expired = $node->poll_query_until('postgres',
		"\\set QUIET on\nSET weir.max_staleness = '20 ms'; $call", $new);
	kill 'CONT', $loader;

	is($stale, $old, "$how: a patient session is served the old version");
	is($exact, $new, 'others get the new rows');
	like($refusal, qr/cannot be served from memory/, 'from the stock plan');
	ok($expired, 'as does a session whose limit has passed');

	# Any fallback before the new version arrives is an error.
	my $arrived = $reader->query_safe(
		qq{DO \$\$ DECLARE r record; BEGIN
			 LOOP
			   SELECT count(*), min(v), max(v) INTO r FROM t WHERE k = 1;
			   ASSERT r.count = 1000 AND r.min = r.max, r;
			   EXIT WHEN r.min = $v;
			 END LOOP;
		   END \$\$; $call});
	is($arrived, $new, 'the patient one stays on memory, and sees whole versions');
	$node->sync;
}
$reader->quit;

is($node->sql("$patient; BEGIN; DELETE FROM t WHERE k = 1; $call; ROLLBACK"),
	'0||', 'a transaction sees its own writes regardless');

# This role may read the table that is swapped in, and never could read the old one.
$node->sql(
	'CREATE ROLE newcomer; CREATE TABLE fresh USING weir AS ' . rows(-1) . '; GRANT SELECT ON fresh TO newcomer');
$node->sync;
my ($loader) = $node->pids('loader');
$node->wait_until("SELECT wait_event_type = 'Extension' FROM pg_stat_activity WHERE pid = $loader");
kill 'STOP', $loader;
$node->sql('BEGIN; DROP TABLE t; ALTER TABLE fresh RENAME TO t; COMMIT');
my $swapped = $node->sql("SET ROLE newcomer; $patient; $call");
kill 'CONT', $loader;
is($swapped, '1000|-1|-1', 'the rows of a table that was swapped out are never served');
$node->sync;
is($node->from_memory($call), '1000|-1|-1', 'and those of the new one are, once it is built');

done_testing();
