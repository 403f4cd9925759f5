# Running queries hold up neither commands on a whole database nor a fast shutdown.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $empty = $node->used_bytes;

# Does not call weir.sync, so the workers must come by themselves.
sub sum_becomes
{
	my ($database, $added, $sum) = @_;

	$node->sql("INSERT INTO s VALUES ($added)", $database);
	return $node->poll_query_until($database, 'TABLE total', $sum);
}

# Leaves the runner in a tick that would take many minutes.
sub occupy
{
	my ($database) = @_;

	$node->sql(
		q{CREATE TABLE endless WITH (weir.continuous) AS
			SELECT sum(factorial(25000 + n % 2 + m % 2) % 7) FROM s, generate_series(1, 5000) m}, $database);
	$node->wait_until(
		"SELECT bool_or(now() - xact_start > '100 ms') FROM pg_stat_activity JOIN weir.workers USING (pid)
		  WHERE role = 'runner' AND database = '$database'");
}

$node->sql('CREATE DATABASE app');
$node->sql(
	q{CREATE EXTENSION weir;
	  CREATE TABLE s (n int) USING weir_stream;
	  CREATE TABLE total WITH (weir.continuous, weir.latency = '1 ms') AS SELECT sum(n) FROM s}, 'app');
ok(sum_becomes(app => 1, 1), 'a query runs');

$node->sql('INSERT INTO s VALUES (2)', 'app');
is($node->error_of('CREATE DATABASE copy TEMPLATE app'), '', 'CREATE DATABASE ... TEMPLATE');
ok(sum_becomes(copy => 10, 13), 'the copy goes on from there');
ok(sum_becomes(app => 20, 23), 'and so does the template');

is($node->error_of('ALTER DATABASE copy RENAME TO renamed'), '', 'RENAME');
ok(sum_becomes(renamed => 100, 113), 'the runner returns');

occupy('renamed');
is($node->error_of('DROP TABLE endless', 'renamed'), '', 'DROP TABLE during a tick');
ok(sum_becomes(renamed => 100, 213), 'the other query goes on');
occupy('renamed');
is($node->error_of('DROP DATABASE renamed'), '', 'DROP DATABASE during a tick');

$node->sql(q{SELECT weir.pause('total'); INSERT INTO s VALUES (200); SELECT weir.resume('total')}, 'app');
$node->stop('immediate');
$node->start;
ok($node->poll_query_until('app', 'TABLE total', 223), 'after a crash, a backlog is worked off unasked');

occupy('app');
ok($node->stop('fast', fail_ok => 1), 'a fast shutdown during a tick');
$node->start;
is($node->error_of('DROP DATABASE app'), '', 'DROP DATABASE at start-up');
ok($node->arena_returns_to($empty), 'all memory is returned');

done_testing();
