# Without shared_preload_libraries, weir tables still work, and weir can be removed.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main');
my $hint = qr/HINT: .*shared_preload_libraries/;
my $total = 'SELECT sum(v) FROM t WHERE id > 0';

sub restart_preloading
{
	my ($libraries) = @_;

	$node->append_conf('postgresql.conf', "shared_preload_libraries = '$libraries'");
	$node->restart;
}

sub methods
{
	return $node->sql(
		q{SELECT string_agg(amname, ' ' ORDER BY relname)
			FROM pg_class JOIN pg_am a ON a.oid = relam WHERE relname IN ('t', 'u')});
}

$node->sql(
	q{CREATE TABLE t (id int PRIMARY KEY, v int) USING weir;
	  CREATE TABLE u (id) USING weir AS VALUES (1);
	  INSERT INTO t VALUES (1, 1), (2, 2)});
$node->accelerate(total => 'SELECT sum(v) FROM t WHERE id > $1');
restart_preloading('');

like($node->error_of('CREATE EXTENSION weir', 'template1'), $hint, 'CREATE EXTENSION has a hint');
like($node->error_of($_), $hint, "so has $_")
  for q{SELECT weir.accelerate('u', 'SELECT id FROM u')}, 'SELECT weir.sync()',
  'SELECT * FROM weir.statements', 'SELECT * FROM weir.tables', 'SELECT * FROM weir.workers',
  'SELECT * FROM weir.arena';

is($node->sql($total), 3, 'a table can be read');
is( $node->sql(
		qq{INSERT INTO t VALUES (3, 30); UPDATE t SET v = 10 WHERE id = 1; DELETE FROM t WHERE id = 2;
		   CREATE INDEX ON t (v); VACUUM t; $total}),
	40,
	'and written, indexed and vacuumed');
$node->sql(q{SELECT weir.detach('u')});
is(methods(), 'weir heap', 'and detached');

restart_preloading('weir');
$node->sync;
is($node->from_memory($total), 40, 'the declaration works again once the library is back');

# In a new session, nothing has loaded the library yet.
restart_preloading('');
like(
	$node->error_of('BEGIN; ALTER EVENT TRIGGER weir_before_drop DISABLE; DROP EXTENSION weir CASCADE'),
	qr/table "t" would go with it/,
	'with the event trigger off too, a drop takes no table');
$node->sql('DROP EXTENSION weir CASCADE');
is(methods(), 'heap heap', 'DROP EXTENSION CASCADE detaches');
is($node->sql($total), 40, 'and leaves the rows');

done_testing();
