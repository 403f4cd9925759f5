# Shared memory knows nothing of a transaction that was prepared before the server started.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $total = 'SELECT sum(v) FROM t WHERE k = 1';

$node->sql('CREATE TABLE t (k, v) AS VALUES (1, 1); CREATE TABLE bystander (k) AS VALUES (1)');
$node->accelerate(total => 'SELECT sum(v) FROM t WHERE k = $1');
$node->accelerate(bystander => 'SELECT k FROM bystander WHERE k = $1');
$node->sql(
	q{BEGIN; INSERT INTO t VALUES (1, 10); PREPARE TRANSACTION 'kept';
	  BEGIN; INSERT INTO t VALUES (1, 100); PREPARE TRANSACTION 'undone'});
$node->restart;

$node->wait_for_state(bystander => 'ready');
is($node->from_memory('SELECT k FROM bystander WHERE k = 1'), 1, 'other tables are served');
is($node->sql($total), 1, 'prepared rows are invisible');
is($node->sql("COMMIT PREPARED 'kept'; $total"), 11, 'they are visible as soon as they commit');
is($node->sql("ROLLBACK PREPARED 'undone'; $total"), 11, 'and not if they are rolled back');

$node->wait_for_state(total => 'ready');
is($node->from_memory($total), 11, 'memory catches up unasked');

done_testing();
