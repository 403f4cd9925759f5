# What a logical replication subscription applies reaches memory like any other write.
use strict;
use warnings FATAL => 'all';

use FindBin;
use lib "$FindBin::RealBin/../stress";

use Stress::Watch;
use Test::More;
use WeirTest;

my $publisher = PostgreSQL::Test::Cluster->new('publisher');
my $node = WeirTest->launch('subscriber', 'wal_retrieve_retry_interval = 50ms');

$publisher->init(allows_streaming => 'logical');
$publisher->append_conf('postgresql.conf', 'logical_decoding_work_mem = 64kB');
$publisher->start;
$publisher->safe_psql(
	'postgres',
	'CREATE TABLE t (id int PRIMARY KEY, k int, v int);
	 CREATE TABLE whole (k int, v int); ALTER TABLE whole REPLICA IDENTITY FULL;
	 INSERT INTO t SELECT n, n % 1000, n FROM generate_series(1, 10000) n;
	 INSERT INTO whole SELECT k, k FROM t;
	 CREATE PUBLICATION everything FOR ALL TABLES');

# Rows of "whole" are routed to a partition, and found by a sequential scan.
$node->sql(
	'CREATE TABLE t (id int PRIMARY KEY, k int, v int);
	 CREATE TABLE whole (k int, v int) PARTITION BY RANGE (k);
	 CREATE TABLE low PARTITION OF whole FOR VALUES FROM (0) TO (500);
	 CREATE TABLE high PARTITION OF whole DEFAULT');

my $watch = Stress::Watch->new(
	$node,
	plain => [ 'SELECT id, v FROM t WHERE k = $1', 1, 2 ],
	totals => [ 'SELECT count(*), max(v) FROM whole WHERE k = $1', 1, 600 ]);

sub replicate
{
	my ($change, @altered) = @_;

	$publisher->safe_psql('postgres', $change);
	$publisher->wait_for_catchup('feed');
	$watch->agrees($change, @altered);
}

$node->sql("CREATE SUBSCRIPTION feed CONNECTION '@{[ $publisher->connstr ]} dbname=postgres'
			PUBLICATION everything WITH (streaming = on)");
$node->wait_until(q{SELECT bool_and(srsubstate = 'r') FROM pg_subscription_rel});
$watch->agrees('the initial copy', qw(plain totals));

my $rebuilds = $watch->rebuilds;
replicate('INSERT INTO t VALUES (0, 1, 0)', 'plain');
replicate('UPDATE t SET k = 2, v = -1 WHERE id = 1', 'plain');
replicate('DELETE FROM t WHERE id = 2', 'plain');
replicate('UPDATE whole SET k = 600 WHERE k = 1', 'totals');
replicate('DELETE FROM whole WHERE v = 600', 'totals');
is($watch->rebuilds, $rebuilds, 'small changes cost no rebuild');

replicate('BEGIN; UPDATE t SET v = v + 1; SAVEPOINT s; DELETE FROM t; ROLLBACK TO s; COMMIT',
	'plain');
replicate('TRUNCATE t, whole', qw(plain totals));
replicate('INSERT INTO t VALUES (1, 1, 1); INSERT INTO whole VALUES (1, 1)', qw(plain totals));

done_testing();
