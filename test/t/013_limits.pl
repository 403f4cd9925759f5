# Past the size of each fixed array in shared memory, answers stay right.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch(
	'main',
	'max_prepared_transactions = 40',
	'weir.max_tables = 4',
	'weir.max_statements = 4');
my $total = 'SELECT sum(v) FROM t WHERE v > 0';

$node->sql('CREATE TABLE t (v) AS VALUES (1)');
$node->accelerate(total => 'SELECT sum(v) FROM t WHERE v > $1');

# A table lists 32 committers.  The last of these are the unlisted ones, and commit first.
$node->sql(join '', map { "BEGIN; INSERT INTO t VALUES (1); PREPARE TRANSACTION '$_';" } 1 .. 40);
is( $node->sql(join '', map { "COMMIT PREPARED '$_'; $total;" } reverse 1 .. 40),
	join("\n", 2 .. 41),
	'each of 40 prepared writers shows as soon as it commits');
$node->sync;
is($node->from_memory($total), 41, 'memory catches up');

$node->sql("CREATE TABLE t$_ (v) USING weir AS VALUES ($_)") for 1 .. 4;
$node->accelerate("q$_" => "SELECT v FROM t$_ WHERE v > \$1") for 1, 2, 4;
like(
	$node->error_of(q{SELECT weir.accelerate('q3', 'SELECT v FROM t3')}),
	qr/HINT: .*weir\.max_statements/,
	'a fifth statement is refused');
like($node->sql(q{SELECT reason FROM weir.tables WHERE relation::text = 't4'}),
	qr/weir\.max_tables/, 'a fifth table says why it is not in memory');
like($node->sql(q{SELECT reason FROM weir.statements WHERE name = 'q4'}),
	qr/weir\.max_tables/, 'as does its statement');
is($node->sql('UPDATE t4 SET v = 40; SELECT v FROM t4 WHERE v > 0'), 40, 'which still works');

$node->sql('DROP TABLE t3');
$node->sync;
is($node->from_memory('SELECT v FROM t4 WHERE v > 0'), 40, 'and is served once there is room');

done_testing();
