# What does not fit in weir.memory runs on the stock plan, and the budget holds.
use strict;
use warnings FATAL => 'all';

use Test::More;
use WeirTest;

my $node = WeirTest->launch('main', 'weir.memory = 8MB');
my $empty = $node->used_bytes;
my $small = 'SELECT count(*) FROM small WHERE k = 1';
my $big = 'SELECT v FROM big WHERE id = 7';

sub state_of
{
	return $node->sql("SELECT state FROM weir.statements WHERE name = '$_[0]'");
}

sub table_state
{
	return $node->sql("SELECT state FROM weir.tables WHERE relation::text = '$_[0]'");
}

sub fill
{
	my ($table, $rows) = @_;

	$node->sql(
		"CREATE TABLE $table USING weir AS
		 SELECT n AS id, md5(n::text) AS v FROM generate_series(1, $rows) n");
}

cmp_ok($node->sql('SELECT total_bytes FROM weir.arena'), '<=', 8 * 1024 * 1024, 'the budget');
$node->sql('CREATE TABLE small AS SELECT n % 2 AS k, n AS v FROM generate_series(1, 3000) n');
$node->accelerate(small => 'SELECT count(*) FROM small WHERE k = $1');
my $loaded = $node->used_bytes;

fill(big => 300000);
$node->sync;
is(table_state('big'), 'no_memory', 'a table that is too large');
ok($node->arena_returns_to($loaded), 'keeps nothing');
$node->accelerate(big => 'SELECT v FROM big WHERE id = $1');
is(state_of('big'), 'no_memory', 'its statement has no memory either');
is($node->sql($big), $node->from_stock($big), 'and gets the stock answer');
like($node->error_of("SET weir.require = on; $big"), qr/ERROR: .*memory/, 'or a clear error');
is($node->from_workers($small), 1500, 'others are still served');

$node->sql('DELETE FROM big WHERE id > 100');
$node->sync;
is($node->from_memory($big), $node->from_stock($big), 'it is loaded once it fits');
$node->sql(q{SELECT weir.decelerate('big'); DROP TABLE big});
ok($node->arena_returns_to($loaded), 'and freed when it is dropped');

# The table is small, but these keys take 11 MB.
my $join = 'SELECT b.v FROM small a JOIN small b USING (v) WHERE repeat(a.v::text, 1000) = ';
$node->accelerate(join => $join . '$1');
is(state_of('join'), 'no_memory', 'a synopsis that is too large');
is($node->sql($join . q{'} . '2999' x 1000 . q{'}), 2999, 'gets the stock answer');
$node->sql(q{SELECT weir.decelerate('join')});
ok($node->arena_returns_to($loaded), 'and keeps nothing');

# Either table fits, but not both, nor two versions of one.
fill(first => 130000);
$node->sync;
fill(second => 130000);
$node->sync;
is(table_state('second'), 'no_memory', 'a table waits for room');
$node->sql('DROP TABLE first');
$node->wait_until(q{SELECT state = 'ready' FROM weir.tables WHERE relation::text = 'second'});
fill(third => 130000);
$node->accelerate(third => 'SELECT count(*) FROM third WHERE id > $1');
is($node->from_memory('SELECT count(*) FROM third WHERE id > 0'),
	130000, "a statement's table takes the room of one that no statement reads");
$node->sql('UPDATE third SET id = id - 1');
$node->sync;
is($node->from_memory('SELECT count(*) FROM third WHERE id > 0'),
	129999, 'a version that is out of date makes room for the next');

# The rows of this call are more than a worker can hand back.
my $wide = 'SELECT repeat(v::text, 1000) FROM small WHERE v > ';
$node->accelerate(wide => $wide . '$1');
is( join(' ', sort map { length } split /\n/, $node->from_memory("SET weir.placement = worker; ${wide}999")),
	join(' ', (4000) x 2001),
	'a result that is larger than the free memory arrives whole');

$node->sql('SELECT weir.decelerate(name) FROM weir.statements; SELECT weir.detach_all()');
ok($node->arena_returns_to($empty), 'all memory is returned');

done_testing();
