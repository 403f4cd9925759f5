# The tables and statements of one role that is no superuser leave part of weir.memory to others.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.memory = 8MB', 'weir.max_memory_per_role = 50');
my $half = 4 * 1024 * 1024;

# About 70 bytes a row
sub create_table
{
	my ($role, $name, $rows) = @_;

	$node->sql(
		"SET ROLE $role;
		 CREATE TABLE $name USING weir AS
		   SELECT n, md5(n::text) || md5((-n)::text) AS body FROM generate_series(1, $rows) n;
		 SELECT weir.sync()");
	return;
}

sub status_of
{
	my ($table) = @_;

	return $node->sql("SELECT state, reason FROM weir.tables WHERE relation = '$table'::regclass");
}

$node->sql('CREATE ROLE greedy; CREATE ROLE modest; GRANT CREATE ON SCHEMA public TO PUBLIC');
my $empty = $node->used_bytes;

create_table('greedy', 'large', 80_000);
like(status_of('large'), qr/^no_memory\|.*owner's share/, 'a table that would fit the memory, but not the share');
$node->sql('DROP TABLE large');

create_table('greedy', "small_$_", 10_000) for 1 .. 8;
cmp_ok($node->used_bytes - $empty, '<=', $half, 'many small ones stop at the share');
cmp_ok($node->used_bytes - $empty, '>', $half * 0.8, 'which they can use');

create_table('modest', 'theirs', 20_000);
is(status_of('theirs'), 'ready|', 'another role finds room');

$node->sql(
	qq{SET ROLE greedy; SELECT weir.accelerate('s$_', 'SELECT body FROM small_$_ WHERE n = \$1'), weir.sync()})
  for 1 .. 8;
is($node->sql("SELECT state, loads FROM weir.tables WHERE relation = 'theirs'::regclass"),
	'ready|1', "statements past the share evict nothing of another role's");
is($node->from_memory('SELECT body FROM small_1 WHERE n = 1'), $node->from_stock('SELECT body FROM small_1 WHERE n = 1'),
	"but do make room among their own role's tables");
cmp_ok($node->sql("SELECT sum(bytes) FROM (SELECT bytes FROM weir.statements UNION ALL
					SELECT bytes FROM weir.tables WHERE relation <> 'theirs'::regclass) own"),
	'<=', $half, 'and count against it');

$node->sql('SELECT weir.decelerate(name) FROM weir.statements; DROP OWNED BY greedy, modest');
ok($node->arena_returns_to($empty), 'the memory is returned');
$node->sql('GRANT CREATE ON SCHEMA public TO PUBLIC');
create_table('greedy', 'again', 50_000);
is(status_of('again'), 'ready|', 'and so is the share');
$node->sql('DROP TABLE again');

create_table('NONE', 'large', 80_000);
is(status_of('large'), 'ready|', 'a superuser has no limit');

done_testing();
