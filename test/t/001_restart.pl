# After a restart or a crash, memory warms up unasked, and no answer is wrong meanwhile.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'restart_after_crash = on');
my $count = 'SELECT count(*) FROM t WHERE k = 1';

$node->sql('CREATE DATABASE app');
$node->sql(
	q{CREATE EXTENSION weir;
	  CREATE TABLE t AS SELECT n % 10 AS k, md5(n::text) AS v FROM generate_series(1, 200000) n;
	  CREATE UNLOGGED TABLE lost (k) AS VALUES (1)}, 'app');
$node->accelerate(count => 'SELECT count(*) FROM t WHERE k = $1', 'app');
$node->accelerate(lost => 'SELECT count(*) FROM lost WHERE k = $1', 'app');

# Watched from another database, since a connection to "app" might prompt the load.
$node->restart;
$node->wait_until('SELECT used_bytes > 1000000 FROM weir.arena');
$node->wait_for_state(count => 'ready', 'app');
is($node->from_memory($count, 'app'), 20000, 'warm after a restart, with no call');

$node->sql('INSERT INTO t VALUES (1)', 'app');
$node->stop('immediate');
$node->start;
is( $node->sql(
		qq{SET statement_timeout = '$PostgreSQL::Test::Utils::timeout_default s';
		   DO \$\$ DECLARE n bigint; BEGIN
			 LOOP
			   SELECT count(*) INTO n FROM t WHERE k = 1;
			   ASSERT n = 20001, n;
			   EXIT WHEN (SELECT hits > 0 FROM weir.statements WHERE name = 'count');
			 END LOOP;
		   END \$\$;
		   SET weir.require = on; $count}, 'app'),
	20001,
	'the count never changes while memory warms up after a crash');
$node->wait_for_state(lost => 'ready', 'app');
is($node->from_memory('SELECT count(*) FROM lost WHERE k = 1', 'app'),
	0, 'an unlogged table is empty in memory too');

# Here the postmaster lives on, and makes shared memory anew.
$node->from_workers($count, 'app');
my $offset = -s $node->logfile;
kill 'KILL', ($node->pids('server'))[0];
$node->wait_for_log(qr/ready to accept connections/, $offset);
$node->wait_for_state(count => 'ready', 'app');
is($node->from_workers($count, 'app'), 20001, 'warm after a worker crashes');

done_testing();
